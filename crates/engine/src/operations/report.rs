//! The status of each operation.

use davit_api::condition::{Standing, Verdict};
use davit_api::operation::{OperationStatus, approval_token};
use davit_api::run::{Progress, State};
use davit_api::{Object, Owner, Run, marks};
use serde_json::json;

use super::{Asked, all};
use crate::books::Books;
use crate::progress::AWAITING_APPROVAL;
use crate::{Action, Need, World};

const PURPOSE: &str = "report";

impl Asked<'_> {
    /// `waiting` says why it has not started or ended.
    fn status(&self, world: &World, waiting: Verdict, approval: Option<String>) -> Option<Action> {
        let record = self.record.clone().unwrap_or_default();
        let (state, message) = (record.progress.state, &record.progress.message);
        let verdict = match state {
            State::Pending | State::Running => waiting,
            State::Succeeded => Verdict::ready("Succeeded", "it has succeeded"),
            State::Failed => Verdict::stalled("Failed", message),
            State::Cancelled | State::Superseded => Verdict::stalled("Cancelled", message),
        };
        let status = OperationStatus {
            progress: Progress {
                state: if state == State::Superseded { State::Cancelled } else { state },
                message: verdict.message.clone(),
                ..record.progress
            },
            plan_execution: record.run_name().map(String::from),
            approval,
            ticket: (state == State::Pending).then(|| self.ticket().into()),
            outputs: record.outputs.clone(),
        };
        // The instance's own Events tell of a failure.
        let action = Action::status(world, self.object, &verdict, json!(status))?;
        Some(Action { events: Vec::new(), ..action })
    }
}

/// The status writes that are due, given what the instance says of itself.
pub(crate) fn report(books: &mut Books, instance: &Verdict) -> Result<Vec<Action>, Need> {
    let mut writes = Vec::new();
    for asked in all(books.world, books.owner)? {
        // One that cannot be written must not keep the others, or the instance, from their status.
        if books.world.refusal(PURPOSE, &asked.object.key()).is_some() {
            books.retry = true;
            continue;
        }
        let run = books.runs.iter().rfind(|run| !asked.has_ended() && asked.owns(run));
        let barred =
            books.package.as_ref().filter(|_| asked.record.is_none()).and_then(|p| asked.admit(p).err());
        let (verdict, approval) = match (run, barred) {
            (Some(run), _) => {
                (running(books, run, instance), run.status.approvals().next().map(String::from))
            }
            (None, Some((reason, message))) => (
                Verdict::waiting(reason, message),
                (reason == AWAITING_APPROVAL).then(|| approval_token(asked.object)),
            ),
            (None, None) if books.object["spec"]["davit"]["paused"] == true => {
                (Verdict::waiting("Queued", "it waits, as the instance is paused"), None)
            }
            (None, None) if books.run.is_some() && instance.standing != Standing::Stalled => {
                (Verdict::waiting("Queued", "it waits for its turn"), None)
            }
            (None, None) => {
                (Verdict::waiting("Queued", format!("it waits for the instance: {}", instance.message)), None)
            }
        };
        writes.extend(asked.status(books.world, verdict, approval).map(|action| action.purpose(PURPOSE)));
    }
    Ok(writes)
}

fn running(books: &Books, run: &Run, instance: &Verdict) -> Verdict {
    let is_active = books.run.as_ref().is_some_and(|active| active.name == run.name);
    match instance.reason {
        "Paused" | "PlanBlocked" | "DataMissing" if is_active => {
            Verdict::waiting(instance.reason, &instance.message)
        }
        _ if run.status.approvals().next().is_some() => {
            Verdict::waiting(AWAITING_APPROVAL, &run.status.progress.message)
        }
        _ => Verdict::waiting("PlanRunning", &run.status.progress.message),
    }
}

/// What is due for the operations of an instance that does not exist.
pub(crate) fn without_instance(world: &World, owner: &Owner, runs: &[Run]) -> Result<Vec<Action>, Need> {
    let mut writes = Vec::new();
    for asked in all(world, owner)? {
        if !asked.has_ended() && world.confirmed(&owner.key)?.is_some() {
            break;
        }
        // It was given for an instance that has gone, not for the next of that name.
        if asked.record.is_none() && asked.object.annotation(marks::APPROVE).is_some() {
            writes.push(Action::patch(
                asked.object,
                json!({"metadata": {"annotations": {marks::APPROVE: null}}}),
            ));
            continue;
        }
        let missing = Verdict::waiting("InstanceMissing", format!("there is no {}", owner.key));
        writes.extend(
            asked.catch_up(world, owner, runs, |_| false)?.or_else(|| asked.status(world, missing, None)),
        );
    }
    Ok(writes)
}
