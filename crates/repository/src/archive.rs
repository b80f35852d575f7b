//! A package in a gzipped tar file. It is read in memory, and never unpacked.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use davit_api::catalog::{Files, MAX_PACKAGE_BYTES};
use davit_package::Package;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::Error;
use crate::files::{MAX_FILES, OPERATOR_FILES, decode, select};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const BLOCK: usize = 512;

/// KUDO's name for it.
fn file_name(package: &Package) -> String {
    let name = match package.app_version.as_str() {
        "" => format!("{}-{}.tgz", package.name, package.version),
        app => format!("{}-{app}_{}.tgz", package.name, package.version),
    };
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c), "-")
}

/// The same files give the same bytes: no time, owner or mode of theirs is kept.
fn pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    for (path, text) in files {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, path, text.as_bytes())?;
    }
    tar.into_inner()?.finish()
}

/// Writes the package's archive into this folder, whole or not at all, and returns its path.
pub fn write(package: &Package, folder: &Path, overwrite: bool) -> Result<PathBuf, Error> {
    let path = folder.join(file_name(package));
    let failed = |cause| Error::Write { path: path.clone(), cause };
    fs::create_dir_all(folder).map_err(failed)?;
    let mut file = (tempfile::Builder::new().permissions(Permissions::from_mode(0o666)))
        .tempfile_in(folder)
        .map_err(failed)?;
    pack(&package.files).and_then(|bytes| file.write_all(&bytes)).map_err(failed)?;
    match if overwrite { file.persist(&path) } else { file.persist_noclobber(&path) } {
        Ok(_) => Ok(path),
        Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Err(Error::Exists(path)),
        Err(refusal) => Err(failed(refusal.error)),
    }
}

pub(crate) fn read(path: &Path) -> Result<Files, Error> {
    let unreadable = |cause| Error::Io { path: path.into(), cause };
    let (mut file, mut start) = (File::open(path).map_err(unreadable)?, Vec::new());
    (&mut file).take(GZIP.len() as u64).read_to_end(&mut start).map_err(unreadable)?;
    if start != GZIP {
        return Err(Error::NotAFolder(path.into()));
    }
    let refused = |message| Error::Archive { path: path.into(), message };
    let entries = inflate(start.chain(file)).and_then(|tar| entries(&tar)).map_err(refused)?;
    let root = root(&entries).map_err(refused)?;
    let within = entries.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(&root)?.into(), bytes)));
    select(within, |name, bytes| decode(name, bytes))
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the archive is cut short or damaged ({cause})")
}

/// Reads to the end, where gzip has its checksum.
fn inflate(gzip: impl Read) -> Result<Vec<u8>, String> {
    let mut tar = Vec::new();
    GzDecoder::new(gzip).take(MAX_PACKAGE_BYTES as u64 + 1).read_to_end(&mut tar).map_err(damaged)?;
    if tar.len() > MAX_PACKAGE_BYTES {
        return Err(format!("unpacked, it passes the limit of {} MiB", MAX_PACKAGE_BYTES >> 20));
    }
    Ok(tar)
}

fn entries(tar: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, String> {
    // The reader's own words quote the bytes that it did not understand.
    let broken = |_| damaged("it holds no whole tar file");
    let (mut entries, mut end) = (BTreeMap::new(), 0);
    let mut archive = tar::Archive::new(tar);
    for (index, entry) in archive.entries().map_err(broken)?.enumerate() {
        let mut entry = entry.map_err(broken)?;
        if index == MAX_FILES {
            return Err(format!("it has more than {MAX_FILES} files, which is the limit"));
        }
        end = entry.raw_file_position().saturating_add(entry.size());
        let written = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let parts: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if written.starts_with('/') || parts.contains(&"..") {
            return Err(format!("the path {written:?} leads out of the archive"));
        }
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous => {}
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Link | EntryType::Symlink => {
                return Err(format!("{written:?} is a link, and an archive may hold only files and folders"));
            }
            _ => return Err(format!("{written:?} is neither a plain file nor a folder")),
        }
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).map_err(broken)?;
        if entries.insert(parts.join("/"), bytes).is_some() {
            return Err(format!("it holds {written:?} twice"));
        }
    }
    // Without the closing block, files may be missing though each that is there is whole.
    if (tar.len() as u64).saturating_sub(end) < BLOCK as u64 {
        return Err(damaged("its tar file has no end"));
    }
    Ok(entries)
}

/// The folder that holds operator.yaml, with its slash: the top, or one below it.
fn root(entries: &BTreeMap<String, Vec<u8>>) -> Result<String, String> {
    let folders =
        entries.keys().flat_map(|path| OPERATOR_FILES.map(|name| path.strip_suffix(name))).flatten();
    let mut roots: Vec<_> =
        folders.filter(|folder| folder.is_empty() || folder.find('/') == Some(folder.len() - 1)).collect();
    roots.dedup();
    match roots[..] {
        _ if roots.contains(&"") => Ok(String::new()),
        [root] => Ok(root.into()),
        [] => Err("it has no operator.yaml at its top, nor in a folder there".into()),
        [first, second, ..] => Err(format!("it holds several packages, such as {first} and {second}")),
    }
}
