//! Replaces each `$use` by the definition that it names.

use davit_api::catalog::MAX_PACKAGE_BYTES;
use davit_yaml::{Entry, Kind, MAX_DEPTH, Node};
use serde_json::Value;

use crate::load::reader::Reader;
use crate::{Problem, nearest};

pub const USE: &str = "$use";
const MAX_VALUES: usize = 500_000;

/// The line of a key or a value, in the member's file or in suite.yaml.
#[derive(Clone, Copy)]
pub enum Line {
    Own(usize),
    Shared(usize),
}

pub struct Tree<'a> {
    pub line: Line,
    pub shape: Shape<'a>,
}

pub enum Shape<'a> {
    /// What it is, and how it was written.
    Scalar(&'a Value, &'a str),
    List(Vec<Tree<'a>>),
    Map(Vec<(&'a str, Line, Tree<'a>)>),
}

pub struct Expander<'a> {
    definitions: &'a [Entry],
    suite: &'a Reader<'a>,
    member: &'a Reader<'a>,
    /// The definitions that are being expanded, outermost first.
    open: Vec<&'a str>,
    has_used: bool,
    values: usize,
    bytes: usize,
}

impl<'a> Expander<'a> {
    pub fn new(definitions: &'a [Entry], suite: &'a Reader<'a>, member: &'a Reader<'a>) -> Self {
        Self { definitions, suite, member, open: Vec::new(), has_used: false, values: 0, bytes: 0 }
    }

    /// Finds the faults of definitions that nothing uses, too.
    pub fn check_definitions(mut self) -> Result<(), Problem> {
        self.definitions.iter().try_for_each(|entry| self.definition(&entry.key, entry.line, 0).map(drop))
    }

    /// `None` if it uses no definition.
    pub fn document(mut self, root: &'a Node) -> Result<Option<Tree<'a>>, Problem> {
        let tree = self.expand(root, 0)?;
        Ok(self.has_used.then_some(tree))
    }

    fn line(&self, line: usize) -> Line {
        if self.open.is_empty() { Line::Own(line) } else { Line::Shared(line) }
    }

    fn problem(&self, line: usize, message: String) -> Problem {
        if self.open.is_empty() { self.member } else { self.suite }.problem(line, message)
    }

    fn expand(&mut self, node: &'a Node, depth: usize) -> Result<Tree<'a>, Problem> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES || self.bytes > MAX_PACKAGE_BYTES {
            let limits =
                format!("{MAX_DEPTH} levels, {MAX_VALUES} values or {} MiB", MAX_PACKAGE_BYTES >> 20);
            return Err(
                self.problem(node.line, format!("with its definitions, this passes the limit of {limits}"))
            );
        }
        let shape = match &node.kind {
            Kind::Scalar { value, text } => {
                self.bytes += text.len();
                Shape::Scalar(value, text)
            }
            Kind::List(nodes) => {
                let mut items = Vec::new();
                for node in nodes {
                    match self.expand(node, depth + 1)? {
                        // Only a use makes a list of a map.
                        Tree { line, shape: Shape::List(mut spliced) }
                            if matches!(node.kind, Kind::Map(_)) =>
                        {
                            if let (Line::Own(_), Some(first)) = (line, spliced.first_mut()) {
                                first.line = line;
                            }
                            items.extend(spliced);
                        }
                        item => items.push(item),
                    }
                }
                Shape::List(items)
            }
            Kind::Map(entries) => self.map(entries, depth)?,
        };
        Ok(Tree { line: self.line(node.line), shape })
    }

    fn map(&mut self, entries: &'a [Entry], depth: usize) -> Result<Shape<'a>, Problem> {
        let mut merged = Vec::new();
        if let Some(used) = entries.iter().find(|entry| entry.key == USE) {
            let names = match &used.value.kind {
                Kind::List(names) => names,
                _ => std::slice::from_ref(&used.value),
            };
            for node in names {
                let Kind::Scalar { text: name, .. } = &node.kind else {
                    return Err(self.problem(node.line, format!("{USE} takes a name, or a list of names")));
                };
                match self.definition(name, node.line, depth)? {
                    Shape::Map(fields) => lay_over(&mut merged, fields),
                    other if entries.len() == 1 && names.len() == 1 => return Ok(other),
                    _ => {
                        let message = format!(
                            "the definition {name} is not a map, so {USE} must name it alone, with no other key"
                        );
                        return Err(self.problem(node.line, message));
                    }
                }
            }
        }
        let mut own = Vec::new();
        for entry in entries.iter().filter(|entry| entry.key != USE) {
            self.bytes += entry.key.len();
            own.push((entry.key.as_str(), self.line(entry.line), self.expand(&entry.value, depth + 1)?));
        }
        lay_over(&mut merged, own);
        Ok(Shape::Map(merged))
    }

    fn definition(&mut self, name: &'a str, line: usize, depth: usize) -> Result<Shape<'a>, Problem> {
        let Some(entry) = self.definitions.iter().find(|entry| entry.key == name) else {
            let hint = nearest(name, self.definitions.iter().map(|entry| entry.key.as_str()));
            return Err(self.problem(line, format!("suite.yaml has no definition {name:?}{hint}")));
        };
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            let cycle = self.open[start..].join(" -> ");
            return Err(self.problem(line, format!("the definition {name} uses itself: {cycle} -> {name}")));
        }
        self.has_used = true;
        self.open.push(name);
        let tree = self.expand(&entry.value, depth + 1);
        self.open.pop();
        Ok(tree?.shape)
    }
}

/// A key replaces one of its name whole, and goes to the end, so that a member's own keys stay in their order.
fn lay_over<'a>(below: &mut Vec<(&'a str, Line, Tree<'a>)>, above: Vec<(&'a str, Line, Tree<'a>)>) {
    if !below.is_empty() {
        let keys: std::collections::BTreeSet<_> = above.iter().map(|field| field.0).collect();
        below.retain(|field| !keys.contains(field.0));
    }
    below.extend(above);
}
