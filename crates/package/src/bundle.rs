//! Plain manifests that a package takes in from a pinned source when it is built.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use davit_api::Object;
use davit_yaml::{Kind, Node};
use serde_json::Value;

use crate::Problem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    pub source: Source,
    /// Given to each object that lacks them when it is taken in, as a project may do for its releases.
    pub labels: BTreeMap<String, String>,
    /// Where operator.yaml declares it.
    pub line: usize,
    /// Where the package holds it.
    pub file: String,
    /// Each with its line. `None` until it has been taken in.
    pub objects: Option<Arc<Vec<(usize, Value)>>>,
    /// Whether its file says that it is meant to have no objects.
    pub may_be_empty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// It has a tag, a commit or both. No paths stand for the root.
    Git {
        url: String,
        tag: Option<String>,
        commit: Option<String>,
        paths: Vec<String>,
    },
    Url {
        url: String,
        sha256: String,
    },
    /// Relative to the package's folder.
    Folder(String),
}

impl Bundle {
    /// The line by which a bundle's file says that it is meant to have no objects.
    pub const EMPTY_ON_PURPOSE: &str = "# davit.dev/allow-empty";

    pub fn file_of(group: &str) -> String {
        format!("bundles/{group}.yaml")
    }

    /// Why it cannot be applied. A bundle that lacks its objects would otherwise have them all deleted.
    pub fn fault(&self) -> Option<&'static str> {
        match &self.objects {
            None => Some("has not been taken in; build the package with `davit package create`"),
            Some(objects) if objects.is_empty() && !self.may_be_empty => {
                Some("has no objects; if that is meant, build the package with --allow-empty-bundle")
            }
            Some(_) => None,
        }
    }
}

/// The objects in a file of plain manifests, each with its line. Lists are opened.
pub fn read_manifests(file: &str, source: &str) -> Result<Vec<(usize, Value)>, Problem> {
    let problem = |line, message| Problem::at(file, source, line, message);
    let documents = davit_yaml::parse(source).map_err(|e| problem(e.line, e.message))?;
    let (mut objects, mut seen) = (Vec::new(), HashMap::new());
    let mut pending: Vec<&Node> = documents.iter().rev().collect();
    while let Some(node) = pending.pop() {
        let object = node.to_json();
        if object.is_null() {
            continue;
        }
        // The later value would win, and the object before it would be lost without a word.
        if let Kind::Map(entries) = &node.kind
            && let Some((entry, first)) = entries.iter().find_map(|entry| Some((entry, entry.repeats?)))
        {
            let message = format!("{} is on line {first} too; put --- between two objects", entry.key);
            return Err(problem(entry.line, message));
        }
        if let Some(items) = items(node).filter(|_| object.text(&["kind"]).ends_with("List")) {
            pending.extend(items.iter().rev());
            continue;
        }
        if let Some(fault) = object_fault(&object) {
            return Err(problem(node.line, fault));
        }
        if let Some(first) = seen.insert(object.key(), node.line) {
            return Err(problem(node.line, format!("{} is on line {first} too", object.key())));
        }
        objects.push((node.line, object));
    }
    Ok(objects)
}

fn items(node: &Node) -> Option<&[Node]> {
    let Kind::Map(entries) = &node.kind else { return None };
    match &entries.iter().find(|entry| entry.key == "items")?.value.kind {
        Kind::List(items) => Some(items),
        _ => None,
    }
}

/// Why a document cannot be sent as an object.
pub fn object_fault(object: &Value) -> Option<String> {
    if !object.is_object() {
        return Some("this is not a Kubernetes object: a map with apiVersion, kind and metadata".into());
    }
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
        if object.text(path).is_empty() {
            let is_absent = object.at(path).is_string() || object.at(path).is_null();
            let fault = if is_absent { "has no" } else { "needs text as" };
            return Some(format!("this object {fault} {}", path.join(".")));
        }
    }
    // These go into the path of a request.
    let unfit = |text: &str| matches!(text, "" | "." | "..") || text.contains(['/', '%']);
    let (group, version) = object.group_version();
    if unfit(object.name()) {
        return Some("metadata.name may not be . or .., nor hold / or %".into());
    }
    (unfit(version) || !group.is_empty() && unfit(group))
        .then(|| "apiVersion must be VERSION or GROUP/VERSION".into())
}
