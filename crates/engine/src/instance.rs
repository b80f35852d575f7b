//! The decision for one instance: go on with its run, replace it, start another, or watch over what stands.

use davit_api::condition::{Standing, Verdict};
use davit_api::run::{Cause, State};
use davit_api::{Instance, Ledger, Object, Owner, Request, Run};
use davit_package::{CLEANUP, DEPLOY, UPDATE, UPGRADE};
use serde_json::Value;

use crate::books::{Books, Opened, current_ledger, delete_runs};
use crate::select::{Choice, same, select};
use crate::target::{self, Target};
use crate::{Decision, Event, Need, Query, Rest, World, apply, deletion, idle, progress, start};

pub(crate) fn decide(world: &World, owner: &Owner) -> Result<Decision, Need> {
    let object = match world.object(&owner.key)? {
        // A watch that began before the CRD gained a field leaves that field out for some seconds. Taken at
        // its word, it would roll the pods to the default and back.
        Some(object) if object.int(&["status", "observedGeneration"]) != object.generation() => {
            world.direct(&owner.key)?
        }
        known => known,
    };
    let runs = Run::all_of(owner, world.list(&Query::runs(owner))?);
    let Some(object) = object else {
        let forced_out = !runs.is_empty() && world.confirmed(&owner.key)?.is_none();
        return Ok(if forced_out {
            Decision::Write(delete_runs(world, owner, &runs)?)
        } else {
            Decision::Rest(Rest::default())
        });
    };
    let mut books = match Books::open(world, owner, object, runs)? {
        Opened::Books(books) => *books,
        Opened::Due(decision) => return Ok(decision),
    };

    apply::allow_recreation(&mut books);
    let verdict = match Instance::read(object) {
        Err(error) => Verdict::stalled("InvalidArguments", error.0),
        Ok(_) if books.ledger.running.is_some() && books.run.is_none() => {
            let message =
                format!("the run {} was deleted before it ended", owner.run_key(books.ledger.sequence).name);
            books.events.push(Event::warning("PlanCancelled", &message));
            (books.ledger.running, books.milestone) = (None, true);
            Verdict::waiting("PlanCancelled", message)
        }
        Ok(instance) if object.is_terminating() => deletion::advance(&mut books, &instance)?,
        Ok(instance) => {
            apply::release_jobs(&mut books)?;

            let target = target::resolve(world, owner, object, &instance, &books.ledger)?;
            match (books.run.clone(), target) {
                (Some(run), target) => go_on(&mut books, &instance, &run, target)?,
                (None, Ok(target)) => begin(&mut books, &instance, &target)?,
                (None, Err(verdict)) => verdict,
            }
        }
    };
    books.close(&verdict)
}

/// The request for a plan that has not been acted on yet.
pub(crate) fn open_request(books: &Books) -> Option<Request> {
    Request::trigger(books.object).filter(|request| !books.ledger.has_served(request))
}

fn paused(plan: &str) -> Verdict {
    Verdict::waiting("Paused", format!("plan {plan} waits, as spec.davit.paused is set"))
}

fn go_on(
    books: &mut Books,
    instance: &Instance,
    run: &Run,
    target: Result<Target, Verdict>,
) -> Result<Verdict, Need> {
    let plan = run.spec.plan.as_str();
    if instance.settings.paused {
        return Ok(paused(plan));
    }
    // An edit that cannot be used stops nothing: the run's own inputs are still good.
    let target = match target {
        Ok(target) => target,
        Err(verdict) => return progress::advance(books, instance).map(|_| verdict),
    };

    let request = open_request(books);
    let edited =
        books.ledger.running.as_ref().is_none_or(|inputs| !same(&target.package, inputs, &target.inputs));
    let due = select(books.world, books.owner, &books.ledger, &target)?;
    // A backup that someone asked for is not cut short by an edit that has nothing to do with it.
    let is_errand = matches!(run.spec.cause, Cause::Requested { .. })
        && ![DEPLOY, UPDATE, UPGRADE].contains(&plan)
        && due.as_ref().is_none_or(|due| due.plan != plan);
    if request.as_ref().is_some_and(|request| request.subject == plan) {
        books.end(State::Superseded, "it was requested anew");
    } else if edited && !is_errand {
        books.end(State::Superseded, "the spec changed");
    }

    let mut verdict = progress::advance(books, instance)?;
    if is_errand && verdict.standing == Standing::Waiting {
        if let Some(due) = due {
            let hint = format!("delete the PlanExecution {} to abandon this run", run.name);
            verdict.message += &format!(" (plan {} is next; {hint})", due.plan);
        } else if books.ledger.failure.as_ref().is_none_or(|f| f.requested) && idle::is_healthy(books)? {
            verdict.standing = Standing::Busy;
        }
    }
    if let Some(request) = request {
        verdict.message += &format!(" (the requested plan {} waits its turn)", request.subject);
    }
    Ok(verdict)
}

fn begin(books: &mut Books, instance: &Instance, target: &Target) -> Result<Verdict, Need> {
    if idle::is_revenant(books)? {
        // Data is still remembered, so that what is missing of it is not made anew unasked.
        let Ledger { revision, version, requests, pinned, mut inventory, .. } =
            std::mem::take(&mut books.ledger);
        inventory.retain(|entry| entry.data);
        books.ledger = Ledger { revision, version, requests, pinned, inventory, ..Ledger::new(books.owner) };
        books.milestone = true;
        return Ok(Verdict::waiting(
            "Starting",
            "nothing that the ledger lists exists, so the instance starts anew",
        ));
    }

    let due = select(books.world, books.owner, &books.ledger, target)?;
    let failure =
        books.ledger.failure.clone().filter(|failure| same(&target.package, &failure.inputs, &target.inputs));
    let held = failure.as_ref().is_some_and(|failure| !failure.requested);
    let choice = match (due, open_request(books)) {
        (Some(due), Some(request)) if request.subject == due.plan && held => {
            Some(Choice { cause: Cause::Requested { request: request.text }, ..due })
        }
        (Some(due), _) if !held => Some(due),
        (_, Some(request)) => match refusal(target, &request.subject) {
            Some(refusal) => {
                return stall(books, instance, held, Verdict::stalled("InvalidRequest", refusal));
            }
            None => Some(Choice::new(&request.subject, Cause::Requested { request: request.text.clone() })),
        },
        (_, None) => None,
    };

    match (choice, failure) {
        (Some(choice), _) if instance.settings.paused => Ok(paused(&choice.plan)),
        (Some(choice), _) => start::start(books, instance, target, choice),
        (None, Some(failure)) => {
            stall(books, instance, held, progress::failed(&failure.plan, &failure.message))
        }
        (None, None) => {
            books.ledger.failure = None;
            idle::watch_over(books, instance)
        }
    }
}

/// A request that went wrong is no reason to stop looking after what stands, unless a plan is `owed` too.
fn stall(books: &mut Books, instance: &Instance, owed: bool, verdict: Verdict) -> Result<Verdict, Need> {
    if !owed {
        idle::watch_over(books, instance)?;
    }
    Ok(verdict)
}

/// Why a plan cannot be asked for.
fn refusal(target: &Target, plan: &str) -> Option<String> {
    match target.package.plan(plan) {
        Ok(_) if plan == CLEANUP => Some("the plan cleanup runs only when the instance is deleted".into()),
        Ok(_) => None,
        Err(message) => Some(message),
    }
}

/// What the controller would make of `object` if it were stored: the plan that it would be due, if any, or
/// why it would stall.
pub fn preview(world: &World, owner: &Owner, object: &Value) -> Result<Result<Option<String>, String>, Need> {
    let (instance, own) = match (Instance::read(object), Ledger::read(object, owner)) {
        (Ok(instance), Ok(own)) => (instance, own),
        (Err(error), _) | (_, Err(error)) => return Ok(Err(error.0)),
    };
    let mut runs = Run::all_of(owner, world.list(&Query::runs(owner))?);
    runs.retain(|run| own.is_some() || run.spec.instance_uid == object.uid());
    let ledger = current_ledger(world, owner, own.as_ref(), &runs)?;
    let target = match target::resolve(world, owner, object, &instance, &ledger)? {
        Ok(target) => target,
        Err(verdict) => return Ok(Err(verdict.message)),
    };
    let due = select(world, owner, &ledger, &target)?.map(|choice| choice.plan);
    let request = Request::trigger(object).filter(|request| {
        !ledger.has_served(request) && !object.is_terminating() && due.as_ref() != Some(&request.subject)
    });
    Ok(request.and_then(|request| refusal(&target, &request.subject)).map_or(Ok(due), Err))
}
