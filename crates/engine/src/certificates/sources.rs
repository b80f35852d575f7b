//! Reads the Secrets that a recipe names, and notices when a CA among them has been replaced.

use std::sync::Arc;

use davit_api::{Ledger, Object, ObjectKey, Owner, marks};
use davit_pki::{Certificate, Pair};
use davit_render::lapse;
use serde_json::Value;

use super::{CRT, Forge, KEY, NEXT_CRT, PREVIOUS_CRT, Stop, beside, blocked, recipe_of};
use crate::books::Books;
use crate::health::Health;
use crate::vault::decoded;
use crate::{Need, World, apply};

pub(super) fn text(secret: &Value, key: &str) -> String {
    decoded(secret, key).unwrap_or_default()
}

pub(super) fn pair_in(world: &World, secret: &Value) -> Arc<Result<Pair, String>> {
    world
        .memo
        .pairs
        .of(secret, || Pair::read(&text(secret, CRT), &text(secret, KEY)).map_err(|e| e.to_string()))
}

pub(super) fn first(secret: &Value, key: &str) -> Option<Certificate> {
    Certificate::read_all(&decoded(secret, key)?).ok()?.into_iter().next()
}

/// What stands for a CA in trust: its certificate, and during a rotation the other one. The order is the same
/// before and after they change places, so that what only trusts them does not roll for that.
pub(super) fn anchors(secret: &Value, own: Certificate) -> Vec<Certificate> {
    let other = |key| first(secret, key).filter(|_| secret.annotation(marks::KEY).is_some());
    other(PREVIOUS_CRT).into_iter().chain([own]).chain(other(NEXT_CRT)).collect()
}

/// The start of a key's fingerprint, as a ledger has it.
pub(super) fn brief(fingerprint: &str) -> String {
    fingerprint.chars().take(16).collect()
}

/// What a ledger knows a CA by.
pub(super) fn record_name(owner: &Owner, secret: &ObjectKey) -> String {
    if secret.namespace == owner.home() {
        secret.name.clone()
    } else {
        format!("{}/{}", secret.namespace, secret.name)
    }
}

/// The ledger of whoever made this object, unless that is going or has gone.
pub(super) fn makers_ledger(world: &World, live: &Value) -> Result<Option<(Owner, Ledger)>, Need> {
    let Some(key) = live.annotation(marks::OWNER).and_then(ObjectKey::from_id) else { return Ok(None) };
    let owner = Owner { operator: String::new(), key };
    let object = world.source(&owner.key)?.filter(|object| !object.is_terminating());
    Ok(object.and_then(|object| Ledger::read(object, &owner).ok().flatten()).map(|ledger| (owner, ledger)))
}

/// Records the key of a CA that is issued or relied on, or says that it is not the one on record.
///
/// A CA of Davit's may have a new key by a rotation, or if its owner has accepted that. The mark on its Secret is not
/// enough, as a backup from before a rotation has one too.
pub(super) fn guard(books: &mut Books, secret: &Value, certificate: &Certificate) -> Result<Health, Need> {
    let (key, fingerprint) = (secret.key(), certificate.key_fingerprint());
    let own = books.ledger.entry(&key);
    if !certificate.is_ca() || own.is_some_and(|entry| entry.replacing) {
        return Ok(Health::Healthy);
    }
    let (now, mark) = (brief(&fingerprint), secret.annotation(marks::KEY));
    let before = || mark.and_then(|_| first(secret, PREVIOUS_CRT)).map(|old| brief(&old.key_fingerprint()));
    let knows = |owner: &Owner, ledger: &Ledger| {
        let known = ledger.authorities.get(&record_name(owner, &key));
        known.is_none_or(|known| *known == now || Some(known) == before().as_ref())
    };
    let is_known = match mark {
        Some(mark) if mark != fingerprint => false,
        _ if knows(books.owner, &books.ledger) => true,
        None => false,
        // A cluster resource is not rotated.
        Some(_) if own.is_some() => books.owner.is_operator(),
        Some(_) => makers_ledger(books.world, secret)?
            .is_none_or(|(owner, ledger)| owner.is_operator() || knows(&owner, &ledger)),
    };
    if !is_known {
        return Ok(Health::Blocked(apply::replaced(&key)));
    }
    books.ledger.authorities.insert(record_name(books.owner, &key), now);
    Ok(Health::Healthy)
}

/// Whether a Secret's key is a CA's. A self-signed certificate for a host often calls itself a CA, and is none.
pub(super) fn has_authority_key(secret: &Value) -> bool {
    let is_authority = |certificate: Certificate| {
        let request = certificate.request();
        certificate.is_ca() && request.dns_names.is_empty() && request.ip_addresses.is_empty()
    };
    recipe_of(secret).is_some_and(|recipe| recipe.is_authority())
        || secret["data"][KEY].is_string() && first(secret, CRT).is_some_and(is_authority)
}

impl<'w> Forge<'_, 'w> {
    pub(super) fn optional(&self, name: &str) -> Result<Option<&'w Value>, Stop> {
        Ok(self.books.world.source(&beside(self.key, name))?)
    }

    /// One that has yet to arrive is awaited. One that has gone needs a person.
    pub(super) fn needed(&self, name: &str) -> Result<&'w Value, Stop> {
        self.optional(name)?.ok_or_else(|| match self.live {
            None => Stop::Trouble(Health::Waiting(format!("waits for Secret/{name}"))),
            Some(_) => blocked(format!("it is made from Secret/{name}, which is missing")),
        })
    }

    /// The pair in a source, if it is of use.
    pub(super) fn pair(&self, secret: &Value) -> Result<Pair, Stop> {
        let unusable = |cause: &str| blocked(format!("{} cannot be used: {cause}", secret.key()));
        let pair = pair_in(self.books.world, secret).as_ref().clone().map_err(|cause| unusable(&cause))?;
        lapse(pair.certificate(), self.books.world.now).map_or(Ok(pair), |cause| Err(unusable(&cause)))
    }

    pub(super) fn rely_on(&mut self, secret: &Value, certificate: &Certificate) -> Result<(), Stop> {
        // A rotation also looks at other instances' Secrets, which keep their own records.
        if self.books.ledger.entry(self.key).is_none() {
            return Ok(());
        }
        match guard(self.books, secret, certificate)? {
            Health::Healthy => Ok(()),
            trouble => Err(Stop::Trouble(trouble)),
        }
    }
}
