//! The folders under `packages/`, built into the binary.

use davit_package::Package;
use include_dir::{Dir, DirEntry, include_dir};

use crate::Error;

static PACKAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../packages");

pub(crate) fn names() -> Vec<String> {
    PACKAGES.dirs().map(|dir| dir.path().to_string_lossy().into()).collect()
}

/// The built-in package of this name, if there is one.
pub(crate) fn open(name: &str) -> Option<Result<Package, Error>> {
    let root = PACKAGES.dirs().find(|dir| dir.path().as_os_str() == name)?;
    let mut files = Vec::new();
    let mut pending: Vec<_> = root.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        match entry {
            DirEntry::Dir(dir) => pending.extend(dir.entries()),
            DirEntry::File(file) => {
                let path = file.path().strip_prefix(root.path()).ok()?.to_str()?;
                if Package::includes(path) {
                    files.push(crate::folder::decode(path, file.contents()).map(|text| (path.into(), text)));
                }
            }
        }
    }
    Some(files.into_iter().collect::<Result<_, _>>().and_then(|files| Ok(Package::load(files)?)))
}
