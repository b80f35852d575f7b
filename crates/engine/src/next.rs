//! With no run under way: which one is next.
//!
//! In order: an `onFailure` plan, putting back what an operation changed, the plan that the spec needs, one that
//! was asked for, an operation.

use davit_api::condition::Verdict;
use davit_api::ledger::Failure;
use davit_api::run::Cause;
use davit_api::{Instance, Ledger, marks};
use davit_package::CLEANUP;

use crate::books::Books;
use crate::ongoing::{self, paused};
use crate::operations::Opening;
use crate::select::{Choice, same, select};
use crate::target::Target;
use crate::{Need, drift, idle, inputs, operations, progress, requests, start};

pub(crate) fn begin(
    books: &mut Books,
    instance: &Instance,
    target: Result<Target, Verdict>,
) -> Result<Verdict, Need> {
    let is_paused = instance.settings.paused;
    if idle::is_revenant(books)? {
        // Data is still remembered, so that what is missing of it is not made anew unasked.
        let Ledger { revision, version, requests, pinned, generated, mut inventory, .. } =
            std::mem::take(&mut books.ledger);
        inventory.retain(|entry| entry.data);
        let blank = Ledger::new(books.owner);
        books.ledger = Ledger { revision, version, requests, pinned, generated, inventory, ..blank };
        books.milestone = true;
        return Ok(Verdict::waiting(
            "Starting",
            "nothing that the ledger lists exists, so the instance starts anew",
        ));
    }
    if let Some(sequel) = books.ledger.sequel.take_if(|_| !is_paused)
        && let Some(verdict) = start::sequel(books, instance, sequel)?
    {
        return Ok(verdict);
    }
    if !is_paused && drift::give_back(books)? {
        return Ok(Verdict::waiting("Repairing", "putting back what an operation changed"));
    }
    if let Some(verdict) = ongoing::resume(books, is_paused)? {
        return Ok(verdict);
    }

    let mut verdict = match target {
        Ok(target) => choose(books, instance, &target)?,
        Err(verdict) => {
            // An edit that cannot be used stops no backup either.
            let standing = if books.proposed() == 0 && !books.milestone { standing(books)? } else { None };
            if operate(books, instance, Opening { asked: None, due: None, free: standing.as_ref() })?
                .is_some()
            {
                return Ok(verdict);
            }
            let whole = books.ledger.settled.is_some() && books.ledger.partial.is_empty();
            stall(books, instance, !whole || !books.ledger.is_content(), verdict)?
        }
    };
    if let Some(retreat) = books.ledger.retreat.as_ref().filter(|_| books.run.is_none()) {
        let Failure { plan, message, .. } = &retreat.failure;
        let outcome = match verdict.reason {
            "Ready" => "the last inputs that worked stand again".into(),
            _ => format!("after going back to the last inputs that worked: {}", verdict.message),
        };
        verdict = Verdict::stalled("RolledBack", format!("plan {plan} failed: {message}; {outcome}"));
    }
    Ok(verdict)
}

fn choose(books: &mut Books, instance: &Instance, target: &Target) -> Result<Verdict, Need> {
    let mut due = select(books.world, books.owner, &books.ledger, target)?;
    if let (Some(due), Some(retreat)) = (&mut due, &books.ledger.retreat) {
        due.cause = Cause::RolledBack { run: retreat.run.clone() };
    }
    let failure =
        books.ledger.failure.clone().filter(|failure| same(&target.package, &failure.inputs, &target.inputs));
    let held = failure.as_ref().is_some_and(|failure| !failure.requested);
    if !instance.settings.paused
        && !held
        && books.ledger.retreat.is_none()
        && let Err(verdict) = requests::rotate(books, target, due.is_some())?
    {
        return Ok(verdict);
    }

    let mut refused = None;
    let retry = requests::retry(books, failure.as_ref(), due.as_ref());
    let choice = match (retry, due.clone(), books.open_request(marks::TRIGGER)) {
        (Some(retry), ..) => Some(retry),
        (_, Some(due), Some(request)) if request.subject == due.plan && held => {
            Some(Choice { cause: Cause::Requested { request: request.text }, ..due })
        }
        (_, Some(due), _) if !held => Some(due),
        (_, _, Some(request)) => {
            refused = refusal(target, &request.subject);
            refused
                .is_none()
                .then(|| Choice::new(&request.subject, Cause::Requested { request: request.text.clone() }))
        }
        (_, _, None) => None,
    };
    // A backup must not suffer from an edit that did not work.
    let standing = if held && choice.is_none() { standing(books)? } else { None };
    let free = Some(standing.as_ref().unwrap_or(target)).filter(|_| choice.is_none());
    if let Some(verdict) = operate(books, instance, Opening { asked: Some(target), due: due.as_ref(), free })?
    {
        return Ok(verdict);
    }

    match (choice, refused, failure) {
        (Some(choice), ..) if instance.settings.paused => Ok(paused(&choice.plan)),
        (Some(choice), ..) => {
            let verdict = start::start(books, instance, target, choice)?;
            if let Some(request) = books.open_request(marks::RETRY).filter(|_| books.run.is_some()) {
                books.serve(&request);
            }
            Ok(verdict)
        }
        (None, Some(refusal), _) => stall(books, instance, held, Verdict::stalled("InvalidRequest", refusal)),
        (None, None, Some(Failure { plan, cancelled: true, .. })) => {
            let message = format!("plan {plan} was cancelled; edit the spec, or retry it");
            stall(books, instance, held, Verdict::stalled("PlanCancelled", message))
        }
        (None, None, Some(failure)) => {
            stall(books, instance, held, progress::failed(&failure.plan, &failure.message))
        }
        (None, None, None) => {
            books.ledger.failure = None;
            idle::watch_over(books, instance)
        }
    }
}

/// The inputs whose plans have all succeeded.
fn standing(books: &Books) -> Result<Option<Target>, Need> {
    books.ledger.settled.as_ref().map_or(Ok(None), |settled| inputs::target_of(books, settled))
}

/// Takes up the next operation, if there is one.
fn operate(books: &mut Books, instance: &Instance, opening: Opening) -> Result<Option<Verdict>, Need> {
    if instance.settings.paused {
        return Ok(None);
    }
    Ok(match operations::next(books, opening)? {
        Ok(Some((choice, target))) => Some(start::start(books, instance, target, choice)?),
        Ok(None) => None,
        Err(verdict) => Some(verdict),
    })
}

/// A request that went wrong is no reason to stop looking after what stands, unless a plan is `owed` too:
/// someone may then be mending things by hand.
fn stall(books: &mut Books, instance: &Instance, owed: bool, verdict: Verdict) -> Result<Verdict, Need> {
    if owed {
        idle::trim_history(books)?;
    } else if books.proposed() == 0 {
        idle::watch_over(books, instance)?;
    }
    Ok(verdict)
}

/// Why a plan cannot be asked for.
pub(crate) fn refusal(target: &Target, plan: &str) -> Option<String> {
    match target.package.plan(plan) {
        Ok(_) if plan == CLEANUP => Some("the plan cleanup runs only when the instance is deleted".into()),
        Ok(_) => None,
        Err(message) => Some(message),
    }
}
