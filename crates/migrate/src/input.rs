//! The objects in the files that were given.

use davit_api::Object;
use davit_api::generic::{Form, KIND};
use davit_yaml::{Entry, Kind, Node};
use serde_json::Value;

use crate::{Direction, Remark, Report, Source};

pub(crate) struct File<'s> {
    pub source: &'s Source,
    pub text: String,
    pub documents: Vec<Node>,
}

/// A document, or an item of a list of objects.
pub(crate) struct Manifest<'f> {
    pub file: &'f File<'f>,
    /// Its file's position, and its document's in that.
    pub document: (usize, usize),
    /// Within the document.
    pub pointer: String,
    pub node: &'f Node,
    pub object: Value,
}

pub(crate) fn entry<'n>(node: &'n Node, key: &str) -> Option<&'n Entry> {
    match &node.kind {
        Kind::Map(entries) => entries.iter().find(|entry| entry.key == key),
        _ => None,
    }
}

pub(crate) fn text_at<'n>(node: &'n Node, key: &str) -> Option<&'n str> {
    match &entry(node, key)?.value.kind {
        Kind::Scalar { text, .. } => Some(text),
        _ => None,
    }
}

/// The line, counted from 1, in which text that need not be YAML gives a `kind` that passes the test.
pub(crate) fn line_of_kind(text: &str, test: impl Fn(&str) -> bool) -> Option<usize> {
    let names_it = |line: &str| {
        let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
        !line.trim_start().starts_with('#') && words.windows(2).any(|pair| pair[0] == "kind" && test(pair[1]))
    };
    text.lines().position(names_it).map(|index| index + 1)
}

/// Where text that was not read as YAML seems to hold what is to be rewritten.
fn suspect_line(text: &str, direction: Direction) -> Option<usize> {
    match direction {
        Direction::ToTyped if Form::ALL.iter().any(|form| text.contains(form.api_version())) => {
            line_of_kind(text, |kind| kind == KIND)
        }
        Direction::ToTyped => None,
        Direction::ToGeneric(_) => {
            let is_typed = |line: &str| line.contains("apiVersion") && line.contains(".davit.dev/");
            text.lines().position(is_typed).map(|index| index + 1)
        }
    }
}

impl<'s> File<'s> {
    /// One that cannot be read has no documents.
    pub fn read(source: &'s Source, direction: Direction, report: &mut Report) -> Self {
        let text = davit_yaml::decode(&source.bytes);
        let is_yaml = source.named || source.has_manifest_name();
        let parsed = text.as_ref().map_err(Clone::clone).and_then(|text| match is_yaml {
            true => davit_yaml::parse(text),
            false => Ok(Vec::new()),
        });
        let text = text.unwrap_or_else(|_| String::from_utf8_lossy(&source.bytes).into_owned());
        let remark = |line, message: String| Remark { file: source.name.clone(), line, message };
        let suspect = || suspect_line(&text, direction);
        match &parsed {
            Err(error) if source.named => report.faults.push(remark(error.line, error.message.clone())),
            Err(error) => report.warnings.extend(suspect().map(|line| {
                let why = format!("is a template, or is not YAML (line {}: {})", error.line, error.message);
                remark(line, format!("this seems to be an instance, but the file {why}; it is left as it is"))
            })),
            Ok(_) if !is_yaml => report.warnings.extend(suspect().map(|line| {
                let why = "in a folder only .yaml, .yml and .json files are rewritten";
                remark(line, format!("this seems to be an instance, but {why}; it is left as it is"))
            })),
            Ok(_) => {}
        }
        Self { source, text, documents: parsed.unwrap_or_default() }
    }
}

pub(crate) fn manifests<'f>(files: &'f [File]) -> Vec<Manifest<'f>> {
    fn collect<'n>(node: &'n Node, pointer: String, found: &mut Vec<(String, &'n Node)>) {
        let is_list = text_at(node, "kind").is_some_and(|kind| kind.ends_with("List"));
        match (&node.kind, entry(node, "items").filter(|_| is_list)) {
            (Kind::List(items), _) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(at, item)| collect(item, format!("{pointer}/{at}"), found));
            }
            (_, Some(items)) => collect(&items.value, format!("{pointer}/items"), found),
            (Kind::Map(_), None) => found.push((pointer, node)),
            _ => {}
        }
    }
    let mut manifests = Vec::new();
    for (position, file) in files.iter().enumerate() {
        for (index, root) in file.documents.iter().enumerate() {
            let mut found = Vec::new();
            collect(root, String::new(), &mut found);
            manifests.extend(found.into_iter().map(|(pointer, node)| Manifest {
                file,
                document: (position, index),
                pointer,
                node,
                object: node.to_json(),
            }));
        }
    }
    manifests
}

impl Manifest<'_> {
    /// The line of the deepest key on this path that it has.
    pub fn line(&self, path: &[&str]) -> usize {
        let entries = path.iter().scan(self.node, |node, key| entry(node, key).inspect(|e| *node = &e.value));
        entries.last().map_or(self.node.line, |entry| entry.line)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file.source.name, self.node.line)
    }

    /// `Instance team/zk`.
    pub fn title(&self) -> String {
        let (namespace, name) = (self.object.namespace(), self.object.name());
        format!(
            "{} {namespace}{}{name}",
            self.object.text(&["kind"]),
            if namespace.is_empty() { "" } else { "/" }
        )
    }

    /// About this object, at the line of `path`.
    pub fn remark(&self, path: &[&str], message: impl std::fmt::Display) -> Remark {
        let message = format!("{}: {message}", self.title().trim_end());
        Remark { file: self.file.source.name.clone(), line: self.line(path), message }
    }

    /// Whether it is YAML only by chance, as a chart's template can be.
    pub fn is_template(&self) -> bool {
        let (spec, metadata) = (&self.object["spec"], &self.object["metadata"]);
        let identity = [
            &metadata["name"],
            &metadata["namespace"],
            &spec["operator"],
            &spec["version"],
            &spec["operatorVersion"],
        ];
        let in_chart = self.file.source.name.split(['/', '\\']).any(|folder| folder == "templates");
        identity.iter().any(|value| value.to_string().contains("{{"))
            || in_chart && self.object.to_string().contains("{{")
    }
}
