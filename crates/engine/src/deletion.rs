//! Deleting an instance: its `cleanup` plan, then its inventory, then its runs, then its finalizer.

use davit_api::condition::Verdict;
use davit_api::ledger::Entry;
use davit_api::run::{Cause, Inputs, State};
use davit_api::{DeletionPolicy, GroupKind, Instance, Object, marks};
use davit_package::CLEANUP;
use davit_render::kinds;

use crate::action::finalizer_patch;
use crate::books::{Books, delete_runs};
use crate::health::{self, Health};
use crate::remove::{Data, Remover};
use crate::select::{Choice, input_set, same};
use crate::target::{self, Target};
use crate::{Action, Need, drift, jobs, ongoing, progress, spare, start, volumes};

const PURPOSE: &str = "deletion";

pub(crate) fn advance(books: &mut Books, instance: &Instance) -> Result<Verdict, Need> {
    let policy = instance.settings.deletion_policy;
    let cleanup = cleanup_target(books, instance)?;
    if let Some(run) = books.run.clone() {
        let inputs = books.ledger.running.clone().unwrap_or_default();
        let (state, why) = match &cleanup {
            _ if run.spec.inputs.operation.is_some() => (State::Cancelled, "the instance is being deleted"),
            _ if run.spec.plan != CLEANUP => (State::Superseded, "the instance is being deleted"),
            None => (State::Superseded, "cleanup is to be skipped"),
            Some(target) if !same(&target.package, &inputs, &target.inputs) => {
                (State::Superseded, "the spec changed")
            }
            Some(_) if ongoing::withdrawal(books, &run)?.is_some() => {
                (State::Cancelled, "a user asked for that")
            }
            Some(_) => return progress::advance(books, instance, false),
        };
        return ongoing::stop(books, instance, state, why);
    }
    // `cleanup` needs the application at work, and an orphan must not be left as an operation had it.
    if cleanup.is_some() || policy == DeletionPolicy::Orphan && !books.ledger.cleaned {
        if let Some(stopping) = jobs::tend(books)? {
            return Ok(stopping);
        }
        if drift::give_back(books)? || books.proposed() > 0 {
            return Ok(Verdict::waiting("Deleting", "putting back what an operation changed"));
        }
    }
    if let Some(target) = cleanup {
        let ledger = &books.ledger;
        let failure = ledger
            .failure
            .as_ref()
            .filter(|f| f.plan == CLEANUP && same(&target.package, &f.inputs, &target.inputs));
        let retry = books.open_request(marks::RETRY);
        let triggered = books.open_request(marks::TRIGGER).is_some_and(|request| request.subject == CLEANUP);
        if let Some(failure) = failure.filter(|_| !triggered && retry.is_none()) {
            let ways =
                format!("trigger it again, or skip it with the annotation {}=true", marks::SKIP_CLEANUP);
            return Ok(progress::failed(CLEANUP, &format!("{} ({ways})", failure.message)));
        }
        let failure = books.ledger.failure.take();
        let verdict = start::start(books, instance, &target, Choice::new(CLEANUP, Cause::Deleted))?;
        if books.run.is_none() {
            books.ledger.failure = failure;
        } else if let Some(request) = retry {
            books.serve(&request);
        }
        return Ok(verdict);
    }

    // From here on objects go, so there is no way back to `cleanup`.
    if !books.ledger.cleaned && books.ledger.has_begun() {
        (books.ledger.cleaned, books.milestone) = (true, true);
    }
    match if policy == DeletionPolicy::Orphan { Health::Healthy } else { remove_inventory(books, policy)? } {
        Health::Healthy => {}
        Health::Waiting(message) => return Ok(Verdict::waiting("Deleting", message)),
        Health::Blocked(message) | Health::Failed(message) => {
            return Ok(Verdict::stalled("Deleting", message));
        }
    }
    books.writes.extend(delete_runs(books.world, books.owner, &books.runs)?);
    if books.ledger.succession.is_some() {
        books.writes.extend(spare::remove(books)?);
    }
    if books.object.has_finalizer(marks::CLEANUP_FINALIZER) {
        books.writes.push(Action::patch(
            books.object,
            finalizer_patch(books.object, marks::CLEANUP_FINALIZER, false),
        ));
    }
    Ok(Verdict::waiting(
        "Deleting",
        format!("the instance is {}", health::terminating(books.object).message()),
    ))
}

/// What to run `cleanup` with, if it is to run. A spec that cannot be used must not prevent a deletion,
/// so the last run's inputs stand in for it.
fn cleanup_target(books: &Books, instance: &Instance) -> Result<Option<Target>, Need> {
    let Books { world, owner, object, ledger, .. } = books;
    if ledger.cleaned
        || !ledger.has_begun()
        || instance.settings.deletion_policy == DeletionPolicy::Orphan
        || object.annotation(marks::SKIP_CLEANUP) == Some("true")
    {
        return Ok(None);
    }
    let target =
        match (target::assume(world, owner, object, instance, ledger, &books.runs)?, books.runs.last()) {
            (Ok(target), _) => Some(target),
            (Err(_), Some(run)) => {
                let Inputs { version, arguments, secrets, external, cluster, .. } = run.spec.inputs.clone();
                target::package(world, owner, &version)?.ok().map(|package| Target {
                    inputs: ledger
                        .running
                        .clone()
                        .unwrap_or_else(|| input_set(&package, &arguments, &secrets, &cluster)),
                    package,
                    arguments,
                    secrets,
                    external,
                    cluster,
                    generated: Vec::new(),
                    pinned: ledger.pinned.clone(),
                })
            }
            (Err(_), None) => None,
        };
    let Some(target) = target.filter(|target| target.package.plans.contains_key(CLEANUP)) else {
        return Ok(None);
    };
    // A terminating namespace takes no new objects, not even the run.
    let namespace = world.object(&GroupKind::new("", "Namespace").named("", owner.home()))?;
    Ok(namespace.is_some_and(|namespace| !namespace.is_terminating()).then_some(target))
}

/// Custom resources go first, while whatever serves their finalizers still runs. Data goes last.
fn wave(entry: &Entry) -> u8 {
    match () {
        () if entry.data => 2,
        () if kinds::is_custom(&entry.key.group) => 0,
        () => 1,
    }
}

fn remove_inventory(books: &mut Books, policy: DeletionPolicy) -> Result<Health, Need> {
    let entries = books.ledger.inventory.clone();
    books.world.require(entries.iter().map(|entry| &entry.key), Need::Objects)?;
    let data = if policy == DeletionPolicy::Delete { Data::Delete } else { Data::Leave };
    let mut health = Health::Healthy;
    for now in 0..=2 {
        let mut all = Vec::new();
        for entry in entries.iter().rev() {
            if wave(entry) == now {
                let mut remover = Remover { books, purpose: PURPOSE };
                // Clearing up after an adoption that failed must not cost the predecessor its objects.
                all.push(match entry.on_trial {
                    true => remover.give_up(&entry.key, data)?,
                    false => remover.remove(&entry.key, data)?,
                });
            }
            if now == 2 && data == Data::Delete {
                all.extend(remove_claims(books, entry)?);
            }
        }
        health = Health::worst(all);
        if health != Health::Healthy {
            break;
        }
    }
    // The ledger is about to go with the instance, and is not worth a write for each object.
    books.ledger.inventory = entries;
    Ok(health)
}

/// Deletes the claims that a StatefulSet made, known by their names and the labels of its templates.
pub(crate) fn remove_claims(books: &mut Books, set: &Entry) -> Result<Vec<Health>, Need> {
    let Books { world, owner, .. } = *books;
    let mut all = Vec::new();
    // If someone else has a StatefulSet of this name now, the claims are in use.
    if set.claims.is_empty() || world.object(&set.key)?.is_some() {
        return Ok(all);
    }
    for template in &set.claims {
        for claim in volumes::claims(world, &set.key, template)? {
            let kudo = [("kudo.dev/instance", &owner.key.name), ("kudo.dev/operator", &owner.operator)];
            let is_its = match set.selector.is_empty() {
                true => kudo.iter().all(|(key, value)| claim.label(key) == Some(value)),
                false => set.selector.iter().all(|(key, value)| claim.label(key) == Some(value)),
            };
            if is_its && claim.is_terminating() {
                books.retry = true;
                all.push(health::terminating(claim).about(claim.key()));
            } else if is_its {
                all.push(Remover { books, purpose: PURPOSE }.propose(Action::delete(claim)));
            }
        }
    }
    Ok(all)
}
