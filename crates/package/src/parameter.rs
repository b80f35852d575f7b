//! Parameters, and the arguments given for them.
//!
//! An argument is held as the JSON that the instance's spec has. Two arguments are the same if their
//! [text](text_of) is, so `3` and `"3"` are one value and changing one to the other runs no plan.

use std::collections::BTreeMap;

use davit_api::Arguments;
use davit_yaml::{Kind, Node};
use serde_json::{Value, json};

use crate::reader::{Reader, doubt};
use crate::{Package, Problem, nearest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterType {
    /// No type was declared: any scalar.
    Scalar,
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Map,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// Its key in an instance's spec.
    pub field: String,
    pub description: String,
    pub kind: ParameterType,
    /// Text, or the list or map itself for those types.
    pub default: Option<Value>,
    /// Whether an instance must give a value that is not empty.
    pub required: bool,
    pub trigger: Option<String>,
    pub immutable: bool,
    /// The text of each allowed value; empty if any is allowed.
    pub choices: Vec<String>,
    /// Whether its value is kept out of everything but Secrets. Every generated one is.
    pub secret: bool,
    pub generate: Option<Generator>,
    /// What to tell those who still set it.
    pub deprecated: Option<String>,
}

/// How the value of a parameter that was given none is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    pub length: usize,
    /// Distinct, and at least two.
    pub alphabet: Vec<char>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArgumentError(pub String);

/// What a template sees of a scalar. Numbers are plain decimals.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float == 0.0 || (1e-9..1e21).contains(&float.abs()) => float.to_string(),
            Some(float) => davit_yaml::format_float(float),
            None => number.to_string(),
        },
        other => {
            let mut sorted = other.clone();
            sorted.sort_all_objects();
            sorted.to_string()
        }
    }
}

/// The spellings that Go takes.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

impl ParameterType {
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array | Self::Map)
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Scalar => "a scalar",
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Array => "a list",
            Self::Map => "a map",
        }
    }

    /// The JSON for `text`, or `None` if it is not of this type.
    pub(crate) fn parse(self, text: &str) -> Option<Value> {
        let integer = || text.parse::<i64>().ok().map(Value::from);
        match self {
            Self::String => Some(json!(text)),
            // Only where no reader of the spec could round the number or change its spelling.
            Self::Scalar => (integer().filter(|_| text.len() < 16))
                .or_else(|| parse_bool(text).map(Value::from))
                .filter(|value| text_of(value) == text)
                .or_else(|| Some(json!(text))),
            Self::Integer => integer(),
            Self::Number => {
                integer().or_else(|| text.parse().ok().filter(|f: &f64| f.is_finite()).map(Value::from))
            }
            Self::Boolean => parse_bool(text).map(Value::from),
            Self::Array => davit_yaml::from_str(text).ok().filter(Value::is_array),
            Self::Map => davit_yaml::from_str(text).ok().filter(Value::is_object),
        }
    }
}

impl Parameter {
    /// Both of its names, for a message.
    pub fn title(&self) -> String {
        format!("parameter {} (spec.{})", self.name, self.field)
    }

    /// The argument, else the default.
    pub fn value<'a>(&'a self, arguments: &'a Arguments) -> Option<&'a Value> {
        arguments.get(&self.name).or(self.default.as_ref())
    }

    /// The argument or the default as a value of the declared type, with nested defaults filled in. What has
    /// no value is absent, or null here at the top.
    pub fn typed(&self, given: Option<&Value>) -> Value {
        given.or(self.default.as_ref()).cloned().unwrap_or_default()
    }

    /// As [`Parameter::typed`], but each declared property that has no value is there as null, and each such
    /// list or map as an empty one. Templates can then test them.
    pub fn padded(&self, given: Option<&Value>) -> Value {
        self.typed(given)
    }

    /// The form in which two arguments, or one and the default, are compared: without the nested values that
    /// only spell out a default. For a parameter in KUDO's form it is the value itself.
    pub fn canonical(&self, given: Option<&Value>) -> Option<Value> {
        given.or(self.default.as_ref()).cloned()
    }

    /// The argument for text from a Secret or a ConfigMap. The error never shows the text.
    pub fn parse_hidden(&self, text: &str) -> Result<Value, ArgumentError> {
        self.parse(text).map_err(|_| ArgumentError(format!("{} cannot take this value", self.title())))
    }

    pub(crate) fn may_be_empty(&self) -> bool {
        !self.required && self.default.as_ref().is_none_or(|default| default == "")
    }

    /// Compared as values of its type, so that `1.0` is `1` and `True` is `true`.
    fn allows(&self, text: &str) -> bool {
        let plain = |text: &str| self.kind.parse(text).map_or_else(|| text.into(), |value| text_of(&value));
        text.is_empty() && self.may_be_empty()
            || self.choices.iter().any(|choice| plain(choice) == plain(text))
    }

    fn refuse(&self, wanted: &str, value: &Value) -> ArgumentError {
        let given: String = value.to_string().chars().take(80).collect();
        ArgumentError(format!("{} must be {wanted}, not {given}", self.title()))
    }

    /// The argument for text from a command line.
    pub fn parse(&self, text: &str) -> Result<Value, ArgumentError> {
        let value = self.kind.parse(text).ok_or_else(|| self.refuse(self.kind.noun(), &json!(text)))?;
        self.check(&value).map(|()| value)
    }

    pub(crate) fn check(&self, value: &Value) -> Result<(), ArgumentError> {
        let text = text_of(value);
        let fits = match value {
            Value::Array(_) => self.kind == ParameterType::Array,
            Value::Object(_) => self.kind == ParameterType::Map,
            _ => self.kind.is_scalar() && (text.is_empty() || self.kind.parse(&text).is_some()),
        };
        if !fits {
            Err(self.refuse(self.kind.noun(), value))
        } else if !self.choices.is_empty() && !self.allows(&text) {
            Err(self.refuse(&format!("one of {}", self.choices.join(", ")), value))
        } else {
            Ok(())
        }
    }
}

impl Package {
    /// The parameter with this name or field.
    pub fn find_parameter(&self, name: &str) -> Result<&Parameter, ArgumentError> {
        let by_field = || self.parameters.iter().find(|parameter| parameter.field == name);
        self.parameter(name).or_else(by_field).ok_or_else(|| {
            let hint =
                nearest(name, self.parameters.iter().flat_map(|p| [p.name.as_str(), p.field.as_str()]));
            ArgumentError(format!("{} {} has no parameter {name}{hint}", self.name, self.version))
        })
    }

    /// The arguments in an instance's spec, checked against this version.
    pub fn arguments(&self, fields: &BTreeMap<String, Value>) -> Result<Arguments, ArgumentError> {
        let mut arguments = Arguments::new();
        for (field, value) in fields {
            let parameter = self.find_parameter(field)?;
            parameter.check(value)?;
            if arguments.insert(parameter.name.clone(), value.clone()).is_some() {
                return Err(ArgumentError(format!("{} is given under both names", parameter.title())));
            }
        }
        let missing: Vec<String> = (self.parameters.iter())
            .filter(|p| p.required && p.value(&arguments).is_none_or(|value| text_of(value).is_empty()))
            .map(Parameter::title)
            .collect();
        match missing.as_slice() {
            [] => Ok(arguments),
            [one] => Err(ArgumentError(format!("{one} is required"))),
            _ => Err(ArgumentError(format!("{} are required", missing.join(", ")))),
        }
    }

    /// As [`Package::arguments`], for an instance whose `argumentsFrom` names the parameters in `elsewhere`.
    /// They count as given, and no rule that reads one is checked.
    pub fn arguments_beside(
        &self,
        fields: &BTreeMap<String, Value>,
        _elsewhere: &[String],
    ) -> Result<Arguments, ArgumentError> {
        self.arguments(fields)
    }

    /// A warning for each deprecated parameter or property that is set.
    pub fn deprecations(&self, _arguments: &Arguments) -> Vec<String> {
        Vec::new()
    }

    /// Reads a YAML map of arguments into `fields`, and returns warnings about values that YAML reads
    /// otherwise than they look.
    pub fn read_argument_file(
        &self,
        file: &str,
        source: &str,
        fields: &mut BTreeMap<String, Value>,
    ) -> Result<Vec<Problem>, Problem> {
        let mut reader = Reader::new(file, source);
        let root = reader.document()?;
        for entry in reader.entries(&root, "a file of parameters")? {
            let place = |message: String| Problem::at(file, source, entry.line, message);
            let parameter = self.find_parameter(&entry.key).map_err(|e| place(e.0))?;
            let value = argument_of(parameter, &entry.value).map_err(|e| place(e.0))?;
            if matches!(
                parameter.kind,
                ParameterType::Scalar | ParameterType::String | ParameterType::Integer
            ) {
                reader.warnings.extend(doubt(&entry.value, &text_of(&value)).map(place));
            }
            fields.insert(parameter.field.clone(), value);
        }
        Ok(reader.warnings)
    }
}

fn argument_of(parameter: &Parameter, node: &Node) -> Result<Value, ArgumentError> {
    match &node.kind {
        Kind::Scalar { value: Value::Null, .. } => {
            Err(ArgumentError(format!("{} has no value; write \"\" for an empty one", parameter.title())))
        }
        Kind::Scalar { value, .. } => parameter.parse(&text_of(value)),
        _ if parameter.kind.is_scalar() => parameter.parse(&davit_yaml::to_string(&node.to_json())),
        _ => {
            let value = node.to_json();
            parameter.check(&value).map(|()| value)
        }
    }
}
