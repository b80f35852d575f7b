//! A test case, as its folder has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use davit_api::Object;
use serde::Deserialize;
use serde_json::Value;

use crate::manifests::{Manifest, entries, read, stem};
use crate::{Command, Fault};

pub struct Case {
    pub name: String,
    pub folder: PathBuf,
    /// The files that look like manifests, and are part of no step.
    pub strays: Vec<String>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Default)]
pub(crate) struct Step {
    pub name: String,
    pub delete: Vec<Doomed>,
    pub commands: Vec<Command>,
    pub apply: Vec<Manifest>,
    pub asserts: Vec<Manifest>,
    pub errors: Vec<Manifest>,
    /// Commands that must succeed.
    pub checks: Vec<Command>,
    /// Their output is shown if the step fails.
    pub collectors: Vec<Collector>,
    pub timeout: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Doomed {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Collector {
    #[serde(rename = "type")]
    pub kind: String,
    pub pod: String,
    pub namespace: String,
    pub container: String,
    pub selector: String,
    pub command: String,
}

/// A key that is not known is refused, as the test might pass without it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct TestStep {
    apply: Vec<PathBuf>,
    assert: Vec<PathBuf>,
    error: Vec<PathBuf>,
    delete: Vec<Doomed>,
    commands: Vec<Command>,
    kubectl: Vec<String>,
    #[serde(rename = "index")]
    _index: Value,
    #[serde(rename = "unitTest")]
    _unit_test: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TestAssert {
    timeout: Option<u64>,
    commands: Vec<Command>,
    collectors: Vec<Collector>,
}

/// The number and the rest of `01-install`.
fn numbered(name: &str) -> Option<(u64, &str)> {
    let (digits, rest) = name.split_once('-')?;
    Some((digits.parse().ok()?, rest))
}

impl Step {
    /// `role` is the file's name, without number and ending.
    fn take(&mut self, role: &str, file: &Path, case: &Path) -> Result<(), Fault> {
        let role = role.split(['-', '.']).next().unwrap_or_default();
        for manifest in read(file)? {
            if let Some(own) = manifest.own::<TestStep>("TestStep") {
                let TestStep { apply, assert, error, delete, commands, kubectl, .. } = own?;
                for (list, paths) in
                    [(&mut self.apply, apply), (&mut self.asserts, assert), (&mut self.errors, error)]
                {
                    for path in paths {
                        list.extend(
                            read(&case.join(path)).map_err(|fault| format!("{}: {fault}", manifest.place))?,
                        );
                    }
                }
                if delete.iter().any(|it| it.api_version.is_empty() || it.kind.is_empty()) {
                    return Err(format!("{}: each item of delete needs apiVersion and kind", manifest.place));
                }
                self.delete.extend(delete);
                self.commands.extend(commands);
                self.commands.extend(kubectl.iter().map(|words| Command::kubectl(words)));
            } else if let Some(own) = manifest.own::<TestAssert>("TestAssert") {
                let TestAssert { timeout, commands, collectors } = own?;
                self.timeout = timeout.or(self.timeout);
                self.checks.extend(commands);
                self.collectors.extend(collectors);
            } else {
                match role {
                    "assert" => self.asserts.push(manifest),
                    "errors" => self.errors.push(manifest),
                    _ if manifest.object.name().is_empty() => {
                        return Err(format!("{}: an object to apply needs metadata.name", manifest.place));
                    }
                    _ => self.apply.push(manifest),
                }
            }
        }
        Ok(())
    }
}

impl Case {
    /// One for each folder in this one.
    pub fn all(folder: &Path) -> Result<Vec<Self>, Fault> {
        let folders = entries(folder)?.into_iter().filter(|(_, path)| path.is_dir());
        folders.map(|(name, path)| Self::read(name, path)).collect()
    }

    fn read(name: String, folder: PathBuf) -> Result<Self, Fault> {
        let (mut steps, mut strays) = (BTreeMap::<u64, Step>::new(), Vec::new());
        for (file_name, path) in entries(&folder)? {
            let Some(whole) = stem(&file_name).or(path.is_dir().then_some(&file_name)) else { continue };
            let Some((number, role)) = numbered(whole) else {
                strays.extend(whole.starts_with(|c: char| c.is_ascii_digit()).then(|| file_name.clone()));
                continue;
            };
            let step = steps.entry(number).or_default();
            if step.name.is_empty() || !role.starts_with("assert") && !role.starts_with("errors") {
                step.name = whole.into();
            }
            if !path.is_dir() {
                step.take(role, &path, &folder)?;
                continue;
            }
            for (inner, file) in entries(&path)? {
                if let Some(inner) = stem(&inner) {
                    step.take(numbered(inner).map_or(inner, |(_, role)| role), &file, &folder)?;
                }
            }
        }
        Ok(Self { name, folder, strays, steps: steps.into_values().collect() })
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case(files: &[(&str, &str)]) -> Result<Case, Fault> {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = dir.path().join("a").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Case::all(dir.path()).map(|mut all| all.remove(0))
    }

    #[test]
    fn files_make_steps_by_their_number_and_role() {
        let map = "\u{feff}---\r\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\r\n---\r\n";
        let own =
            "{apiVersion: kuttl.dev/v1beta1, kind: TestStep, error: [absent.yaml], kubectl: [get pods]}";
        let files = [
            ("10-last.yml", own),
            ("2-assert-more.yaml", map),
            ("02-assert.yaml", map),
            ("02-make.yaml", map),
            ("3-dir/errors.yaml", map),
            ("absent.yaml", map),
            ("4_typo.yaml", map),
            ("02-notes.txt", "{"),
        ];
        let case = case(&files).unwrap();
        let steps = case
            .steps
            .iter()
            .map(|it| (&*it.name, [it.apply.len(), it.asserts.len(), it.errors.len(), it.commands.len()]));
        assert_eq!(
            Vec::from_iter(steps),
            [("02-make", [1, 2, 0, 0]), ("3-dir", [0, 0, 1, 0]), ("10-last", [0, 0, 1, 1])]
        );
        assert_eq!(case.strays, ["4_typo.yaml"]);
    }

    #[test]
    fn a_misspelt_key_is_refused() {
        let fault = case(&[("0-a.yaml", "#\n{apiVersion: kudo.dev/v1beta1, kind: TestStep, comands: []}")])
            .err()
            .unwrap();
        assert!(fault.contains("0-a.yaml:2: the TestStep is not valid: unknown field `comands`"), "{fault}");
    }
}
