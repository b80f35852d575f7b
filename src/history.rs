//! An instance's runs as a table: under each, what changed, and a bar for each step.

use std::collections::BTreeSet;

use console::{Alignment, measure_text_width, pad_str};
use davit_api::Run;
use davit_api::run::{Cause, Inputs, Previous, Progress, State};
use davit_package::{Package, text_of};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::output::{self, brief, one_line};
use crate::tree;

/// How many cells the whole of a run takes.
const BAR: usize = 24;

pub struct Change {
    name: String,
    /// Before and after. `None` for a secret.
    values: Option<[Option<Value>; 2]>,
}

impl Change {
    pub fn as_data(&self) -> Value {
        match &self.values {
            Some([from, to]) => json!({"name": self.name, "from": from, "to": to}),
            None => json!({"name": self.name, "secret": true}),
        }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.values {
            Some([from, to]) => {
                write!(f, "{}: {} -> {}", self.name, brief(from.as_ref()), brief(to.as_ref()))
            }
            None => write!(f, "{}: a new secret value", self.name),
        }
    }
}

/// How a run's arguments differ from those that stood before it, or from those of an attempt that it follows.
pub fn changes(run: &Run, runs: &[Run], package: Option<&Package>) -> Vec<Change> {
    let (inputs, nothing) = (&run.spec.inputs, Previous::default());

    let last = runs.iter().rfind(|other| !other.is_aside() && other.spec.sequence < run.spec.sequence);
    let attempt = last.filter(|last| last.state() != State::Succeeded).map(|last| {
        let Inputs { arguments, secrets, .. } = last.spec.inputs.clone();
        Previous { arguments, secrets, ..Previous::default() }
    });
    let attempt =
        attempt.filter(|tried| (&tried.arguments, &tried.secrets) != (&inputs.arguments, &inputs.secrets));
    let before = match (attempt.as_ref().or(inputs.previous.as_ref()), &run.spec.cause) {
        _ if run.is_aside() => return Vec::new(),
        (_, Cause::Deleted) => return Vec::new(),
        (Some(previous), _) => previous,
        (None, Cause::Created) => &nothing,
        (None, _) => return Vec::new(),
    };
    let plain = inputs.arguments.keys().chain(before.arguments.keys());
    let names: BTreeSet<_> = plain.chain(inputs.secrets.keys()).chain(before.secrets.keys()).collect();
    let change = |name: &String| {
        let keys = [&before.secrets, &inputs.secrets].map(|secrets| secrets.get(name));
        let values = [&before.arguments, &inputs.arguments].map(|arguments| arguments.get(name).cloned());
        let [from, to] = values.each_ref().map(|value| value.as_ref().map(text_of));
        let secret =
            keys != [None, None] || package.and_then(|p| p.parameter(name)).is_some_and(|p| p.secret);
        (from != to || keys[0] != keys[1])
            .then(|| Change { name: name.clone(), values: (!secret).then_some(values) })
    };
    names.into_iter().filter_map(change).collect()
}

/// An operation's own arguments, as `name: value`.
pub fn operation_arguments(run: &Run) -> impl Iterator<Item = String> {
    let arguments = run.spec.inputs.operation.iter().flat_map(|operation| &operation.arguments);
    arguments.map(|(name, value)| format!("{name}: {}", brief(Some(value))))
}

/// Where in the run's time the step lay. One that took any time at all gets a cell.
fn bar(run: &Progress, step: &Progress, now: Timestamp) -> String {
    let (Some(origin), Some(start)) = (run.started_at, step.started_at) else { return " ".repeat(BAR) };
    let whole = run.finished_at.unwrap_or(now).duration_since(origin).as_millis().max(1);
    let cell = |time: Timestamp| {
        let cells = (time.duration_since(origin).as_millis() * BAR as i128 + whole / 2) / whole;
        usize::try_from(cells).unwrap_or_default().min(BAR)
    };
    let first = cell(start).min(BAR - 1);
    let end = cell(step.finished_at.unwrap_or(now)).max(first + 1);
    " ".repeat(first) + &"█".repeat(end - first) + &" ".repeat(BAR - end)
}

pub fn print(runs: &[Run], changes: impl Fn(&Run) -> Vec<Change>) {
    let row = |run: &Run| {
        vec![
            run.spec.sequence.to_string(),
            run.spec.plan.clone(),
            run.spec.inputs.version.clone(),
            run.state().to_string(),
            format!("{} ago", output::age(run.spec.inputs.start_time)),
            tree::elapsed(&run.status.progress),
            run.spec.cause.to_string(),
        ]
    };
    let header = ["RUN", "PLAN", "VERSION", "STATE", "STARTED", "TOOK", "CAUSE"];
    let mut table = output::table_lines(&header, runs.iter().map(row).collect()).into_iter();
    let steps = |run: &'_ Run| -> Vec<_> {
        let phases = run.status.phases.iter();
        let all = phases.flat_map(|phase| phase.steps.iter().map(move |step| (phase, step)));
        all.map(|(phase, step)| (one_line(format_args!("{}/{}", phase.name, step.name)), step.clone()))
            .collect()
    };
    let width =
        runs.iter().flat_map(steps).map(|(name, _)| measure_text_width(&name)).max().unwrap_or_default();

    table.by_ref().take(1).for_each(output::result);
    for (run, line) in runs.iter().zip(table) {
        output::result(line);
        for line in changes(run).iter().map(Change::to_string).chain(operation_arguments(run)) {
            output::result(format_args!("      {}", one_line(line)));
        }
        for (name, step) in steps(run) {
            let progress = if step.skipped { Progress::default() } else { step.progress.clone() };
            let state = Some(tree::state(&step)).filter(|state| state != "Succeeded");
            let retries = (step.retries > 0).then(|| format!("(retry {})", step.retries));
            let note = state.into_iter().chain(retries).collect::<Vec<_>>().join(" ");
            let (name, bar) = (
                pad_str(&name, width, Alignment::Left, None),
                bar(&run.status.progress, &progress, Timestamp::now()),
            );
            output::result(
                format!("      {name}  │{bar}│ {:>5}  {note}", tree::elapsed(&progress)).trim_end(),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_lies_where_its_step_did_and_never_outside() {
        let span = |from: i64, to: i64| Progress {
            started_at: Timestamp::from_second(from).ok(),
            finished_at: Timestamp::from_second(to).ok(),
            ..Progress::default()
        };
        for (run, step, (before, filled)) in [
            (span(0, 48), span(12, 36), (6, 12)),
            (span(0, 48), span(48, 48), (23, 1)),
            (span(5, 5), span(5, 5), (0, 1)),
            (span(10, 20), span(0, 99), (0, 24)),
            (span(10, 20), span(15, 0), (12, 1)),
        ] {
            let expected =
                format!("{:before$}{:BAR$}", "", "█".repeat(filled)).chars().take(BAR).collect::<String>();
            assert_eq!(bar(&run, &step, Timestamp::UNIX_EPOCH), expected);
        }
    }
}
