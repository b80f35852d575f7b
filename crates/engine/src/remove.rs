//! Removes one object, if it is ours and is not data.

use davit_api::ledger::EntryState;
use davit_api::{Object, ObjectKey, Owner, marks};
use davit_render::kinds;
use serde_json::{Value, json};

use crate::books::Books;
use crate::health::{self, Health};
use crate::ownership::{self, Claim};
use crate::{Action, Need, Outcome, adopt, volumes};

/// What becomes of an object that holds data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Data {
    Delete,
    /// It stays, and stays ours.
    Keep,
    /// It stays, and the owner is going: an object with holders loses this one.
    Leave,
    /// As `Leave`, and all else stays too.
    Orphan,
}

pub(crate) fn is_left_by_another(live: &Value, owner: &Owner) -> bool {
    ownership::leavers(live).any(|leaver| leaver != owner.mark())
}

pub(crate) struct Remover<'a, 'w> {
    pub books: &'a mut Books<'w>,
    pub purpose: &'a str,
}

impl Remover<'_, '_> {
    /// Healthy once there is nothing left to do.
    pub fn remove(&mut self, key: &ObjectKey, data: Data) -> Result<Health, Need> {
        let Books { world, owner, .. } = *self.books;
        let is_data = data == Data::Orphan
            || kinds::holds_data(key.type_name())
            || self.books.ledger.entry(key).is_some_and(|entry| entry.data || entry.keep);
        // What an operation deletes of the instance's own comes back when it ends.
        let borrower = self.books.run.as_ref().filter(|run| run.is_temporary()).map(|run| run.spec.sequence);
        let lent = self.books.ledger.entry_mut(key).filter(|entry| crate::apply::is_lent(entry));
        let borrowed = borrower.is_some() && lent.is_some();
        if let Some((entry, run)) = lent.zip(borrower).filter(|(entry, run)| entry.borrowed != *run) {
            (entry.borrowed, self.books.milestone) = (run, true);
        }
        let data = match world.object(key)? {
            // Another operator's retained data may be in it.
            Some(live) if is_data && data == Data::Delete && is_left_by_another(live, owner) => Data::Leave,
            _ if data == Data::Orphan => Data::Leave,
            _ => data,
        };
        let action = match ownership::classify(world.object(key)?, owner) {
            Claim::Ours(live)
                if data != Data::Delete && !is_data && key.type_name() == ("apps", "StatefulSet") =>
            {
                if let Some(health) = self.spare_claims(live)? {
                    return Ok(health);
                }
                Action::delete(live)
            }
            Claim::Ours(live) if !is_data || data == Data::Delete => Action::delete(live),
            Claim::Ours(_) | Claim::Absent | Claim::Foreign { .. } if borrowed => return Ok(Health::Healthy),
            Claim::Ours(live)
                if data == Data::Leave
                    && live.annotation(marks::HOLDERS).is_some_and(|all| !all.is_empty()) =>
            {
                ownership::leave(live, owner, &[])
            }
            Claim::Ours(_) => {
                self.books
                    .warn(&format!("{key} holds data, so it is kept; deletionPolicy Delete would remove it"));
                self.set_aside(key);
                return Ok(Health::Healthy);
            }
            Claim::Predecessor { .. }
                if !borrowed && let Some(health) = adopt::hand_back(self.books, key)? =>
            {
                return Ok(health);
            }
            Claim::Shared { live, holding: true, others } if is_data && data == Data::Leave => {
                ownership::leave(live, owner, &others)
            }
            Claim::Shared { live, holding: true, others } => ownership::set_holders(live, &others),
            Claim::Terminating { live, ours: true } => return Ok(health::terminating(live).about(key)),
            claim => {
                if claim == (Claim::Foreign { owner: None }) {
                    self.books.warn(&format!("{key} is not deleted, as Davit did not make it"));
                }
                // A StatefulSet's claims outlive it, and only its entry leads to them.
                self.books.ledger.inventory.retain(|entry| entry.key != *key || !entry.claims.is_empty());
                self.set_aside(key);
                return Ok(Health::Healthy);
            }
        };
        Ok(self.propose(action))
    }

    /// As [`Remover::remove`], but an adopted object goes back to its predecessor.
    pub fn give_up(&mut self, key: &ObjectKey, data: Data) -> Result<Health, Need> {
        adopt::hand_back(self.books, key)?.map_or_else(|| self.remove(key, data), Ok)
    }

    /// A StatefulSet can be set to take its claims with it. This undoes that, and is `None` once it is undone.
    fn spare_claims(&mut self, set: &Value) -> Result<Option<Health>, Need> {
        const POLICY: &[&str] = &["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"];
        if set.at(POLICY) == "Delete" {
            let mut patch = Value::Null;
            patch.set(POLICY, "Retain");
            return Ok(Some(self.propose(Action::patch(set, patch))));
        }
        let mut all = Vec::new();
        for template in set.items(&["spec", "volumeClaimTemplates"]) {
            for claim in volumes::claims(self.books.world, &set.key(), template.name())? {
                let owners = claim.items(&["metadata", "ownerReferences"]);
                let others: Vec<_> = owners.iter().filter(|owner| owner["uid"] != set.uid()).collect();
                if others.len() < owners.len() {
                    all.push(
                        self.propose(Action::patch(claim, json!({"metadata": {"ownerReferences": others}}))),
                    );
                }
            }
        }
        Ok((!all.is_empty()).then(|| Health::worst(all)))
    }

    pub fn propose(&mut self, action: Action) -> Health {
        let key = action.key.clone();
        if let Some(Outcome::Refused(fault)) = self.books.world.outcome(self.purpose, &key) {
            self.books.retry = true;
            return Health::from(fault).about(key);
        }
        self.books.writes.push(action.purpose(self.purpose));
        Health::Waiting("being deleted".into()).about(key)
    }

    fn set_aside(&mut self, key: &ObjectKey) {
        if let Some(entry) = self.books.ledger.entry_mut(key) {
            (entry.state, entry.borrowed, entry.replacing) = (EntryState::Leftover, 0, false);
            entry.volumes.clear();
        }
    }
}
