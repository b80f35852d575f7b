//! Where packages come from: a folder, or the binary itself.

mod builtin;
mod folder;

use std::path::{Path, PathBuf};

use davit_package::{Package, Problem};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{source_name} is neither a folder nor a built-in package ({builtin})")]
    NotFound { source_name: String, builtin: String },
    #[error("{} is a file; give the folder that holds operator.yaml", .0.display())]
    NotAFolder(PathBuf),
    #[error("{} has no operator.yaml{hint}", folder.display())]
    NotAPackage { folder: PathBuf, hint: String },
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{}: {message}", path.display())]
    Limit { path: PathBuf, message: String },
    #[error(transparent)]
    Invalid(#[from] Problem),
}

/// Loads the package in the folder `source`, or else the built-in one of that name.
pub fn open(source: &Path) -> Result<Package, Error> {
    let name = source.to_string_lossy();
    // A folder that only happens to have a built-in package's name does not hide it.
    let is_package = ["operator.yaml", "operator.yml"].iter().any(|file| source.join(file).exists());
    if !is_package && let Some(package) = builtin::open(&name) {
        return package;
    }
    if is_package {
        Ok(Package::load(folder::read(source)?)?)
    } else if source.is_dir() {
        let inner = source.join("operator");
        let hint =
            if inner.is_dir() { format!("; did you mean {}?", inner.display()) } else { String::new() };
        Err(Error::NotAPackage { folder: source.into(), hint })
    } else if source.exists() {
        Err(Error::NotAFolder(source.into()))
    } else {
        Err(Error::NotFound { source_name: name.into(), builtin: builtin::names().join(", ") })
    }
}

pub use folder::{read as read_files, read_text};
