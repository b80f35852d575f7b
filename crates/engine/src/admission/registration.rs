//! The two webhook configurations: which writes the API server is to ask about, and where.

use std::collections::BTreeSet;

use davit_api::generic::Form;
use davit_api::{GroupKind, Object, ObjectKey, kudo, short_digest};
use serde_json::{Value, json};

use super::{WATCHED, operator_of};
use crate::{Need, Query, World};

/// How long the API server waits before it admits a write unchecked.
pub const TIMEOUT_SECONDS: u64 = 5;

const GROUP: &str = "admissionregistration.k8s.io";
const NAME: &str = "davit-admission";

/// CEL for whether the spec or one of these annotations changes. Most writes are Davit's own, to ledgers and
/// finalizers. They must not wait for a webhook that is down.
fn changes(annotations: &[&str]) -> String {
    let paths = annotations.iter().map(|name| format!("metadata.?annotations[?'{name}']"));
    let changes =
        ["?spec".into()].into_iter().chain(paths).map(|path| format!("object.{path} != oldObject.{path}"));
    let changes = changes.collect::<Vec<_>>().join(" || ");
    format!("!has(object.metadata.deletionTimestamp) && (oldObject == null || {changes})")
}

/// The name of both configurations and of their Secret. Controllers for different operators have their own.
pub fn name(operators: &[String]) -> String {
    let operators: Vec<_> = BTreeSet::from_iter(operators).into_iter().collect();
    match operators.as_slice() {
        [] => NAME.into(),
        [only] => format!("{NAME}-{only}"),
        [first, ..] => format!("{NAME}-{first}.{}", &short_digest(&json!(operators))[..8]),
    }
}

/// The mutating configuration, and the validating one.
pub fn keys(operators: &[String]) -> [ObjectKey; 2] {
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]
        .map(|kind| GroupKind::new(GROUP, kind).named("", &name(operators)))
}

/// Both, as they should be, in the order of [`keys`].
pub fn configurations(world: &World, client_config: &Value) -> Result<[Value; 2], Need> {
    let generic = Form::ALL.map(|form| {
        let version = form.api_version().rsplit('/').next().unwrap_or_default();
        rule(form.group(), version, "instances")
    });
    let mut crds = world.list(&Query { marked: true, ..Query::all(GroupKind::crd()) })?;
    crds.retain(|crd| operator_of(crd, &world.operators).is_some());
    let typed = crds
        .iter()
        .map(|crd| rule(crd.text(&["spec", "group"]), "*", crd.text(&["spec", "names", "plural"])));

    let configuration =
        |key: ObjectKey, name: &str, rules: Value, changes: String, narrowed: Option<String>| {
            let conditions = [("spec-changes", Some(changes)), ("operator-is-served", narrowed)]
                .into_iter()
                .filter_map(|(name, expression)| Some(json!({"name": name, "expression": expression?})));
            json!({
                "apiVersion": format!("{GROUP}/v1"),
                "kind": key.kind,
                "metadata": {"name": key.name},
                "webhooks": [{
                    "name": name,
                    "admissionReviewVersions": ["v1"],
                    "clientConfig": client_config,
                    "failurePolicy": "Ignore",
                    "sideEffects": "None",
                    "timeoutSeconds": TIMEOUT_SECONDS,
                    "rules": rules,
                    "matchConditions": conditions.collect::<Value>(),
                }],
            })
        };
    let [mutating, validating] = keys(&world.operators);
    Ok([
        configuration(
            mutating,
            "generic.davit.dev",
            json!(generic),
            changes(&WATCHED),
            names_one_of(&world.operators),
        ),
        configuration(validating, "typed.davit.dev", typed.collect(), changes(&[]), None),
    ])
}

/// No subresource matches it.
fn rule(group: &str, version: &str, plural: &str) -> Value {
    json!({"apiGroups": [group], "apiVersions": [version], "resources": [plural], "operations": ["CREATE", "UPDATE"]})
}

/// CEL for whether a generic Instance is one of these operators'. KUDO's names only an OperatorVersion, whose
/// name starts with its operator's by convention.
fn names_one_of(operators: &[String]) -> Option<String> {
    let list = json!(BTreeSet::from_iter(operators));
    (!operators.is_empty()).then(|| {
        format!(
            "{list}.exists(name, request.resource.group == '{}' \
             ? (object.?spec.?operatorVersion.?name.orValue('') + '-').startsWith(name + '-') \
             : object.?spec.?operator.orValue('') == name)",
            kudo::GROUP
        )
    })
}

/// Whether `live` has all that is wanted. It may have more: the API server adds defaults, and some providers a
/// namespace selector, which they would put back.
pub fn is_met(wanted: &Value, live: &Value) -> bool {
    match wanted {
        Value::Object(map) => map.iter().all(|(key, value)| is_met(value, &live[key])),
        Value::Array(items) => {
            let stored = live.items(&[]);
            items.len() == stored.len() && items.iter().zip(stored).all(|(item, stored)| is_met(item, stored))
        }
        _ => wanted == live,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_set_of_operators_has_one_name() {
        let of = |operators: &[&str]| name(&operators.iter().map(|&name| name.into()).collect::<Vec<_>>());
        assert_eq!([of(&[]), of(&["a", "a"])], ["davit-admission", "davit-admission-a"]);
        assert_eq!(of(&["a", "b"]), of(&["b", "a"]));
        assert_ne!(of(&["a", "b"]), of(&["a", "c"]));
    }

    #[test]
    fn only_what_is_wanted_is_compared() {
        let wanted = json!({"policy": "Ignore", "none": [], "rules": [{"a": 1}]});
        for (live, met) in [
            (json!({"policy": "Ignore", "rules": [{"a": 1, "scope": "*"}], "selector": {}}), true),
            (json!({"policy": "Fail", "rules": [{"a": 1}]}), false),
            (json!({"policy": "Ignore", "rules": [{"a": 1}, {"a": 2}]}), false),
            (json!({"policy": "Ignore", "rules": [{"a": 1}], "none": [1]}), false),
            (json!(1), false),
        ] {
            assert_eq!(is_met(&wanted, &live), met, "{live}");
        }
    }
}
