//! The files and kustomizations that a path stands for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use davit_api::catalog::MAX_PACKAGE_BYTES;

use super::objects::Objects;
use super::{Cause, kustomize};
use crate::files::MAX_FILES;
use crate::folder::read_within;

enum Input {
    File(PathBuf),
    Kustomization(PathBuf),
}

pub(super) struct Inputs {
    /// Messages name files from here.
    base: PathBuf,
    /// The real path that nothing may leave.
    fence: Option<PathBuf>,
    found: Vec<Input>,
    /// By real path, so that a link neither loops nor gives a file twice.
    taken: BTreeSet<PathBuf>,
    looked_at: BTreeSet<PathBuf>,
}

impl Inputs {
    pub fn under(base: &Path) -> Self {
        let (taken, looked_at) = Default::default();
        Self { base: base.into(), fence: None, found: Vec::new(), taken, looked_at }
    }

    pub fn confined_to(base: &Path) -> Result<Self, Cause> {
        let fence =
            base.canonicalize().map_err(|cause| format!("cannot read {}: {cause}", base.display()))?;
        Ok(Self { fence: Some(fence), ..Self::under(base) })
    }

    pub fn looked_at(&self) -> impl Iterator<Item = PathBuf> {
        self.looked_at.iter().cloned()
    }

    pub fn name(&self, path: &Path) -> String {
        let within = path.strip_prefix(&self.base).ok().filter(|within| !within.as_os_str().is_empty());
        let is_base = self.fence.is_some() && path == self.base;
        if is_base { ".".into() } else { within.unwrap_or(path).display().to_string() }
    }

    /// The path without links, if it exists and is within the fence.
    pub fn resolve(&mut self, path: &Path) -> Result<PathBuf, Cause> {
        self.looked_at.insert(path.into());
        let real =
            path.canonicalize().map_err(|cause| format!("cannot read {}: {cause}", self.name(path)))?;
        if self.fence.as_ref().is_some_and(|fence| !real.starts_with(fence)) {
            return Err(format!("{} leads out of the repository", self.name(path)));
        }
        Ok(real)
    }

    /// Adds a git source's `paths` in a checkout. None stand for all of it.
    pub fn add_paths(&mut self, checkout: &Path, paths: &[String]) -> Result<(), Cause> {
        for path in paths {
            if Path::new(path)
                .components()
                .any(|part| matches!(part, Component::ParentDir | Component::RootDir))
            {
                return Err(format!("{path} in paths leads out of the repository"));
            }
            self.add(&checkout.join(path))?;
        }
        if paths.is_empty() { self.add(checkout) } else { Ok(()) }
    }

    /// Adds a file, a kustomization, or the manifests and kustomizations in a folder and below it.
    pub fn add(&mut self, path: &Path) -> Result<(), Cause> {
        let mut pending = vec![path.to_owned()];
        while let Some(mut path) = pending.pop() {
            if kustomize::is_its_file(&path) && path.is_file() {
                path.pop();
            }
            let real = self.resolve(&path)?;
            if !self.taken.insert(real) {
                continue;
            }
            if self.taken.len() > MAX_FILES {
                return Err(format!("it has more than {MAX_FILES} files, which is the limit"));
            }
            if path.is_file() {
                self.found.push(Input::File(path));
            } else if kustomize::file_in(&path).is_some() {
                kustomize::check(self, &path)?;
                self.found.push(Input::Kustomization(path));
            } else {
                pending.extend(self.entries(&path)?.into_iter().rev());
            }
        }
        Ok(())
    }

    pub fn entries(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Cause> {
        self.looked_at.insert(folder.into());
        entries(folder).map_err(|cause| format!("cannot read {}: {cause}", self.name(folder)))
    }

    pub async fn read(&self) -> Result<Objects, Cause> {
        let (mut objects, mut room) = (Objects::default(), MAX_PACKAGE_BYTES);
        for input in &self.found {
            let (name, text) = match input {
                Input::File(path) => {
                    let name = self.name(path);
                    let text = read_within(path, &name, room).map_err(|error| error.to_string())?;
                    (name, text)
                }
                Input::Kustomization(path) => {
                    let name = format!("`kubectl kustomize {}`", self.name(path));
                    let text = kustomize::build(path, &name, room).await?;
                    (name, text)
                }
            };
            room = room.saturating_sub(text.len());
            objects.add(&name, &text).map_err(|problem| problem.to_string())?;
        }
        Ok(objects)
    }
}

/// A folder's manifests and subfolders, in order, without hidden ones.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_manifest = matches!(extension.to_str(), Some("yaml" | "yml" | "json"));
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && (is_manifest || path.is_dir()) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// The state of some files and folders, which differs after a save.
#[derive(Clone, Default, PartialEq)]
pub struct Stamp(BTreeMap<PathBuf, State>);

#[derive(Clone, PartialEq)]
enum State {
    Absent,
    File(u64, Option<SystemTime>),
    Folder(Vec<PathBuf>),
}

impl Stamp {
    pub(super) fn of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let state = |path: &Path| match fs::metadata(path) {
            Ok(file) if file.is_file() => State::File(file.len(), file.modified().ok()),
            _ => entries(path).map_or(State::Absent, State::Folder),
        };
        Self(paths.into_iter().map(|path| (path.clone(), state(path))).collect())
    }

    /// The same paths as they are now.
    pub fn renewed(&self) -> Self {
        Self::of(self.0.keys())
    }
}
