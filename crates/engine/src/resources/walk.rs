//! Takes each version through its groups, as far as health allows.

use std::collections::HashMap;

use davit_api::condition::{Verdict, clip};
use davit_api::ledger::Entry;
use davit_api::{Object, ObjectKey};
use serde_json::{Value, json};

use super::keep::{Keeper, Notes};
use super::wanted::{Edition, Group, Rendering, Want, Wanted};
use super::{Catalog, definitions};
use crate::books::Books;
use crate::health::Health;
use crate::world::gather;
use crate::{Need, apply, observe, outputs, restart};

pub(super) struct Walker<'a, 'w> {
    pub books: &'a mut Books<'w>,
    pub catalog: &'a Catalog,
    pub wanted: &'a Wanted<'w>,
    pub notes: Notes,
    /// For `status.groups`.
    pub groups: Vec<Value>,
    /// The health of each object that has had its turn.
    pub healths: HashMap<&'a ObjectKey, Health>,
}

fn verdict(health: Health) -> Option<Verdict> {
    match health {
        Health::Healthy => None,
        Health::Waiting(message) => Some(Verdict::waiting("Applying", message)),
        Health::Blocked(message) | Health::Failed(message) => {
            Some(Verdict::stalled("ResourcesBlocked", message))
        }
    }
}

impl<'a, 'w> Walker<'a, 'w> {
    /// Why this edition is not ready, if it is not.
    pub fn walk(&mut self, position: usize, edition: &'a Edition<'w>) -> Result<Option<Verdict>, Need> {
        let rendering = match &edition.rendering {
            Ok(rendering) => rendering,
            Err(verdict) => return Ok(Some(verdict.clone())),
        };
        let Some(inputs) = &rendering.inputs else { return Ok(None) };
        (self.books.package, self.books.predecessors) =
            (Some(inputs.package.clone()), rendering.predecessors);
        let mut trouble = self.refusal(position, rendering)?.map(|why| Verdict::stalled("CRDRefused", why));
        for group in rendering.groups.iter().filter(|group| group.adopts) {
            let workloads =
                group.objects.iter().filter(|want| !restart::sources(&want.manifest.object).is_empty());
            let keys: Vec<_> = workloads.map(|want| want.key.clone()).collect();
            let entry =
                || Entry { version: edition.version().into(), step: group.name.into(), ..Entry::default() };
            restart::take_stock(self.books, &keys, entry)?;
        }
        for group in &rendering.groups {
            let (state, message) = match (&group.off, &trouble) {
                (Some(why), _) => ("Off", why.clone()),
                (None, Some(_)) => ("Pending", String::new()),
                (None, None) => {
                    let health = self.group(position, edition, group)?;
                    trouble = verdict(health.clone().about(format_args!("group {}", group.name)));
                    let state = match health {
                        Health::Healthy => "Ready",
                        Health::Waiting(_) => "Waiting",
                        Health::Blocked(_) | Health::Failed(_) => "Stalled",
                    };
                    (state, clip(&self.books.mask.text(health.message())))
                }
            };
            let mut status = json!({"name": group.name, "version": edition.version(), "state": state, "objects": group.objects.len()});
            if !message.is_empty() {
                status.set(&["message"], message);
            }
            self.groups.push(status);
        }
        if trouble.is_some() {
            return Ok(trouble);
        }

        let (outputs, faults) = outputs::evaluate(self.books, inputs, &inputs.package.outputs, Value::Null)?;
        // What a group that is off would give is simply absent.
        if !faults.is_empty() && rendering.groups.iter().all(|group| group.off.is_none()) {
            return Ok(Some(Verdict::waiting("OutputMissing", faults.join("; "))));
        }
        let ledger = &mut self.books.ledger;
        ledger.inventory.iter_mut().for_each(|entry| entry.on_trial &= entry.version != edition.version());
        ledger.resources.provided.insert(edition.version().into(), outputs);
        if rendering.groups.iter().any(|group| !group.objects.is_empty()) {
            ledger.pinned.extend(rendering.pinned.clone());
        }
        Ok(None)
    }

    fn refusal(&self, position: usize, rendering: &Rendering) -> Result<Option<String>, Need> {
        let mut refusals = Vec::new();
        for group in &rendering.groups {
            for want in group.objects.iter().filter(|want| self.may_write(position, &want.key)) {
                refusals.extend(definitions::refusal(self.books, want, group.adopts)?);
            }
        }
        Ok((!refusals.is_empty()).then(|| refusals.join("; ")))
    }

    /// Only the default may replace the form of a version that is broken or has yet to be restored.
    fn may_write(&self, position: usize, key: &ObjectKey) -> bool {
        let Self { wanted, catalog, books, .. } = self;
        let is_known =
            |entry: &Entry| wanted.rendering(&entry.version).is_some() || catalog.has_lost_its_version(entry);
        wanted.winners.get(key) == Some(&position)
            && (position == 0 && wanted.default.is_some()
                || books.ledger.entry(key).is_none_or(|entry| is_known(entry) || entry.is_leftover()))
    }

    fn group(&mut self, position: usize, edition: &Edition, group: &'a Group<'w>) -> Result<Health, Need> {
        for wave in group.objects.chunk_by(|a, b| a.rank == b.rank) {
            self.books.world.require(wave.iter().map(|want| &want.key), Need::Objects)?;
            let health = Health::worst(gather(wave, |want| self.object(position, edition, group, want))?);
            if health != Health::Healthy {
                return Ok(health);
            }
        }
        Ok(Health::Healthy)
    }

    fn object(
        &mut self,
        position: usize,
        edition: &Edition,
        group: &Group<'w>,
        want: &'a Want<'w>,
    ) -> Result<Health, Need> {
        let key = &want.key;
        if let Some(health) = self.healths.get(key) {
            return Ok(health.clone());
        }
        let health = if !self.may_write(position, key) {
            match self.books.world.object(key)? {
                Some(live) => observe::judge(self.books, live)?,
                None => {
                    Health::Waiting("another version's form of it has yet to be applied".into()).about(key)
                }
            }
        } else if let Some(health) = apply::unserved(self.books, want.manifest)? {
            let mut required = edition.package.cluster.iter().flat_map(|cluster| &cluster.requires);
            // Its CRD is established, so discovery is about to list it.
            let is_coming =
                required.any(|crd| crd.name.split_once('.').is_some_and(|(_, group)| group == key.group));
            if is_coming { Health::Waiting(health.message().into()) } else { health }
        } else {
            Keeper { books: self.books, notes: &mut self.notes, version: edition.version(), group, want }
                .keep()?
        };
        self.healths.insert(key, health.clone());
        Ok(health)
    }
}
