//! Where the programs come from: PATH, or else pinned builds in the user's cache.
//!
//! The choice is made per package, so that the API server and the controller manager are never of
//! different origins.

mod cache;
mod download;
#[cfg(test)]
mod tests;

use std::env::consts::{ARCH, OS};
use std::ffi::OsStr;
use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rustix::fs::{Access, access};

use crate::{Error, folder};
use cache::Cache;

/// The paths of a control plane's programs.
#[derive(Clone, Debug)]
pub struct Programs {
    pub etcd: PathBuf,
    pub apiserver: PathBuf,
    pub controller_manager: PathBuf,
    pub kubectl: PathBuf,
}

/// One archive of the channel, and the programs that we take from its `bin`.
#[derive(Clone, Copy)]
struct Package<'a> {
    file: &'a str,
    size: u64,
    sha256: &'a str,
    programs: &'a [&'a str],
}

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    size: 23_939_076,
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["etcd"],
};
const SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    size: 62_080_794,
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    programs: &["kube-apiserver", "kube-controller-manager"],
};
const CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    size: 26_335_888,
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    programs: &["kubectl"],
};

impl Programs {
    /// Finds the programs on PATH or in the cache, and fetches the rest with progress on stderr.
    pub async fn find_or_fetch() -> Result<Self, Error> {
        Self::find_or_fetch_for(&std::env::var_os("PATH").unwrap_or_default(), OS, ARCH).await
    }

    async fn find_or_fetch_for(search_path: &OsStr, os: &str, arch: &str) -> Result<Self, Error> {
        if (os, arch) != ("linux", "x86_64") {
            let wanted = [ETCD, SERVER, CLIENT].into_iter().flat_map(|package| package.programs).copied();
            let missing: Vec<_> = wanted.filter(|name| find(search_path, name).is_none()).collect();
            if !missing.is_empty() {
                let platform = format!("{os} on {arch}");
                return Err(Error::UnsupportedPlatform { platform, missing: missing.join(", ") });
            }
        }
        Ok(Self {
            etcd: locate(search_path, ETCD, "etcd").await?,
            apiserver: locate(search_path, SERVER, "kube-apiserver").await?,
            controller_manager: locate(search_path, SERVER, "kube-controller-manager").await?,
            kubectl: locate(search_path, CLIENT, "kubectl").await?,
        })
    }
}

async fn locate(search_path: &OsStr, package: Package<'_>, name: &str) -> Result<PathBuf, Error> {
    if package.programs.iter().all(|name| find(search_path, name).is_some())
        && let Some(path) = find(search_path, name)
    {
        return Ok(path);
    }
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::new()));
    let cache = Cache {
        dir: folder::per_user("XDG_CACHE_HOME", ".cache")?.join("programs"),
        source: channel.platform_url(Subdir::Linux64).to_string(),
        http: reqwest::Client::builder,
    };
    Ok(cache.provide(package).await?.join(name))
}

/// Relative entries are skipped: what runs should not depend on the current folder.
fn find(search_path: &OsStr, name: &str) -> Option<PathBuf> {
    std::env::split_paths(search_path)
        .map(|dir| dir.join(name))
        .find(|path| path.is_absolute() && path.is_file() && access(path, Access::EXEC_OK).is_ok())
}
