//! Writing a file whole or not at all.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Error;

/// Makes the folders too. A file that is replaced keeps its mode, and a link to it stays one.
pub fn save(path: &Path, bytes: &[u8], overwrite: bool) -> Result<(), Error> {
    let failed = |cause| Error::Write { path: path.into(), cause };
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(failed)?;
    let mode = fs::metadata(&target).map_or_else(|_| Permissions::from_mode(0o666), |old| old.permissions());
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder).map_err(failed)?;
    file.write_all(bytes).map_err(failed)?;
    match if overwrite { file.persist(&target) } else { file.persist_noclobber(&target) } {
        Ok(_) => Ok(()),
        Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => Err(Error::Exists(path.into())),
        Err(refusal) => Err(failed(refusal.error)),
    }
}
