//! The conditions `Ready`, `Reconciling` and `Stalled`, as kstatus reads them.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Object;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";

const MAX_MESSAGE: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ready,
    /// In working order, while a plan that a user asked for runs.
    Busy,
    /// Not ready, but expected to become so.
    Waiting,
    /// Not ready until someone acts.
    Stalled,
}

/// What all three conditions are made from, so that they cannot disagree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub standing: Standing,
    pub reason: &'static str,
    pub message: String,
}

impl Verdict {
    pub fn new(standing: Standing, reason: &'static str, message: impl AsRef<str>) -> Self {
        Self { standing, reason, message: clip(message.as_ref()) }
    }

    pub fn ready(reason: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(Standing::Ready, reason, message)
    }

    pub fn waiting(reason: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(Standing::Waiting, reason, message)
    }

    pub fn stalled(reason: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(Standing::Stalled, reason, message)
    }

    /// The conditions for `object`. One whose status is unchanged keeps its time.
    pub fn conditions(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let ready = matches!(self.standing, Standing::Ready | Standing::Busy);
        let reconciling = matches!(self.standing, Standing::Busy | Standing::Waiting);
        [(READY, ready), (RECONCILING, reconciling), (STALLED, self.standing == Standing::Stalled)]
            .into_iter()
            .map(|(kind, holds)| {
                let status = if holds { "True" } else { "False" };
                let since = object
                    .condition(kind)
                    .filter(|old| old["status"] == status)
                    .map_or_else(|| json!(format!("{now:.0}")), |old| old["lastTransitionTime"].clone());
                json!({
                    "type": kind,
                    "status": status,
                    "reason": self.reason,
                    "message": if holds || kind == READY { self.message.as_str() } else { "" },
                    "observedGeneration": object.generation(),
                    "lastTransitionTime": since,
                })
            })
            .collect()
    }
}

/// Bounds a message that is about to be stored. The API server's can quote a whole object.
pub fn clip(message: &str) -> String {
    if message.len() <= MAX_MESSAGE {
        return message.into();
    }
    let head = message.floor_char_boundary(MAX_MESSAGE * 2 / 3);
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE / 4);
    format!("{} … {}", &message[..head], &message[tail..])
}

/// `a, b and 7 more`.
pub fn some_of<T: std::fmt::Display>(items: &[T], most: usize) -> String {
    let shown = items.iter().take(most).map(T::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > most { format!("{shown} and {} more", items.len() - most) } else { shown }
}
