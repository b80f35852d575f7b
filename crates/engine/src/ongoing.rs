//! A run that is under way: it goes on, lets others pass, or is stopped.

use davit_api::condition::{Standing, Verdict};
use davit_api::run::{Cause, State};
use davit_api::{Instance, Run, marks};
use davit_package::{DEPLOY, UPDATE, UPGRADE};

use crate::books::Books;
use crate::select::{same, select};
use crate::target::Target;
use crate::{Need, idle, operations, progress};

pub(crate) fn paused(plan: &str) -> Verdict {
    Verdict::waiting("Paused", format!("plan {plan} waits, as spec.davit.paused is set"))
}

/// Why someone no longer wants this run.
pub(crate) fn withdrawal(books: &Books, run: &Run) -> Result<Option<String>, Need> {
    if books.open_request(marks::CANCEL).is_some_and(|request| request.subject == run.name) {
        return Ok(Some("a user asked for that".into()));
    }
    operations::withdrawal(books, run)
}

/// Ends the run, once no uninterruptible step holds it.
pub(crate) fn stop(books: &mut Books, instance: &Instance, state: State, why: &str) -> Result<Verdict, Need> {
    let Some(run) = books.run.clone() else { return progress::advance(books, instance, false) };
    if progress::is_held(&run.status.phases) {
        let mut verdict = progress::advance(books, instance, true)?;
        verdict.message += &format!(
            " (the run stops after this uninterruptible step, as {why}; deleting the PlanExecution {} abandons it)",
            run.name
        );
        return Ok(verdict);
    }
    if let Some(request) = books.open_request(marks::CANCEL).filter(|request| request.subject == run.name) {
        books.serve(&request);
    }
    books.end(state, why);
    Ok(Verdict::waiting("Starting", "the next plan is about to start"))
}

/// `asked` is what the spec asks for, and `target` what the instance follows.
pub(crate) fn go_on(
    books: &mut Books,
    instance: &Instance,
    run: &Run,
    asked: Option<&Target>,
    target: Result<Target, Verdict>,
) -> Result<Verdict, Need> {
    let plan = run.spec.plan.as_str();
    if let Some(why) = withdrawal(books, run)? {
        return stop(books, instance, State::Cancelled, &why);
    }
    if instance.settings.paused && progress::is_held(&run.status.phases) {
        return progress::advance(books, instance, true);
    }
    if instance.settings.paused {
        // The time of a pause is not the step's.
        let steps =
            books.run.iter_mut().flat_map(|run| &mut run.status.phases).flat_map(|phase| &mut phase.steps);
        steps.for_each(|step| step.deadline = None);
        return Ok(paused(plan));
    }
    // An edit that cannot be used stops nothing: the run's own inputs are still good.
    let target = match target {
        Ok(target) => target,
        Err(verdict) => return progress::advance(books, instance, false).map(|_| verdict),
    };

    let request = books.open_request(marks::TRIGGER);
    let running = books.ledger.running.clone().unwrap_or_default();
    let edited = !asked.into_iter().chain([&target]).any(|t| same(&t.package, &running, &t.inputs));
    let due = select(books.world, books.owner, &books.ledger, &target)?;
    // A backup that someone asked for is not cut short by an edit that has nothing to do with it.
    let is_operation = run.spec.inputs.operation.is_some();
    let is_errand = run.is_temporary()
        || matches!(run.spec.cause, Cause::Requested { .. } | Cause::Retried { .. })
            && ![DEPLOY, UPDATE, UPGRADE].contains(&plan)
            && due.as_ref().is_none_or(|due| due.plan != plan);
    if !is_operation && request.as_ref().is_some_and(|request| request.subject == plan) {
        return stop(books, instance, State::Superseded, "it was requested anew");
    } else if edited && !is_errand && !is_operation {
        return stop(books, instance, State::Superseded, "the spec changed");
    }

    let mut verdict = progress::advance(books, instance, false)?;
    // One that has stopped the application relies on its staying so, which another run would not know.
    let borrows = books.ledger.inventory.iter().any(|entry| entry.borrowed == run.spec.sequence);
    if run.is_temporary() && verdict.reason == progress::AWAITING_APPROVAL && !borrows {
        park(books);
    }
    if is_errand && verdict.standing == Standing::Waiting {
        let whole = books.ledger.inventory.iter().all(|entry| entry.borrowed == 0);
        if let Some(due) = due {
            let hint = format!("delete the PlanExecution {} to abandon this run", run.name);
            verdict.message += &format!(" (plan {} is next; {hint})", due.plan);
        } else if whole && books.ledger.is_content() && idle::is_healthy(books)? {
            verdict.standing = Standing::Busy;
        }
    }
    if let Some(request) = request {
        verdict.message += &format!(" (the requested plan {} waits its turn)", request.subject);
    }
    Ok(verdict)
}

fn park(books: &mut Books) {
    let Some(run) = &mut books.run else { return };
    run.status.yielded = true;
    books.ledger.parked.push(run.spec.sequence);
    (books.ledger.running, books.ledger.resumed, books.milestone) = (None, None, true);
}

/// Takes up the first run that let others pass and has since been approved or withdrawn.
pub(crate) fn resume(books: &mut Books, paused: bool) -> Result<Option<Verdict>, Need> {
    let open = |sequence: &u64| {
        books.runs.iter().any(|run| run.spec.sequence == *sequence && !run.state().has_ended())
    };
    books.ledger.parked.retain(open);
    for sequence in books.ledger.parked.clone() {
        let Some(run) = books.find_run(sequence).cloned() else { continue };
        let mut approved = false;
        for token in run.status.approvals() {
            approved |= operations::is_approved(books, &run, token)?;
        }
        if approved && !paused || withdrawal(books, &run)?.is_some() {
            let ledger = &mut books.ledger;
            ledger.parked.retain(|other| *other != sequence);
            (ledger.running, ledger.resumed) =
                (Some(ledger.settled.clone().unwrap_or_default()), Some(sequence));
            let verdict = Verdict::waiting("PlanRunning", format!("plan {} goes on", run.spec.plan));
            (books.run, books.milestone) = (Some(run), true);
            return Ok(Some(verdict));
        }
    }
    Ok(None)
}
