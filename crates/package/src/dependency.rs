//! What a package's KudoOperator tasks ask for, and what each was found to be when the package was installed.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::catalog::Files;
use serde::{Deserialize, Serialize};

use crate::{Child, Package, Problem, Task};

/// The file of an OperatorVersion that holds its [`Lock`], as JSON. It is in no folder and no archive.
pub const LOCK: &str = "dependencies.lock";

/// By the name of the task.
pub type Lock = BTreeMap<String, Pin>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Pin {
    pub operator: String,
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Dependency<'p> {
    pub task: &'p str,
    /// A path, a URL or a name. Once the package is locked, the operator's name.
    pub source: &'p str,
    pub child: &'p Child,
}

pub(crate) fn pin(files: &Files, tasks: &mut BTreeMap<String, Task>) -> Result<(), Problem> {
    let Some(text) = files.get(LOCK) else { return Ok(()) };
    let lock: Lock = serde_json::from_str(text).map_err(|error| Problem::in_file(LOCK, error.to_string()))?;
    for (name, pin) in lock {
        if let Some(Task::KudoOperator { package, child }) = tasks.get_mut(&name) {
            (*package, child.version, child.app_version) = (pin.operator, pin.version, pin.app_version);
        }
    }
    Ok(())
}

impl Package {
    /// Those that a plan uses.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency<'_>> {
        self.tasks.iter().filter_map(|(name, task)| {
            let Task::KudoOperator { package, child } = task else { return None };
            let is_used = self.plans.values().any(|plan| plan.tasks().any(|(_, _, used)| used == name));
            is_used.then_some(Dependency { task: name, source: package, child })
        })
    }

    pub fn pin(&self) -> Pin {
        Pin {
            operator: self.name.clone(),
            version: self.version.to_string(),
            app_version: self.app_version.clone(),
        }
    }

    /// The same package, with the one that each of these tasks needs.
    pub fn locked(self, needs: Vec<(String, Arc<Package>)>) -> Result<Self, Problem> {
        if needs.is_empty() {
            return Ok(self);
        }
        let lock: Lock = needs.iter().map(|(task, package)| (task.clone(), package.pin())).collect();
        let mut files = self.files;
        files.insert(LOCK.into(), serde_json::json!(lock).to_string());
        Ok(Self { needs: needs.into_iter().map(|(_, package)| package).collect(), ..Self::load(files)? })
    }

    /// Whether installing it, with its dependencies, can take over objects that are there.
    pub fn may_adopt(&self) -> bool {
        let adopts =
            |it: &Package| it.api.adopt || it.cluster.iter().any(|cluster| !cluster.part.adopt.is_empty());
        adopts(self) || self.all_needs().into_iter().any(adopts)
    }

    /// All that it [needs](Self::needs) at any depth, each once, and after those that it needs in turn.
    pub fn all_needs(&self) -> Vec<&Package> {
        fn visit<'p>(package: &'p Package, all: &mut Vec<&'p Package>) {
            for need in &package.needs {
                if all.iter().all(|known| known.files != need.files) {
                    visit(need, all);
                    all.push(need);
                }
            }
        }
        let mut all = Vec::new();
        visit(self, &mut all);
        all
    }
}
