//! The annotations by which a user asks an instance for something, each acted on once.

use davit_api::ledger::{EntryState, Failure};
use davit_api::run::{Cause, Progress, RunStatus, State};
use davit_api::{Run, marks};

use crate::Event;
use crate::books::Books;
use crate::select::{Choice, differs};
use crate::target::{Checked, Target, checked};
use crate::vault::Vault;

/// Acts on a user's leave to make lost data anew.
pub(crate) fn allow_recreation(books: &mut Books) {
    let Some(request) =
        books.open_request(marks::RECREATE).filter(|_| books.ledger.has_begun() || books.owner.is_operator())
    else {
        return;
    };
    if books.owner.seed_key().to_string() == request.subject {
        books.ledger.generated.clear();
    }
    books
        .ledger
        .authorities
        .retain(|name, _| name.rsplit('/').next() != request.subject.strip_prefix("Secret/"));
    for entry in &mut books.ledger.inventory {
        let named = entry.key.to_string() == request.subject;
        entry
            .volumes
            .retain(|claim, _| !named && format!("PersistentVolumeClaim/{claim}") != request.subject);
        if named && entry.data {
            (entry.state, entry.replacing) = (EntryState::Intended, entry.run > 0);
        }
    }
    books.serve(&request);
}

/// The latest run that a retry can be about.
fn last_own<'b>(books: &'b Books) -> Option<&'b Run> {
    books.runs.iter().rfind(|run| !run.is_aside())
}

/// Marks requests that can come to nothing as served, so that they do not strike later. That includes all that a
/// new instance brings from Git: they were meant for the one before it.
pub(crate) fn drop_stale(books: &mut Books, target: &Target) {
    let is_new = !books.ledger.has_begun();
    for annotation in [marks::CANCEL, marks::RETRY, marks::ROTATE] {
        let Some(request) = books.open_request(annotation) else { continue };
        let subject = &request.subject;
        let fault = match annotation {
            marks::CANCEL => {
                let open = |run: &Run| run.name == *subject && !run.state().has_ended();
                (!books.runs.iter().any(open)).then(|| format!("no run {subject} is under way"))
            }
            marks::RETRY => {
                let stopped = |run: &Run| {
                    run.name == *subject && matches!(run.state(), State::Failed | State::Cancelled)
                };
                let retreating = books.ledger.retreat.as_ref().is_some_and(|retreat| retreat.run == *subject);
                let owed = books.ledger.failure.as_ref().filter(|_| books.run.is_none());
                let known = books
                    .runs
                    .iter()
                    .any(|run| stopped(run) && owed.is_some_and(|f| f.plan == run.spec.plan));
                (!retreating && !known && !last_own(books).is_some_and(stopped))
                    .then(|| format!("{subject} is not the run that last failed or was cancelled"))
            }
            _ if books.ledger.settled.is_none() => Some("the instance has yet to be deployed".into()),
            _ => {
                let name = target.package.find_parameter(subject).map(|parameter| &parameter.name);
                (!name.is_ok_and(|name| target.generated.contains(name)))
                    .then(|| format!("{subject} is not a parameter whose value Davit generates here"))
            }
        };
        if let Some(fault) = fault {
            let event =
                Event::warning("InvalidRequest", format!("the annotation {annotation} is ignored: {fault}"));
            books.events.extend((!is_new).then_some(event));
            books.serve(&request);
        }
    }
}

/// Whether someone wants this plan, which failed in this run, tried again.
pub(crate) fn asks_again(books: &Books, plan: &str, run: &str) -> bool {
    [(marks::TRIGGER, plan), (marks::RETRY, run)]
        .iter()
        .any(|(annotation, subject)| books.open_request(annotation).is_some_and(|r| r.subject == *subject))
}

/// The run that a request to retry stands for. `failure` is the one that today's inputs have met.
pub(crate) fn retry(books: &Books, failure: Option<&Failure>, due: Option<&Choice>) -> Option<Choice> {
    let request = books.open_request(marks::RETRY)?;
    let run = books.runs.iter().find(|run| run.name == request.subject)?;
    let (plan, cause) = (&run.spec.plan, Cause::Retried { run: run.name.clone() });
    let plan_version = match due {
        Some(due) if due.plan == *plan => due.plan_version.clone(),
        // The spec has moved on, and what it needs now comes first.
        Some(_) if failure.is_none_or(|failure| failure.requested) => return None,
        _ => None,
    };
    // Whatever ran since may have undone the steps that it finished.
    let undisturbed =
        books.runs.iter().rfind(|other| !other.is_temporary()).is_some_and(|last| last.name == run.name);
    let resumes = undisturbed && failure.is_some_and(|failure| failure.plan == *plan);
    let status = if resumes { finished_part(&run.status) } else { RunStatus::default() };
    Some(Choice { plan_version, status, ..Choice::new(plan, cause) })
}

fn finished_part(status: &RunStatus) -> RunStatus {
    let mut phases = status.phases.clone();
    for phase in &mut phases {
        phase.progress = Progress::default();
        for step in &mut phase.steps {
            let (name, skipped) = (std::mem::take(&mut step.name), step.progress.state == State::Succeeded);
            let state = if skipped { State::Succeeded } else { State::Pending };
            let progress = Progress { state, ..Progress::default() };
            *step = davit_api::run::StepStatus { name, skipped, progress, ..Default::default() };
        }
    }
    RunStatus { phases, members: status.members.clone(), ..RunStatus::default() }
}

/// Whether one of these parameters has a value that its plan has yet to put in force.
pub(crate) fn is_unsettled(books: &Books, target: &Target, names: &[String]) -> bool {
    let mut parameters = names.iter().filter_map(|name| target.package.parameter(name));
    parameters.any(|parameter| books.ledger.standing().any(|set| differs(parameter, set, &target.inputs)))
}

/// Acts on a request to rotate. While a value is not yet in force, the application may have it or the one
/// before, and a third would lose track of both; so that rotation counts for this request too.
pub(crate) fn rotate(books: &mut Books, target: &Target, busy: bool) -> Checked<()> {
    let Some(request) = books.open_request(marks::ROTATE) else { return Ok(Ok(())) };
    if let Ok(parameter) = target.package.find_parameter(&request.subject)
        && !is_unsettled(books, target, std::slice::from_ref(&parameter.name))
    {
        // Another plan must not publish a value that is not yet in force.
        if busy {
            return Ok(Ok(()));
        }
        checked!(Vault::rotate(books, &[parameter], &request.text));
    }
    books.serve(&request);
    Ok(Ok(()))
}
