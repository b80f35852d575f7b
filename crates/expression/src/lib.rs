//! CEL expressions over JSON, with bounded work.
//!
//! The `cel` crate parses. Evaluation is ours, because that crate's has no limit on work, goes through
//! maps in an order that differs from run to run, and needs a copy of the data.

mod eval;
mod functions;
mod meter;
mod operators;
mod syntax;
#[cfg(test)]
mod tests;
mod units;
mod value;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::eval::Evaluator;
use crate::syntax::Node;
pub use crate::units::{parse_duration, parse_quantity};

type Result<T> = std::result::Result<T, String>;

#[derive(Clone)]
pub struct Expression {
    source: String,
    root: Arc<Node>,
    mentioned: BTreeSet<String>,
}

impl Expression {
    /// Refuses bad syntax, an unknown function, and any variable that is not among `variables`.
    pub fn parse(source: &str, variables: &[&str]) -> Result<Self> {
        let (root, mentioned) = syntax::parse(source, variables)?;
        Ok(Self { source: source.into(), root: Arc::new(root), mentioned })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it reads this variable.
    pub fn mentions(&self, variable: &str) -> bool {
        self.mentioned.contains(variable)
    }

    /// `variables` is a map by name.
    pub fn evaluate(&self, variables: &Value) -> Result<Value> {
        let mut evaluator = Evaluator::new(variables);
        evaluator.run(&self.root)?.to_json(&mut evaluator.meter, 0)
    }

    /// As [`Expression::evaluate`], for one that must give true or false.
    pub fn test(&self, variables: &Value) -> Result<bool> {
        match Evaluator::new(variables).run(&self.root)? {
            value::Value::Bool(truth) => Ok(truth),
            other => Err(format!("it gives neither true nor false, but a value of type {}", other.kind())),
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Expression {}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source).finish()
    }
}

/// A name or key as a message shows it: quoted, short and on one line.
fn quoted(text: &str) -> String {
    let start: String = text.chars().take(64).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
