//! The claims that a StatefulSet makes from its templates.
//!
//! Kubernetes makes a deleted one anew, empty, and Davit cannot stop that. It can notice, and stall.

use std::collections::BTreeMap;

use davit_api::ledger::Entry;
use davit_api::{GroupKind, Object, ObjectKey};
use serde_json::Value;

use crate::books::Books;
use crate::{Need, Query, World, apply};

pub(crate) const STORAGE: &[&str] = &["spec", "resources", "requests", "storage"];

/// What a claim asks for.
pub(crate) fn size(claim: &Value) -> Option<i128> {
    davit_expression::parse_quantity(&davit_package::text_of(claim.at(STORAGE)))
}

fn kind() -> GroupKind {
    GroupKind::new("", "PersistentVolumeClaim")
}

pub(crate) fn brief(object: &Value) -> String {
    object.uid().chars().take(8).collect()
}

/// The labels that a StatefulSet gives its claims.
pub(crate) fn selector(set: &Value) -> BTreeMap<String, String> {
    let labels = set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    labels.map(|(key, value)| (key.clone(), value.text(&[]).into())).collect()
}

/// All that have the names of this template's claims, from the API server.
pub(crate) fn claims<'w>(world: &'w World, set: &ObjectKey, template: &str) -> Result<Vec<&'w Value>, Need> {
    let prefix = format!("{template}-{}-", set.name);
    let query = Query { namespace: set.namespace.clone(), prefix, fresh: true, ..Query::all(kind()) };
    let mut claims = world.list(&query)?;
    claims.retain(|claim| claim.name().strip_prefix(&query.prefix).is_some_and(|n| n.parse::<u32>().is_ok()));
    Ok(claims)
}

/// Why the instance must stall, if a claim that was in use is going, gone or another.
pub(crate) fn loss(books: &Books, entry: &Entry) -> Result<Option<String>, Need> {
    let keys: Vec<_> = entry.volumes.keys().map(|name| kind().named(&entry.key.namespace, name)).collect();
    books.world.require(&keys, Need::Sources)?;
    let restored = entry.epoch != brief(books.object);
    for (key, uid) in keys.iter().zip(entry.volumes.values()) {
        match books.world.object(key)? {
            Some(claim) if !claim.is_terminating() && (restored || brief(claim) == *uid) => {}
            Some(claim) if claim.is_terminating() => return Ok(Some(apply::going(key))),
            Some(_) => return Ok(Some(apply::replaced(key))),
            None => return Ok(Some(apply::lost(key))),
        }
    }
    Ok(None)
}

/// Records the claims that a healthy StatefulSet uses.
pub(crate) fn take_stock(books: &mut Books, set: &Value) -> Result<(), Need> {
    // With this policy its claims come and go with its pods, on purpose.
    let fleeting = set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    // Claims beyond a smaller set are there to be tidied away, but a set at rest will want all of its own again.
    if set.int(&["spec", "replicas"]) == 0 && !fleeting {
        return Ok(());
    }
    let mut keys = Vec::new();
    for template in set.items(&["spec", "volumeClaimTemplates"]).iter().filter(|_| !fleeting) {
        let pods = crate::workload::pod_names(set);
        keys.extend(pods.map(|pod| kind().named(set.namespace(), &format!("{}-{pod}", template.name()))));
    }
    books.world.require(&keys, Need::Sources)?;
    let claims = keys.iter().filter_map(|key| books.world.object(key).ok().flatten());
    let volumes: BTreeMap<_, _> = claims
        .filter(|claim| !claim.is_terminating())
        .map(|claim| (claim.name().into(), brief(claim)))
        .collect();
    let epoch = if volumes.is_empty() { String::new() } else { brief(books.object) };
    if let Some(entry) = books.ledger.entry_mut(&set.key()) {
        (entry.volumes, entry.epoch) = (volumes, epoch);
    }
    Ok(())
}
