//! The type of a typed parameter, whether it was declared in Davit's form or as OpenAPI.

mod check;
mod format;
mod pattern;
mod union;
mod values;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use davit_expression::{parse_duration, parse_quantity};
use serde_json::Value;

pub(crate) use check::Fault;
pub(crate) use format::{DURATION, Format, QUANTITY};
pub(crate) use pattern::Pattern;
pub(crate) use values::Form;

use crate::{ParameterType, Rule, text_of};

/// The longest text of a quantity or a duration.
pub(crate) const MAX_MEASURE: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Type {
    #[default]
    Any,
    /// A string, a number or a boolean.
    Scalar,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
    Quantity,
    Duration,
    Array,
    /// Named properties.
    Object,
    /// Any keys, with values of one type.
    Map,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Schema {
    pub kind: Type,
    pub description: String,
    pub default: Option<Value>,
    /// Whether its parent must give it. Never so if it has a default.
    pub required: bool,
    pub nullable: bool,
    pub deprecated: Option<String>,
    /// Empty if any value is allowed.
    pub choices: Vec<Value>,
    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<i64>,
    /// Of a string's characters, a list's items or a map's keys.
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub pattern: Option<Pattern>,
    pub format: Option<Format>,
    pub properties: BTreeMap<String, Schema>,
    /// Whether an object takes keys beyond its properties.
    pub open: bool,
    /// Whether server-side apply replaces an object or a map whole.
    pub atomic: bool,
    /// A list's items or a map's values. If absent, they may be anything.
    pub element: Option<Box<Schema>>,
    pub identity: Identity,
    pub rules: Vec<Validation>,
}

/// What tells a list's items apart, if they must differ.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Identity {
    #[default]
    None,
    Value,
    Keys(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bound {
    pub value: Value,
    pub exclusive: bool,
}

/// A CEL rule on `self`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Validation {
    pub rule: Rule,
    /// Empty if the author gave none.
    pub message: String,
}

impl Validation {
    pub fn source(&self) -> &str {
        self.rule.expression.source().trim()
    }

    /// What to say, on one line, when it is false.
    pub fn complaint(&self) -> String {
        let text = match self.message.trim() {
            "" => &format!("must satisfy {}", self.source()),
            message => message,
        };
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Type {
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Any | Self::Array | Self::Object | Self::Map)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Scalar => "a scalar",
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::IntOrString => "a whole number or a string",
            Self::Quantity => "a quantity such as 500m or 2Gi",
            Self::Duration => "a duration such as 90s or 1h30m",
            Self::Array => "a list",
            Self::Object | Self::Map => "a map",
        }
    }

    /// How two values of this type are ordered, if they are.
    pub fn compare(self, a: &Value, b: &Value) -> Option<Ordering> {
        match self {
            Self::Quantity => Some(parse_quantity(&text_of(a))?.cmp(&parse_quantity(&text_of(b))?)),
            Self::Duration => Some(parse_duration(a.as_str()?)?.cmp(&parse_duration(b.as_str()?)?)),
            _ => match (a.as_i64(), b.as_i64()) {
                (Some(a), Some(b)) => Some(a.cmp(&b)),
                _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
            },
        }
    }
}

impl From<Type> for ParameterType {
    fn from(kind: Type) -> Self {
        match kind {
            Type::Any | Type::Scalar | Type::IntOrString | Type::Quantity => Self::Scalar,
            Type::String | Type::Duration => Self::String,
            Type::Integer => Self::Integer,
            Type::Number => Self::Number,
            Type::Boolean => Self::Boolean,
            Type::Array => Self::Array,
            Type::Object | Type::Map => Self::Map,
        }
    }
}

impl From<ParameterType> for Type {
    fn from(kind: ParameterType) -> Self {
        match kind {
            ParameterType::Scalar => Self::Scalar,
            ParameterType::String => Self::String,
            ParameterType::Integer => Self::Integer,
            ParameterType::Number => Self::Number,
            ParameterType::Boolean => Self::Boolean,
            ParameterType::Array => Self::Array,
            ParameterType::Map => Self::Map,
        }
    }
}

static ANY: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(Schema::default);

impl Schema {
    pub fn of(kind: Type) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn element(&self) -> &Schema {
        self.element.as_deref().unwrap_or(&ANY)
    }

    /// The schema of what stands under this key, if anything may.
    pub fn child(&self, key: &str) -> Option<&Schema> {
        match self.kind {
            Type::Object => self.properties.get(key).or_else(|| self.open.then(|| &*ANY)),
            Type::Map | Type::Any => Some(self.element()),
            _ => None,
        }
    }

    /// Whether it has a value when none is given. An object that needs a property has none.
    pub fn has_default(&self) -> bool {
        let properties = || self.properties.values();
        self.default.is_some() || !properties().any(|p| p.required) && properties().any(Self::has_default)
    }

    /// Whether it is a quantity with a bound such as `1Gi`, and so takes no bare fraction.
    pub fn counts_bytes(&self) -> bool {
        let binary = |bound: &Bound| bound.value.as_str().is_some_and(|text| text.ends_with('i'));
        self.kind == Type::Quantity && self.minimum.iter().chain(&self.maximum).any(binary)
    }
}

/// The number, if it is whole and fits 64 bits.
pub(crate) fn whole(value: &Value) -> Option<i64> {
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < 9e15;
    value.as_i64().or_else(|| value.as_f64().filter(exact).map(|float| float as i64))
}
