//! The one CRD that all versions of an operator share.
//!
//! Its schema is their union, so that it refuses only what every version would. Defaults stay out, as
//! they differ by version and the API server would write them into users' specs. Immutability
//! stays out too: a rule that compares with the last edit would refuse to put a bad edit right.

use std::collections::{BTreeMap, BTreeSet};

use davit_api::names::MAX_LABEL;
use davit_api::{Object, RESERVED_KEY};
use serde_json::{Map, Value, json};

use crate::{Package, Parameter, ParameterType, text_of};

/// The CRD for these versions, or `None` if there are none. Wording comes from the latest.
pub fn definition(versions: &[&Package]) -> Option<Value> {
    let mut versions = versions.to_vec();
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    let latest = versions.first()?;
    let api = &latest.api;

    let about = match latest.description.trim() {
        "" => format!("An instance of the {} operator.", latest.name),
        description => description.into(),
    };
    let spec = spec_schema(&versions);
    let mut schema = json!({
        "type": "object",
        "description": about,
        "properties": {
            // The name is a label's value on everything that the instance makes.
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": MAX_LABEL}}},
            "status": status_schema(),
        },
    });
    if !spec["required"].is_null() {
        schema.set(&["required"], json!(["spec"]));
    }
    schema.set(&["properties", "spec"], spec);

    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    let short_names: BTreeSet<_> = versions.iter().flat_map(|package| &package.api.short_names).collect();
    Some(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": api.crd_name()},
        "spec": {
            "group": api.group,
            "scope": "Namespaced",
            "names": {
                "kind": api.kind,
                "plural": api.plural,
                "singular": api.kind.to_lowercase(),
                "shortNames": short_names,
                "categories": ["davit"],
            },
            "versions": [{
                "name": api.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    {"name": "Version", "type": "string", "jsonPath": ".status.version"},
                    {"name": "Ready", "type": "string", "jsonPath": format!("{ready}.status")},
                    {"name": "Plan", "type": "string", "jsonPath": ".status.plan"},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "Message", "type": "string", "priority": 1, "jsonPath": format!("{ready}.message")},
                ],
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    }))
}

/// The CRD of each operation that any of these versions has, with the operation's name.
pub fn operation_definitions(_versions: &[&Package]) -> Vec<(String, Value)> {
    Vec::new()
}

fn spec_schema(versions: &[&Package]) -> Value {
    let mut by_field: BTreeMap<&str, Vec<(&Package, &Parameter)>> = BTreeMap::new();
    for package in versions {
        for parameter in &package.parameters {
            by_field.entry(&parameter.field).or_default().push((package, parameter));
        }
    }
    let mut properties = Map::from_iter([(RESERVED_KEY.into(), settings_schema())]);
    let mut required = Vec::new();
    for (field, declared) in by_field {
        let everywhere = declared.len() == versions.len();
        if everywhere && declared.iter().all(|(_, parameter)| parameter.required) {
            required.push(field);
        }
        properties.insert(field.into(), field_schema(&declared, everywhere));
    }
    let mut schema =
        json!({"type": "object", "description": "The instance's arguments.", "properties": properties});
    if required.is_empty() {
        // Server-side apply turns a map into null when it takes the last key away.
        schema.set(&["nullable"], true);
    } else {
        schema.set(&["required"], required);
    }
    schema
}

fn field_schema(declared: &[(&Package, &Parameter)], everywhere: bool) -> Value {
    let all = |test: &dyn Fn(&Parameter) -> bool| declared.iter().all(|(_, parameter)| test(parameter));
    let Some((_, latest)) = declared.first() else { return Value::Null };
    let kind = if all(&|p| p.kind == latest.kind) {
        Some(latest.kind)
    } else {
        all(&|p| p.kind.is_scalar()).then_some(ParameterType::Scalar)
    };

    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let mut schema = match kind {
        None => any,
        // No list or map can meet these bounds, and Kubernetes has no other way to say "any scalar".
        Some(ParameterType::Scalar) => json!({
            "x-kubernetes-preserve-unknown-fields": true,
            "minProperties": 1, "maxProperties": 0, "minItems": 1, "maxItems": 0,
        }),
        Some(ParameterType::String) => json!({"type": "string"}),
        Some(ParameterType::Integer) => json!({"type": "integer", "format": "int64"}),
        Some(ParameterType::Number) => json!({"type": "number"}),
        Some(ParameterType::Boolean) => json!({"type": "boolean"}),
        Some(ParameterType::Array) => json!({"type": "array", "items": any}),
        Some(ParameterType::Map) => {
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
        }
    };

    if let Some(kind) = kind.filter(|kind| kind.is_scalar() && all(&|p| !p.choices.is_empty())) {
        // A parameter that may be empty must be able to go back to that.
        let empty = declared.iter().any(|(_, p)| p.may_be_empty()).then(String::new);
        schema.set(&["enum"], choices(kind, declared.iter().flat_map(|(_, p)| &p.choices).chain(&empty)));
    }
    schema.set(&["description"], description(declared, kind, everywhere));
    schema
}

/// An untyped field takes each choice as text and as the number or boolean with that text.
fn choices<'a>(kind: ParameterType, texts: impl Iterator<Item = &'a String>) -> Vec<Value> {
    let mut values = Vec::new();
    for text in texts {
        let forms = match kind {
            ParameterType::Scalar => {
                &[ParameterType::String, ParameterType::Number, ParameterType::Boolean][..]
            }
            _ => &[kind][..],
        };
        for value in forms.iter().filter_map(|form| form.parse(text)) {
            if (kind != ParameterType::Scalar || text_of(&value) == *text) && !values.contains(&value) {
                values.push(value);
            }
        }
    }
    values
}

fn description(declared: &[(&Package, &Parameter)], kind: Option<ParameterType>, everywhere: bool) -> String {
    let Some((package, latest)) = declared.first() else { return String::new() };
    let mut notes = vec![format!("Parameter {}", latest.name)];
    if kind == Some(ParameterType::Scalar) {
        notes.push("a scalar (string, number or boolean)".into());
    }
    if let Some(default) = &latest.default {
        let text = text_of(default);
        let mut shown: String = text.chars().take(120).collect();
        if shown.len() < text.len() {
            shown.push('…');
        }
        if shown.is_empty() || shown.contains('\n') {
            shown = json!(shown).to_string();
        }
        let same = declared.iter().all(|(_, other)| other.default == latest.default);
        notes.push(if same {
            format!("default {shown}")
        } else {
            format!("default {shown} in {}", package.version)
        });
    }
    if latest.immutable {
        notes.push("immutable".into());
    } else if let Some(plan) = &latest.trigger {
        notes.push(format!("a change runs the plan {plan}"));
    }
    if !everywhere {
        let versions: Vec<_> = declared.iter().rev().map(|(package, _)| package.version.as_str()).collect();
        notes.push(format!("only in {}", versions.join(", ")));
    }
    format!("{}\n{}.", latest.description.trim(), notes.join("; ")).trim_start().into()
}

fn settings_schema() -> Value {
    json!({
        "type": "object",
        "nullable": true,
        "description": "How Davit treats this instance.",
        "properties": {
            "version": {
                "type": "string",
                "description": "The operator's version. If absent, its default when the instance was made.",
            },
            "paused": {"type": "boolean", "description": "While true, no plan starts or goes on."},
            "deletionPolicy": {
                "type": "string",
                "enum": ["Retain", "Delete", "Orphan"],
                "description": "What deleting the instance leaves. Retain (default): its data. \
                    Delete: nothing. Orphan: everything.",
            },
        },
    })
}

fn status_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "object",
        "description": "A summary of the instance's state.",
        "default": {},
        "properties": {
            "observedGeneration": {"type": "integer", "format": "int64", "default": -1},
            "version": {"type": "string", "description": "The operator's version that stands."},
            "plan": {"type": "string", "description": "The plan that runs, or ran last."},
            "planExecution": {"type": "string", "description": "The PlanExecution of that run."},
            "conditions": {
                "type": "array",
                "description": "Ready, Reconciling and Stalled.",
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["type"],
                "items": {
                    "type": "object",
                    "required": ["type", "status"],
                    "properties": {
                        "type": text,
                        "status": text,
                        "reason": text,
                        "message": text,
                        "observedGeneration": {"type": "integer", "format": "int64"},
                        "lastTransitionTime": {"type": "string", "format": "date-time"},
                    },
                },
            },
        },
    })
}
