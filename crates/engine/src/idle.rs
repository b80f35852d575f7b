//! An instance with no plan to run: its health is that of the objects that stand.

use std::collections::HashSet;

use davit_api::condition::Verdict;
use davit_api::ledger::{Entry, EntryState};
use davit_api::{Instance, Ledger, Object};
use davit_render::kinds;

use crate::books::{Books, delete_runs};
use crate::health::{self, Health};
use crate::ownership::{self, Claim};
use crate::{Event, Need, apply, restart, workload};

/// How many runs are kept, beside those that the ledger names.
const HISTORY: usize = 20;

fn lasting(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let standing = ledger.inventory.iter().filter(|entry| entry.state == EntryState::Standing);
    standing.filter(|entry| entry.key.type_name() != ("batch", "Job"))
}

fn health(books: &Books) -> Result<Health, Need> {
    let world = books.world;
    world.require(lasting(&books.ledger).map(|entry| &entry.key), Need::Objects)?;
    let mut all = Vec::new();
    for Entry { key, data, step, .. } in lasting(&books.ledger) {
        all.push(match ownership::classify(world.object(key)?, books.owner) {
            Claim::Ours(live)
            | Claim::Shared { live, holding: true, .. }
            | Claim::Terminating { live, .. } => health::health(world, live)?,
            // A Pod that has done its work may be collected.
            Claim::Absent if kinds::is_one_off(key.type_name()) => Health::Healthy,
            Claim::Absent if *data => Health::Blocked(apply::lost(key)),
            Claim::Absent => Health::Blocked(format!(
                "{key} is missing; trigger the plan with the step {step} to make it anew"
            )),
            Claim::Shared { .. } | Claim::Foreign { .. } => {
                Health::Blocked(format!("{key} no longer bears this instance's mark"))
            }
        });
    }
    Ok(Health::worst(all))
}

pub(crate) fn is_healthy(books: &Books) -> Result<bool, Need> {
    Ok(health(books)? == Health::Healthy)
}

/// Whether the ledger came with a manifest that was exported before the instance was deleted: it tells of
/// runs and objects, and there are none.
pub(crate) fn is_revenant(books: &Books) -> Result<bool, Need> {
    let keys: Vec<_> = lasting(&books.ledger).filter(|entry| !entry.data).map(|entry| &entry.key).collect();
    if !books.runs.is_empty() || keys.is_empty() || books.ledger.uid == books.object.uid() {
        return Ok(false);
    }
    books.world.require(keys.iter().copied(), Need::Objects)?;
    Ok(keys.iter().all(|key| matches!(books.world.object(key), Ok(None))))
}

pub(crate) fn watch_over(books: &mut Books, instance: &Instance) -> Result<Verdict, Need> {
    let health = health(books)?;
    if !instance.settings.paused {
        roll(books)?;
    }
    trim_history(books)?;
    Ok(match health {
        Health::Healthy => Verdict::ready("Ready", "all objects are healthy"),
        Health::Waiting(message) => Verdict::waiting("Unhealthy", message),
        Health::Blocked(message) | Health::Failed(message) => {
            books.retry = true;
            Verdict::stalled("Unhealthy", message)
        }
    })
}

/// Rolls workloads whose configuration changed without their being applied: by another plan, or by hand.
fn roll(books: &mut Books) -> Result<(), Need> {
    for entry in books.ledger.inventory.iter_mut().filter(|entry| entry.state == EntryState::Standing) {
        if entry.key.group != "apps" {
            continue;
        }
        let Claim::Ours(live) = ownership::classify(books.world.object(&entry.key)?, books.owner) else {
            continue;
        };
        let reading = restart::read(books.world, live, &entry.config)?;
        match reading.roll(live) {
            Some((mut action, why)) => {
                action.events.push(Event::normal("ConfigurationChanged", why));
                books.writes.push(action);
            }
            None => {
                entry.config = reading.digests;
                books.writes.extend(workload::unstick(books.world, live, true, "unstick")?);
            }
        }
    }
    Ok(())
}

fn trim_history(books: &mut Books) -> Result<(), Need> {
    let named: HashSet<_> =
        books.ledger.inventory.iter().map(|entry| entry.run).chain([books.ledger.settled_by]).collect();
    let old = &books.runs[..books.runs.len().saturating_sub(HISTORY)];
    let old: Vec<_> = old.iter().filter(|run| !named.contains(&run.spec.sequence)).cloned().collect();
    books.writes.extend(delete_runs(books.world, books.owner, &old)?);
    Ok(())
}
