//! KUDO's last-applied annotation, for an object that goes back to it.
//!
//! KUDO removes only the fields that this names, so it must name those that Davit has added.

use davit_api::{FIELD_MANAGER, Object, kudo};
use serde_json::{Value, json};

use super::fields::is_item;
use crate::adopt::managers::Managers;

/// An object's annotations may hold 256 KiB in all.
const MAX_SIZE: usize = 200 << 10;

/// The part of `live` that a set of fields names, without the marks of Davit's that it names.
fn extract(set: &Value, live: &Value) -> Value {
    let parts: Vec<_> = set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".").collect();
    match live {
        _ if parts.is_empty() => live.clone(),
        Value::Array(items) => {
            let own = |item: &Value| {
                parts.iter().find_map(|(key, inner)| match key.split_once(':')? {
                    ("k", id) => is_item(id, item).then(|| extract(inner, item)),
                    ("v", text) => serde_json::from_str(text).ok().filter(|value| value == item),
                    _ => None,
                })
            };
            items.iter().filter_map(own).collect()
        }
        _ => {
            let field = |(key, inner): &(&String, &Value)| {
                let name = key.strip_prefix("f:").filter(|name| !name.starts_with("davit.dev/"))?;
                Some((name.to_owned(), extract(inner, live.get(name)?)))
            };
            Value::Object(parts.iter().filter_map(field).collect())
        }
    }
}

/// The annotation that `whole` should have, unless it has it. `is_applied`: a plan of Davit's has applied it.
pub(super) fn due(whole: &Value, is_applied: bool) -> Option<String> {
    let old = whole.annotation(kudo::LAST_APPLIED);
    let bare =
        json!({"apiVersion": whole["apiVersion"], "kind": whole["kind"], "metadata": {"name": whole.name()}});
    let managers = Managers::of(whole);
    let ours = managers.entries().find(|it| it["manager"] == FIELD_MANAGER && it["operation"] == "Apply");
    let Some(ours) = ours.filter(|_| is_applied) else {
        // KUDO refuses an object that has annotations, but not this one.
        return old.is_none().then(|| bare.to_string());
    };
    let mut record = extract(&ours["fieldsV1"], whole);
    let before: Option<Value> = old.and_then(|text| serde_json::from_str(text).ok());
    if let ("", "ConfigMap" | "Secret") = whole.type_name() {
        // KUDO hashes this record to restart pods, so it gains only keys. Nor is a secret value copied.
        let applied = std::mem::replace(&mut record, before.clone().unwrap_or_else(|| bare.clone()));
        for section in ["data", "binaryData"] {
            for key in applied[section].as_object().into_iter().flat_map(|all| all.keys()) {
                if record["stringData"][key].is_null() {
                    record.set_default(&[section, key], "");
                }
            }
        }
    } else {
        record.set(&["apiVersion"], whole["apiVersion"].clone());
        record.set(&["kind"], whole["kind"].clone());
        record.set(&["metadata", "name"], whole.name());
        for part in ["labels", "annotations"] {
            if let Some(map) = record.at_mut(&["metadata", part]).and_then(Value::as_object_mut) {
                map.retain(|name, _| name != kudo::LAST_APPLIED && !name.starts_with("davit.dev/"));
            }
        }
    }
    match record.to_string() {
        _ if before.as_ref() == Some(&record) => None,
        text if text.len() > MAX_SIZE => old.is_none().then(|| bare.to_string()),
        text => Some(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(mut object: Value, set: Value) -> Value {
        object.set(&["metadata", "name"], "x");
        object.set(
            &["metadata", "managedFields"],
            json!([{"manager": "davit", "operation": "Apply", "fieldsV1": set}]),
        );
        object
    }

    #[test]
    fn it_names_what_davit_applied_and_nothing_of_others() {
        let ports = json!([{"name": "a", "port": 1, "protocol": "TCP"}, {"name": "mesh", "port": 2, "protocol": "TCP"}]);
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"labels": {"davit.dev/managed": "true"}}, "spec": {"ports": ports, "clusterIP": "None", "selector": {"a": "b"}}});
        let port = json!({r#"k:{"port":1,"protocol":"TCP"}"#: {".": {}, "f:name": {}, "f:port": {}}});
        let set = json!({"f:metadata": {"f:labels": {"f:davit.dev/managed": {}}}, "f:spec": {"f:ports": port, "f:selector": {}}});
        let mut service = applied(service, set);
        let text = due(&service, true).unwrap();
        let spec = json!({"ports": [{"name": "a", "port": 1}], "selector": {"a": "b"}});
        let expected = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "x", "labels": {}}, "spec": spec});
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
        service.annotate(kudo::LAST_APPLIED, text);
        assert_eq!(due(&service, true), None);
    }

    #[test]
    fn a_secrets_record_gains_keys_but_no_values() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"old": "YQ==", "new": "Yg=="}});
        let mut secret = applied(secret, json!({"f:data": {"f:old": {}, "f:new": {}}}));
        secret.annotate(kudo::LAST_APPLIED, r#"{"stringData":{"old":"a"}}"#);
        assert_eq!(due(&secret, false), None);
        let record: Value = serde_json::from_str(&due(&secret, true).unwrap()).unwrap();
        assert_eq!(record, json!({"stringData": {"old": "a"}, "data": {"new": ""}}));
    }
}
