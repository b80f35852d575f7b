//! A PlanExecution: one run of one plan, with frozen inputs.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::condition::some_of;
use crate::ledger::is_default;
use crate::{API_VERSION, Arguments, Ledger, Object, Owner, marks};

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub name: String,
    pub spec: RunSpec,
    pub status: RunStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSpec {
    pub operator: String,
    pub instance: String,
    /// Tells this instance's runs from those of an earlier one of the same name. A restore changes UIDs,
    /// so it is consulted only for an instance that has no ledger.
    #[serde(default)]
    pub instance_uid: String,
    pub sequence: u64,
    pub plan: String,
    /// The version whose plan this is, if not that of the inputs: a `rollback` is the departing one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_version: Option<String>,
    pub cause: Cause,
    pub inputs: Inputs,
}

/// All that rendering depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub version: String,
    #[serde(default)]
    pub arguments: Arguments,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Previous>,
    pub start_time: Timestamp,
    /// The Secret that holds the random seed, if the package needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// The inputs of the last run that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Previous {
    pub version: String,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason")]
pub enum Cause {
    Created,
    VersionChanged { from: String },
    ArgumentsChanged { arguments: Vec<String> },
    Requested { request: String },
    Deleted,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Created => f.write_str("new instance"),
            Self::VersionChanged { from } => write!(f, "version changed from {from}"),
            Self::ArgumentsChanged { arguments } => write!(f, "{} changed", some_of(arguments, 5)),
            Self::Requested { .. } => f.write_str("requested"),
            Self::Deleted => f.write_str("instance deleted"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Superseded,
}

impl State {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// How far a run, a phase or a step has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub state: State,
    /// What it waits for, or why it ended as it did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

impl Progress {
    pub fn enter(&mut self, state: State, now: Timestamp) {
        self.state = state;
        self.started_at.get_or_insert(now);
        if state.has_ended() {
            self.finished_at.get_or_insert(now);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunStatus {
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<PhaseStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PhaseStatus {
    pub name: String,
    #[serde(flatten)]
    pub progress: Progress,
    pub steps: Vec<StepStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StepStatus {
    pub name: String,
    #[serde(flatten)]
    pub progress: Progress,
    /// Whether it waits for something that will not come by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked: bool,
    /// While it runs: the objects that it has written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<String>,
}

impl Run {
    /// `None` for a PlanExecution that Davit did not write.
    pub fn read(object: &Value) -> Option<Self> {
        let spec = RunSpec::deserialize(&object["spec"]).ok()?;
        let mut status = RunStatus::deserialize(&object["status"]).unwrap_or_default();
        if let Ok(state) = State::deserialize(object.at(&["metadata", "labels", marks::STATE])) {
            status.progress.state = state;
        }
        Some(Self { name: object.name().into(), spec, status })
    }

    /// The owner's runs among `objects`, oldest first.
    pub fn all_of<'a>(owner: &Owner, objects: impl IntoIterator<Item = &'a Value>) -> Vec<Self> {
        let mut runs: Vec<Self> = (objects.into_iter().filter_map(Self::read))
            .filter(|run| run.name == owner.run_key(run.spec.sequence).name)
            .collect();
        runs.sort_by_key(|run| run.spec.sequence);
        runs
    }

    pub fn state(&self) -> State {
        self.status.progress.state
    }

    /// Unlike its name, this is not repeated by a later instance of the same name.
    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.spec.inputs.start_time)
    }

    /// The version whose package holds the plan.
    pub fn package_version(&self) -> &str {
        self.spec.plan_version.as_deref().unwrap_or(&self.spec.inputs.version)
    }

    /// The object to store: `stored` brought up to date, or a new one.
    pub fn to_object(&self, owner: &Owner, ledger: &Ledger, stored: Option<&Value>) -> Value {
        let mut object = stored.cloned().unwrap_or_else(|| {
            json!({
                "apiVersion": API_VERSION,
                "kind": "PlanExecution",
                "metadata": {
                    "name": self.name,
                    "namespace": owner.home(),
                    "labels": {marks::OPERATOR: owner.operator, marks::INSTANCE: owner.key.name},
                },
                "spec": self.spec,
            })
        });
        object.set(&["metadata", "labels", marks::STATE], self.state().to_string());
        object.annotate(marks::LEDGER, ledger.encode());
        object.set(&["status"], json!(self.status));
        object
    }
}
