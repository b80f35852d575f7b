//! Generic Instances of both forms, and their twins.

mod cut_over;
mod generic;
mod kudos;

use davit_api::generic::Form;
use davit_api::{GroupKind, ObjectKey, kudo};

use crate::support::*;

/// A database with a volume, a Job in `deploy`, and a `cleanup` that leaves a mark.
fn package(lab: &Lab, version: &str) -> Package {
    lab.package(version)
        .parameter("name: GREETING, default: hello")
        .parameter("name: COUNT, type: integer, default: 1")
        .parameter("name: LOUD, type: boolean, default: false")
        .template(
            "config",
            &config_map("config", "{{ .Params.GREETING }} {{ .Params.COUNT }} {{ .Params.LOUD }}"),
        )
        .template("app", &deployment("app", "ok", "", ""))
        .template("data", &claim("data"))
        .template("bye", &annotated(&config_map("bye", "bye"), "davit.dev/keep: \"true\""))
        .plan("deploy", &["config+data+app"])
        .plan("poke", &["config"])
        .plan("cleanup", &["bye"])
}

fn find(lab: &Lab, key: &ObjectKey) -> Option<Value> {
    runtime().block_on(lab.client().get(key)).unwrap()
}

#[track_caller]
fn until(lab: &Lab, key: &ObjectKey, test: impl Fn(&Value) -> bool) -> Value {
    eventually(|| match find(lab, key) {
        Some(object) if test(&object) => Ok(object),
        other => Err(format!("{key} is {:#}", other.unwrap_or_default())),
    })
}

/// Waits until the Instance has this condition for its current generation, with this in its reason or message.
#[track_caller]
fn says(lab: &Lab, form: Form, name: &str, condition: &str, text: &str) -> Value {
    until(lab, &form.kind().named(&lab.name, name), |instance| {
        instance.holds(condition).is_some_and(|it| {
            it["observedGeneration"] == instance.generation()
                && format!("{} {}", it["reason"], it["message"]).contains(text)
        })
    })
}

#[track_caller]
fn gone(lab: &Lab, key: &ObjectKey) {
    eventually(|| find(lab, key).map_or(Ok(()), |object| Err(format!("still there: {object:#}"))));
}

fn put(lab: &Lab, object: &Value) {
    eventually(|| runtime().block_on(lab.client().apply(object)).map_err(|e| e.to_string()));
}

fn instance(lab: &Lab, form: Form, name: &str, spec: Value) -> Value {
    json!({"apiVersion": form.api_version(), "kind": "Instance", "metadata": {"name": name, "namespace": lab.name}, "spec": spec})
}

/// The manifests that install a package in KUDO's way: its Operator and its OperatorVersion.
fn kudo_package(lab: &Lab, namespace: &str, version: &str, greeting: &str) -> [Value; 2] {
    let name = &lab.name;
    let plan = |tasks: &[&str]| json!({"strategy": "serial", "phases": [{"name": "main", "strategy": "", "steps": [{"name": "all", "tasks": tasks}]}]});
    let task =
        |name: &str| json!({"name": name, "kind": "Apply", "spec": {"resources": [format!("{name}.yaml")]}});
    let metadata = |name: &str| json!({"name": name, "namespace": namespace});
    let spec = json!({
        "operator": {"name": name, "kind": "Operator"},
        "version": version,
        "appVersion": "9",
        "templates": {
            "config.yaml": config_map("config", "{{ .Params.GREETING }} {{ .Params.COUNT }} {{ .Params.LOUD }}"),
            "app.yaml": deployment("app", "ok", "", ""),
            "data.yaml": claim("data"),
        },
        "tasks": [task("config"), task("app"), task("data")],
        "plans": {"deploy": plan(&["config", "data", "app"]), "poke": plan(&["config"])},
        "parameters": [
            {"name": "GREETING", "default": greeting, "required": true},
            {"name": "COUNT", "default": "1", "value-type": "integer"},
            {"name": "LOUD", "default": "false", "value-type": "boolean"},
        ],
    });
    [
        json!({"apiVersion": kudo::API_VERSION, "kind": "Operator", "metadata": metadata(name), "spec": {"description": "Greets"}}),
        json!({"apiVersion": kudo::API_VERSION, "kind": "OperatorVersion", "metadata": metadata(&format!("{name}-9-{version}")), "spec": spec}),
    ]
}

fn name_namespace(lab: &Lab, namespace: &str) {
    lab.davit(&["init", "--crd-only", "--kudo-namespace", namespace]).ok();
}

fn config(lab: &Lab, name: &str) -> String {
    lab.get("ConfigMap", &format!("{name}-config")).text(&["data", "v"]).into()
}

/// The UIDs of an instance's objects and pods.
fn uids(lab: &Lab, name: &str) -> Vec<String> {
    let all = ["ConfigMap", "PersistentVolumeClaim", "Deployment", "Pod"]
        .map(|kind| lab.list(kind, &format!("{name}-")));
    let uids: Vec<_> = all
        .concat()
        .iter()
        .filter(|object| !object.is_terminating())
        .map(|object| object.uid().into())
        .collect();
    assert_eq!(uids.len(), 4);
    uids
}

fn version_key(namespace: &str, name: &str) -> ObjectKey {
    GroupKind::new(kudo::GROUP, "OperatorVersion").named(namespace, name)
}
