//! A [`Fault`] is raised where something goes wrong, gains a line on its way up, and leaves the crate as
//! an [`Error`]. A message quotes a value only through `Value::shown`, which withholds secrets.

use std::sync::Arc;

use crate::{Origin, Source};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// That line of the template.
    pub text: String,
    /// Never holds the value of something secret or random.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Execution,
    /// The template called `fail` or `required`, and the message is its own.
    Failed,
    Limit,
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// Boxed, to keep the frames of the recursive evaluator small.
#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    line: Option<usize>,
    /// The file that `line` is in, once known.
    source: Option<Arc<Source>>,
    /// Whether the message already names a line in a text of `tpl`.
    in_text: bool,
    message: String,
}

impl Fault {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Fault {
        Fault(Box::new(Details { kind, line: None, source: None, in_text: false, message: message.into() }))
    }

    pub fn syntax(line: usize, message: impl Into<String>) -> Fault {
        Fault::new(ErrorKind::Syntax, message).at(line)
    }

    pub fn limit(message: impl Into<String>) -> Fault {
        Fault::new(ErrorKind::Limit, message)
    }

    /// The innermost line is the most exact, so the first one given stays.
    pub fn at(mut self, line: usize) -> Fault {
        self.0.line.get_or_insert(line);
        self
    }

    pub fn in_function(mut self, name: &str) -> Fault {
        if self.0.kind != ErrorKind::Failed {
            self.0.message = format!("{name}: {}", self.0.message);
        }
        self
    }

    /// For a fault that leaves a template of this source. One with no line yet belongs to the caller.
    pub fn leaving(mut self, source: &Arc<Source>) -> Fault {
        if let Some(origin) = &source.origin {
            return self.in_text(origin);
        }
        if self.0.line.is_some() {
            self.0.source.get_or_insert_with(|| source.clone());
        }
        self
    }

    /// For a fault that leaves a text of `tpl`. That is no file, so the line of the call is reported.
    pub fn in_text(mut self, origin: &Origin) -> Fault {
        let details = &mut *self.0;
        // Any name in the text could be in the message.
        if origin.is_confidential() && details.kind != ErrorKind::Limit {
            details.message = "the cause is hidden, as the text holds a secret or random value".to_owned();
            details.in_text = false;
        }
        if details.source.is_none()
            && let Some(line) = details.line.take()
            && !std::mem::replace(&mut details.in_text, true)
            && details.kind != ErrorKind::Failed
        {
            details.message = format!("tpl: line {line} of the text: {}", details.message);
        }
        self
    }

    pub fn into_error(self, file: &str, source: &str) -> Error {
        let Details { kind, line, message, source: known, .. } = *self.0;
        let (file, source) = known.as_ref().map_or((file, source), |known| (&known.name, &known.text));
        let line = line.unwrap_or(1);
        let text = source.lines().nth(line - 1).unwrap_or_default().to_owned();
        Error { kind, file: file.to_owned(), line, text, message }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Fault {
        Fault::new(ErrorKind::Execution, message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Fault {
        Fault::new(ErrorKind::Execution, message)
    }
}

/// The end of a message about an unknown name: the nearest known one, if a slip could explain it.
pub(crate) fn suggestion<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> String {
    // Comparing is quadratic in the length, and no one types a longer name.
    const LONGEST: usize = 100;
    const MOST_NAMES: usize = 5000;
    if unknown.len() > LONGEST {
        return String::new();
    }
    let unknown = unknown.to_lowercase();
    let slack = (unknown.len() / 3).min(3);
    known
        .take(MOST_NAMES)
        .filter(|name| name.len().abs_diff(unknown.len()) <= slack)
        .map(|name| (strsim::osa_distance(&name.to_lowercase(), &unknown), name))
        .filter(|(distance, _)| *distance <= slack)
        .min()
        .map(|(_, name)| format!("; did you mean {name:?}?"))
        .unwrap_or_default()
}
