//! Rewrites objects of API versions that Kubernetes has removed. Where a default changed between the
//! versions, the old one is written out, so that the object keeps its meaning.

mod crd;

use davit_api::Object;
use serde_json::{Value, json};

pub(crate) enum Translation {
    Current,
    Translated,
    /// The kind has no successor.
    Gone,
}

pub(crate) fn translate(object: &mut Value) -> Translation {
    if object.type_name() == ("autoscaling", "HorizontalPodAutoscaler")
        && let Some(target) = object.at_mut(&["spec", "scaleTargetRef"])
        && matches!(target.group_version(), ("extensions" | "apps", "v1beta1" | "v1beta2"))
    {
        target.set(&["apiVersion"], "apps/v1");
    }
    let (group, version) = object.group_version();
    let same_shape: fn(&mut Value) = |_| {};
    let (group, version, reshape): (_, _, fn(&mut Value)) = match (group, version, object.text(&["kind"])) {
        ("extensions" | "policy", "v1beta1", "PodSecurityPolicy") => return Translation::Gone,
        ("policy", "v1beta1", "PodDisruptionBudget") => (group, "v1", disruption_budget),
        ("apiextensions.k8s.io", "v1beta1", _) => (group, "v1", crd::reshape),
        ("batch", "v1beta1" | "v2alpha1", "CronJob") => (group, "v1", same_shape),
        ("extensions" | "networking.k8s.io", "v1beta1", "Ingress") => ("networking.k8s.io", "v1", ingress),
        ("extensions" | "networking.k8s.io", "v1beta1", "NetworkPolicy" | "IngressClass") => {
            ("networking.k8s.io", "v1", same_shape)
        }
        ("autoscaling", "v2beta1", _) => (group, "v2", autoscaler),
        ("autoscaling", "v2beta2", _) => (group, "v2", same_shape),
        (
            "admissionregistration.k8s.io",
            "v1beta1",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        ) => (group, "v1", webhooks),
        (
            "extensions" | "apps",
            "v1beta1" | "v1beta2",
            "Deployment" | "DaemonSet" | "ReplicaSet" | "StatefulSet",
        ) => ("apps", "v1", workload),
        ("rbac.authorization.k8s.io", "v1beta1" | "v1alpha1", _) => (group, "v1", rbac),
        ("scheduling.k8s.io", "v1beta1" | "v1alpha1", "PriorityClass")
        | (
            "storage.k8s.io",
            "v1beta1",
            "StorageClass" | "CSIDriver" | "CSINode" | "CSIStorageCapacity" | "VolumeAttachment",
        )
        | ("apiregistration.k8s.io", "v1beta1", "APIService")
        | ("coordination.k8s.io", "v1beta1", "Lease")
        | ("node.k8s.io", "v1beta1", "RuntimeClass") => (group, "v1", same_shape),
        _ => return Translation::Current,
    };
    let api_version = format!("{group}/{version}");
    reshape(object);
    object.set(&["apiVersion"], api_version);
    Translation::Translated
}

fn rename(object: &mut Value, from: &[&str], to: &[&str]) {
    if let Some(value) = object.unset(from) {
        object.set(to, value);
    }
}

/// An empty selector chose no pods, and would now choose all.
fn disruption_budget(budget: &mut Value) {
    let selector = budget.at(&["spec", "selector"]);
    let no_labels = selector["matchLabels"].as_object().is_none_or(|labels| labels.is_empty());
    if no_labels && selector.items(&["matchExpressions"]).is_empty() {
        budget.unset(&["spec", "selector"]);
    }
}

fn ingress(ingress: &mut Value) {
    fn backend(backend: &mut Value) {
        rename(backend, &["serviceName"], &["service", "name"]);
        let form = if backend["servicePort"].is_string() { "name" } else { "number" };
        rename(backend, &["servicePort"], &["service", "port", form]);
    }
    rename(ingress, &["spec", "backend"], &["spec", "defaultBackend"]);
    ingress.at_mut(&["spec", "defaultBackend"]).map(backend);
    for rule in ingress.items_mut(&["spec", "rules"]) {
        for path in rule.items_mut(&["http", "paths"]) {
            path.set_default(&["pathType"], "ImplementationSpecific");
            path.get_mut("backend").map(backend);
        }
    }
}

fn autoscaler(autoscaler: &mut Value) {
    for metric in autoscaler.items_mut(&["spec", "metrics"]) {
        for kind in ["resource", "containerResource", "pods", "object", "external"] {
            let Some(source) = metric.get_mut(kind) else { continue };
            rename(source, &["target"], &["describedObject"]);
            rename(source, &["metricName"], &["metric", "name"]);
            rename(source, &["selector"], &["metric", "selector"]);
            rename(source, &["metricSelector"], &["metric", "selector"]);
            // The later wins, as an object metric had to give a value beside its average.
            for (old, form, new) in [
                ("targetValue", "Value", "value"),
                ("targetAverageValue", "AverageValue", "averageValue"),
                ("averageValue", "AverageValue", "averageValue"),
                ("targetAverageUtilization", "Utilization", "averageUtilization"),
            ] {
                if let Some(value) = source.unset(&[old]) {
                    source.set(&["target"], json!({"type": form, new: value}));
                }
            }
        }
    }
}

fn webhooks(configuration: &mut Value) {
    let mut names = Vec::new();
    for (index, webhook) in configuration.items_mut(&["webhooks"]).iter_mut().enumerate() {
        webhook.set_default(&["failurePolicy"], "Ignore");
        webhook.set_default(&["matchPolicy"], "Exact");
        webhook.set_default(&["timeoutSeconds"], 30);
        webhook.set_default(&["admissionReviewVersions"], json!(["v1beta1"]));
        if webhook["sideEffects"] != "None" {
            webhook.set(&["sideEffects"], "NoneOnDryRun");
        }
        let name = webhook.text(&["name"]).to_owned();
        if names.contains(&name) {
            webhook.set(&["name"], format!("{index}.{name}"));
        }
        names.push(name);
    }
}

fn workload(workload: &mut Value) {
    let labels = workload.at(&["spec", "template", "metadata", "labels"]).clone();
    if !labels.is_null() {
        workload.set_default(&["spec", "selector"], json!({"matchLabels": labels}));
    }
    workload.unset(&["spec", "rollbackTo"]);
    workload.unset(&["spec", "templateGeneration"]);
    match (workload.text(&["apiVersion"]), workload.text(&["kind"])) {
        ("extensions/v1beta1", "DaemonSet") | ("apps/v1beta1", "StatefulSet") => {
            workload.set_default(&["spec", "updateStrategy", "type"], "OnDelete");
        }
        ("extensions/v1beta1", "Deployment") if workload.at(&["spec", "strategy", "type"]) != "Recreate" => {
            workload.set_default(&["spec", "strategy", "rollingUpdate", "maxSurge"], 1);
            workload.set_default(&["spec", "strategy", "rollingUpdate", "maxUnavailable"], 1);
        }
        _ => {}
    }
}

/// In v1alpha1 a subject had an `apiVersion`; the server fills in its `apiGroup`.
fn rbac(binding: &mut Value) {
    for subject in binding.items_mut(&["subjects"]) {
        subject.unset(&["apiVersion"]);
    }
}
