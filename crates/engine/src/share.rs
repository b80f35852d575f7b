//! A cluster-scoped object that others hold too. Its content changes only when all holders want the same,
//! so each that wants other content says so on the object, and the last one to agree writes it.

use std::collections::BTreeMap;

use davit_api::condition::some_of;
use davit_api::{Object, ObjectKey, marks};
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

impl Applier<'_, '_> {
    pub fn share(
        &mut self,
        key: &ObjectKey,
        manifest: &Manifest,
        live: &Value,
        holding: bool,
        others: &[&str],
    ) -> Result<Health, Need> {
        let (mut object, mark) = (placed(key, manifest), self.books.owner.mark());
        let digest = ownership::content_digest(&object);
        let holders = [others, &[&mark]].concat();
        let mut wishes = wishes(live);
        let busy = Health::Waiting("being shared".into());

        let health = if live.annotation(marks::DIGEST) == Some(&digest) {
            if wishes.remove(mark.as_str()).is_some() {
                self.prepare(set_wishes(live, &wishes), busy)
            } else if holding {
                self.note_applied(key, manifest);
                return self.watch(key, live);
            } else {
                self.record(key, manifest);
                self.prepare(ownership::set_holders(live, &holders), busy)
            }
        } else if others.iter().all(|other| wishes.get(other) == Some(&digest.as_str())) {
            self.record(key, manifest);
            ownership::mark(&mut object, self.books.owner, Some(live));
            object.annotate(marks::HOLDERS, holders.join(","));
            self.books.writes.push(Action::apply(object, Some(live), true).purpose(self.purpose));
            busy
        } else {
            let names: Vec<_> = others.iter().copied().map(ownership::describe).collect();
            let conflict =
                Health::Blocked(format!("it is held with other content by {}", some_of(&names, 3)));
            if holding && wishes.insert(&mark, &digest) != Some(&digest) {
                self.prepare(set_wishes(live, &wishes), conflict)
            } else {
                conflict
            }
        };
        Ok(health.about(key))
    }
}
