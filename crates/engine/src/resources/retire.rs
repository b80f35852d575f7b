//! Removes the cluster resources that no version wants, in the reverse of the order that made them.

use std::cmp::Reverse;

use davit_api::ledger::{Entry, EntryState};
use davit_api::{DeletionPolicy, Instance};

use davit_render::kinds;

use super::Catalog;
use super::wanted::{Wanted, is_hook, is_later};
use crate::books::Books;
use crate::health::Health;
use crate::remove::{Data, Remover};
use crate::world::gather;
use crate::{Need, adopt, deletion};

/// How an object goes.
pub(super) struct Exit {
    pub entry: Entry,
    /// If it was adopted, it goes back to its predecessor.
    pub goes_back: bool,
    /// Why it has to stay for now.
    pub hindrance: Option<String>,
}

pub(super) fn policy(books: &Books, catalog: &Catalog) -> Data {
    let policy = Instance::of_operator(books.object).map(|operator| operator.settings.deletion_policy);
    match policy.unwrap_or_default() {
        DeletionPolicy::Delete if catalog.is_ending => Data::Delete,
        // The last version may well be deleted before its Operator.
        DeletionPolicy::Orphan if catalog.staying.is_empty() => Data::Orphan,
        _ => Data::Leave,
    }
}

/// The entries that nobody wants. Unless all that is wanted is `healthy`, something may still rely on them.
pub(super) fn exits(books: &Books, catalog: &Catalog, wanted: &Wanted, healthy: bool) -> Vec<Exit> {
    let (seed, is_released) = (books.owner.seed_key(), adopt::is_released(books.object));
    let unwanted = books.ledger.inventory.iter().filter(|entry| {
        let is_kept = entry.state == EntryState::Leftover || entry.key == seed;
        !wanted.winners.contains_key(&entry.key) && (catalog.is_ending || !is_kept)
    });
    let exit = |entry: &Entry| {
        let (version, rendering) = (&entry.version, wanted.rendering(&entry.version));
        let declared = catalog.staying.iter().filter(|package| package.version.as_str() == version);
        let mut declared = declared.filter_map(|package| package.cluster.as_ref()?.group(&entry.step));
        let is_off = is_released && declared.any(|group| group.bundle.is_some())
            || rendering.is_some_and(|r| r.groups.iter().any(|g| g.name == entry.step && g.off.is_some()));
        let is_ahead = wanted.default.as_ref().is_some_and(|default| is_later(version, default));
        let is_leaving = catalog.has_lost_its_version(entry);
        let hindrance = match &wanted.doubt {
            _ if catalog.is_ending || is_off => None,
            Some(doubt) => Some(doubt.clone()),
            None if rendering.is_none() && !is_leaving => {
                Some(format!("{version} is absent without having been removed (install and uninstall it)"))
            }
            // An install that is given up must be able to go, however the rest is doing.
            None if healthy || is_leaving && is_ahead && entry.state == EntryState::Intended => None,
            None => Some("not all that is wanted is healthy".into()),
        };
        Exit {
            entry: entry.clone(),
            goes_back: is_released || entry.on_trial || is_leaving && is_ahead,
            hindrance,
        }
    };
    let mut exits: Vec<_> = unwanted.map(exit).collect();
    exits.sort_by_key(order);
    exits
}

/// Hooks first. Then custom resources, while whatever serves their finalizers still runs. Data last.
fn order(Exit { entry, .. }: &Exit) -> (bool, bool, bool, Reverse<usize>) {
    (!is_hook(&entry.key), entry.data, !kinds::is_custom(&entry.key.group), Reverse(entry.rank))
}

/// Healthy once all that can go has gone.
pub(super) fn retire(books: &mut Books, catalog: &Catalog, exits: &[Exit]) -> Result<Health, Need> {
    let data = policy(books, catalog);
    let due: Vec<_> = exits.iter().filter(|exit| exit.hindrance.is_none()).collect();
    books.world.require(due.iter().map(|exit| &exit.entry.key), Need::Objects)?;
    for wave in due.chunk_by(|a, b| order(a) == order(b)) {
        let all = gather(wave, |Exit { entry, goes_back, .. }| {
            let mut remover = Remover { books, purpose: "retire" };
            if *goes_back { remover.give_up(&entry.key, data) } else { remover.remove(&entry.key, data) }
        })?;
        let health = Health::worst(all);
        if health != Health::Healthy {
            return Ok(health);
        }
    }
    let mut all = Vec::new();
    for exit in due.iter().filter(|_| data == Data::Delete) {
        all.extend(deletion::remove_claims(books, &exit.entry)?);
    }
    Ok(Health::worst(all))
}
