//! A run as a tree of phases and steps.

use console::{Style, measure_text_width, pad_str};
use davit_api::Run;
use davit_api::run::{Progress, State};
use jiff::Timestamp;

use crate::output::{duration, one_line};

/// How long it took, or has taken so far.
pub fn elapsed(progress: &Progress) -> String {
    let end = progress.finished_at.unwrap_or_else(Timestamp::now);
    progress.started_at.map_or_else(String::new, |start| duration(end.duration_since(start)))
}

pub fn title(run: &Run) -> String {
    one_line(format_args!("plan {} of {} ({})", run.spec.plan, run.spec.instance, run.spec.cause))
}

/// `style` says which stream's colour settings apply.
pub fn lines(run: &Run, style: &Style) -> Vec<String> {
    let branch = |last: bool| if last { "└─" } else { "├─" };
    let mut rows = Vec::new();
    for (p, phase) in run.status.phases.iter().enumerate() {
        let last = p + 1 == run.status.phases.len();
        rows.push((format!("{} {}", branch(last), one_line(&phase.name)), &phase.progress, false));
        for (s, step) in phase.steps.iter().enumerate() {
            let (trunk, twig) = (if last { " " } else { "│" }, branch(s + 1 == phase.steps.len()));
            rows.push((format!("{trunk}  {twig} {}", one_line(&step.name)), &step.progress, step.blocked));
        }
    }
    let state = |state: State, blocked: bool| {
        let style = match state {
            State::Succeeded => style.clone().green(),
            State::Failed => style.clone().red(),
            State::Running if blocked => style.clone().red(),
            State::Running => style.clone().yellow(),
            State::Pending | State::Cancelled | State::Superseded => style.clone().dim(),
        };
        style.apply_to(format!("{:10}", if blocked { "Blocked".into() } else { state.to_string() }))
    };

    let whole = &run.status.progress;
    let mut lines =
        vec![format!("{}: {} {}", style.clone().bold().apply_to(title(run)), whole.state, elapsed(whole))];
    let width = rows.iter().map(|(name, ..)| measure_text_width(name)).max().unwrap_or_default();
    for (name, progress, blocked) in &rows {
        let name = pad_str(name, width, console::Alignment::Left, None);
        let (state, time, reason) =
            (state(progress.state, *blocked), elapsed(progress), one_line(&progress.message));
        lines.push(format!("{name}  {state} {time:>5}  {reason}").trim_end().into());
    }
    // A step's own message says the rest.
    if !whole.message.is_empty() && (rows.is_empty() || whole.state == State::Superseded) {
        lines.push(one_line(&whole.message));
    }
    lines
}
