//! Removes the cluster resources that no version wants, in the reverse of the order that made them.

use std::cmp::Reverse;

use davit_api::ledger::{Entry, EntryState};
use davit_api::{DeletionPolicy, Instance};

use super::Catalog;
use super::wanted::{Wanted, has_group, is_hook, is_later};
use crate::books::Books;
use crate::health::Health;
use crate::remove::{Data, Remover};
use crate::{Need, adopt, deletion};

/// How an object goes.
pub(super) struct Exit {
    pub entry: Entry,
    /// If it was adopted, it goes back to its predecessor.
    pub goes_back: bool,
    /// Why it has to stay for now.
    pub hindrance: Option<String>,
}

/// What becomes of data, or `None` if everything stays.
pub(super) fn policy(books: &Books, catalog: &Catalog) -> Option<Data> {
    let policy = Instance::of_operator(books.object).map(|operator| operator.settings.deletion_policy);
    match policy.unwrap_or_default() {
        _ if !catalog.is_ending => Some(Data::Keep),
        DeletionPolicy::Retain => Some(Data::Leave),
        DeletionPolicy::Delete => Some(Data::Delete),
        DeletionPolicy::Orphan => None,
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
        let is_off =
            rendering.is_some_and(|r| r.groups.iter().any(|g| g.name == entry.step && g.off.is_some()));
        let is_ahead = wanted.default.as_ref().filter(|default| is_later(version, default));
        let is_leaving = catalog.has_lost_its_version(entry);
        let hindrance = match &wanted.doubt {
            _ if catalog.is_ending || is_off => None,
            Some(doubt) => Some(doubt.clone()),
            None if rendering.is_none() && !is_leaving => {
                Some(format!("{version} is absent without having been removed; install and uninstall it"))
            }
            // An install that is given up must be able to go, however the rest is doing.
            None if healthy || is_leaving && is_ahead.is_some() && entry.state == EntryState::Intended => {
                None
            }
            None => Some("not all that is wanted is healthy".into()),
        };
        let went_back = !is_off && is_ahead.is_some_and(|default| !has_group(default, &entry.step));
        Exit {
            entry: entry.clone(),
            goes_back: is_released || went_back || entry.state == EntryState::Intended,
            hindrance,
        }
    };
    let mut exits: Vec<_> = unwanted.map(exit).collect();
    exits.sort_by_key(order);
    exits
}

/// Hooks first, and data last.
fn order(exit: &Exit) -> (bool, bool, Reverse<usize>) {
    (!is_hook(&exit.entry.key), exit.entry.data, Reverse(exit.entry.rank))
}

/// Healthy once all that can go has gone.
pub(super) fn retire(books: &mut Books, catalog: &Catalog, exits: &[Exit]) -> Result<Health, Need> {
    let Some(data) = policy(books, catalog) else { return Ok(Health::Healthy) };
    let due: Vec<_> = exits.iter().filter(|exit| exit.hindrance.is_none()).collect();
    books.world.require(due.iter().map(|exit| &exit.entry.key), Need::Objects)?;
    for wave in due.chunk_by(|a, b| order(a) == order(b)) {
        let all = super::gather(wave, |Exit { entry, goes_back, .. }| {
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
