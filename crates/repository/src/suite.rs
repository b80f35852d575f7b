//! A suite in a folder or in the binary, and a package's files with those of its suite.

use std::path::{Path, PathBuf};

use davit_api::catalog::Files;
use davit_package::{Package, Problem, Suite};

use crate::{Error, builtin, folder};

/// A suite with its packages, in the order of installation.
pub struct Members {
    pub suite: Suite,
    pub packages: Vec<Package>,
    /// Its folder, unless it is built in.
    pub home: Option<PathBuf>,
}

impl Members {
    /// Each package with its folder, if it has one.
    pub fn with_homes(self) -> impl Iterator<Item = (Package, Option<PathBuf>)> {
        let Members { suite, packages, home } = self;
        packages
            .into_iter()
            .zip(suite.folders.into_iter().map(move |folder| Some(home.as_ref()?.join(folder))))
    }
}

/// The text of suite.yaml, and the shared templates.
#[derive(Clone, PartialEq)]
pub(crate) struct Shared {
    pub source: String,
    pub templates: Files,
}

impl Shared {
    fn read(root: &Path) -> Result<Shared, Error> {
        Ok(Shared {
            source: folder::read_text(&root.join(Suite::FILE))?,
            templates: folder::read_templates(root)?,
        })
    }

    pub fn load(self) -> Result<Suite, Problem> {
        Suite::load(self.source, self.templates)
    }
}

/// All that a package is loaded from.
#[derive(Clone, PartialEq)]
pub struct Sources {
    pub(crate) own: Files,
    /// The suite in the folder above, and the package's folder in it.
    pub(crate) suite: Option<(Shared, String)>,
}

impl Sources {
    pub fn read(home: &Path) -> Result<Sources, Error> {
        let whole = std::path::absolute(home).ok().filter(|whole| whole.file_name().is_some());
        let whole = whole.or_else(|| home.canonicalize().ok()).unwrap_or_default();
        // Other programs have files of that name too.
        let is_ours = |root: &&Path| {
            folder::read_text(&root.join(Suite::FILE)).is_ok_and(|text| text.contains(davit_api::API_VERSION))
        };
        let suite = match whole.parent().filter(is_ours).zip(whole.file_name()) {
            Some((root, name)) => Some((Shared::read(root)?, name.to_string_lossy().into())),
            None => None,
        };
        let own = if suite.is_some() { folder::read_member(home)? } else { folder::read(home)? };
        Ok(Sources { own, suite })
    }

    pub fn load(self) -> Result<Package, Problem> {
        let Some((shared, folder)) = self.suite else { return Package::load(self.own) };
        let suite = shared.load()?;
        if suite.folders.contains(&folder) {
            return suite.member(&folder, &self.own);
        }
        Package::load(self.own).map_err(|problem| Problem {
            message: format!("{} (the suite {} does not list {folder})", problem.message, suite.name),
            ..problem
        })
    }
}

/// The suite in the folder `source`, or else the built-in one of that name. `None` if it is no suite.
pub fn open_suite(source: &Path) -> Result<Option<Members>, Error> {
    if folder::is_package(source) {
        return Ok(None);
    }
    let name = source.to_string_lossy();
    let home = source.join(Suite::FILE).is_file().then(|| source.to_owned());
    let shared = if home.is_some() { Some(Shared::read(source)) } else { builtin::shared(&name) };
    let Some(shared) = shared else { return Ok(None) };
    let suite = shared?.load()?;
    let mut packages = Vec::new();
    for member in &suite.folders {
        let package = match home.as_ref().map(|home| home.join(member)) {
            Some(dir) => {
                folder::is_package(&dir).then(|| Ok(suite.member(member, &folder::read_member(&dir)?)?))
            }
            None => builtin::open(&format!("{name}/{member}")),
        };
        let missing = || {
            Problem::in_file(Suite::FILE, format!("it lists {member}, but {member}/operator.yaml is missing"))
        };
        packages.push(package.ok_or_else(missing)??);
    }
    suite.check_members(&packages)?;
    Ok(Some(Members { suite, packages, home }))
}
