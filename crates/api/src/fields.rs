//! The fields that Davit manages on an object, by the API server's account.
//!
//! Whoever changes or removes a field takes it out of that set, and nothing else does: not a default, not a
//! normalised quantity, not a field that someone adds. So a change of the set is exactly drift.

use serde_json::{Value, json};

use crate::{FIELD_MANAGER, Object, short_digest};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

/// Replaces `managedFields`, which can outweigh the object, with Davit's own set as text. It must be
/// [stripped](strip) before the object is sent anywhere.
pub fn condense(object: &mut Value) {
    let ours = |entry: &&Value| {
        entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
    };
    let all = object.unset(MANAGED_FIELDS).unwrap_or_default();
    let Some(mut set) = all.items(&[]).iter().find(ours).map(|entry| entry["fieldsV1"].clone()) else {
        return;
    };
    // Davit patches its own annotations, and that moves them to another set.
    for metadata in [&["f:metadata"][..], &["f:spec", "f:template", "f:metadata"]] {
        let Some(metadata) = set.at_mut(metadata) else { continue };
        let annotations = metadata.map_mut(&["f:annotations"]);
        annotations.retain(|key, _| !key.starts_with("f:davit.dev/"));
        if annotations.is_empty() {
            metadata.unset(&["f:annotations"]);
        }
    }
    set.sort_all_objects();
    object.set(MANAGED_FIELDS, set.to_string());
}

pub fn strip(object: &mut Value) {
    object.unset(MANAGED_FIELDS);
}

/// The set of a condensed object, in Kubernetes' `FieldsV1` form.
pub fn managed(object: &Value) -> Value {
    serde_json::from_str(object.text(MANAGED_FIELDS)).unwrap_or_default()
}

pub fn digest(object: &Value) -> String {
    short_digest(&json!(object.text(MANAGED_FIELDS)))[..10].into()
}
