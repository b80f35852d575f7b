//! KUDO's API and installation, and what Davit records of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ledger::{InputSet, is_default};
use crate::{Arguments, GroupKind, Object, ObjectKey, marks};

pub const GROUP: &str = "kudo.dev";
pub const API_VERSION: &str = "kudo.dev/v1beta1";
/// What messages and adopted objects call it.
pub const NAME: &str = "KUDO";
pub const FINALIZER: &str = "kudo.dev.instance.cleanup";
/// Many other controllers write under this name too.
pub const FIELD_MANAGER: &str = "manager";
pub const LAST_APPLIED: &str = "kudo.dev/last-applied-configuration";
/// Annotation: the `uid` of the plan that last applied the object.
pub const PLAN_UID: &str = "kudo.dev/last-plan-execution-uid";

/// KUDO's three CRDs, as YAML, for a cluster that never had KUDO.
pub const DEFINITIONS: &str = include_str!("kudo.yaml");

pub fn version_kind() -> GroupKind {
    GroupKind::new(GROUP, "OperatorVersion")
}

pub fn instance_crd() -> ObjectKey {
    GroupKind::crd().named("", "instances.kudo.dev")
}

pub fn webhook() -> ObjectKey {
    GroupKind::new("admissionregistration.k8s.io", "MutatingWebhookConfiguration")
        .named("", "kudo-manager-instance-admission-webhook-config")
}

/// Where KUDO's manager is unless `kudo init` was given another namespace.
pub fn manager() -> ObjectKey {
    GroupKind::new("apps", "StatefulSet").named("kudo-system", "kudo-controller-manager")
}

/// The ConfigMap in which the administrator names namespaces.
pub fn settings() -> ObjectKey {
    GroupKind::new("", "ConfigMap").named(crate::NAMESPACE, "kudo")
}

/// The key of [`settings`] that lists the namespaces whose OperatorVersions are imported.
pub const NAMESPACES: &str = "namespaces";

/// Commas or white space part them. `*` is all.
pub fn namespaces(settings: &Value) -> BTreeSet<&str> {
    let names = settings.text(&["data", NAMESPACES]).split(|c: char| c == ',' || c.is_whitespace());
    names.filter(|name| !name.is_empty()).collect()
}

/// The name that KUDO gives an OperatorVersion.
pub fn version_name(operator: &str, app_version: &str, version: &str) -> String {
    let parts: Vec<_> =
        [operator, app_version, version].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("-").to_lowercase()
}

/// The OperatorVersion that an Instance names.
pub fn version_of(instance: &Value) -> ObjectKey {
    let reference = &instance["spec"]["operatorVersion"];
    let namespace = Some(reference.text(&["namespace"])).filter(|namespace| !namespace.is_empty());
    version_kind().named(namespace.unwrap_or(instance.namespace()), reference.text(&["name"]))
}

/// The value of [`marks::KUDO_SPEC`] that records an Instance's present spec.
pub fn spec_mark(instance: &Value) -> String {
    let spec = &instance["spec"];
    let parameters = spec["parameters"].as_object().cloned().unwrap_or_default();
    serde_json::json!({"operatorVersion": spec["operatorVersion"], "parameters": parameters}).to_string()
}

/// How KUDO left an Instance. The default says that it never ran a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Handover {
    /// Whether `deploy` is done with.
    #[serde(skip_serializing_if = "is_default")]
    pub deployed: bool,
    /// The inputs that KUDO last saw, if the spec has been edited since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<EarlierInputs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
    /// The plan that the spec needed, if that failed, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<(String, String)>,
}

impl Handover {
    pub fn read(twin: &Value) -> Option<Self> {
        Some(serde_json::from_str(twin.annotation(marks::HANDOVER)?).unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EarlierInputs {
    pub version: String,
    pub arguments: Arguments,
}

/// A plan that was in progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unfinished {
    pub plan: String,
    pub uid: String,
    /// The steps that are complete, as `phase/step`.
    pub done: Vec<String>,
}

/// What the ledger keeps of an instance that is, or was, a KUDO Instance's twin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Succession {
    /// Whether all that KUDO made has been claimed.
    #[serde(skip_serializing_if = "is_default")]
    pub done: bool,
    /// The arguments that stood then and are too long for a fingerprint, as no run holds them.
    #[serde(skip_serializing_if = "Arguments::is_empty")]
    pub arguments: Arguments,
    /// The plan that is still to be finished, with the inputs that its steps were done with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<(Unfinished, InputSet)>,
    /// The number of the run that finishes it, and KUDO's `uid` for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finisher: Option<(u64, String)>,
    /// The names of the objects that KUDO's Pipe tasks made.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pipes: BTreeSet<String>,
}
