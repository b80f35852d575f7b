//! Values of a type: with their defaults, without them, and from text.

use serde_json::{Map, Value, json};

use super::{Schema, Type, whole};
use crate::{ParameterType, text_of};

/// A stand-in's longest string or list.
const MAX_EXAMPLE: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// What has no value is absent.
    Typed,
    /// What has no value is null, or an empty list or map.
    Padded,
    /// As `Typed`, but a number is a double even if it is whole, as it is to the API server's rules.
    Rule,
}

impl Schema {
    /// What is given under this key. Null counts only where it is a value.
    pub(super) fn given<'a>(&self, entries: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
        let keeps_null =
            |child: &Schema| child.nullable || child.kind == Type::Any && !self.properties.contains_key(key);
        entries.get(key).filter(|value| !value.is_null() || self.child(key).is_some_and(keeps_null))
    }

    /// The value with every default filled in. One of another type is left as it is.
    pub fn fill(&self, given: Option<&Value>, form: Form) -> Option<Value> {
        let empty = json!({});
        let Some(value) = given.or(self.default.as_ref()).or_else(|| self.has_default().then_some(&empty))
        else {
            return (form == Form::Padded).then(|| match self.kind {
                Type::Array => json!([]),
                Type::Map => empty,
                Type::Object if self.properties.is_empty() => empty,
                _ => Value::Null,
            });
        };
        Some(match (self.kind, value) {
            (Type::Quantity, Value::Number(_)) => text_of(value).into(),
            (Type::Number, Value::Number(number)) if form == Form::Rule => number.as_f64().into(),
            (_, Value::Number(_)) => whole(value).map_or_else(|| value.clone(), Value::from),
            (Type::Array, Value::Array(items)) => {
                items.iter().filter_map(|item| self.element().fill(Some(item), form)).collect()
            }
            (Type::Object | Type::Map, Value::Object(entries)) => {
                let others = entries.keys().filter(|key| !self.properties.contains_key(*key));
                (self.properties.keys().chain(others.filter(|key| self.given(entries, key).is_some())))
                    .filter_map(|key| {
                        let filled = match self.child(key) {
                            Some(child) => child.fill(self.given(entries, key), form),
                            None => entries.get(key).cloned(),
                        };
                        Some((key.clone(), filled?))
                    })
                    .collect()
            }
            _ => value.clone(),
        })
    }

    /// The least that fills to this filled value.
    pub fn strip(&self, filled: &Value) -> Value {
        match (self.kind, filled) {
            (Type::Array, Value::Array(items)) => {
                items.iter().map(|item| self.element().strip(item)).collect()
            }
            (Type::Object | Type::Map, Value::Object(entries)) => (entries.iter())
                .filter(|(key, value)| {
                    let spare = |p: &Schema| !p.required && p.fill(None, Form::Typed).as_ref() == Some(value);
                    !self.properties.get(*key).is_some_and(spare)
                })
                .map(|(key, value)| {
                    (key.clone(), self.child(key).map_or_else(|| value.clone(), |c| c.strip(value)))
                })
                .collect(),
            _ => filled.clone(),
        }
    }

    /// The value that text from a command line stands for. Text that has no such reading stays text.
    pub fn read(&self, text: &str) -> Value {
        let yaml = || davit_yaml::from_str(text).ok();
        let value = match self.kind {
            Type::String | Type::Duration | Type::Quantity => None,
            Type::Integer => ParameterType::Integer.parse(text.trim()),
            Type::Number => ParameterType::Number.parse(text.trim()),
            Type::Boolean => ParameterType::Boolean.parse(text.trim()),
            Type::IntOrString => ParameterType::Scalar.parse(text).filter(Value::is_number),
            Type::Any if text.starts_with(['[', '{']) => yaml(),
            Type::Any | Type::Scalar => ParameterType::Scalar.parse(text),
            Type::Array | Type::Object | Type::Map => yaml().filter(|v| v.is_array() || v.is_object()),
        };
        value.unwrap_or_else(|| text.into())
    }

    /// A value that has this type, and keeps its limits if a simple one can.
    pub fn example(&self) -> Value {
        let size = self.min_size.unwrap_or(0).min(MAX_EXAMPLE) as usize;
        let bounds = self.minimum.iter().chain(&self.maximum).map(|bound| bound.value.clone());
        let mut candidates: Vec<Value> = self.choices.clone();
        candidates.extend(self.format.map(|format| self.read(format.example)));
        match self.kind {
            Type::Boolean => candidates.extend([json!(true), json!(false)]),
            Type::Integer | Type::Number => {
                let ends: Vec<f64> = bounds.clone().filter_map(|bound| bound.as_f64()).collect();
                let step = self.multiple_of.unwrap_or(1) as f64;
                let near =
                    ends.iter().flat_map(|end| [-1.0, 0.0, 1.0].map(|by| ((end / step).floor() + by) * step));
                let middle = ends.iter().sum::<f64>() / 2.0;
                candidates.extend([step].into_iter().chain(near).chain([middle]).map(Value::from));
            }
            Type::Quantity => candidates.extend([json!("1")].into_iter().chain(bounds)),
            Type::Duration => candidates.extend([json!("1s")].into_iter().chain(bounds)),
            Type::Array => {
                let item = self.element().example();
                // Lists of lists multiply.
                let size = if item.is_array() || item.is_object() { size.min(3) } else { size };
                candidates.extend([size.max(1), size].map(|n| json!(vec![&item; n])));
            }
            Type::Map => candidates
                .push((0..size.min(3)).map(|n| (format!("key{n}"), self.element().example())).collect()),
            Type::Object => {
                let required = self.properties.iter().filter(|(_, property)| property.required);
                candidates
                    .push(required.map(|(name, property)| (name.clone(), property.example())).collect());
            }
            _ => candidates.extend(["a", "1", "A"].map(|letter| json!(letter.repeat(size.max(1))))),
        }
        let fitting = candidates.iter().find(|candidate| self.check(Some(candidate)).is_ok());
        self.fill(fitting.or(candidates.first()), Form::Typed).unwrap_or_default()
    }
}
