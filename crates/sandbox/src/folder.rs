//! A sandbox's folder, and the proof that it is one.
//!
//! A folder becomes a sandbox's only while it is empty, by gaining a marker file. The marker is
//! written first and removed last, so a crash at any point leaves a folder that is empty or marked,
//! and nothing is ever deleted from any other.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Error;

const MARKER: &str = ".davit-sandbox";

/// How often to look at a lock, a process or a port, none of which has a portable way to be watched.
pub(crate) const POLL: Duration = Duration::from_millis(25);

/// Davit's folder under an XDG base directory, which defaults to `fallback` in the user's home.
pub(crate) fn per_user(variable: &'static str, fallback: &str) -> Result<PathBuf, Error> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let base = std::env::var_os(variable).map(PathBuf::from).filter(absolute);
    let base = base.or_else(|| Some(std::env::home_dir().filter(absolute)?.join(fallback)));
    Ok(base.ok_or(Error::NoHome { variable })?.join("davit"))
}

/// Whether `dir` is marked. Missing and empty folders are not; any other is an error.
pub(crate) fn is_sandbox(dir: &Path) -> Result<bool, Error> {
    let mut entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        entries => entries.map_err(Error::io("read", dir))?,
    };
    if fs::metadata(dir).map_err(Error::io("read", dir))?.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::NotOwned { dir: dir.to_owned() });
    }
    if entries.next().is_none() {
        Ok(false)
    } else if dir.join(MARKER).symlink_metadata().is_ok_and(|marker| marker.is_file()) {
        Ok(true)
    } else {
        Err(Error::NotASandbox { dir: dir.to_owned() })
    }
}

/// Makes `dir` a sandbox's, private to this user, and returns its absolute path.
pub(crate) fn adopt(dir: &Path) -> Result<PathBuf, Error> {
    let dir = std::path::absolute(dir).map_err(Error::io("resolve", dir))?;
    create(&dir)?;
    if !is_sandbox(&dir)? {
        open(&dir.join(MARKER))?;
    }
    fs::set_permissions(&dir, Permissions::from_mode(0o700)).map_err(Error::io("protect", &dir))?;
    Ok(dir)
}

pub(crate) fn create(dir: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(Error::io("create", dir))
}

/// Deletes a marked folder and all that it holds.
pub(crate) fn remove(dir: &Path) -> Result<(), Error> {
    for entry in fs::read_dir(dir).map_err(Error::io("read", dir))? {
        let entry = entry.map_err(Error::io("read", dir))?;
        if entry.file_name() != MARKER {
            discard(&entry.path())?;
        }
    }
    discard(&dir.join(MARKER))?;
    // A mount point or a link to the folder cannot be removed this way, and is harmless when empty.
    if let Err(error) = fs::remove_dir(dir) {
        tracing::debug!(%error, dir = %dir.display(), "the emptied folder stays");
    }
    Ok(())
}

/// Deletes a file or a tree, if it is there. Links are not followed.
pub(crate) fn discard(path: &Path) -> Result<(), Error> {
    let removed = path
        .symlink_metadata()
        .and_then(|found| if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) });
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::io("remove", path)),
    }
}

/// Opens a private file, making it if need be and keeping what it holds.
pub(crate) fn open(path: &Path) -> Result<File, Error> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(Error::io("open", path))
}

/// Opens a new, empty private file in place of whatever was at `path`.
pub(crate) fn replace(path: &Path) -> Result<File, Error> {
    discard(path)?;
    open(path)
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Error> {
    replace(path)?.write_all(text.as_bytes()).map_err(Error::io("write", path))
}

/// Takes the lock on `file`, unless someone else has it.
pub(crate) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Waits for the lock on `file`. Unlike a blocking call, this can be cancelled.
pub(crate) async fn lock(file: &File) -> io::Result<()> {
    while !try_lock(file)? {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
