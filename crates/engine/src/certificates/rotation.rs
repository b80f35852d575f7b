//! The steps of `rotate-ca`. How far a CA has come is in its Secret, so each step can be done twice.

use std::collections::{BTreeMap, BTreeSet};

use davit_api::{GroupKind, Ledger, Object, ObjectKey, marks};
use davit_package::Rotation;
use davit_render::recipe::CertificateSpec;
use serde_json::Value;

use super::sources::makers_ledger;
use super::{is_due, recipe_of, sources, upkeep};
use crate::books::Books;
use crate::health::{self, Health};
use crate::{Need, Query, restart};

pub(crate) fn run(books: &mut Books, stage: Rotation, name: &str) -> Result<Health, Need> {
    let mut authorities = Vec::new();
    for (entry, live) in upkeep::standing(books)? {
        let recipe = recipe_of(live);
        if recipe
            .as_ref()
            .and_then(|recipe| recipe.certificate())
            .is_some_and(|spec| spec.is_ca && spec.from.is_empty())
        {
            authorities.push(entry.key);
        }
    }
    let names: Vec<_> = authorities.iter().map(|key| key.name.clone()).collect();
    authorities.retain(|key| name.is_empty() || key.name == name);
    if authorities.is_empty() {
        return Ok(Health::Failed(match names.is_empty() {
            true => "the instance issues no CA of its own".into(),
            false => format!("the instance issues no CA {name:?}; it has {}", names.join(", ")),
        }));
    }
    for entry in books.ledger.inventory.iter_mut().filter(|entry| authorities.contains(&entry.key)) {
        entry.rotated |= stage == Rotation::Reissue;
    }
    let health =
        upkeep::advance(books, Some((stage, &authorities[..])).filter(|_| stage != Rotation::Spread))?;
    books.tended = Some(health.clone());
    if health != Health::Healthy || stage != Rotation::Spread {
        return Ok(health);
    }
    if upkeep::roll(books)? {
        return Ok(Health::Waiting("its workloads are about to roll".into()));
    }
    spread(books, &authorities)
}

/// Healthy once all in the CAs' namespaces that follows from them is up to date, and no pod has older content.
fn spread(books: &mut Books, authorities: &[ObjectKey]) -> Result<Health, Need> {
    let (world, mut all) = (books.world, Vec::new());
    let mut derived: BTreeSet<_> = authorities.iter().cloned().collect();
    for namespace in authorities.iter().map(|key| &key.namespace).collect::<BTreeSet<_>>() {
        let marked = |group, kind| Query {
            namespace: namespace.clone(),
            marked: true,
            ..Query::all(GroupKind::new(group, kind))
        };
        let mut rest = world.list(&marked("", "Secret"))?;
        let follows = |secret: &Value, derived: &BTreeSet<_>| {
            sources(&secret.key(), secret).iter().any(|s| derived.contains(s))
        };
        while let Some(position) = rest.iter().position(|secret| follows(secret, &derived)) {
            let secret = rest.swap_remove(position);
            let is_fixed = |spec: &CertificateSpec| !spec.from.is_empty() && spec.keeps_key();
            if recipe_of(secret).is_some_and(|recipe| recipe.certificate().is_some_and(is_fixed))
                || kept_up(books, secret)?.is_none()
            {
                continue;
            }
            derived.insert(secret.key());
            all.push(match is_due(books, secret, None)? {
                Ok(false) => Health::Healthy,
                Ok(true) => Health::Waiting("has yet to follow the CA".into()).about(secret.key()),
                Err(trouble) => trouble.about(secret.key()),
            });
        }
        if all.iter().any(|health| *health != Health::Healthy) {
            break;
        }
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            for workload in world.list(&marked("apps", kind))? {
                if restart::sources(workload).iter().any(|source| derived.contains(&source.object)) {
                    all.push(has_rolled(books, workload)?.about(workload.key()));
                }
            }
        }
    }
    Ok(Health::worst(all))
}

/// What its owner has recorded of its configuration, unless nobody looks after the object any more.
fn kept_up(books: &Books, live: &Value) -> Result<Option<restart::Digests>, Need> {
    let config =
        |ledger: &Ledger| ledger.entry(&live.key()).filter(|e| !e.is_leftover()).map(|e| e.config.clone());
    if live.annotation(marks::OWNER) == Some(&books.owner.mark()) {
        return Ok(config(&books.ledger));
    }
    Ok(makers_ledger(books.world, live)?.and_then(|(_, ledger)| config(&ledger)))
}

fn has_rolled(books: &mut Books, cached: &Value) -> Result<Health, Need> {
    let world = books.world;
    let Some(config) = kept_up(books, cached)? else { return Ok(Health::Healthy) };
    // Read after that record, as a cache could show the workload from before a roll that the record is past.
    let Some(live) = world.direct(&cached.key())? else { return Ok(Health::Healthy) };
    if restart::read(world, live, &config)?.roll(live).is_some() {
        // During a run, nothing else rolls the instance's own for a change that others have made.
        if let Some(entry) = books.ledger.entry_mut(&live.key()).filter(|entry| !entry.outdated) {
            (entry.outdated, books.milestone) = (true, true);
        }
        return Ok(Health::Waiting("has yet to roll".into()));
    }
    let health = health::by_status(live.type_name(), live);
    if health != Health::Healthy {
        return Ok(health);
    }
    let labels = live.at(&["spec", "template", "metadata", "labels"]).as_object().into_iter().flatten();
    let labels: BTreeMap<_, _> =
        labels.map(|(key, value)| (key.clone(), value.text(&[]).to_owned())).collect();
    let pods = Query {
        namespace: live.namespace().into(),
        labels,
        fresh: true,
        ..Query::all(GroupKind::new("", "Pod"))
    };
    world.follow(Query { fresh: false, ..pods.clone() })?;
    // Pods that a StatefulSet is told not to replace count too.
    let stamp = |object: &Value| object.annotation(marks::CONFIG).map(String::from);
    let is_old = |pod: &&Value| {
        ["Pending", "Running"].contains(&pod.text(&["status", "phase"]))
            && pod
                .items(&["metadata", "ownerReferences"])
                .iter()
                .any(|o| o.text(&["name"]).starts_with(live.name()))
            && stamp(pod) != stamp(&live["spec"]["template"])
    };
    let old = world.list(&pods)?.into_iter().find(is_old);
    Ok(old.map_or(Health::Healthy, |pod| Health::Waiting(format!("its old {} has yet to go", pod.key()))))
}
