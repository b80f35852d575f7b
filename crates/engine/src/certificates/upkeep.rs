//! Keeps an instance's certificates in date, whatever its plans are doing.

use davit_api::condition::{Standing, Verdict};
use davit_api::ledger::{Entry, EntryState};
use davit_api::{Expiry, Object, ObjectKey, short_digest};
use davit_package::Rotation;
use davit_render::recipe::Recipe;
use serde_json::{Value, json};

use super::sources::first;
use super::{CRT, beside, delegate_of, delegation, fill, is_due, pairs, sources};
use crate::books::Books;
use crate::compose::{compose, make_way};
use crate::health::Health;
use crate::ownership::{self, Claim};
use crate::{Action, Event, Need, Outcome, drift, restart};

const PURPOSE: &str = "renew/";

/// A stage of a rotation, and the Secrets of the CAs that it is about.
pub(super) type Turn<'t> = (Rotation, &'t [ObjectKey]);

/// What Certificate tasks have made for the instance, as it stands. What is missing is for drift repair to tell.
pub(super) fn standing<'w>(books: &Books<'w>) -> Result<Vec<(Entry, &'w Value)>, Need> {
    let inventory = &books.ledger.inventory;
    let is_wanted =
        |entry: &&Entry| entry.certificate && entry.run > 0 && !entry.is_leftover() && !entry.operation;
    let entries: Vec<_> = inventory.iter().filter(is_wanted).collect();
    books.world.require(entries.iter().map(|entry| &entry.key), Need::Objects)?;
    let mut all = Vec::new();
    for entry in &entries {
        // A plan is handing it to cert-manager.
        let is_delegated =
            entry.key.group.is_empty() && entries.iter().any(|e| e.key == delegate_of(&entry.key));
        if let (Claim::Ours(live), false) =
            (ownership::classify(books.world.object(&entry.key)?, books.owner), is_delegated)
        {
            all.push(((*entry).clone(), live));
        }
    }
    Ok(all)
}

/// Writes what is due, sources first. Healthy once nothing is.
pub(crate) fn tend(books: &mut Books) -> Result<Health, Need> {
    if books.tended.is_none() {
        books.tended = Some(advance(books, None)?);
    }
    Ok(books.tended.clone().unwrap_or(Health::Healthy))
}

pub(super) fn advance(books: &mut Books, turn: Option<Turn>) -> Result<Health, Need> {
    let (world, standing) = (books.world, standing(books)?);
    let needed: Vec<_> = standing.iter().flat_map(|(entry, live)| sources(&entry.key, live)).collect();
    world.require(&needed, Need::Sources)?;
    let (mut all, mut due, mut unsettled) = (Vec::new(), Vec::new(), Vec::new());
    for (entry, live) in &standing {
        let key = &entry.key;
        let is_renewal =
            |(purpose, other): &(String, ObjectKey)| purpose.starts_with(PURPOSE) && other == key;
        if let (Some(fields), Some(entry)) = (world.applied.get(key), books.ledger.entry_mut(key))
            && world.outcomes.keys().any(is_renewal)
        {
            entry.fields.clone_from(fields);
        }
        all.push(delegation::watch(books, live)?);
        let stage = turn.filter(|(_, authorities)| authorities.contains(key)).map(|(stage, _)| stage);
        match if entry.replacing { Ok(false) } else { is_due(books, live, stage)? } {
            Ok(false) => continue,
            Ok(true) => due.push((entry, *live, stage)),
            Err(trouble) => all.push(trouble.about(key)),
        }
        unsettled.push(key);
    }
    let before = books.proposed();
    for (entry, live, stage) in due {
        all.push(
            match sources(&entry.key, live).into_iter().find(|source| unsettled.contains(&source)) {
                Some(source) => Health::Waiting(format!("waits for {source}")),
                None => renew(books, entry, live, stage)?,
            }
            .about(&entry.key),
        );
    }
    if books.proposed() > before {
        // A source that has expired may be about to be renewed.
        all.retain(|health| matches!(health, Health::Waiting(_)));
    }
    Ok(Health::worst(all))
}

fn renew<'w>(
    books: &mut Books<'w>,
    entry: &Entry,
    live: &'w Value,
    stage: Option<Rotation>,
) -> Result<Health, Need> {
    let (world, key) = (books.world, &entry.key);
    let versions = sources(key, live)
        .into_iter()
        .map(|source| world.object(&source).ok()?.map(Object::resource_version));
    let purpose =
        format!("{PURPOSE}{}", short_digest(&json!([versions.collect::<Vec<_>>(), format!("{stage:?}")])));
    if let Some(outcome) = world.outcome(&purpose, key) {
        books.retry = true;
        return Ok(match outcome {
            Outcome::Refused(fault) => Health::from(fault).about("cannot be renewed"),
            Outcome::Done { .. } => Health::Waiting("due again as soon as it was renewed".into()),
        });
    }
    let Some(manifest) = drift::manifest(books, entry)? else {
        return Ok(Health::Blocked(format!(
            "it is due, and the inputs that it was made from are gone; trigger the plan with the step {}",
            entry.step
        )));
    };
    let mut object = compose(books, entry, manifest, Some(live), false)?;
    if let Err(trouble) = fill(books, entry, &mut object, Some(live), stage)? {
        return Ok(trouble);
    }
    let name = key.to_string();
    let is_it = |source: &String| {
        source.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    for consumer in books.ledger.inventory.iter_mut().filter(|e| !e.outdated && e.config.keys().any(is_it)) {
        (consumer.outdated, books.milestone) = (true, true);
    }
    let prepare = format!("{purpose}/prepare");
    let action = match make_way(&object, live, false).filter(|_| world.outcome(&prepare, key).is_none()) {
        Some(patch) => patch.purpose(&prepare),
        None => Action {
            events: vec![Event::normal("CertificateUpdated", format!("{key} is brought up to date"))],
            ..Action::apply(object, Some(live), true).purpose(&purpose)
        },
    };
    books.writes.push(action);
    Ok(Health::Waiting("being brought up to date".into()))
}

/// Rolls the workloads that consume what was renewed, and says whether any is about to.
pub(super) fn roll(books: &mut Books) -> Result<bool, Need> {
    // A renewal that was refused would mark them again, and each mark is a write that wakes the instance.
    let (mut rolls, is_pending) = (false, books.tended != Some(Health::Healthy));
    for entry in books.ledger.inventory.iter_mut().filter(|entry| entry.outdated && entry.borrowed == 0) {
        let live = match ownership::classify(books.world.object(&entry.key)?, books.owner) {
            Claim::Ours(live) if entry.state != EntryState::Leftover => live,
            _ => {
                entry.outdated = false;
                continue;
            }
        };
        let reading = restart::read(books.world, live, &entry.config)?;
        if let Some((mut action, why)) = reading.roll(live) {
            action.events.push(Event::normal("ConfigurationChanged", why));
            books.writes.push(action);
            rolls = true;
        } else {
            restart::note(entry, reading, live);
            entry.outdated = is_pending;
        }
    }
    Ok(rolls)
}

/// Comes after all else that an instance decides. Pods roll only while no step is at work on them.
pub(crate) fn look_after(books: &mut Books, verdict: Verdict) -> Result<Verdict, Need> {
    if books.milestone || books.proposed() > 0 {
        return Ok(verdict);
    }
    let health = tend(books)?;
    let is_still = books.run.is_none() || verdict.reason == crate::progress::AWAITING_APPROVAL;
    if is_still && books.proposed() == 0 {
        roll(books)?;
    }
    Ok(match health {
        Health::Blocked(message) | Health::Failed(message)
            if verdict.standing != Standing::Stalled && is_still =>
        {
            Verdict::stalled("CertificateFault", message)
        }
        _ => verdict,
    })
}

/// For `status.certificates`.
pub(crate) fn expiries(books: &Books) -> Result<Vec<Expiry>, Need> {
    let mut all = Vec::new();
    for (Entry { key, .. }, live) in standing(books)? {
        let Some(Recipe::Certificate(spec)) = Recipe::of(live) else { continue };
        let Some(certificate) = books.world.source(&beside(&key, &key.name))?.and_then(|s| first(s, CRT))
        else {
            continue;
        };
        let order = spec.order().ok().filter(|_| {
            spec.from.is_empty() && spec.issuer_ref.is_none() && !pairs::lacks_issuer(&spec, &certificate)
        });
        all.push(Expiry {
            name: key.name,
            is_ca: certificate.is_ca(),
            not_after: certificate.not_after(),
            renew_at: order.and_then(|order| {
                jiff::Timestamp::from_second(pairs::renewal(&certificate, &order).as_second()).ok()
            }),
        });
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}
