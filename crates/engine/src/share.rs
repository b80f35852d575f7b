//! An object that others hold too. Its content changes only when all holders want the same, so each that wants
//! other content says so on the object, and the last one to agree writes it.

use std::collections::BTreeMap;

use davit_api::condition::some_of;
use davit_api::{Object, ObjectKey, Owner, marks};
use davit_render::Manifest;
use serde_json::{Value, json};

use crate::apply::Applier;
use crate::compose::placed;
use crate::health::Health;
use crate::{Action, Need, ownership};

fn wishes(live: &Value) -> BTreeMap<&str, &str> {
    live.annotation(marks::WANTED)
        .unwrap_or_default()
        .split(',')
        .filter_map(|wish| wish.split_once('='))
        .collect()
}

fn set_wishes(live: &Value, wishes: &BTreeMap<&str, &str>) -> Action {
    let wishes: Vec<_> = wishes.iter().map(|(holder, digest)| format!("{holder}={digest}")).collect();
    let text = Some(wishes.join(",")).filter(|text| !text.is_empty());
    Action::patch(live, json!({"metadata": {"annotations": {marks::WANTED: text}}}))
}

/// What one holder, or an owner that wants to be one, does next.
pub(crate) enum Move {
    /// It holds the object, and the content is what it wants.
    None,
    /// It takes back a wish that has come true.
    Tidy(Action),
    Join(Action),
    /// All want its content, so it applies that with these holders.
    Write(String),
    /// With the write that says what it wants, unless that is known.
    Conflict(Health, Option<Action>),
}

pub(crate) fn next_move(owner: &Owner, digest: &str, live: &Value, holding: bool, others: &[&str]) -> Move {
    let mark = owner.mark();
    let holders = [others, &[&mark]].concat();
    let mut wishes = wishes(live);
    if live.annotation(marks::DIGEST) == Some(digest) {
        match wishes.remove(mark.as_str()) {
            Some(_) => Move::Tidy(set_wishes(live, &wishes)),
            None if holding => Move::None,
            None => Move::Join(ownership::set_holders(live, &holders)),
        }
    } else if others.iter().all(|other| wishes.get(other) == Some(&digest)) {
        Move::Write(holders.join(","))
    } else {
        let names: Vec<_> = others.iter().copied().map(ownership::describe).collect();
        let conflict = Health::Blocked(format!("it is held with other content by {}", some_of(&names, 3)));
        let is_news = holding && wishes.insert(&mark, digest) != Some(digest);
        Move::Conflict(conflict, is_news.then(|| set_wishes(live, &wishes)))
    }
}

impl Applier<'_, '_> {
    pub fn share(
        &mut self,
        key: &ObjectKey,
        manifest: &Manifest,
        live: &Value,
        holding: bool,
        others: &[&str],
    ) -> Result<Health, Need> {
        let mut object = placed(key, manifest);
        let busy = Health::Waiting("being shared".into());
        let health =
            match next_move(self.books.owner, &ownership::content_digest(&object), live, holding, others) {
                Move::None => {
                    self.note_applied(key, manifest);
                    return self.watch(key, live);
                }
                Move::Tidy(action) => self.prepare(action, busy),
                Move::Join(action) => {
                    self.record(key, manifest);
                    self.prepare(action, busy)
                }
                Move::Write(holders) => {
                    self.record(key, manifest);
                    ownership::mark(&mut object, self.books.owner, Some(live));
                    object.annotate(marks::HOLDERS, holders);
                    self.books.writes.push(Action::apply(object, Some(live), true).purpose(self.purpose));
                    busy
                }
                Move::Conflict(conflict, Some(action)) => self.prepare(action, conflict),
                Move::Conflict(conflict, None) => conflict,
            };
        Ok(health.about(key))
    }
}
