//! Tells KUDO's fields from those of other controllers that write under its manager's name.
//!
//! KUDO's last-applied annotation says what it set. The server's defaults are on its account too, and must move with the
//! field that they complete, or that could never be removed. So only whole things are left behind: a label, a key, an item.

use davit_api::{Object, kudo};
use serde_json::{Map, Value, json};

/// Maps whose keys have nothing to do with each other.
const LOOSE: [&str; 5] = ["labels", "annotations", "data", "binaryData", "nodeSelector"];

/// Whether `item` is the one that a key such as `{"name":"app"}` means. The key may hold a default that the item lacks.
pub(super) fn is_item(key: &str, item: &Value) -> bool {
    let key: Map<String, Value> = serde_json::from_str(key).unwrap_or_default();
    key.iter().all(|(field, value)| item[field].is_null() || item[field] == *value)
}

/// Takes out of `set` what `applied` does not account for, and returns it.
fn split(set: &mut Value, applied: &Value, is_loose: bool, is_custom: bool) -> Value {
    let mut others = Map::new();
    set.map_mut(&[]).retain(|key, inner| {
        let (ours, name) = match key.split_once(':') {
            Some(("f", name)) => {
                (applied.get(name).or((!is_loose && !is_custom).then_some(&Value::Null)), name)
            }
            Some(("k", id)) if applied.is_array() => {
                (applied.items(&[]).iter().find(|item| is_item(id, item)), "")
            }
            Some(("k", _)) => (None, ""),
            _ => return true,
        };
        let Some(ours) = ours else {
            others.insert(key.clone(), inner.take());
            return false;
        };
        let is_leaf = inner.as_object().is_none_or(Map::is_empty);
        let part = split(inner, ours, LOOSE.contains(&name), is_custom);
        let is_emptied = !is_leaf && inner.as_object().is_some_and(Map::is_empty);
        if part.as_object().is_some_and(|part| !part.is_empty()) {
            others.insert(key.clone(), part);
        }
        // An empty set would stand for the whole field.
        !is_emptied
    });
    Value::Object(others)
}

/// What KUDO set and Davit's plans are to answer for: not its annotations, which stay as they are.
fn inherited(whole: &Value, fallback: Option<&Value>) -> Value {
    let recorded = whole.annotation(kudo::LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok());
    let mut applied: Value = recorded.or(fallback.cloned()).unwrap_or_else(|| json!({}));
    let pod = davit_render::kinds::pod_template(whole.type_name());
    for holder in [&[][..]].into_iter().chain(pod) {
        let annotations = applied.at_mut(&[holder, &["metadata", "annotations"]].concat());
        annotations
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|all| all.retain(|key, _| !key.starts_with("kudo.dev/")));
    }
    if let Some(Value::Object(texts)) = applied.unset(&["stringData"]) {
        applied.map_mut(&["data"]).extend(texts);
    }
    applied.unset(&["metadata", "ownerReferences"]);
    applied
}

/// Takes the part that stays with KUDO's manager out of that one's set. `rendered` serves if KUDO left no record.
pub(super) fn spare(set: &mut Value, whole: &Value, rendered: Option<&Value>) -> Value {
    let applied = inherited(whole, rendered);
    let mut kept = json!({});
    let mut paths =
        vec![&["f:status"][..], &["f:metadata", "f:finalizers"], &["f:metadata", "f:ownerReferences"]];
    if applied["spec"]["replicas"].is_null() {
        paths.push(&["f:spec", "f:replicas"]);
    }
    if matches!(whole.type_name(), ("", "PersistentVolumeClaim" | "PersistentVolume")) {
        paths.push(&["f:spec"]);
    }
    for path in paths {
        set.unset(path).into_iter().for_each(|part| kept.set(path, part));
    }
    let others = split(set, &applied, false, davit_render::kinds::is_custom(whole.group_version().0));
    crate::adopt::managers::merge(&mut kept, &others);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kudos_fields_move_with_their_defaults_and_a_namesakes_stay() {
        let applied = json!({"spec": {"template": {
            "metadata": {"annotations": {"scrape": "true", "kudo.dev/operator-version": "1"}},
            "spec": {"containers": [{"name": "app", "ports": [{"containerPort": 80}]}]},
        }}});
        let whole = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"annotations": {kudo::LAST_APPLIED: applied.to_string()}}});
        let app = json!({".": {}, "f:imagePullPolicy": {}, "f:ports": {r#"k:{"containerPort":80,"protocol":"TCP"}"#: {".": {}}}});
        let mut set = json!({"f:spec": {"f:replicas": {}, "f:strategy": {"f:type": {}}, "f:template": {
            "f:metadata": {"f:annotations": {"f:scrape": {}, "f:kudo.dev/operator-version": {}, "f:mesh": {}}},
            "f:spec": {"f:containers": {r#"k:{"name":"app"}"#: app, r#"k:{"name":"proxy"}"#: {".": {}}}},
        }}});
        let kept = spare(&mut set, &whole, None);
        let moved = json!({"f:spec": {"f:strategy": {"f:type": {}}, "f:template": {
            "f:metadata": {"f:annotations": {"f:scrape": {}}},
            "f:spec": {"f:containers": {r#"k:{"name":"app"}"#: app}},
        }}});
        let stays = json!({"f:spec": {"f:replicas": {}, "f:template": {
            "f:metadata": {"f:annotations": {"f:kudo.dev/operator-version": {}, "f:mesh": {}}},
            "f:spec": {"f:containers": {r#"k:{"name":"proxy"}"#: {".": {}}}},
        }}});
        assert_eq!((set, kept), (moved, stays));
    }
}
