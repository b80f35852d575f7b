//! `--wait`: a tree that is redrawn on a terminal, and elsewhere a line for each change.

use std::collections::HashMap;
use std::time::Duration;

use console::{Style, Term, truncate_str};
use davit_admin::{Goal, Snapshot};
use davit_api::run::State;
use davit_api::{Owner, Run};
use davit_cluster::Client;

use crate::cli::Wait;
use crate::output::{self, one_line};
use crate::tree;

/// How long a controller gets to react before its silence is worth a word.
const GRACE: Duration = Duration::from_secs(2);

struct Display {
    terminal: Option<Term>,
    started: std::time::Instant,
    /// Runs up to this one had ended before the command, or have been shown to their end.
    shown: u64,
    /// On a terminal: how many lines to redraw.
    drawn: usize,
    /// Elsewhere: what was last said of each thing.
    said: HashMap<String, String>,
}

/// The number of the instance's last run that has ended. Call it before making a change.
pub async fn horizon(client: &Client, owner: &Owner, wait: Wait) -> anyhow::Result<u64> {
    let runs = if wait.wait { Snapshot::take(client, owner).await?.runs } else { Vec::new() };
    Ok(runs.iter().rfind(|run| run.state().has_ended()).map_or(0, |run| run.spec.sequence))
}

/// Waits, if that was asked for, and shows the runs after `horizon`.
pub async fn until(
    client: &Client,
    owner: &Owner,
    goal: Goal,
    horizon: u64,
    wait: Wait,
) -> anyhow::Result<()> {
    if !wait.wait {
        return Ok(());
    }
    let terminal = Some(Term::stderr())
        .filter(|term| term.is_term() && std::env::var_os("TERM").is_none_or(|t| t != "dumb"));
    let mut display = Display {
        terminal,
        started: std::time::Instant::now(),
        shown: horizon,
        drawn: 0,
        said: HashMap::new(),
    };
    let patience = Duration::from_secs(wait.wait_time);
    davit_admin::follow(client, owner, &goal, patience, |snapshot| display.show(snapshot)).await?;
    output::note(match goal {
        Goal::Ready => format!("{} is ready", owner.key),
        Goal::Served(request) => format!("plan {} succeeded", request.subject),
        Goal::Gone(_) => format!("{} has gone", owner.key),
    });
    Ok(())
}

impl Display {
    fn show(&mut self, snapshot: &Snapshot) {
        if let Some(terminal) = &self.terminal {
            let _ = terminal.clear_last_lines(std::mem::take(&mut self.drawn));
        }
        let horizon = self.shown;
        let mut running = false;
        for run in snapshot.runs.iter().filter(|run| run.spec.sequence > horizon) {
            running = !run.state().has_ended();
            if self.terminal.is_some() {
                self.draw(tree::lines(run, &Style::new().for_stderr()), running);
            } else {
                self.tell(run);
            }
            if !running {
                self.shown = run.spec.sequence;
            }
        }
        if !running
            && self.started.elapsed() > GRACE
            && let Some(reason) = snapshot.awaited()
        {
            let line = format!("waiting: {}", one_line(reason));
            if self.terminal.is_some() { self.draw(vec![line], true) } else { self.say(String::new(), line) }
        }
    }

    /// Lines that will be redrawn must neither wrap nor scroll out of reach.
    fn draw(&mut self, lines: Vec<String>, passing: bool) {
        let Some((height, width)) = self.terminal.as_ref().map(Term::size) else { return };
        let room = if passing { usize::from(height).saturating_sub(2).max(1) } else { lines.len() };
        let active =
            lines.iter().rposition(|line| line.contains("Running") || line.contains("Blocked")).unwrap_or(0);
        for line in lines.iter().skip((active + 1).saturating_sub(room)).take(room) {
            output::aside(if passing {
                truncate_str(line, usize::from(width).saturating_sub(1), "…")
            } else {
                line.into()
            });
            self.drawn += usize::from(passing);
        }
    }

    fn tell(&mut self, run: &Run) {
        self.say(run.name.clone(), tree::title(run));
        for (p, phase) in run.status.phases.iter().enumerate() {
            for (s, step) in
                phase.steps.iter().enumerate().filter(|(_, step)| step.progress.state != State::Pending)
            {
                let progress = &step.progress;
                let detail = if progress.message.is_empty() {
                    format!(" in {}", tree::elapsed(progress))
                } else {
                    format!(": {}", progress.message)
                };
                let line = one_line(format_args!("{}/{} {}{detail}", phase.name, step.name, progress.state));
                self.say(format!("{}/{p}/{s}", run.name), format!("  {line}"));
            }
        }
        if run.state().has_ended() {
            output::note(format_args!(
                "  plan {} {} in {}",
                run.spec.plan,
                run.state(),
                tree::elapsed(&run.status.progress)
            ));
        }
    }

    fn say(&mut self, about: String, line: String) {
        if self.said.get(&about) != Some(&line) {
            output::aside(&line);
            self.said.insert(about, line);
        }
    }
}
