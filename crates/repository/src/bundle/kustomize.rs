//! Kustomizations, which kubectl builds once it is clear that the pin covers all that they read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use davit_api::catalog::MAX_PACKAGE_BYTES;
use davit_package::Problem;
use davit_yaml::{Kind, Node};

use super::inputs::Inputs;
use super::{Cause, git, program};
use crate::files::decode;
use crate::folder::read_within;

const FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys on the way to a path or a URL. Kustomize reads them in any case.
const LEADS: [&str; 19] = [
    "bases",
    "components",
    "configMapGenerator",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "generators",
    "openapi",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "path",
    "replacements",
    "resources",
    "secretGenerator",
    "transformers",
    "validators",
];

pub(super) fn is_its_file(path: &Path) -> bool {
    FILES.iter().any(|name| path.ends_with(name))
}

pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// Refuses a remote part that names no commit, and a local one that is out of bounds, in it or in its bases.
pub(super) fn check(inputs: &mut Inputs, folder: &Path) -> Result<(), Cause> {
    let (mut pending, mut seen) = (vec![folder.to_owned()], BTreeSet::new());
    while let Some(folder) = pending.pop() {
        let Some(file) = file_in(&folder) else { continue };
        inputs.resolve(&file)?;
        if !seen.insert(inputs.resolve(&folder)?) {
            continue;
        }
        let name = inputs.name(&file);
        let text = read_within(&file, &name, MAX_PACKAGE_BYTES).map_err(|error| error.to_string())?;
        let problem = |line, message| Problem::at(&name, &text, line, message).to_string();
        let documents = davit_yaml::parse(&text).map_err(|e| problem(e.line, e.message))?;
        for (line, target) in documents.iter().flat_map(targets) {
            // A generator's file may be given as KEY=PATH.
            let keyed = target.split_once('=').filter(|(key, _)| !key.contains(['/', ':', '?']));
            let target = keyed.map_or(target, |(_, path)| path);
            let path = folder.join(target);
            if target.contains("://") || !path.exists() && is_repository(target) {
                if !names_a_commit(target) {
                    let fault = "is remote and names no commit, so it may change; \
                                 give it ?ref= with a whole commit, or make it a bundle of its own";
                    return Err(problem(line, format!("{target} {fault}")));
                }
            } else if path.exists() {
                inputs.resolve(&path).map_err(|cause| problem(line, cause))?;
                pending.push(path);
            }
        }
    }
    Ok(())
}

/// The paths and URLs in a kustomization, each with its line. Text of several lines is a patch written in place.
fn targets(node: &Node) -> Vec<(usize, &str)> {
    match &node.kind {
        Kind::Scalar { text, .. } if text.contains(['\n', '{']) || text.is_empty() => Vec::new(),
        Kind::Scalar { text, .. } => vec![(node.line, text)],
        Kind::List(items) => items.iter().flat_map(targets).collect(),
        Kind::Map(entries) => (entries.iter())
            .filter(|entry| LEADS.iter().any(|key| key.eq_ignore_ascii_case(&entry.key)))
            .flat_map(|entry| targets(&entry.value))
            .collect(),
    }
}

/// The forms that kustomize clones though they have no scheme.
fn is_repository(target: &str) -> bool {
    target.contains(['@', '?']) || target.to_ascii_lowercase().contains("github.com")
}

fn names_a_commit(url: &str) -> bool {
    let is_commit = |part: &str| matches!(part.len(), 40 | 64) && part.chars().all(|c| c.is_ascii_hexdigit());
    url.split(['/', '=', '&', '?']).any(is_commit)
}

pub(super) async fn build(folder: &Path, title: &str, room: usize) -> Result<String, Cause> {
    let mut kubectl = git::unattended("kubectl");
    // A kuberc could add flags, such as one that runs plugins.
    kubectl.args(["kustomize", "."]).current_dir(folder).env("KUBERC", "off");
    let output = program::run(kubectl, title, room).await?;
    decode(title, &output).map_err(|error| error.to_string())
}
