//! A typed operation, whatever its kind: one request to run a plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::run::{Progress, State};
use crate::{Object, RESERVED_KEY, marks, short_digest};

/// The field of an operation's spec that names its instance.
pub const INSTANCE_KEY: &str = "instance";

pub fn instance_of(object: &Value) -> &str {
    object.text(&["spec", INSTANCE_KEY])
}

/// Its arguments, by field.
pub fn fields_of(object: &Value) -> BTreeMap<String, Value> {
    (object["spec"].as_object().into_iter().flatten())
        .filter(|(field, value)| ![INSTANCE_KEY, RESERVED_KEY].contains(&field.as_str()) && !value.is_null())
        .map(|(field, value)| (field.clone(), value.clone()))
        .collect()
}

pub fn is_cancelled(object: &Value) -> bool {
    object.annotation(marks::CANCEL).is_some_and(|value| !matches!(value, "" | "false"))
}

/// What approves a destructive operation. It depends on the UID, so a copy from Git is not approved, and on
/// the spec, so neither is an edit.
pub fn approval_token(object: &Value) -> String {
    short_digest(&json!([object.uid(), instance_of(object), fields_of(object)]))[..10].into()
}

/// Whether an instance or an operation bears this approval.
pub fn approves(object: &Value, token: &str) -> bool {
    object.annotation(marks::APPROVE).is_some_and(|all| all.split(',').any(|given| given.trim() == token))
}

/// That an operation has started or ended. It is an annotation, so that a restore keeps it, and it is written
/// before the run changes anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// The operation's own id, so that a record copied with a manifest to another name is ignored.
    pub of: String,
    /// The [id](crate::Run::id) of its run, if it got one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub run: String,
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, Value>,
}

impl Record {
    pub fn read(object: &Value) -> Option<Self> {
        let record: Self = serde_json::from_str(object.annotation(marks::RECORD)?).ok()?;
        (record.of == object.key().id()).then_some(record)
    }

    /// The name of its PlanExecution.
    pub fn run_name(&self) -> Option<&str> {
        self.run.split_once('@').map(|(name, _)| name)
    }
}

/// An operation's state, by its record or else its status.
pub fn state_of(object: &Value) -> State {
    Record::read(object).map_or_else(
        || State::deserialize(&object["status"]["state"]).unwrap_or_default(),
        |r| r.progress.state,
    )
}

/// An operation's `status`, apart from `observedGeneration` and `conditions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OperationStatus {
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_execution: Option<String>,
    /// While it awaits approval: the value for the annotation `davit.dev/approve`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    /// While it is queued: orders it among those made in the same second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, Value>,
}
