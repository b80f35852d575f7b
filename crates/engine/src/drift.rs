//! Puts right what was changed or deleted by hand, and what an operation changed for the time being.
//!
//! Drift is a change in the [set of fields](davit_api::fields) that Davit manages, so noticing it takes neither
//! a rendering nor a request. The object is then rendered from the inputs of the run that applied it.

use davit_api::ledger::{Entry, EntryState};
use davit_api::{Object, ObjectKey, fields, marks};
use davit_render::{Manifest, kinds};
use jiff::SignedDuration;

use crate::books::Books;
use crate::compose::{compose, make_way};
use crate::health::Health;
use crate::inputs::Thawed;
use crate::ownership::{self, Claim};
use crate::{Action, Event, Need, Outcome, certificates, volumes};

const PURPOSE: &str = "repair";
const PREPARE: &str = "repair/prepare";
/// More repairs of one object than this within the time are a fight with another controller.
const MOST_REPAIRS: u32 = 10;
const WITHIN: SignedDuration = SignedDuration::from_secs(60);

/// Whether it is Davit's to keep as it was applied.
fn is_kept_right(entry: &Entry) -> bool {
    entry.run > 0 && !entry.operation && !entry.piped && !kinds::is_one_off(entry.key.type_name())
}

fn entries(books: &Books, test: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>, Need> {
    let entries: Vec<_> =
        books.ledger.inventory.iter().filter(|e| is_kept_right(e) && test(e)).cloned().collect();
    books.world.require(entries.iter().map(|entry| &entry.key), Need::Objects)?;
    Ok(entries)
}

/// Puts back what operations have changed, and says whether writes for that are due.
pub(crate) fn give_back(books: &mut Books) -> Result<bool, Need> {
    let before = books.proposed();
    for entry in entries(books, |entry| entry.borrowed != 0)? {
        repair_one(books, &entry)?;
    }
    Ok(books.proposed() > before)
}

/// Healthy once nothing is left to repair.
pub(crate) fn repair(books: &mut Books) -> Result<Health, Need> {
    forget_repairs(books);
    let mut all = Vec::new();
    for entry in entries(books, |entry| entry.state == EntryState::Standing || entry.replacing)? {
        all.push(repair_one(books, &entry)?.about(&entry.key));
    }
    Ok(Health::worst(all))
}

pub(crate) fn forget_repairs(books: &mut Books) {
    let now = books.world.now;
    books.memory.repairs.retain(|_, (since, _)| now.duration_since(*since) < WITHIN);
}

/// Counts that this pass has written the object, however often it is told.
pub(crate) fn count_repair(books: &mut Books, key: &ObjectKey) {
    let world = books.world;
    let before = world.memory.repairs.get(key).filter(|(since, _)| world.now.duration_since(*since) < WITHIN);
    books.memory.repairs.insert(key.clone(), before.map_or((world.now, 1), |(since, n)| (*since, n + 1)));
}

/// Why the object is not repaired now, if it has been too often.
pub(crate) fn fight(books: &mut Books, key: &ObjectKey) -> Option<Health> {
    let (since, _) = books.memory.repairs.get(key).filter(|(_, count)| *count >= MOST_REPAIRS)?;
    books.wake(since.checked_add(WITHIN).unwrap_or(books.world.now));
    Some(Health::Blocked(format!(
        "something keeps changing it, so repairs pause for a minute; the template can leave a field to others with {}",
        marks::YIELD
    )))
}

/// Records that the object is as it should be.
fn settle(books: &mut Books, key: &ObjectKey, fields: String) {
    let Some(entry) = books.ledger.entry_mut(key) else { return };
    if entry.borrowed != 0 {
        // The operation may have replaced them on purpose.
        entry.volumes.clear();
    }
    if entry.replacing {
        entry.state = EntryState::Standing;
    }
    (entry.fields, entry.borrowed, entry.replacing, entry.replicas) = (fields, 0, false, None);
}

fn repair_one(books: &mut Books, entry: &Entry) -> Result<Health, Need> {
    let (world, key) = (books.world, &entry.key);
    let mut owed = entry.borrowed != 0 || entry.replacing;
    let (live, others) = match ownership::classify(world.object(key)?, books.owner) {
        Claim::Ours(live) => (Some(live), Vec::new()),
        Claim::Shared { live, holding: true, others } => (Some(live), others),
        // Another holder has made it anew.
        Claim::Shared { live, others, .. }
            if !entry.data && live.annotation(marks::DIGEST) == Some(&entry.digest) =>
        {
            owed = true;
            (Some(live), others)
        }
        Claim::Absent if !entry.data || entry.replacing => (None, Vec::new()),
        // Its health tells of that.
        _ => return Ok(Health::Healthy),
    };
    match (world.outcome(PURPOSE, key), world.applied.get(key)) {
        (Some(Outcome::Refused(fault)), _) => {
            books.retry = true;
            return Ok(Health::from(fault).about("cannot be put right"));
        }
        (Some(Outcome::Done { .. }), Some(fields)) => {
            settle(books, key, fields.clone());
            // If it has been changed again already, that is for the next pass.
            books.retry |= live.is_none_or(|live| fields::digest(live) != *fields);
            count_repair(books, key);
            return Ok(Health::Healthy);
        }
        _ => {}
    }
    if let Some(live) = live {
        let found = fields::digest(live);
        if owed && kinds::holds_data(key.type_name()) {
            settle(books, key, found);
            return Ok(Health::Healthy);
        }
        let known = match entry.fields.as_str() {
            "" => books.memory.fields.entry(key.clone()).or_insert_with(|| found.clone()),
            known => known,
        };
        if !owed && found == known {
            return Ok(Health::Healthy);
        }
    }

    if !owed && let Some(pause) = fight(books, key) {
        return Ok(pause);
    }
    if let Some(loss) = volumes::loss(books, entry)?.filter(|_| live.is_none() && entry.borrowed == 0) {
        return Ok(Health::Blocked(format!("not made anew, as {loss}")));
    }
    let Some(manifest) = manifest(books, entry)? else {
        let step = &entry.step;
        let state = if live.is_some() { "has been changed" } else { "is missing" };
        return Ok(Health::Blocked(format!(
            "it {state}, and the inputs that it was made from are gone; trigger the plan with the step {step}"
        )));
    };

    let mut object = compose(books, entry, manifest, live, false)?;
    if let Err(trouble) = certificates::complete(books, entry, &mut object, live)? {
        return Ok(trouble);
    }
    if let Some(live) = live {
        if !others.is_empty() && object.annotation(marks::DIGEST) != live.annotation(marks::DIGEST) {
            // Its other holders have agreed on other content.
            return Ok(Health::Healthy);
        }
        if !others.is_empty() {
            let mark = books.owner.mark();
            let mut holders: Vec<_> =
                live.annotation(marks::HOLDERS).unwrap_or_default().split(',').collect();
            holders.extend((!holders.contains(&mark.as_str())).then_some(mark.as_str()));
            object.annotate(marks::HOLDERS, holders.join(","));
            live.annotation(marks::WANTED)
                .into_iter()
                .for_each(|wishes| object.annotate(marks::WANTED, wishes));
        }
        // After one revert the apply follows, even if a webhook has put the edit back.
        let reverted = live.annotation(marks::REVERTED).is_some() && world.outcome(PREPARE, key).is_some();
        let patch = make_way(&object, live, entry.borrowed == 0 && !reverted);
        if let Some(patch) = patch.filter(|_| world.refusal(PREPARE, key).is_none()) {
            books.writes.push(patch.purpose(PREPARE));
            return Ok(Health::Waiting("being put right".into()));
        }
    }
    let mut action = Action::apply(object, live, true).purpose(PURPOSE);
    // A restored object has no record of who set its fields, and is applied only to get one.
    if entry.borrowed == 0 && !live.is_some_and(fields::is_blank) {
        action.events.push(repaired(key, live.is_some()));
    }
    if kinds::pod_template(key.type_name()).is_some() { &mut books.late_writes } else { &mut books.writes }
        .push(action);
    Ok(Health::Waiting("being put right".into()))
}

pub(crate) fn repaired(key: &ObjectKey, was_there: bool) -> Event {
    let what = if was_there { "had been changed, and is put right" } else { "was missing, and is made anew" };
    Event::normal("DriftRepaired", format!("{key} {what}"))
}

/// What was applied. If that run or its version has gone, any plan will do that gives the very same object from
/// the inputs that stand.
pub(crate) fn manifest<'w>(books: &Books<'w>, entry: &Entry) -> Result<Option<&'w Manifest>, Need> {
    let is_it = |manifest: &&Manifest| {
        let key = manifest.object.key();
        (key.type_name(), &key.name) == (entry.key.type_name(), &entry.key.name)
            && ownership::content_digest(&manifest.object) == entry.digest
    };
    for (sequence, any_plan) in [(entry.run, false), (books.ledger.settled_by, true)] {
        let Some(Ok(mut inputs)) = books.find_run(sequence).map(|run| Thawed::of(books, run)).transpose()?
        else {
            continue;
        };
        let plans = if any_plan {
            inputs.package.plans.keys().cloned().collect()
        } else {
            vec![inputs.context.plan.clone()]
        };
        for plan in plans {
            inputs.context.plan = plan;
            if let Some(found) =
                inputs.render(books.world)?.iter().flat_map(|plan| plan.applied()).find(is_it)
            {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}
