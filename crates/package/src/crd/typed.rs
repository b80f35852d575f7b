//! A typed parameter's schema, as a CRD spells it.

use davit_api::Object;
use serde_json::{Map, Value, json};

use super::rules::Allowance;
use super::untyped::outline;
use crate::schema::{DURATION, Identity, MAX_MEASURE, QUANTITY, Schema, Type};
use crate::{ParameterType, text_of};

/// How many items fit a request, where a list or a map has no limit of its own.
const UNBOUNDED: u64 = 3 << 20;

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// How many times a value may stand here.
    pub copies: u64,
    /// The API server quotes a value that it refuses, so it is told only a secret's type.
    pub secret: bool,
}

pub(super) fn openapi(schema: &Schema, place: Place, allowance: &mut Allowance) -> Value {
    let mut out = match schema.kind {
        Type::Any => outline(None),
        Type::IntOrString => json!({"x-kubernetes-int-or-string": true}),
        Type::Quantity if schema.counts_bytes() => json!({"x-kubernetes-int-or-string": true}),
        Type::Object | Type::Map => json!({"type": "object"}),
        kind => outline(Some(kind.into())),
    };
    let each = Place {
        copies: place.copies.saturating_mul(schema.max_size.filter(|_| !place.secret).unwrap_or(UNBOUNDED)),
        ..place
    };
    match (schema.kind, &schema.element) {
        (Type::Array, element) => {
            let mut items =
                element.as_ref().map_or_else(|| outline(None), |item| described(item, each, allowance));
            if schema.element().kind == Type::Any {
                items.set(&["nullable"], true);
            }
            out.set(&["items"], items);
            list_type(schema, place, &mut out);
        }
        (Type::Map, Some(element)) => out.set(&["additionalProperties"], keyed(element, each, allowance)),
        (Type::Map, None) => out.set(&["x-kubernetes-preserve-unknown-fields"], true),
        (Type::Object, _) => {
            let properties: Map<_, _> = schema
                .properties
                .iter()
                .map(|(name, p)| (name.clone(), keyed(p, place, allowance)))
                .collect();
            let required: Vec<_> =
                schema.properties.iter().filter(|(_, p)| p.required).map(|(name, _)| name.as_str()).collect();
            if !properties.is_empty() {
                out.set(&["properties"], properties);
            }
            if !required.is_empty() {
                out.set(&["required"], required);
            }
            if schema.open {
                out.set(&["x-kubernetes-preserve-unknown-fields"], true);
            }
        }
        _ => {}
    }
    if schema.atomic {
        out.set(&["x-kubernetes-map-type"], "atomic");
    }
    if schema.nullable {
        out.set(&["nullable"], true);
    }
    if !place.secret {
        limits(schema, &mut out);
        let rules = allowance.rules(schema, place.copies);
        if !rules.is_empty() {
            out.set(&["x-kubernetes-validations"], rules);
        }
    }
    out
}

/// Server-side apply turns a map into null when it takes the last key away.
pub(super) fn allow_emptying(schema: &Schema, out: &mut Value) {
    if matches!(schema.kind, Type::Object | Type::Map) && !schema.required {
        out.set(&["nullable"], true);
    }
}

fn keyed(schema: &Schema, place: Place, allowance: &mut Allowance) -> Value {
    let mut out = described(schema, place, allowance);
    allow_emptying(schema, &mut out);
    out
}

fn described(schema: &Schema, place: Place, allowance: &mut Allowance) -> Value {
    let mut out = openapi(schema, place, allowance);
    let mut notes = notes(schema);
    if let Some(default) = schema.default.as_ref().filter(|default| !default.is_null() && !place.secret) {
        notes.push(format!("default {}", super::spec::brief(default)));
    }
    notes.extend(schema.deprecated.as_deref().map(super::spec::deprecated));
    let mut notes = notes.join("; ");
    if let Some(first) = notes.get_mut(..1) {
        first.make_ascii_uppercase();
        notes.push('.');
    }
    let text = format!("{}\n{notes}", schema.description.trim());
    if !text.trim().is_empty() {
        out.set(&["description"], text.trim());
    }
    out
}

/// What `kubectl explain` would not show of a quantity or a duration.
pub(super) fn notes(schema: &Schema) -> Vec<String> {
    if !matches!(schema.kind, Type::Quantity | Type::Duration) {
        return Vec::new();
    }
    let bounds = [("least", &schema.minimum), ("most", &schema.maximum)];
    let bounds = bounds
        .into_iter()
        .filter_map(|(side, bound)| Some(format!("at {side} {}", text_of(&bound.as_ref()?.value))));
    [schema.kind.noun().into()].into_iter().chain(bounds).collect()
}

/// Only where the API server can tell items apart without defaults.
fn list_type(schema: &Schema, place: Place, out: &mut Value) {
    let item = schema.element();
    let plain = |s: &Schema| {
        !s.nullable && matches!(s.kind, Type::String | Type::Integer | Type::Boolean | Type::Duration)
    };
    match &schema.identity {
        _ if place.secret => {}
        Identity::Value if plain(item) => out.set(&["x-kubernetes-list-type"], "set"),
        Identity::Keys(keys)
            if !item.nullable
                && keys
                    .iter()
                    .all(|key| item.properties.get(key).is_some_and(|p| p.required && plain(p))) =>
        {
            out.set(&["x-kubernetes-list-type"], "map");
            out.set(&["x-kubernetes-list-map-keys"], keys.clone());
        }
        _ => {}
    }
}

fn limits(schema: &Schema, out: &mut Value) {
    let mut put =
        |key: &str, value: Option<Value>| value.into_iter().for_each(|value| out.set(&[key], value));
    match schema.kind {
        Type::Quantity | Type::Duration => {
            put("pattern", Some(json!(if schema.kind == Type::Quantity { QUANTITY } else { DURATION })));
            put("maxLength", Some(json!(MAX_MEASURE)));
        }
        _ => {
            for (key, flag, bound) in [
                ("minimum", "exclusiveMinimum", &schema.minimum),
                ("maximum", "exclusiveMaximum", &schema.maximum),
            ] {
                // The API server holds a bound as a double, which would round a larger one.
                let bound = bound
                    .as_ref()
                    .filter(|bound| bound.value.as_f64().is_some_and(|number| number.abs() < 9e15));
                let bound =
                    bound.filter(|bound| schema.format.is_none_or(|format| format.fits(&bound.value)));
                put(key, bound.map(|bound| bound.value.clone()));
                put(flag, bound.filter(|bound| bound.exclusive).map(|_| json!(true)));
            }
            put("pattern", schema.pattern.as_ref().map(|pattern| json!(pattern.source)));
        }
    }
    let unit = match schema.kind {
        Type::Array => "Items",
        Type::Object | Type::Map => "Properties",
        _ => "Length",
    };
    put(
        &format!("min{unit}"),
        schema.min_size.filter(|_| !schema.properties.values().any(Schema::has_default)).map(Value::from),
    );
    put(&format!("max{unit}"), schema.max_size.map(Value::from));
    put("multipleOf", schema.multiple_of.map(Value::from));
    put("format", schema.format.filter(|format| format.served).map(|format| json!(format.name)));

    let mut choices = Vec::new();
    for choice in &schema.choices {
        let forms = match schema.kind {
            Type::Quantity => {
                vec![Some(json!(text_of(choice))), ParameterType::Number.parse(&text_of(choice))]
            }
            _ => vec![Some(choice.clone())],
        };
        choices
            .extend(forms.into_iter().flatten().filter(|form| !choices.contains(form)).collect::<Vec<_>>());
    }
    // No enum lets the API server take null, even one that lists it.
    if !choices.is_empty() && !schema.nullable {
        put("enum", Some(choices.into()));
    } else if schema.kind == Type::Quantity && !schema.counts_bytes() {
        put("not", Some(json!({"enum": [true, false]})));
    }
}
