//! The objects in a test's files.

use std::path::{Path, PathBuf};

use davit_api::Object;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Fault;

pub(crate) struct Manifest {
    /// `file:line`.
    pub place: String,
    pub object: Value,
}

impl Manifest {
    /// Its content, if it is the harness's own object of this kind.
    pub fn own<T: DeserializeOwned>(&self, kind: &str) -> Option<Result<T, Fault>> {
        let (group, own) = self.object.type_name();
        (own == kind && matches!(group, "kuttl.dev" | "kudo.dev" | "davit.dev")).then(|| {
            let mut content = self.object.clone();
            content.map_mut(&[]).retain(|key, it| {
                !matches!(key.as_str(), "apiVersion" | "kind" | "metadata") && !it.is_null()
            });
            serde_json::from_value(content)
                .map_err(|cause| format!("{}: the {kind} is not valid: {cause}", self.place))
        })
    }
}

/// What a folder holds, in order, but for what is hidden.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, Fault> {
    let paths =
        std::fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect::<Result<Vec<_>, _>>());
    let paths = paths.map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
    let named =
        paths.into_iter().filter_map(|path| Some((path.file_name()?.to_string_lossy().into_owned(), path)));
    let mut named: Vec<_> = named.filter(|(name, _)| !name.starts_with('.')).collect();
    named.sort();
    Ok(named)
}

/// The name of a manifest's file without its ending.
pub(crate) fn stem(name: &str) -> Option<&str> {
    [".yaml", ".yml", ".json"].iter().find_map(|ending| name.strip_suffix(ending))
}

/// Those of a file, or of the files in a folder.
pub(crate) fn read(path: &Path) -> Result<Vec<Manifest>, Fault> {
    let mut all = Vec::new();
    if path.is_dir() {
        for (_, file) in entries(path)?.iter().filter(|(name, file)| stem(name).is_some() && !file.is_dir()) {
            all.extend(read(file)?);
        }
        return Ok(all);
    }
    let bytes = std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let documents = davit_yaml::decode(&bytes).and_then(|text| davit_yaml::parse(&text));
    for node in documents.map_err(|error| format!("{}:{}: {}", path.display(), error.line, error.message))? {
        let (place, value) = (format!("{}:{}", path.display(), node.line), node.to_json());
        let objects = if value["kind"] == "List" { value.items(&["items"]).to_vec() } else { vec![value] };
        for object in objects.into_iter().filter(|object| !object.is_null()) {
            if object.text(&["apiVersion"]).is_empty() || object.text(&["kind"]).is_empty() {
                return Err(format!("{place}: an object needs apiVersion and kind"));
            }
            all.push(Manifest { place: place.clone(), object });
        }
    }
    Ok(all)
}
