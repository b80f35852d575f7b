//! A fault or a doubt, with its place in the author's files.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: String,
    /// From 1, or 0 if it is about the whole file.
    pub line: usize,
    /// That line's text.
    pub text: String,
    pub message: String,
}

impl Problem {
    pub fn in_file(file: &str, message: impl Into<String>) -> Self {
        Self::at(file, "", 0, message)
    }

    pub fn at(file: &str, source: &str, line: usize, message: impl Into<String>) -> Self {
        let text = line.checked_sub(1).and_then(|index| source.lines().nth(index)).unwrap_or_default();
        Self { file: file.into(), line, text: text.chars().take(200).collect(), message: message.into() }
    }

    /// `file:line: message`, without the line's text.
    pub fn headline(&self) -> String {
        match self.line {
            0 => format!("{}: {}", self.file, self.message),
            line => format!("{}:{line}: {}", self.file, self.message),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline())?;
        if self.text.trim().is_empty() { Ok(()) } else { write!(f, "\n  {} | {}", self.line, self.text) }
    }
}

impl std::error::Error for Problem {}

impl From<davit_template::Error> for Problem {
    fn from(error: davit_template::Error) -> Self {
        let text = error.text.chars().take(200).collect();
        Self { file: error.file, line: error.line, text, message: error.message }
    }
}

/// `; did you mean X?` if one of `known` is close to `name`, else nothing.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wanted: String = name.to_lowercase().chars().take(100).collect();
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&wanted, &candidate.to_lowercase()), candidate))
        .min()
        .filter(|(distance, _)| *distance <= (wanted.chars().count() / 3).max(1))
        .map_or_else(String::new, |(_, candidate)| format!("; did you mean {candidate}?"))
}
