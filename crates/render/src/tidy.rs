//! Makes up for what KUDO's typed structs and client-side patches forgave, and server-side apply does not.

use davit_api::Object;
use serde_json::{Value, json};

use crate::kinds;

const MAPS_OF_TEXT: [&str; 6] =
    ["labels", "annotations", "data", "stringData", "matchLabels", "nodeSelector"];
/// Kubernetes or another controller fills these in. Applying one as empty would take its value away again.
const FILLED_BY_OTHERS: [&str; 7] =
    ["volumeName", "caBundle", "clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "nodeName"];
/// A newline in base64, which stood in for a CA bundle when one was required.
const PLACEHOLDER: &str = "Cg==";

/// A null field is absent. In a built-in kind, as in Go's structs, a null among text is "" and an empty
/// field that others fill in is absent too.
pub(crate) fn settle_empties(object: &mut Value) {
    let (group, kind) = object.type_name();
    let built_in = !group.contains('.') || group.ends_with(".k8s.io") && !group.starts_with("gateway.");
    let is_definition = kind == "CustomResourceDefinition";
    if group.is_empty()
        && let Some(selector) = object.at_mut(&["spec", "selector"])
    {
        settle(selector, "matchLabels", true);
    }
    if object.type_name() == ("rbac.authorization.k8s.io", "ClusterRole")
        && !object["aggregationRule"].is_null()
        && object.items(&["rules"]).is_empty()
    {
        object.unset(&["rules"]);
    }
    for part in
        [&["metadata"][..], &["spec", "conversion"]].into_iter().take(if is_definition { 2 } else { 1 })
    {
        object.at_mut(part).into_iter().for_each(|part| settle(part, "", true));
    }
    settle(object, "", built_in && !is_definition);
}

fn settle(value: &mut Value, field: &str, typed: bool) {
    match value {
        Value::Object(map) => {
            let of_text = typed && MAPS_OF_TEXT.contains(&field);
            map.retain(|key, value| {
                if of_text && value.is_null() {
                    *value = json!("");
                }
                settle(value, key, typed);
                let empty = *value == "" || *value == 0 || *value == json!([]) || *value == PLACEHOLDER;
                let left_to_others = typed && !of_text && empty && FILLED_BY_OTHERS.contains(&key.as_str());
                !value.is_null() && !left_to_others
            });
        }
        Value::Array(items) => {
            for item in items {
                if typed && item.is_null() && ["args", "command"].contains(&field) {
                    *item = json!("");
                }
                settle(item, "", typed);
            }
        }
        _ => {}
    }
}

/// Server-side apply refuses a list with two entries of one key. This merges those that can be merged without
/// changing what runs, and says which.
pub(crate) fn merge_duplicates(object: &mut Value) -> Vec<String> {
    let mut notes = Vec::new();
    let holder = match object.type_name() {
        ("", "ServiceAccount") => Some(object),
        ("", "Pod") => object.get_mut("spec"),
        type_name => kinds::pod_template(type_name).and_then(|path| object.at_mut(path)?.get_mut("spec")),
    };
    let Some(holder) = holder else { return notes };
    let mut merge =
        |holder: &mut Value, list: &str, keys: &[&str], combine: fn(&mut Value, &Value) -> bool| {
            let Some(items) = holder.get_mut(list).and_then(Value::as_array_mut) else { return };
            let mut kept: Vec<Value> = Vec::new();
            for mut item in std::mem::take(items) {
                let twin = kept.iter().position(|earlier| keys.iter().all(|key| earlier[key] == item[key]));
                if let Some(twin) = twin.filter(|twin| combine(&mut item, &kept[*twin])) {
                    notes.push(format!("{list} has {} twice, so the two are merged", item[keys[0]]));
                    kept.remove(twin);
                }
                kept.push(item);
            }
            *items = kept;
        };

    for list in ["imagePullSecrets", "secrets"] {
        if let Some(references) = holder.get_mut(list).and_then(Value::as_array_mut) {
            references.retain(|reference| {
                !reference.is_object() || ![json!(null), json!("")].contains(&reference["name"])
            });
        }
        merge(holder, list, &["name"], |_, _| true);
    }
    merge(holder, "hostAliases", &["ip"], |later, earlier| {
        let names = [earlier.items(&["hostnames"]), later.items(&["hostnames"])].concat();
        later.set(&["hostnames"], names);
        true
    });
    for containers in ["initContainers", "containers"] {
        for container in holder.items_mut(&[containers]) {
            // The last value is the one that a container sees.
            merge(container, "env", &["name"], |_, _| true);
            // Dropping a port's second name would cut off a Service that uses it.
            merge(container, "ports", &["containerPort", "protocol"], |later, earlier| {
                let fields = earlier.as_object().into_iter().flatten();
                let agree = fields.clone().all(|(key, value)| later[key].is_null() || later[key] == *value);
                fields.filter(|_| agree).for_each(|(key, value)| later.set(&[key], value.clone()));
                agree
            });
        }
    }
    notes
}
