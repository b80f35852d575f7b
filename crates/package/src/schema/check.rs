//! Whether a value has its type.

use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::format::{is_duration, is_quantity};
use super::{Form, Identity, Schema, Type, whole};
use crate::{nearest, text_of};

/// What is wrong with a value. What the user gave is kept apart, so that a secret's can be withheld.
#[derive(Debug)]
pub(crate) struct Fault {
    /// From the value that was checked, such as `.disks[0].size`. It may hold a map's keys.
    pub path: String,
    pub message: String,
    /// Follows the message.
    pub detail: String,
}

/// A value as JSON, cut to fit a message.
fn shown(value: &Value) -> String {
    value.to_string().chars().take(80).collect()
}

impl Fault {
    fn new(message: impl Into<String>, detail: String) -> Self {
        Self { path: String::new(), message: message.into(), detail }
    }

    pub fn must_be(wanted: &str, value: &Value) -> Self {
        Self::new(format!("must be {wanted}"), format!(", not {}", shown(value)))
    }

    pub fn under(mut self, key: &str) -> Self {
        let key: String = key.escape_debug().take(80).collect();
        self.path = format!(".{key}{}", self.path);
        self
    }

    fn at_index(mut self, index: usize) -> Self {
        self.path = format!("[{index}]{}", self.path);
        self
    }
}

impl Schema {
    /// Checks the argument, or what stands in for an absent one.
    pub fn check(&self, given: Option<&Value>) -> Result<(), Fault> {
        let implied = (given.is_none() && self.default.is_none() && self.has_default()).then(|| json!({}));
        // A default was checked when the package was loaded.
        let Some(value) = given.or(implied.as_ref()) else { return Ok(()) };
        if value.is_null() && (self.nullable || self.kind == Type::Any) {
            return Ok(());
        }
        if !self.has_type(value) {
            return Err(Fault::must_be(self.kind.noun(), value));
        }
        self.check_size(value)?;
        match value {
            Value::Array(items) => self.check_items(items)?,
            Value::Object(entries) => self.check_entries(entries)?,
            _ => self.check_scalar(value)?,
        }
        self.check_rules(value)
    }

    pub fn has_type(&self, value: &Value) -> bool {
        match self.kind {
            Type::Any => true,
            Type::Scalar => value.is_string() || value.is_number() || value.is_boolean(),
            Type::String => value.is_string(),
            Type::Integer => whole(value).is_some(),
            Type::Number => value.is_number(),
            Type::Boolean => value.is_boolean(),
            Type::IntOrString => value.is_string() || whole(value).is_some(),
            Type::Quantity if value.is_number() && self.counts_bytes() => whole(value).is_some(),
            Type::Quantity => (value.is_string() || value.is_number()) && is_quantity(&text_of(value)),
            Type::Duration => value.as_str().is_some_and(is_duration),
            Type::Array => value.is_array(),
            Type::Object | Type::Map => value.is_object(),
        }
    }

    fn check_size(&self, value: &Value) -> Result<(), Fault> {
        if self.min_size.or(self.max_size).is_none() {
            return Ok(());
        }
        let (size, unit) = match value {
            Value::String(text) => (text.chars().count(), "character"),
            Value::Array(items) => (items.len(), "item"),
            Value::Object(entries) => (
                self.fill(Some(value), Form::Typed)
                    .and_then(|all| Some(all.as_object()?.len()))
                    .unwrap_or(entries.len()),
                "key",
            ),
            _ => return Ok(()),
        };
        let (side, limit) = match (self.min_size, self.max_size) {
            (Some(least), _) if (size as u64) < least => ("least", least),
            (_, Some(most)) if size as u64 > most => ("most", most),
            _ => return Ok(()),
        };
        let plural = if limit == 1 { "" } else { "s" };
        Err(Fault::new(format!("must have at {side} {limit} {unit}{plural}"), format!(", not {size}")))
    }

    fn check_scalar(&self, value: &Value) -> Result<(), Fault> {
        let refuse = |wanted: String| Err(Fault::must_be(&wanted, value));
        let plain = |value| self.fill(Some(value), Form::Typed);
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| plain(choice) == plain(value)) {
            return refuse(format!(
                "one of {}",
                self.choices.iter().map(text_of).collect::<Vec<_>>().join(", ")
            ));
        }
        for (bound, beyond, words) in [
            (&self.minimum, Ordering::Less, ["at least", "more than"]),
            (&self.maximum, Ordering::Greater, ["at most", "less than"]),
        ] {
            if let Some(bound) = bound
                && let Some(order) = self.kind.compare(value, &bound.value)
                && (order == beyond || bound.exclusive && order.is_eq())
            {
                return refuse(format!("{} {}", words[usize::from(bound.exclusive)], text_of(&bound.value)));
            }
        }
        if let Some(step) = self.multiple_of
            && whole(value).and_then(|number| number.checked_rem(step)) != Some(0)
        {
            return refuse(format!("a multiple of {step}"));
        }
        if let (Some(pattern), Some(text)) = (&self.pattern, value.as_str())
            && !pattern.matches(text)
        {
            return refuse(format!("a match for {}", pattern.source));
        }
        match self.format.filter(|format| !format.fits(value)) {
            Some(format) => refuse(format!("in the format {}, such as {}", format.name, format.example)),
            None => Ok(()),
        }
    }

    fn check_items(&self, items: &[Value]) -> Result<(), Fault> {
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            self.element().check(Some(item)).map_err(|fault| fault.at_index(index))?;
            let filled = || self.element().fill(Some(item), Form::Typed).unwrap_or_default();
            let (identity, what) = match &self.identity {
                Identity::None => continue,
                Identity::Value => (json!([filled()]), "value".into()),
                Identity::Keys(keys) => {
                    (keys.iter().map(|key| filled()[key].clone()).collect(), keys.join(" and "))
                }
            };
            if !seen.insert(text_of(&identity)) {
                return Err(
                    Fault::new(format!("has the {what} of an earlier item"), String::new()).at_index(index)
                );
            }
        }
        Ok(())
    }

    fn check_entries(&self, entries: &Map<String, Value>) -> Result<(), Fault> {
        for key in entries.keys().filter(|key| !self.properties.contains_key(*key)) {
            let Some(schema) = self.child(key) else {
                let hint = nearest(key, self.properties.keys().map(String::as_str));
                return Err(Fault::new("has an unknown field", format!(" {}{hint}", shown(&json!(key)))));
            };
            if let Some(value) = self.given(entries, key) {
                schema.check(Some(value)).map_err(|fault| fault.under(key))?;
            }
        }
        for (name, property) in &self.properties {
            let given = self.given(entries, name);
            if property.required && given.is_none() {
                return Err(Fault::new(format!("needs the field {name}"), String::new()));
            }
            property.check(given).map_err(|fault| fault.under(name))?;
        }
        Ok(())
    }

    fn check_rules(&self, value: &Value) -> Result<(), Fault> {
        if self.rules.is_empty() {
            return Ok(());
        }
        let variables = json!({"self": self.fill(Some(value), Form::Rule)});
        for validation in &self.rules {
            match validation.rule.expression.test(&variables) {
                Ok(true) => {}
                Ok(false) => {
                    return Err(Fault::new(format!("is refused: {}", validation.complaint()), String::new()));
                }
                Err(cause) => {
                    let message = format!("cannot be checked by the rule {}", validation.source());
                    return Err(Fault::new(message, format!(": {cause}")));
                }
            }
        }
        Ok(())
    }

    /// The path and the advice of each deprecated part of this value.
    pub fn deprecations<'a>(&'a self, value: &Value, path: &str, found: &mut Vec<(String, &'a str)>) {
        if let Some(advice) = &self.deprecated
            && !value.is_null()
        {
            if !found.iter().any(|(known, _)| known == path) {
                found.push((path.into(), advice));
            }
            return;
        }
        let any_item = format!("{path}[*]");
        match (value, &self.element) {
            (Value::Array(items), Some(element)) => {
                items.iter().for_each(|item| element.deprecations(item, &any_item, found));
            }
            (Value::Object(entries), Some(element)) => {
                entries.values().for_each(|item| element.deprecations(item, &any_item, found));
            }
            _ => {
                for (name, property) in &self.properties {
                    property.deprecations(&value[name], &format!("{path}.{name}"), found);
                }
            }
        }
    }
}
