//! The data of the Secrets that Certificate tasks make.
//!
//! Rendering gives such a Secret a [`Recipe`] and no data. The data follows from the recipe, the Secret as it stands,
//! the Secrets that the recipe names, and the time. So what is still good stays byte for byte, and whether anything
//! is due can be told without rendering.

mod bundles;
pub(crate) mod delegation;
mod pairs;
pub(crate) mod rotation;
mod sources;
pub(crate) mod upkeep;

use std::collections::BTreeMap;

use base64::prelude::*;
use davit_api::ledger::{Entry, EntryState};
use davit_api::{GroupKind, Object, ObjectKey, marks};
use davit_package::Rotation;
use davit_render::recipe::Recipe;
use davit_render::{CERT_MANAGER, exposed_secrets, exposure};
use jiff::Timestamp;
use serde_json::Value;

use crate::Need;
use crate::books::Books;
use crate::health::Health;

const CRT: &str = "tls.crt";
const KEY: &str = "tls.key";
const CA: &str = "ca.crt";
/// In a CA's Secret, during its rotation.
const NEXT_CRT: &str = "next.crt";
const NEXT_KEY: &str = "next.key";
const PREVIOUS_CRT: &str = "previous.crt";

/// Why the data is not worked out.
enum Stop {
    Need(Need),
    Trouble(Health),
    /// Something would have to be signed, and this was only a look.
    Due,
}

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

impl From<davit_pki::Error> for Stop {
    fn from(error: davit_pki::Error) -> Self {
        blocked(error.to_string())
    }
}

fn blocked(message: String) -> Stop {
    Stop::Trouble(Health::Blocked(message))
}

#[derive(Default)]
struct Content {
    data: BTreeMap<String, String>,
    /// The fingerprint of a key that must last.
    key: Option<String>,
    /// For [`marks::COPIED`].
    copied: Option<String>,
    /// When it will be due by time alone.
    until: Option<Timestamp>,
}

/// Works out the content of one Secret.
struct Forge<'a, 'w> {
    books: &'a mut Books<'w>,
    key: &'a ObjectKey,
    live: Option<&'w Value>,
    may_sign: bool,
    /// Whether a user has allowed that its key be another.
    accepts: bool,
    stage: Option<Rotation>,
}

impl Forge<'_, '_> {
    fn content(&mut self, recipe: &Recipe) -> Result<Content, Stop> {
        let sources: Vec<_> = recipe.sources().into_iter().map(|name| beside(self.key, name)).collect();
        self.books.world.require(&sources, Need::Sources)?;
        match recipe {
            Recipe::Certificate(spec) => self.certificate(spec),
            Recipe::TrustBundle(spec) => self.bundle(spec),
            Recipe::Kubeconfig(spec) => self.kubeconfig(spec),
        }
    }
}

/// The Secret of this name in an object's namespace.
pub(crate) fn beside(key: &ObjectKey, name: &str) -> ObjectKey {
    GroupKind::new("", "Secret").named(&key.namespace, name)
}

/// The cert-manager Certificate that would write this Secret.
pub(crate) fn delegate_of(secret: &ObjectKey) -> ObjectKey {
    GroupKind::new(CERT_MANAGER.0, CERT_MANAGER.1).named(&secret.namespace, &secret.name)
}

fn recipe_of(secret: &Value) -> Option<Recipe> {
    Recipe::of(secret).filter(|_| secret.type_name() == ("", "Secret"))
}

/// The Secrets that must be written before this object is.
pub(crate) fn sources(key: &ObjectKey, object: &Value) -> Vec<ObjectKey> {
    let recipe = recipe_of(object);
    recipe.iter().flat_map(Recipe::sources).map(|name| beside(key, name)).collect()
}

/// Readies an object for its write: a Certificate task's Secret gets its data, and pods must get no CA's key.
pub(crate) fn complete<'w>(
    books: &mut Books<'w>,
    entry: &Entry,
    object: &mut Value,
    live: Option<&'w Value>,
) -> Result<Result<(), Health>, Need> {
    if books
        .package
        .as_ref()
        .is_some_and(|package| package.has_certificates() || !package.references.is_empty())
    {
        let secrets: Vec<_> =
            exposed_secrets(object).into_iter().map(|name| beside(&entry.key, name)).collect();
        books.world.require(&secrets, Need::Sources)?;
        for key in secrets {
            let is_used = books.ledger.authorities.contains_key(&sources::record_name(books.owner, &key));
            let is_ours = |secret: &&Value| is_used || recipe_of(secret).is_some_and(|r| r.is_authority());
            if books.world.object(&key)?.filter(is_ours).is_some_and(sources::has_authority_key) {
                return Ok(Err(Health::Failed(exposure(&key.name))));
            }
        }
    }
    fill(books, entry, object, live, None)
}

fn fill<'w>(
    books: &mut Books<'w>,
    entry: &Entry,
    object: &mut Value,
    live: Option<&'w Value>,
    stage: Option<Rotation>,
) -> Result<Result<(), Health>, Need> {
    let Some(recipe) = recipe_of(object) else { return Ok(Ok(())) };
    // A cluster resource has no run, so a request to recreate it shows in its state alone.
    let accepts = entry.replacing
        || books.owner.is_operator() && entry.state == EntryState::Intended && !entry.digest.is_empty();
    let content =
        match (Forge { books, key: &entry.key, live, may_sign: true, accepts, stage }).content(&recipe) {
            Ok(content) => content,
            Err(Stop::Need(need)) => return Err(need),
            Err(Stop::Trouble(health)) => return Ok(Err(health)),
            Err(Stop::Due) => return Ok(Err(Health::Waiting("being issued".into()))),
        };
    content.data.iter().for_each(|(key, text)| object.set(&["data", key], BASE64_STANDARD.encode(text)));
    if let Some(key) = content.key.as_ref().filter(|_| accepts && recipe.is_authority()) {
        books.ledger.authorities.insert(sources::record_name(books.owner, &entry.key), sources::brief(key));
    }
    content.key.into_iter().for_each(|key| object.annotate(marks::KEY, key));
    content.copied.into_iter().for_each(|recipe| object.annotate(marks::COPIED, recipe));
    Ok(Ok(()))
}

/// Whether a Secret's data is not what its recipe asks for today, or why that cannot be had.
fn is_due<'w>(
    books: &mut Books<'w>,
    live: &'w Value,
    stage: Option<Rotation>,
) -> Result<Result<bool, Health>, Need> {
    let Some(recipe) = recipe_of(live) else { return Ok(Ok(false)) };
    let key = &live.key();
    match (Forge { books, key, live: Some(live), may_sign: false, accepts: false, stage }).content(&recipe) {
        Ok(Content { data, until, .. }) => {
            until.into_iter().for_each(|at| books.wake(at));
            let has_surplus = [NEXT_CRT, PREVIOUS_CRT]
                .iter()
                .any(|k| live["data"][k].is_string() && !data.contains_key(*k));
            let differs = data.iter().any(|(key, text)| live["data"][key] != BASE64_STANDARD.encode(text));
            Ok(Ok(differs || has_surplus && stage.is_some()))
        }
        Err(Stop::Due) => Ok(Ok(true)),
        Err(Stop::Trouble(health)) => Ok(Err(health)),
        Err(Stop::Need(need)) => Err(need),
    }
}

/// Whether the object, if it is a Certificate task's Secret, is as it should be today.
pub(crate) fn is_current<'w>(books: &mut Books<'w>, live: &'w Value) -> Result<bool, Need> {
    Ok(is_due(books, live, None)? == Ok(false))
}
