//! The cache of fetched programs: one folder for each package, named after its build.
//!
//! A program gets its name by a rename, after its archive was verified and its bytes were synced, so
//! whatever is there is whole and readers need no lock. Writers lock the cache's folder, so that two
//! processes fetch once between them.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rattler_package_streaming::{read::stream_tar_bz2, seek::stream_conda_content};

use super::Package;
use super::download::{download, note};
use crate::{Error, folder};

/// The program being unpacked. One name will do under the lock, and the next writer replaces it.
const PARTIAL: &str = "partial";

pub(super) struct Cache {
    pub(super) dir: PathBuf,
    /// The URL of the folder of archives, with its final slash.
    pub(super) source: String,
    pub(super) http: fn() -> reqwest::ClientBuilder,
}

impl Cache {
    /// Returns the folder that holds the package's programs, fetching them if need be.
    pub(super) async fn provide(&self, package: Package<'_>) -> Result<PathBuf, Error> {
        let build = package.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
        let target = self.dir.join(build);
        let complete = || package.programs.iter().all(|name| target.join(name).is_file());
        if complete() {
            return Ok(target);
        }

        folder::create(&self.dir)?;
        let lock = File::open(&self.dir).map_err(Error::io("open", &self.dir))?;
        if !folder::try_lock(&lock).map_err(Error::io("lock", &self.dir))? {
            note(format_args!("Waiting for another download into {}", self.dir.display()));
            folder::lock(&lock).await.map_err(Error::io("lock", &self.dir))?;
        }
        if complete() {
            return Ok(target);
        }

        // The archive has no name, so it vanishes however this process ends.
        let mut archive = tempfile::tempfile_in(&self.dir).map_err(Error::io("write in", &self.dir))?;
        download((self.http)(), &format!("{}{}", self.source, package.file), package, &mut archive).await?;

        note(format_args!("Unpacking {} into {}", package.programs.join(" and "), target.display()));
        let unpack = Unpack {
            is_conda: package.file.ends_with(".conda"),
            wanted: package.programs.iter().map(|name| Path::new("bin").join(name)).collect(),
            partial: self.dir.join(PARTIAL),
            target: target.clone(),
        };
        // The thread takes the lock along, since it carries on if this future is dropped.
        let unpacked = tokio::task::spawn_blocking(move || {
            let _lock = lock;
            let partial = unpack.partial.clone();
            unpack.run(archive).inspect_err(|_| drop(fs::remove_file(partial)))
        });
        let unpacked = unpacked.await.unwrap_or_else(|error| Err(io::Error::other(error)));
        unpacked.map_err(Error::io("unpack into", &target))?;
        Ok(target)
    }
}

struct Unpack {
    is_conda: bool,
    /// Paths in the archive that are still to be found.
    wanted: Vec<PathBuf>,
    partial: PathBuf,
    target: PathBuf,
}

impl Unpack {
    fn run(self, mut archive: File) -> io::Result<()> {
        archive.rewind()?;
        let archive = BufReader::new(archive);
        if self.is_conda {
            self.extract(stream_conda_content(archive).map_err(io::Error::other)?.into_inner())
        } else {
            self.extract(stream_tar_bz2(archive).into_inner())
        }
    }

    fn extract(mut self, tar: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(tar).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(name) = path.file_name()
                && self.wanted.contains(&path)
                && entry.header().entry_type().is_file()
            {
                self.install(&mut entry, &self.target.join(name))?;
                self.wanted.retain(|wanted| *wanted != path);
            }
            if self.wanted.is_empty() {
                break;
            }
        }
        match self.wanted.first() {
            Some(path) => Err(io::Error::other(format!("the archive has no {}", path.display()))),
            None => Ok(()),
        }
    }

    fn install(&self, program: &mut impl Read, path: &Path) -> io::Result<()> {
        let mut file = File::create(&self.partial)?;
        file.set_permissions(Permissions::from_mode(0o755))?;
        io::copy(program, &mut file)?;
        file.sync_all()?;
        // A file that is open for writing cannot be run.
        drop(file);
        fs::create_dir_all(&self.target)?;
        fs::rename(&self.partial, path)
    }
}
