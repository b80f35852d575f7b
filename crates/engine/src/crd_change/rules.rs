//! Compares the rules that two schemas set for one value. Each finding continues a sentence about its path.

use davit_api::Object;
use serde_json::Value;

use super::dropped;

/// Equality, with numbers compared by value: the server returns `1.0` as `1`.
pub(super) fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => a == b,
    }
}

/// Whether the server leaves a setting with this value out.
fn is_unset(value: &Value) -> bool {
    value.is_null()
        || *value == false
        || *value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|map| map.values().all(is_unset))
}

/// As [`same_value`], for settings, where an empty one is as good as none.
pub(super) fn same_setting(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(x), Value::Object(y)) => {
            x.keys().chain(y.keys()).all(|key| same_setting(&a[key], &b[key]))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_setting(a, b))
        }
        _ => is_unset(a) && is_unset(b) || same_value(a, b),
    }
}

/// The changes that refuse or alter a value that was valid.
pub(super) fn breaking(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    if old["nullable"] == true && new["nullable"] != true {
        found.push("is no longer nullable".into());
    }
    if !new.items(&["enum"]).is_empty() {
        let lost: Vec<_> = dropped(old, new, &["enum"]).iter().map(ToString::to_string).collect();
        if old.items(&["enum"]).is_empty() {
            found.push("gains an enum".into());
        } else if !lost.is_empty() {
            found.push(format!("no longer allows {}", lost.join(", ")));
        }
    }
    match (&old["default"], &new["default"]) {
        (from, to) if same_value(from, to) => {}
        (Value::Null, to) => found.push(format!("gains the default {to}")),
        (from, Value::Null) => found.push(format!("loses the default {from}")),
        (from, to) => found.push(format!("changes its default from {from} to {to}")),
    }
    found.extend(BOUNDS.iter().filter_map(|bound| bound.tightened(old, new)));
    if let Some(step) = new["multipleOf"].as_f64() {
        let before = old["multipleOf"].as_f64().or((old["type"] == "integer").then_some(1.0));
        let divides = |ratio: f64| ratio.round() != 0.0 && (ratio - ratio.round()).abs() < 1e-9;
        if !before.is_some_and(|before| before == step || divides(before / step)) {
            found.push(format!("must now be a multiple of {step}"));
        }
    }
    found
}

fn is_int_or_string(schema: &Value) -> bool {
    schema["x-kubernetes-int-or-string"] == true
}

struct Bound {
    key: &'static str,
    /// For a number: the flag that leaves the bound itself out. The others bound a count.
    exclusive: Option<&'static str>,
    /// 1 for a lower bound and -1 for an upper, so that the greater product is the tighter.
    sign: f64,
}

const BOUNDS: [Bound; 8] = [
    Bound { key: "minimum", exclusive: Some("exclusiveMinimum"), sign: 1.0 },
    Bound { key: "maximum", exclusive: Some("exclusiveMaximum"), sign: -1.0 },
    Bound { key: "minLength", exclusive: None, sign: 1.0 },
    Bound { key: "maxLength", exclusive: None, sign: -1.0 },
    Bound { key: "minItems", exclusive: None, sign: 1.0 },
    Bound { key: "maxItems", exclusive: None, sign: -1.0 },
    Bound { key: "minProperties", exclusive: None, sign: 1.0 },
    Bound { key: "maxProperties", exclusive: None, sign: -1.0 },
];

impl Bound {
    fn is_exclusive(&self, schema: &Value) -> bool {
        self.exclusive.is_some_and(|flag| schema[flag] == true)
    }

    fn tightness(&self, schema: &Value, whole: bool) -> (f64, bool) {
        let is_count = self.exclusive.is_none();
        match schema[self.key].as_f64().map(|limit| limit * self.sign) {
            None if is_count && self.sign > 0.0 => (0.0, false),
            None => (f64::NEG_INFINITY, false),
            Some(limit) if !whole => (limit, self.is_exclusive(schema)),
            Some(limit) if self.is_exclusive(schema) => (limit.floor() + 1.0, false),
            Some(limit) => (limit.ceil(), false),
        }
    }

    fn tightened(&self, old: &Value, new: &Value) -> Option<String> {
        let whole = old["type"] == "integer" || is_int_or_string(old);
        let show = |schema: &Value| {
            format!("{}{}", schema[self.key], if self.is_exclusive(schema) { " (exclusive)" } else { "" })
        };
        (self.tightness(new, whole) > self.tightness(old, whole)).then(|| match old[self.key] {
            Value::Null => format!("gains the {} {}", self.key, show(new)),
            _ => format!("tightens its {} from {} to {}", self.key, show(old), show(new)),
        })
    }
}

/// The changes that may or may not matter. To drop a rule is always safe.
pub(super) fn unclassified(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    let wider =
        matches!((old.text(&["format"]), new.text(&["format"])), ("int32", "int64") | ("float", "double"));
    for key in ["pattern", "format", "allOf", "anyOf", "oneOf", "not", "uniqueItems"] {
        let harmless = match key {
            "format" => wider,
            "allOf" => !new.items(&[key]).is_empty() && dropped(new, old, &[key]).is_empty(),
            "anyOf" if is_int_or_string(new) && only_types(new.items(&[key])) => true,
            "anyOf" => !old.items(&[key]).is_empty() && dropped(old, new, &[key]).is_empty(),
            _ => false,
        };
        if !harmless && !is_unset(&new[key]) && !same_setting(&old[key], &new[key]) {
            found.push(format!("has a new {key}: {}", new[key]));
        }
    }
    for rule in new.items(&["x-kubernetes-validations"]) {
        let same = |other: &Value| {
            other.text(&["rule"]).trim() == rule.text(&["rule"]).trim()
                && same_setting(&other["optionalOldSelf"], &rule["optionalOldSelf"])
        };
        if !old.items(&["x-kubernetes-validations"]).iter().any(same) {
            found.push(format!("has a new rule: {}", rule.text(&["rule"]).trim()));
        }
    }
    // These decide how applies merge, so no direction is plainly safe.
    for (key, default) in [
        ("x-kubernetes-list-type", Value::from("atomic")),
        ("x-kubernetes-map-type", Value::from("granular")),
        ("x-kubernetes-list-map-keys", Value::Array(Vec::new())),
        ("x-kubernetes-embedded-resource", Value::from(false)),
    ] {
        let [from, to] =
            [old, new].map(|schema| if is_unset(&schema[key]) { &default } else { &schema[key] });
        if from != to {
            found.push(format!("changes its {key} from {from} to {to}"));
        }
    }
    found
}

/// Whether this `anyOf` only spells out int-or-string.
fn only_types(choices: &[Value]) -> bool {
    choices.iter().all(|choice| choice.as_object().is_some_and(|map| map.keys().all(|key| key == "type")))
}
