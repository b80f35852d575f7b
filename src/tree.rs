//! A run as a tree of phases and steps.

use console::{Style, measure_text_width, pad_str};
use davit_api::Run;
use davit_api::run::{Cause, Progress, State, StepStatus};
use jiff::Timestamp;

use crate::output::{duration, harmless, one_line};
use crate::target::plan_command;

/// Of what a command wrote to each stream, this many last lines are shown.
const OUTPUT_LINES: usize = 10;

/// How long it took, or has taken so far.
pub fn elapsed(progress: &Progress) -> String {
    let end = progress.finished_at.unwrap_or_else(Timestamp::now);
    progress.started_at.map_or_else(String::new, |start| duration(end.duration_since(start)))
}

pub fn title(run: &Run) -> String {
    one_line(format_args!("plan {} of {} ({})", run.spec.plan, run.spec.instance, run.spec.cause))
}

fn awaits_approval(step: &StepStatus) -> bool {
    !step.approval.is_empty() && !step.progress.state.has_ended()
}

/// A step's state, in a word.
pub fn state(step: &StepStatus) -> String {
    match step.progress.state {
        _ if step.skipped => "Skipped".into(),
        _ if awaits_approval(step) => "Waiting".into(),
        State::Running if step.retry_at.is_some() => "Retrying".into(),
        _ if step.blocked => "Blocked".into(),
        state => state.to_string(),
    }
}

/// Why a step waits or has ended, and how often it was tried.
pub fn reason(step: &StepStatus) -> String {
    let attempt = if step.retries > 0 { format!("(retry {})", step.retries) } else { String::new() };
    one_line(format_args!("{} {attempt}", step.progress.message))
}

/// What goes under a step: what its commands wrote, and how to approve it.
pub fn details(run: &Run, step: &StepStatus, address: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for result in &step.results {
        lines.push(one_line(format_args!(
            "{} in {}: exit code {}",
            result.task, result.pod, result.exit_code
        )));
        for stream in [&result.stdout, &result.stderr] {
            let left_out = stream.lines().count().saturating_sub(OUTPUT_LINES);
            lines.extend((left_out > 0).then(|| format!("  … {left_out} more")));
            let kept = stream.lines().skip(left_out);
            lines.extend(kept.map(|line| format!("  > {}", harmless(line).replace('\t', "  "))));
        }
    }
    if awaits_approval(step) {
        let subject = match &run.spec.cause {
            Cause::Operation { name, .. } => format!("--operation {name}"),
            _ => format!("--run {}", run.spec.sequence),
        };
        lines.push(harmless(format_args!("to approve: {}", plan_command("approve", address, &subject))));
    }
    lines
}

struct Row<'r> {
    name: String,
    progress: &'r Progress,
    state: String,
    reason: String,
    details: Vec<String>,
}

/// `style` says which stream's colour settings apply.
pub fn lines(run: &Run, address: &str, style: &Style) -> Vec<String> {
    let branch = |last: bool| if last { ("└─", " ") } else { ("├─", "│") };
    let mut rows = Vec::new();
    for (p, phase) in run.status.phases.iter().enumerate() {
        let ((bough, trunk), progress) = (branch(p + 1 == run.status.phases.len()), &phase.progress);
        let (name, reason) = (format!("{bough} {}", one_line(&phase.name)), one_line(&progress.message));
        rows.push(Row { name, progress, state: progress.state.to_string(), reason, details: Vec::new() });
        for (s, step) in phase.steps.iter().enumerate() {
            let (twig, stem) = branch(s + 1 == phase.steps.len());
            rows.push(Row {
                name: format!("{trunk}  {twig} {}", one_line(&step.name)),
                progress: &step.progress,
                state: state(step),
                reason: self::reason(step),
                details: details(run, step, address)
                    .iter()
                    .map(|line| format!("{trunk}  {stem}    {line}"))
                    .collect(),
            });
        }
    }
    let coloured = |state: &str| {
        let style = match state {
            "Succeeded" => style.clone().green(),
            "Failed" | "Blocked" => style.clone().red(),
            "Running" | "Retrying" | "Waiting" => style.clone().yellow(),
            _ => style.clone().dim(),
        };
        style.apply_to(format!("{state:10}"))
    };

    let whole = &run.status.progress;
    let mut lines =
        vec![format!("{}: {} {}", style.clone().bold().apply_to(title(run)), whole.state, elapsed(whole))];
    let width = rows.iter().map(|row| measure_text_width(&row.name)).max().unwrap_or_default();
    for Row { name, progress, state, reason, details } in &rows {
        let name = pad_str(name, width, console::Alignment::Left, None);
        let time = if state == "Skipped" { String::new() } else { elapsed(progress) };
        lines.push(format!("{name}  {} {time:>5}  {reason}", coloured(state)).trim_end().into());
        lines.extend_from_slice(details);
    }
    // A step's own message says the rest.
    if !whole.message.is_empty()
        && (rows.is_empty() || matches!(whole.state, State::Superseded | State::Cancelled))
    {
        lines.push(one_line(&whole.message));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_tree_shows_skips_retries_output_and_approvals() {
        let stdout = format!("{}\x1b[2Jdone\n", "line\n".repeat(OUTPUT_LINES));
        let results =
            json!([{"task": "flush", "pod": "x-0", "exitCode": 3, "stdout": stdout, "stderr": "oh"}]);
        let steps = json!([
            {"name": "a", "state": "Succeeded", "skipped": true},
            {"name": "b", "state": "Running", "retries": 2, "retryAt": "2027-01-01T00:00:00Z", "results": results},
            {"name": "c", "state": "Running", "approval": "t", "message": "awaits approval"},
        ]);
        let run = json!({
            "spec": {
                "operator": "o", "instance": "x", "sequence": 4, "plan": "p",
                "cause": {"reason": "Operation", "kind": "K", "name": "n"},
                "inputs": {"version": "1", "startTime": "2027-01-01T00:00:00Z"},
            },
            "status": {"state": "Running", "phases": [{"name": "main", "state": "Running", "steps": steps}]},
        });
        let lines = lines(&Run::read(&run).unwrap(), "--instance x", &Style::new().force_styling(false));
        assert!(!lines.concat().contains('\x1b'));
        let mut lines: Vec<_> = lines.iter().skip(2).map(one_line).collect();
        lines.dedup();
        let expected = [
            "├─ a Skipped",
            "├─ b Retrying (retry 2)",
            "│ flush in x-0: exit code 3",
            "│ … 1 more",
            "│ > line",
            "│ > \\u{1b}[2Jdone",
            "│ > oh",
            "└─ c Waiting awaits approval",
            "to approve: davit plan approve --instance x --operation n",
        ];
        assert_eq!(lines, expected);
    }
}
