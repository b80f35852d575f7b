//! Which of the files in a folder, an archive or the binary make a package.

use davit_api::catalog::Files;
use davit_package::{Package, Problem};

use crate::Error;

pub(crate) const MAX_FILES: usize = 10_000;
pub(crate) const OPERATOR_FILES: [&str; 2] = ["operator.yaml", "operator.yml"];

pub(crate) fn decode(name: &str, bytes: &[u8]) -> Result<String, Error> {
    davit_yaml::decode(bytes).map_err(|e| Problem::at(name, "", e.line, e.message).into())
}

/// Reads those that the package may use. The others may hold anything, as helpers do in a KUDO package.
pub(crate) fn select<T>(
    found: impl IntoIterator<Item = (String, T)>,
    mut read: impl FnMut(&str, T) -> Result<String, Error>,
) -> Result<Files, Error> {
    let (common, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(path, _)| Package::includes(path) && !Package::is_only_helper(path));
    let mut files = Files::new();
    for (path, item) in common {
        let text = read(&path, item)?;
        files.insert(path, text);
    }
    let has_helpers = Package::has_helpers(&files);
    let mut operator = OPERATOR_FILES.iter().filter_map(|name| files.get(*name));
    let may_have_bundles = operator.any(|text| text.to_ascii_lowercase().contains("clusterresources"));
    for (path, item) in others {
        if has_helpers && Package::is_only_helper(&path) || may_have_bundles && Package::is_bundle(&path) {
            let text = read(&path, item)?;
            files.insert(path, text);
        }
    }
    Ok(files)
}

/// As [`select`], for a suite's member, whose dialect and bundles may be in definitions. Loading drops what is spare.
pub(crate) fn select_member<T>(
    found: impl IntoIterator<Item = (String, T)>,
    mut read: impl FnMut(&str, T) -> Result<String, Error>,
) -> Result<Files, Error> {
    (found.into_iter().filter(|(path, _)| Package::includes(path) || Package::is_bundle(path)))
        .map(|(path, item)| read(&path, item).map(|text| (path, text)))
        .collect()
}

/// Reads those that a suite shares.
pub(crate) fn select_templates<T>(
    found: impl IntoIterator<Item = (String, T)>,
    read: impl FnMut(&str, T) -> Result<String, Error>,
) -> Result<Files, Error> {
    select_member(found.into_iter().filter(|(path, _)| path.starts_with("templates/")), read)
}
