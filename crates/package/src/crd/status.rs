//! The schemas of `status`.

use std::collections::BTreeMap;

use davit_api::Object;
use serde_json::{Map, Value, json};

use crate::{Output, Package, ParameterType};

/// The latest version is first.
pub(super) fn instance(versions: &[&Package], scaled: bool) -> Value {
    let mut own = json!({
        "version": {"type": "string", "description": "The operator's version that stands."},
        "plan": {"type": "string", "description": "The plan that runs, or ran last."},
        "planExecution": {"type": "string", "description": "The PlanExecution of that run."},
    });
    own.map_mut(&[]).extend(output_fields(versions.iter().flat_map(|package| &package.status.fields)));
    if versions.iter().any(|package| package.has_certificates()) {
        let time = json!({"type": "string", "format": "date-time"});
        let properties = json!({"name": {"type": "string"}, "isCA": {"type": "boolean"}, "notAfter": time, "renewAt": time});
        own["certificates"] = json!({
            "type": "array",
            "description": "When each certificate expires, and is renewed, by the name of its Secret.",
            "items": {"type": "object", "properties": properties},
        });
    }
    let outputs = versions.iter().flat_map(|package| &package.outputs);
    let mut schema = status("A summary of the instance's state.", own, outputs);
    if scaled {
        schema.set(
            &["properties", "replicas"],
            json!({"type": "integer", "description": "The workload's replicas."}),
        );
        schema.set(
            &["properties", "selector"],
            json!({"type": "string", "description": "Selects the workload's pods."}),
        );
    }
    schema
}

pub(super) fn operation<'a>(outputs: impl Iterator<Item = &'a Output>) -> Value {
    let own = json!({
        "state": {"type": "string", "description": "Pending, Running, Succeeded, Failed or Cancelled."},
        "message": {"type": "string", "description": "What it waits for, or why it ended."},
        "startedAt": {"type": "string", "format": "date-time"},
        "finishedAt": {"type": "string", "format": "date-time"},
        "planExecution": {"type": "string", "description": "The PlanExecution of its run."},
        "approval": {"type": "string", "description": "While it awaits approval: the value for the annotation davit.dev/approve."},
        "ticket": {"type": "string", "description": "While it is queued: orders it among those made in the same second."},
    });
    status("The operation's state.", own, outputs)
}

fn status<'a>(description: &str, mut properties: Value, outputs: impl Iterator<Item = &'a Output>) -> Value {
    let text = json!({"type": "string"});
    properties.set(&["observedGeneration"], json!({"type": "integer", "format": "int64", "default": -1}));
    let conditions = json!({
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
    });
    properties.set(&["conditions"], conditions);
    let fields = output_fields(outputs);
    if !fields.is_empty() {
        let about = "What the package reports.";
        properties.set(
            &["outputs"],
            json!({"type": "object", "nullable": true, "description": about, "properties": fields}),
        );
    }
    json!({"type": "object", "description": description, "default": {}, "properties": properties})
}

fn output_fields<'a>(outputs: impl Iterator<Item = &'a Output>) -> Map<String, Value> {
    let mut by_name: BTreeMap<&str, (&Output, bool)> = BTreeMap::new();
    for output in outputs {
        let (latest, agreed) = by_name.entry(&output.name).or_insert((output, true));
        *agreed &= latest.kind == output.kind;
    }
    (by_name.into_values())
        .map(|(output, agreed)| {
            let kind = agreed.then_some(output.kind).filter(|kind| *kind != ParameterType::Scalar);
            let mut schema = super::untyped::outline(kind);
            if !output.description.trim().is_empty() {
                schema.set(&["description"], output.description.trim());
            }
            (output.name.clone(), schema)
        })
        .collect()
}
