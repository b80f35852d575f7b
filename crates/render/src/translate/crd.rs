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
    spec.set_default(&["scope"], "Namespaced");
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
    for junctor in ["allOf", "anyOf", "oneOf"] {
        if schema
            .items(&[junctor])
            .iter()
            .any(|choice| !choice["type"].is_null() || !choice["properties"].is_null())
        {
            schema.unset(&[junctor]);
            schema.set(&[PRESERVE], true);
        }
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
