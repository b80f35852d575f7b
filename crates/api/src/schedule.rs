//! A PlanSchedule: cron for one operation of one instance.

use std::collections::BTreeMap;

use jiff::civil::DateTime;
use jiff::{Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::names::{MAX_LABEL, is_dns_label};
use crate::{DecodeError, Object, marks, short_digest};

/// How the name of a schedule's operation ends: its time, in UTC.
const STAMP: &str = "%Y%m%d-%H%M";
const MAX_STEM: usize = MAX_LABEL - "-20270101-0000".len();

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleSpec {
    pub instance: String,
    /// Empty unless the user named it.
    pub operator: String,
    /// Its name in the package, or its kind.
    pub operation: String,
    pub arguments: BTreeMap<String, Value>,
    #[serde(flatten)]
    pub timing: Timing,
    pub overlap: Overlap,
    pub missed: Missed,
    pub history_limit: usize,
}

impl Default for ScheduleSpec {
    fn default() -> Self {
        let (instance, operator, operation, arguments, timing, overlap, missed) = Default::default();
        Self { instance, operator, operation, arguments, timing, overlap, missed, history_limit: 10 }
    }
}

impl ScheduleSpec {
    pub fn read(object: &Value) -> Result<Self, DecodeError> {
        Self::deserialize(&object["spec"]).map_err(|e| DecodeError(format!("spec: {e}")))
    }
}

/// The part of the spec that says which times count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Timing {
    pub schedule: String,
    pub time_zone: String,
    pub suspend: bool,
}

impl Default for Timing {
    fn default() -> Self {
        Self { schedule: String::new(), time_zone: "UTC".into(), suspend: false }
    }
}

/// What happens at a time when an earlier operation has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Overlap {
    #[default]
    Skip,
    /// At most one waits.
    Queue,
    Replace,
}

/// What happens about times that passed while no operation could be made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Missed {
    #[default]
    RunOnce,
    Skip,
}

/// How far a schedule has come. It is an annotation, so that a restore keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cursor {
    /// The schedule's own id, so that a cursor copied with a manifest to another name is ignored.
    pub of: String,
    /// What the times up to `through` were read by.
    #[serde(flatten)]
    pub timing: Timing,
    /// Every time up to this one has been dealt with. It never goes back.
    pub through: Timestamp,
    /// The latest time for which an operation was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fired: Option<Timestamp>,
}

impl Cursor {
    pub fn read(object: &Value) -> Option<Self> {
        let cursor: Self = serde_json::from_str(object.annotation(marks::CURSOR)?).ok()?;
        (cursor.of == object.key().id()).then_some(cursor)
    }
}

/// A schedule's `status`, apart from `observedGeneration` and `conditions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_operation: Option<String>,
}

impl ScheduleStatus {
    pub fn read(object: &Value) -> Self {
        Self::deserialize(&object["status"]).unwrap_or_default()
    }
}

/// The schedule's name, or if that is too long or has dots, its start and a digest.
fn stem(schedule: &str) -> String {
    if schedule.len() <= MAX_STEM && is_dns_label(schedule) {
        return schedule.into();
    }
    let head: String = schedule.replace('.', "-").chars().take(MAX_STEM - 9).collect();
    format!("{}-{}", head.trim_end_matches('-'), &short_digest(&json!(schedule))[..8])
}

/// The value of the label [`marks::SCHEDULE`] on a schedule's operations.
pub fn label(schedule: &str) -> String {
    if schedule.len() <= MAX_LABEL { schedule.into() } else { stem(schedule) }
}

/// The one name that a schedule's operation for this time can have.
pub fn operation_name(schedule: &str, time: Timestamp) -> String {
    format!("{}-{}", stem(schedule), time.strftime(STAMP))
}

/// The time that the schedule made this operation for, if it did. That takes both the label and the name,
/// so a user's copy of one is the user's.
pub fn time_of(schedule: &str, operation: &Value) -> Option<Timestamp> {
    let stamp = operation.name().strip_prefix(&stem(schedule))?.strip_prefix('-')?;
    let time = Offset::UTC.to_timestamp(DateTime::strptime(STAMP, stamp).ok()?).ok()?;
    let marked = operation.label(marks::SCHEDULE) == Some(&label(schedule));
    (marked && operation.name() == operation_name(schedule, time)).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_schedule_name_gives_valid_and_distinct_operation_names() {
        let time = "2027-03-04T05:06:00Z".parse().unwrap();
        assert_eq!(operation_name("nightly", time), "nightly-20270304-0506");
        let long = |length: usize| "a".repeat(length);
        let schedules =
            ["a.b".into(), "a-b".into(), long(49), long(50), long(253), format!("{}.{}", long(39), long(30))];
        let mut names = std::collections::BTreeSet::new();
        for schedule in &schedules {
            let name = operation_name(schedule, time);
            assert!(is_dns_label(&name) && label(schedule).len() <= MAX_LABEL, "{name}");
            let operation = json!({"metadata": {"name": name, "labels": {marks::SCHEDULE: label(schedule)}}});
            assert_eq!(time_of(schedule, &operation), Some(time));
            assert!(names.insert(name));
        }
    }

    /// Clusters hold cursors in this form. It must stay readable.
    #[test]
    fn a_cursor_opens_whole_and_only_on_its_own_schedule() {
        let stored = concat!(
            r#"{"of":"PlanSchedule.davit.dev/n/s","schedule":"@daily","timeZone":"UTC","suspend":false,"#,
            r#""through":"2027-01-02T00:00:00Z","fired":"2027-01-01T00:00:00Z"}"#
        );
        let named = |name: &str| {
            let metadata = json!({"name": name, "namespace": "n", "annotations": {marks::CURSOR: stored}});
            json!({"apiVersion": "davit.dev/v1", "kind": "PlanSchedule", "metadata": metadata})
        };
        assert_eq!(serde_json::to_string(&Cursor::read(&named("s")).unwrap()).unwrap(), stored);
        assert_eq!(Cursor::read(&named("copy")), None);
    }
}
