//! When a step runs, how often, and what its failure means.

use std::sync::Arc;

use davit_expression::Expression;
use davit_template::Template;
use jiff::SignedDuration;

/// A value in operator.yaml that is itself a template, such as `{{ .Name }}-db`.
#[derive(Clone, Debug)]
pub struct Text {
    pub file: String,
    pub line: usize,
    pub source: String,
    pub template: Arc<Template>,
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Text {}

/// A CEL expression, with its place in the author's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub file: String,
    pub line: usize,
    pub expression: Expression,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Control {
    /// The step is skipped unless this is true.
    pub when: Option<Rule>,
    /// For each attempt.
    pub timeout: Option<SignedDuration>,
    pub retry: Option<Retry>,
    pub uninterruptible: bool,
    /// What an approver is told. It may be empty.
    pub approval: Option<String>,
    /// The same, if it is a template.
    pub question: Option<Text>,
    pub repeat: Option<Repeat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Attempts after the first.
    pub limit: u32,
    /// The first delay, which then doubles.
    pub backoff: SignedDuration,
    pub max_backoff: SignedDuration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repeat {
    Items(Rule),
    Pods { stateful_set: Text, descending: bool },
}
