//! A [`Fault`] is raised where something goes wrong, gains a line on its way up, and leaves the crate as
//! an [`Error`]. A message quotes a value only through `Value::shown`, which withholds secrets.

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
    /// The template called `fail`, and the message is its own.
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
    message: String,
}

impl Fault {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Fault {
        Fault(Box::new(Details { kind, line: None, message: message.into() }))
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

    pub fn into_error(self, file: &str, source: &str) -> Error {
        let Details { kind, line, message } = *self.0;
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
