//! What `package verify` finds in a package that loads. None of it keeps the package from being installed.

mod parameters;
mod templates;

use std::collections::BTreeSet;

use davit_yaml::{Kind, Node};

pub use parameters::StyleCheck;
pub use templates::STRAY_NAMESPACE;

use crate::load::reader::{Manner, Reader, Section};
use crate::{Dialect, Package, Pipe, Problem, Task, text_of};

#[derive(Debug, Default)]
pub struct Lints {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

fn section(node: &Node) -> Section<'_> {
    let entries = if let Kind::Map(entries) = &node.kind { entries.as_slice() } else { &[] };
    Section { title: String::new(), line: node.line, entries }
}

fn items<'n>(parent: &Section<'n>, key: &str) -> Vec<Section<'n>> {
    match parent.get(key) {
        Some(Node { kind: Kind::List(items), .. }) => items.iter().map(section).collect(),
        _ => Vec::new(),
    }
}

fn text(section: &Section, key: &str) -> String {
    section.get(key).map(|node| text_of(&node.to_json())).unwrap_or_default()
}

/// Whether the text has this word, apart from any longer one.
fn mentions(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part))
}

impl Package {
    pub fn lint(&self, style: &[StyleCheck]) -> Lints {
        let mut lints = Lints::default();
        let open = |stem| {
            let mut reader = crate::load::open(&self.files, stem, Manner::Lenient).ok()?;
            Some((reader.document().ok()?, reader))
        };
        if let Some((root, reader)) = open("operator") {
            self.lint_structure(&reader, &section(&root), &mut lints);
            templates::lint(self, reader.file, &mut lints);
        }
        if let Some((root, reader)) = open("params") {
            parameters::lint(self, &reader, &section(&root), style, &mut lints);
        }
        lints
    }

    fn lint_structure(&self, reader: &Reader, top: &Section, lints: &mut Lints) {
        if self.dialect == Dialect::Kudo && top.get("kubernetesVersion").is_none() {
            let message =
                "the package needs kubernetesVersion; add the oldest that it runs on, such as 1.25.0";
            lints.errors.push(reader.problem(top.line_of("operatorVersion"), message));
        }
        let mut template = |path: &String, user: &str, line| {
            if !self.files.contains_key(path) {
                let hint = crate::nearest(path, self.files.keys().map(String::as_str));
                lints
                    .errors
                    .push(reader.problem(line, format!("{user} uses {path}, which is missing{hint}")));
            }
        };
        self.namespace_manifest
            .iter()
            .for_each(|path| template(path, "namespaceManifest", top.line_of("namespaceManifest")));
        let used: BTreeSet<_> =
            self.plans.values().flat_map(|plan| plan.tasks().map(|(_, _, task)| task)).collect();
        let mut faults = Vec::new();
        for declared in items(top, "tasks") {
            let name = text(&declared, "name");
            let fault = match self.tasks.get(&name) {
                None => continue,
                Some(Task::Pipe(pipe)) => pipe.fault().or_else(|| self.repeated_key(&name, pipe)),
                Some(Task::KudoOperator { child, .. }) if !child.parameter_file.is_empty() => {
                    let line = declared
                        .get("spec")
                        .map_or(declared.line, |spec| section(spec).line_of("parameterFile"));
                    template(&child.parameter_file, &format!("task {name}"), line);
                    None
                }
                Some(_) => None,
            };
            faults.extend(fault.map(|fault| reader.problem(declared.line, format!("task {name}: {fault}"))));
            if !used.contains(&name) {
                let message = format!("task {name} is in no plan; name it in a step, or remove it");
                lints.warnings.push(reader.problem(declared.line, message));
            }
        }
        lints.errors.extend(faults);
    }

    fn repeated_key(&self, task: &str, pipe: &Pipe) -> Option<String> {
        self.plans.iter().find_map(|(plan, steps)| {
            let names: Vec<_> = steps.tasks().map(|(_, _, name)| name).collect();
            let before = &names[..names.iter().rposition(|name| *name == task)?];
            before.iter().find_map(|name| {
                let Some(Task::Pipe(other)) = self.tasks.get(*name) else { return None };
                let key = pipe.keys().find(|key| other.keys().any(|taken| taken == *key))?;
                Some(format!(
                    "in plan {plan}, task {name} has the key {key} already; give each result its own"
                ))
            })
        })
    }
}
