//! What `kudo init` makes. Its CRDs are as strict as KUDO's: they prune whatever they do not name.

use crate::support::*;

fn of(kind: &str) -> Value {
    json!({"type": kind})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn map(values: Value) -> Value {
    json!({"type": "object", "additionalProperties": values})
}

fn nullable(mut schema: Value) -> Value {
    schema["nullable"] = json!(true);
    schema
}

/// An object with these fields of text, and these others.
fn record(texts: &str, mut others: Value) -> Value {
    texts.split_whitespace().for_each(|name| others[name] = of("string"));
    json!({"type": "object", "properties": others})
}

fn texts(names: &str) -> Value {
    record(names, json!({}))
}

fn crd(kind: &str, spec: Value, status: Option<Value>) -> Value {
    let (singular, plural) = (kind.to_lowercase(), format!("{}s", kind.to_lowercase()));
    let subresources = if status.is_some() { json!({"status": {}}) } else { json!({}) };
    let parts = json!({"metadata": of("object"), "spec": spec, "status": status.unwrap_or(of("object"))});
    let schema = json!({"openAPIV3Schema": record("apiVersion kind", parts)});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.kudo.dev")},
        "spec": {
            "group": "kudo.dev",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": singular},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "subresources": subresources, "schema": schema}],
        },
    })
}

pub fn definitions() -> [Value; 3] {
    let reference = || texts("apiVersion fieldPath kind name namespace resourceVersion uid");
    let (flag, strings) = (|| of("boolean"), || list(of("string")));
    let operator = record(
        "description kudoVersion kubernetesVersion url namespaceManifest",
        json!({"maintainers": list(texts("name email"))}),
    );

    let task_spec = record(
        "parameter pod package operatorVersion appVersion instanceName parameterFile",
        json!({
            "resources": nullable(strings()), "done": flag(), "wantErr": flag(), "fatal": flag(),
            "pipe": nullable(list(texts("file envFile kind key"))),
        }),
    );
    let step = record("name", json!({"tasks": nullable(strings())}));
    let phase = record("name strategy", json!({"steps": nullable(list(step))}));
    let parameter = record(
        "name displayName description default trigger value-type",
        json!({"required": flag(), "immutable": flag(), "enum": strings()}),
    );
    let version = record(
        "version appVersion connectionString",
        json!({
            "operator": reference(),
            "templates": map(of("string")),
            "tasks": list(record("name kind", json!({"spec": task_spec}))),
            "plans": nullable(map(record("strategy", json!({"phases": nullable(list(phase))})))),
            "parameters": list(parameter),
            "upgradableFrom": list(reference()),
        }),
    );

    let instance = record(
        "",
        json!({"operatorVersion": reference(), "parameters": map(of("string")), "planExecution": texts("planName uid status")}),
    );
    let time = || json!({"type": "string", "format": "date-time"});
    let phase = record("name status message", json!({"steps": list(texts("name status message"))}));
    let plan = record(
        "name status message uid",
        json!({"lastUpdatedTimestamp": nullable(time()), "phases": list(phase)}),
    );
    let mut condition = record(
        "",
        json!({
            "type": {"type": "string", "maxLength": 316},
            "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
            "reason": {"type": "string", "minLength": 1, "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"},
            "message": {"type": "string", "maxLength": 32768},
            "lastTransitionTime": time(),
            "observedGeneration": {"type": "integer", "format": "int64", "minimum": 0},
        }),
    );
    condition["required"] = json!(["type", "status", "reason", "message", "lastTransitionTime"]);
    let status = record("", json!({"planStatus": map(plan), "conditions": list(condition)}));
    [
        crd("Operator", operator, None),
        crd("OperatorVersion", version, None),
        crd("Instance", instance, Some(status)),
    ]
}

pub fn manager(namespace: &str, replicas: u8) -> Value {
    let labels = json!({"app": "kudo-manager", "control-plane": "controller-manager"});
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "kudo-controller-manager", "namespace": namespace, "labels": labels},
        "spec": {
            "replicas": replicas,
            "serviceName": "kudo-controller-manager-service",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": "lab.invalid/kudo:0.19.0"}]}},
        },
    })
}

/// Its Service does not exist, so it refuses every write, as it does when the manager is stopped.
pub fn webhook(namespace: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {
            "name": "kudo-manager-instance-admission-webhook-config",
            "annotations": {"cert-manager.io/inject-ca-from": format!("{namespace}/kudo-webhook-server-certificate")},
        },
        "webhooks": [{
            "name": "instance-admission.kudo.dev",
            "admissionReviewVersions": ["v1beta1"],
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "sideEffects": "NoneOnDryRun",
            "clientConfig": {"service": {"name": "kudo-controller-manager-service", "namespace": namespace, "path": "/admit-kudo-dev-v1beta1-instance"}},
            "rules": [{
                "apiGroups": ["kudo.dev"], "apiVersions": ["v1beta1"], "resources": ["instances"],
                "operations": ["CREATE", "UPDATE"], "scope": "Namespaced",
            }],
        }],
    })
}
