//! What KUDO adds to the objects that it applies.

use md5::{Digest, Md5};

use crate::support::*;

pub const LAST_APPLIED: &str = "kudo.dev/last-applied-configuration";
const CLUSTER_SCOPED: [&str; 5] =
    ["ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "PriorityClass", "StorageClass"];

/// Where in which run of a plan an object is applied.
pub struct Place<'a> {
    pub instance: &'a Value,
    pub version: &'a Value,
    pub plan: &'a str,
    pub uid: &'a str,
    pub phase: &'a str,
    pub step: &'a str,
}

pub fn owner_reference(instance: &Value, controller: bool) -> Value {
    let mut reference = json!({"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "name": instance.name(), "uid": instance.uid()});
    if controller {
        (reference["controller"], reference["blockOwnerDeletion"]) = (json!(true), json!(true));
    }
    reference
}

fn pod_template(object: &mut Value) -> Option<&mut Value> {
    match object.text(&["kind"]) {
        "CronJob" => object.at_mut(&["spec", "jobTemplate", "spec", "template"]),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" | "Job" => {
            object.at_mut(&["spec", "template"])
        }
        _ => None,
    }
}

/// All but the hash and the last-applied annotation, which depend on this.
pub fn enhance(object: &mut Value, place: &Place) {
    let operator = place.version.text(&["spec", "operator", "name"]);
    let label = |target: &mut Value| {
        for (key, value) in [
            ("heritage", "kudo"),
            ("kudo.dev/operator", operator),
            ("kudo.dev/instance", place.instance.name()),
        ] {
            target.set(&["metadata", "labels", key], value);
        }
        // Go's structs always write it.
        target.set(&["metadata", "creationTimestamp"], Value::Null);
    };
    // The cluster has been upgraded since, and serves the object in another version.
    if object["apiVersion"] == "policy/v1beta1" {
        object["apiVersion"] = json!("policy/v1");
    }
    label(object);
    for (key, value) in [
        ("plan", place.plan),
        ("phase", place.phase),
        ("step", place.step),
        ("last-plan-execution-uid", place.uid),
    ] {
        object.annotate(&format!("kudo.dev/{key}"), value);
    }
    if let Some(template) = pod_template(object) {
        label(template);
        template.annotate("kudo.dev/operator-version", place.version["spec"]["version"].clone());
    }
    if object["kind"] == "StatefulSet" {
        for claim in object.items_mut(&["spec", "volumeClaimTemplates"]) {
            label(claim);
            claim["status"] = json!({});
        }
    }
    if !CLUSTER_SCOPED.contains(&object.text(&["kind"])) {
        object.set(&["metadata", "namespace"], place.instance.namespace());
        object.set(&["metadata", "ownerReferences"], json!([owner_reference(place.instance, true)]));
    }
}

fn digest(dependency: Option<Value>) -> [u8; 16] {
    let Some(mut object) = dependency.filter(|it| it.annotation("kudo.dev/skip-hash-calculation").is_none())
    else {
        return [0; 16];
    };
    for key in
        ["namespace", "uid", "resourceVersion", "generation", "generateName", "selfLink", "creationTimestamp"]
    {
        object.unset(&["metadata", key]);
    }
    let fixed = json!({
        "annotations": {}, "deletionGracePeriodSeconds": 0, "finalizers": [], "managedFields": [],
        "ownerReferences": [], "remainingItemCount": 0,
    });
    object.map_mut(&["metadata"]).extend(fixed.as_object().unwrap().clone());
    (object["apiVersion"], object["kind"]) = (json!(""), json!(""));
    Md5::digest(davit_yaml::to_go_string(&json!({"object": object}))).into()
}

/// Stamps a pod template with the hash of what it mounts. `find` is given a kind and a name.
pub fn stamp(object: &mut Value, find: impl Fn(&str, &str) -> Option<Value>) {
    let Some(template) = pod_template(object) else { return };
    let mut names: Vec<_> = template
        .items(&["spec", "imagePullSecrets"])
        .iter()
        .map(|it| ("Secret", it.text(&["name"])))
        .collect();
    for volume in template.items(&["spec", "volumes"]) {
        names.extend(volume["configMap"]["name"].as_str().map(|name| ("ConfigMap", name)));
        names.extend(volume["secret"]["secretName"].as_str().map(|name| ("Secret", name)));
    }
    names.sort();
    let digests: Vec<u8> = names.into_iter().flat_map(|(kind, name)| digest(find(kind, name))).collect();
    if !digests.is_empty() {
        let hex: String = Md5::digest(digests).iter().map(|byte| format!("{byte:02x}")).collect();
        template.annotate("kudo.dev/dependencies-hash", hex);
    }
}

pub fn is_healthy(object: &Value) -> bool {
    let count = |field| object.int(&["status", field]);
    match object.text(&["kind"]) {
        "Deployment" | "StatefulSet" => {
            let wanted = object.int(&["spec", "replicas"]);
            count("observedGeneration") == object.generation()
                && ["replicas", "readyReplicas", "updatedReplicas"].map(count) == [wanted; 3]
        }
        "Job" => count("succeeded") == 1,
        _ => true,
    }
}

#[test]
fn the_hash_is_kudos() {
    let labels = json!({"heritage": "kudo", "kudo.dev/instance": "i", "kudo.dev/operator": "o"});
    let metadata =
        json!({"name": "c", "namespace": "n", "uid": "u", "labels": labels, "annotations": {"a": "b"}});
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "v"}});
    let mut workload =
        json!({"kind": "Job", "spec": {"template": {"spec": {"volumes": [{"configMap": {"name": "c"}}]}}}});
    stamp(&mut workload, |_, _| Some(config.clone()));
    let hash = workload["spec"]["template"].annotation("kudo.dev/dependencies-hash");
    assert_eq!(hash, Some("e15bce5a94b63b780411cde5ae5b8804"));
}
