//! The random seed of an instance whose templates need one. It lives in a retained Secret and never
//! changes, so that rendering again gives the same "random" values and restarts nothing.

use base64::prelude::*;
use davit_api::condition::Verdict;
use davit_api::ledger::{Entry, EntryState};
use davit_api::{Object, marks};
use serde_json::json;

use crate::books::Books;
use crate::ownership::{self, Claim};
use crate::target::Checked;
use crate::{Action, apply};

pub(crate) fn ensure(books: &mut Books) -> Checked<[u8; 32]> {
    let Books { world, owner, .. } = *books;
    let key = owner.seed_key();
    let stalled = |reason, message| Ok(Err(Verdict::stalled(reason, message)));
    let claim = ownership::classify(world.object(&key)?, owner);
    let state = books.ledger.entry(&key).map(|entry| entry.state);
    if state.is_none() && matches!(claim, Claim::Absent | Claim::Ours(_)) {
        books.ledger.inventory.push(Entry {
            key: key.clone(),
            state: EntryState::Intended,
            data: true,
            ..Entry::default()
        });
        books.milestone = true;
    }
    match claim {
        Claim::Ours(secret) => {
            let bytes = BASE64_STANDARD.decode(secret.text(&["data", "seed"])).ok();
            let Some(seed) = bytes.and_then(|bytes| bytes.try_into().ok()) else {
                return stalled(
                    "DataMissing",
                    format!("{key} has lost its key `seed`, of 32 bytes; restore it"),
                );
            };
            if let Some(entry) = books.ledger.entry_mut(&key) {
                entry.state = EntryState::Standing;
            }
            Ok(Ok(seed))
        }
        Claim::Absent if state == Some(EntryState::Standing) => stalled("DataMissing", apply::lost(&key)),
        Claim::Absent => {
            let mut secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {
                    "name": key.name,
                    "namespace": key.namespace,
                    "labels": {marks::MANAGED: "true", marks::OPERATOR: owner.operator, marks::INSTANCE: owner.key.name},
                },
                "data": {"seed": BASE64_STANDARD.encode(world.entropy)},
            });
            ownership::mark(&mut secret, owner, None);
            books.writes.push(Action::apply(secret, None, false));
            Ok(Err(Verdict::waiting("Starting", format!("making {key}"))))
        }
        _ => {
            books.retry = true;
            stalled(
                "Conflict",
                format!("{key} is to hold the instance's random seed, but that name is taken"),
            )
        }
    }
}
