//! What a package reads from live objects.

use std::collections::BTreeMap;

use davit_api::GroupKind;

use crate::{ParameterType, Rule, Text};

/// An object in the instance's namespace, or a cluster-scoped one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub kind: GroupKind,
    pub name: Text,
}

/// A field of `status.outputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub name: String,
    pub description: String,
    pub kind: ParameterType,
    pub object: Option<Reference>,
    pub value: Rule,
}

/// Judges the objects of one kind, in place of the built-in check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthRule {
    pub kind: GroupKind,
    pub ready: Rule,
    pub failed: Option<Rule>,
    pub message: Option<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub object: Reference,
    pub until: Rule,
    pub fail_when: Option<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exec {
    pub pods: Pods,
    /// Empty for the pod's default.
    pub container: String,
    pub command: Vec<Text>,
    pub stdin: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pods<T = Text> {
    Named(T),
    /// Each pod with these labels, or else any `one` of them.
    Selected {
        labels: BTreeMap<String, T>,
        one: bool,
    },
}

/// A column of `kubectl get`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// As a CRD spells it: string, integer, number, boolean or date.
    pub kind: String,
    pub json_path: String,
    pub description: String,
    pub priority: i64,
}

/// The scale subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    /// The field in an instance's spec, which may be nested.
    pub field: Vec<String>,
    /// Whose replicas and selector the status repeats.
    pub workload: Reference,
}

/// What shapes an instance's kind beyond its names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub cluster_scoped: bool,
    pub columns: Vec<Column>,
    pub scale: Option<Scale>,
}
