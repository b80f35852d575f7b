//! Downloaded archives, by their SHA-256. One is checked again whenever it is read.

use std::path::PathBuf;

use davit_download::sha256;

fn path(digest: &str) -> Option<PathBuf> {
    let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let home = given.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest.then(|| home.join(format!("davit/packages/{digest}.tgz")))
}

pub(crate) fn get(digest: &str) -> Option<Vec<u8>> {
    std::fs::read(path(digest)?).ok().filter(|bytes| sha256(bytes) == digest)
}

/// A cache that cannot be written costs only another download.
pub(crate) fn put(bytes: &[u8]) {
    if let Some(path) = path(&sha256(bytes)) {
        let _ = crate::save(&path, bytes, true);
    }
}
