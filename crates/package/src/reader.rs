//! Reads fields out of a YAML file as KUDO does, keeping lines for messages: keys match in any case,
//! null is absent, and a scalar in a text field becomes text.

use davit_yaml::{Entry, Kind, Node};
use serde_json::Value;

use crate::{Problem, nearest, text_of};

const MAX_WARNINGS: usize = 100;

pub(crate) struct Reader<'a> {
    file: &'a str,
    source: &'a str,
    pub warnings: Vec<Problem>,
}

/// A map, with what to call it in a message.
pub(crate) struct Section<'n> {
    pub title: String,
    pub line: usize,
    entries: &'n [Entry],
}

fn is_null(node: &Node) -> bool {
    matches!(node.kind, Kind::Scalar { value: Value::Null, .. })
}

/// Why `node`, which was read as `read`, may not be what its author meant.
pub(crate) fn doubt(node: &Node, read: &str) -> Option<String> {
    match &node.kind {
        Kind::Scalar { value: Value::Number(_), text } if text != read => Some(format!(
            "{text} is a number to YAML, and is read as {read}; put it in quotes to keep it as written"
        )),
        Kind::Scalar { value: Value::Bool(_), text } if !text.eq_ignore_ascii_case(read) => Some(format!(
            "{text} is a boolean to YAML, and is read as {read}; put it in quotes to keep it as written"
        )),
        _ => None,
    }
}

impl<'n> Section<'n> {
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        let exact = self.entries.iter().find(|entry| entry.key == key);
        let entry = exact.or_else(|| self.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key)));
        entry.map(|entry| &entry.value).filter(|node| !is_null(node))
    }

    /// The line of a key's value, or of the section if it has none.
    pub fn line_of(&self, key: &str) -> usize {
        self.get(key).map_or(self.line, |node| node.line)
    }
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a str, source: &'a str) -> Self {
        Self { file, source, warnings: Vec::new() }
    }

    pub fn problem(&self, line: usize, message: impl Into<String>) -> Problem {
        Problem::at(self.file, self.source, line, message)
    }

    pub fn warn(&mut self, line: usize, message: impl Into<String>) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(self.problem(line, message));
        }
    }

    /// The file's one document.
    pub fn document(&mut self) -> Result<Node, Problem> {
        let documents = davit_yaml::parse(self.source).map_err(|e| self.problem(e.line, e.message))?;
        let mut documents = documents.into_iter().filter(|node| !is_null(node));
        let empty = || Node { kind: Kind::Map(Vec::new()), line: 0, span: 0..0 };
        let first = documents.next().unwrap_or_else(empty);
        if let Some(second) = documents.next() {
            self.warn(second.line, "only the first YAML document of this file is read");
        }
        Ok(first)
    }

    pub fn entries<'n>(&self, node: &'n Node, title: &str) -> Result<&'n [Entry], Problem> {
        match &node.kind {
            Kind::Map(entries) => Ok(entries),
            _ if is_null(node) => Ok(&[]),
            _ => Err(self.problem(node.line, format!("{title} must be a map of keys and values"))),
        }
    }

    pub fn section<'n>(
        &mut self,
        node: &'n Node,
        title: &str,
        known: &[&str],
    ) -> Result<Section<'n>, Problem> {
        let entries = self.entries(node, title)?;
        for entry in entries {
            if !known.iter().any(|key| key.eq_ignore_ascii_case(&entry.key)) {
                let hint = nearest(&entry.key, known.iter().copied());
                self.warn(entry.line, format!("unknown key {} in {title} is ignored{hint}", entry.key));
            }
        }
        Ok(Section { title: title.into(), line: node.line, entries })
    }

    pub fn scalar(&mut self, node: &Node, title: &str) -> Result<String, Problem> {
        let Kind::Scalar { value, .. } = &node.kind else {
            return Err(self.problem(node.line, format!("{title} must be text, not a list or a map")));
        };
        let text = text_of(value);
        if let Some(message) = doubt(node, &text) {
            self.warn(node.line, message);
        }
        Ok(text)
    }

    /// Empty if absent.
    pub fn text(&mut self, section: &Section, key: &str) -> Result<String, Problem> {
        section.get(key).map_or(Ok(String::new()), |node| self.scalar(node, key))
    }

    pub fn required(&mut self, section: &Section, key: &str) -> Result<String, Problem> {
        let text = self.text(section, key)?;
        if text.is_empty() {
            Err(self.problem(section.line, format!("{} needs {key}", section.title)))
        } else {
            Ok(text)
        }
    }

    pub fn flag(&self, section: &Section, key: &str) -> Result<Option<bool>, Problem> {
        match section.get(key) {
            None => Ok(None),
            Some(Node { kind: Kind::Scalar { value: Value::Bool(flag), .. }, .. }) => Ok(Some(*flag)),
            Some(node) => {
                Err(self.problem(node.line, format!("{key} must be true or false, without quotes")))
            }
        }
    }

    /// Empty if absent.
    pub fn list<'n>(&self, section: &Section<'n>, key: &str) -> Result<&'n [Node], Problem> {
        match section.get(key) {
            None => Ok(&[]),
            Some(Node { kind: Kind::List(items), .. }) => Ok(items),
            Some(node) => Err(self.problem(node.line, format!("{key} must be a list"))),
        }
    }
}
