//! Reads fields out of a YAML file, keeping lines for messages. Null is absent, and a scalar in a text field
//! becomes text. As in KUDO, keys match in any case and a doubt is a warning, unless the reader is strict.

use std::cell::RefCell;

use davit_expression::{Expression, parse_duration};
use davit_yaml::{Entry, Kind, Node};
use jiff::SignedDuration;
use serde_json::Value;

use crate::{Problem, Rule, nearest, text_of};

const MAX_WARNINGS: usize = 100;
const MAX_FAULTS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// `davit.dev/v1`: whatever is doubtful is an error.
    Strict,
    /// KUDO's dialect.
    Lenient,
    /// KUDO's dialect, in an OperatorVersion. Instances may run on it, so no key that KUDO ignores can fail it.
    Installed,
}

/// What a node is to YAML.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Is {
    Text,
    Flag,
    Number,
    List,
    Map,
}

impl Is {
    fn of(node: &Node) -> Self {
        match &node.kind {
            Kind::Scalar { value: Value::Bool(_), .. } => Self::Flag,
            Kind::Scalar { value: Value::Number(_), .. } => Self::Number,
            Kind::Scalar { .. } => Self::Text,
            Kind::List(_) => Self::List,
            Kind::Map(_) => Self::Map,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Flag => "true or false",
            Self::Number => "a number",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}

pub(crate) struct Reader<'a> {
    pub file: &'a str,
    source: &'a str,
    pub manner: Manner,
    pub warnings: Vec<Problem>,
    /// Where faults go if reading is to go on past them.
    pub faults: Option<&'a RefCell<Vec<Problem>>>,
}

/// A map, with what to call it in a message.
pub(crate) struct Section<'n> {
    pub title: String,
    pub line: usize,
    pub entries: &'n [Entry],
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
        Self { file, source, manner: Manner::Lenient, warnings: Vec::new(), faults: None }
    }

    pub fn is_strict(&self) -> bool {
        self.manner == Manner::Strict
    }

    pub fn problem(&self, line: usize, message: impl Into<String>) -> Problem {
        Problem::at(self.file, self.source, line, message)
    }

    /// `None` stands for a part whose fault has been put aside.
    pub fn recover<T>(&self, result: Result<T, Problem>) -> Result<Option<T>, Problem> {
        match (result, self.faults) {
            (Err(problem), Some(faults)) if faults.borrow().len() < MAX_FAULTS => {
                faults.borrow_mut().push(problem);
                Ok(None)
            }
            (result, _) => result.map(Some),
        }
    }

    /// A fault after which reading can go on.
    pub fn fault(&self, line: usize, message: impl Into<String>) -> Result<(), Problem> {
        self.recover::<()>(Err(self.problem(line, message))).map(drop)
    }

    /// Reads a part that the rest can do without.
    pub fn part<T: Default>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let result = read(self);
        self.recover(result).map(Option::unwrap_or_default)
    }

    /// Reads each node, and leaves out those whose faults are put aside.
    pub fn each<'n, T>(
        &mut self,
        nodes: &'n [Node],
        mut read: impl FnMut(&mut Self, &'n Node) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut all = Vec::new();
        for node in nodes {
            let result = read(self, node);
            all.extend(self.recover(result)?);
        }
        Ok(all)
    }

    /// A warning, or an error if the reader is strict.
    pub fn warn(&mut self, line: usize, message: impl Into<String>) -> Result<(), Problem> {
        if self.is_strict() {
            return self.fault(line, message);
        }
        self.note(line, message);
        Ok(())
    }

    /// A warning in any dialect.
    pub fn note(&mut self, line: usize, message: impl Into<String>) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(self.problem(line, message));
        }
    }

    /// As [`Reader::warn`]. `outcome` is what is done about the fault if it is forgiven.
    pub fn forgive(&mut self, line: usize, fault: &str, outcome: &str) -> Result<(), Problem> {
        self.warn(line, format!("{fault}{}", if self.is_strict() { "" } else { outcome }))
    }

    /// Reads a key that KUDO does not have. In its dialect, a value of quite another shape is taken for the
    /// author's own, and is ignored like any unknown key.
    pub fn added<'n, T>(
        &mut self,
        section: &Section<'n>,
        key: &str,
        shapes: &[Is],
        read: impl FnOnce(&mut Self, &'n Node) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        let Some(node) = section.get(key) else { return Ok(None) };
        if !shapes.contains(&Is::of(node)) {
            let wanted = match key {
                "timeout" => "a duration such as 90s or 10m".into(),
                _ => shapes.iter().map(|shape| shape.noun()).collect::<Vec<_>>().join(", or "),
            };
            let fault = format!("{key} in {} must be {wanted}", section.title);
            return self.forgive(node.line, &fault, ", so it is ignored").map(|()| None);
        }
        match read(self, node) {
            Err(problem) if self.manner == Manner::Installed => {
                self.note(problem.line, format!("{key} is ignored: {}", problem.message));
                Ok(None)
            }
            result => self.recover(result),
        }
    }

    pub fn added_flag(&mut self, section: &Section, key: &str) -> Result<Option<bool>, Problem> {
        self.added(section, key, &[Is::Flag], |_, node| Ok(node.to_json() == true))
    }

    /// Refuses a key that is written twice, or that YAML turns into another.
    fn check_keys(&self, node: &Node) -> Result<(), Problem> {
        match &node.kind {
            Kind::Scalar { .. } => Ok(()),
            Kind::List(items) => items.iter().try_for_each(|item| self.check_keys(item)),
            Kind::Map(entries) => entries.iter().try_for_each(|entry| {
                let (key, written) =
                    (&entry.key, self.source.get(entry.key_span.clone()).unwrap_or_default());
                if let Some(first) = entry.repeats {
                    self.fault(entry.line, format!("the key {key} is on line {first} too"))?;
                }
                let converted = key.parse::<bool>().is_ok() || key.parse::<f64>().is_ok();
                if converted && written != key && written.starts_with(|c: char| c.is_ascii_alphanumeric()) {
                    let message = format!(
                        "YAML reads the key {written} as {key}; put it in quotes to keep it as written"
                    );
                    self.fault(entry.line, message)?;
                }
                self.check_keys(&entry.value)
            }),
        }
    }

    /// The file's one document.
    pub fn document(&mut self) -> Result<Node, Problem> {
        let documents = davit_yaml::parse(self.source).map_err(|e| self.problem(e.line, e.message))?;
        let mut documents = documents.into_iter().filter(|node| !is_null(node));
        let empty = || Node { kind: Kind::Map(Vec::new()), line: 0, span: 0..0 };
        let first = documents.next().unwrap_or_else(empty);
        if let Some(second) = documents.next() {
            self.warn(second.line, "only the first YAML document of this file is read")?;
        }
        if self.is_strict() {
            self.check_keys(&first)?;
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
            if !known
                .iter()
                .any(|key| *key == entry.key || !self.is_strict() && key.eq_ignore_ascii_case(&entry.key))
            {
                let hint = nearest(&entry.key, known.iter().copied());
                let rest = match (self.is_strict(), hint.is_empty()) {
                    (false, _) => format!(" is ignored{hint}"),
                    (true, false) => hint,
                    (true, true) => format!("; the keys are {}", known.join(", ")),
                };
                self.warn(entry.line, format!("unknown key {} in {title}{rest}", entry.key))?;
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
            self.warn(node.line, message)?;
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

    /// One of `words`, if the key is there.
    pub fn word(
        &mut self,
        section: &Section,
        key: &str,
        words: &[&'static str],
    ) -> Result<Option<&'static str>, Problem> {
        let Some(node) = section.get(key) else { return Ok(None) };
        let text = self.scalar(node, key)?;
        words.iter().find(|word| **word == text).map(|word| Some(*word)).ok_or_else(|| {
            let hint = nearest(&text, words.iter().copied());
            self.problem(node.line, format!("{key} must be one of {}, not {text:?}{hint}", words.join(", ")))
        })
    }

    pub fn count(
        &self,
        node: &Node,
        title: &str,
        range: std::ops::RangeInclusive<u64>,
    ) -> Result<u64, Problem> {
        let decimal =
            !matches!(&node.kind, Kind::Scalar { text, .. } if text.len() > 1 && text.starts_with('0'));
        node.to_json().as_u64().filter(|count| decimal && range.contains(count)).ok_or_else(|| {
            self.problem(
                node.line,
                format!("{title} must be a whole number from {} to {}", range.start(), range.end()),
            )
        })
    }

    /// From a millisecond to a year.
    pub fn duration(&mut self, node: &Node, title: &str) -> Result<SignedDuration, Problem> {
        let text = self.scalar(node, title)?;
        (parse_duration(&text).and_then(|duration| SignedDuration::try_from(duration).ok()))
            .filter(|duration| duration.as_millis() > 0 && duration.as_hours() <= 366 * 24)
            .ok_or_else(|| {
                let wanted = "a duration such as 90s or 10m, above zero and within a year";
                self.problem(node.line, format!("{title} must be {wanted}, not {text:?}"))
            })
    }

    pub fn rule(&mut self, node: &Node, title: &str, variables: &[&str]) -> Result<Rule, Problem> {
        let expression = Expression::parse(&self.scalar(node, title)?, variables)
            .map_err(|cause| self.problem(node.line, format!("{title} is not a valid CEL rule: {cause}")))?;
        Ok(Rule { file: self.file.into(), line: node.line, expression })
    }

    pub fn needed<'n>(&self, section: &Section<'n>, key: &str) -> Result<&'n Node, Problem> {
        section.get(key).ok_or_else(|| self.problem(section.line, format!("{} needs {key}", section.title)))
    }

    /// The entries of the map under this key. Empty if absent.
    pub fn map<'n>(&self, section: &Section<'n>, key: &str) -> Result<&'n [Entry], Problem> {
        section.get(key).map_or(Ok(&[]), |node| self.entries(node, key))
    }

    /// The list under this key, of text. Empty if absent.
    pub fn texts(&mut self, section: &Section, key: &str) -> Result<Vec<String>, Problem> {
        let title = format!("an item of {key}");
        self.list(section, key)?.iter().map(|node| self.scalar(node, &title)).collect()
    }

    /// Reads something in which no doubt is forgiven.
    pub fn strictly<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let manner = std::mem::replace(&mut self.manner, Manner::Strict);
        let result = read(self);
        self.manner = manner;
        result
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
