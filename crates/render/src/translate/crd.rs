//! CustomResourceDefinition, from v1beta1 to v1.

use davit_api::Object;
use serde_json::{Value, json};

use super::rename;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

pub(super) fn reshape(crd: &mut Value) {
    let group = format!(".{}", crd.text(&["spec", "group"]));
    if group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io") {
        let approval = ["metadata", "annotations", "api-approved.kubernetes.io"];
        crd.set_default(&approval, "unapproved, translated from apiextensions.k8s.io/v1beta1");
    }
    let Some(spec) = crd.get_mut("spec") else { return };
    if spec.text(&["scope"]).is_empty() {
        spec.set(&["scope"], "Namespaced");
    }
    let preserve = spec.unset(&["preserveUnknownFields"]) != Some(json!(false));

    if let Some(name) = spec.unset(&["version"]).filter(|_| spec.items(&["versions"]).is_empty()) {
        spec.set(&["versions"], json!([{"name": name, "served": true, "storage": true}]));
    }
    let shared = [
        ("validation", "schema"),
        ("subresources", "subresources"),
        ("additionalPrinterColumns", "additionalPrinterColumns"),
    ]
    .map(|(old, new)| (new, spec.unset(&[old])));
    for version in spec.items_mut(&["versions"]) {
        for (field, value) in &shared {
            if let Some(value) = value {
                version.set_default(&[field], value.clone());
            }
        }
        for column in version.items_mut(&["additionalPrinterColumns"]) {
            rename(column, &["JSONPath"], &["jsonPath"]);
        }
        let mut schema =
            version.unset(&["schema", "openAPIV3Schema"]).unwrap_or_else(|| json!({PRESERVE: true}));
        schema.set(&["type"], "object");
        for field in ["apiVersion", "kind"] {
            schema.at_mut(&["properties", field]).into_iter().for_each(|rule| rule.set(&["type"], "string"));
        }
        make_structural(&mut schema, preserve);
        // v1 lets a schema say nothing of metadata but what a name may be.
        if let Some(metadata) = schema.at_mut(&["properties", "metadata"]) {
            let mut allowed = json!({"type": "object"});
            for field in ["name", "generateName"] {
                if let Some(rule) = metadata.unset(&["properties", field]) {
                    allowed.set(&["properties", field], rule);
                }
            }
            *metadata = allowed;
        }
        version.set(&["schema", "openAPIV3Schema"], schema);
    }

    rename(spec, &["conversion", "webhookClientConfig"], &["conversion", "webhook", "clientConfig"]);
    let reviews = spec.unset(&["conversion", "conversionReviewVersions"]);
    if spec.at(&["conversion", "strategy"]) == "Webhook" {
        spec.set(
            &["conversion", "webhook", "conversionReviewVersions"],
            reviews.unwrap_or_else(|| json!(["v1beta1"])),
        );
    }
}

/// v1 wants a type for every field, and prunes what a schema does not name. v1beta1 did neither by default.
fn make_structural(schema: &mut Value, preserve: bool) {
    if !schema.is_object() {
        return;
    }
    let choices = schema.items(&["anyOf"]).iter().chain(schema.items(&["oneOf"]));
    let mut types: Vec<_> = choices.map(|choice| choice.text(&["type"]).to_owned()).collect();
    types.sort();
    if types == ["integer", "string"] && schema["type"].is_null() {
        schema.set(&["x-kubernetes-int-or-string"], true);
        schema.set(&["anyOf"], json!([{"type": "integer"}, {"type": "string"}]));
        schema.unset(&["oneOf"]);
    }
    if schema["x-kubernetes-int-or-string"] == true {
        return;
    }
    // Alternatives may only narrow values. One that declares structure cannot be said in v1.
    for junctor in ["allOf", "anyOf", "oneOf", "not"] {
        if declares_structure(&schema[junctor]) {
            schema.unset(&[junctor]);
            if schema["type"].is_null()
                || schema["type"] == "object" && !schema["additionalProperties"].is_object()
            {
                schema.set(&[PRESERVE], true);
            }
        }
    }
    // In v1 this keeps a map's keys, but empties the maps below them.
    if schema["additionalProperties"] == true {
        schema.unset(&["additionalProperties"]);
        schema.set(&[PRESERVE], true);
    }
    // v1 wants each key of such a list to be required or to have a default.
    let items = &schema["items"];
    let is_certain = |key: &Value| {
        items.items(&["required"]).contains(key)
            || !items["properties"][key.as_str().unwrap_or_default()]["default"].is_null()
    };
    if !schema.items(&["x-kubernetes-list-map-keys"]).iter().all(is_certain) {
        schema.unset(&["x-kubernetes-list-map-keys"]);
        schema.unset(&["x-kubernetes-list-type"]);
    }

    let has = |schema: &Value, key: &str| schema[key].is_object();
    if has(schema, "properties") || has(schema, "additionalProperties") {
        schema.set_default(&["type"], "object");
    } else if has(schema, "items") {
        schema.set_default(&["type"], "array");
    }
    if schema["type"] == "array" {
        schema.set_default(&["items"], json!({}));
    }
    let open = preserve && schema["type"] == "object" && schema["additionalProperties"].is_null();
    if open || schema["type"].is_null() {
        schema.set(&[PRESERVE], true);
    }

    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.values_mut().for_each(|child| make_structural(child, preserve));
    }
    for key in ["items", "additionalProperties"] {
        if let Some(child) = schema.get_mut(key) {
            make_structural(child, preserve);
        }
    }
}

fn declares_structure(schema: &Value) -> bool {
    const STRUCTURE: [&str; 8] = [
        "type",
        "properties",
        "items",
        "description",
        "title",
        "default",
        "nullable",
        "additionalProperties",
    ];
    match schema {
        Value::Array(choices) => choices.iter().any(declares_structure),
        Value::Object(rules) => {
            rules.iter().any(|(key, rule)| STRUCTURE.contains(&key.as_str()) || declares_structure(rule))
        }
        _ => false,
    }
}
