//! Applies one object of a step: records it, writes it once per run, and judges its health.

use davit_api::ledger::{Entry, EntryState};
use davit_api::run::StepStatus;
use davit_api::{GroupKind, Object, ObjectKey, Request, Run, marks};
use davit_render::{Manifest, kinds};
use serde_json::{Value, json};

use crate::books::Books;
use crate::health::{self, Health};
use crate::ownership::{self, Claim};
use crate::{Action, Need, Outcome, restart, workload};

const TTL: &[&str] = &["spec", "ttlSecondsAfterFinished"];

pub(crate) struct Applier<'a, 'w> {
    pub books: &'a mut Books<'w>,
    pub run: &'a Run,
    pub status: &'a mut StepStatus,
    /// `phase/step`.
    pub path: &'a str,
    pub purpose: &'a str,
    /// All that the step applies.
    pub wanted: &'a [(ObjectKey, &'a Manifest)],
}

pub(crate) fn lost(key: &ObjectKey) -> String {
    format!(
        "{key} held data and is missing; restore it, or have it made anew by annotating the instance with {}={key}@TOKEN",
        marks::RECREATE
    )
}

/// Why the server cannot take this object's kind, if it cannot. Its CRD may yet arrive.
pub(crate) fn unserved(books: &mut Books, manifest: &Manifest) -> Result<Option<Health>, Need> {
    let (kind, version) = (manifest.object.group_kind(), manifest.object.group_version().1);
    if books.world.kind(&kind)?.is_some_and(|served| served.versions.iter().any(|other| other == version)) {
        return Ok(None);
    }
    books.retry = true;
    let api_version = manifest.object.text(&["apiVersion"]);
    let message = format!("{}: the cluster does not serve {} in {api_version}", manifest.place(), kind.kind);
    let is_its_crd = |key: &ObjectKey| {
        key.group_kind() == GroupKind::crd()
            && key.name.split_once('.').is_some_and(|(_, group)| group == kind.group)
    };
    let coming = books.ledger.inventory.iter().any(|entry| is_its_crd(&entry.key));
    Ok(Some(if coming { Health::Waiting(message + " yet") } else { Health::Blocked(message) }))
}

impl<'w> Applier<'_, 'w> {
    pub fn apply(&mut self, key: &ObjectKey, manifest: &Manifest) -> Result<Health, Need> {
        let Books { world, owner, .. } = *self.books;
        let claim = ownership::classify(world.object(key)?, owner);
        let one_off = kinds::is_one_off(key.type_name());
        let ours_now = matches!(claim, Claim::Ours(live) if one_off && live.annotation(marks::RUN) == Some(&self.run.id()));
        match world.outcome(self.purpose, key) {
            Some(Outcome::Refused(fault)) => {
                self.books.retry = true;
                return Ok(Health::from(fault).about(format_args!("{key} ({})", manifest.place())));
            }
            Some(Outcome::Done { warnings }) if ours_now || !one_off => {
                warnings
                    .iter()
                    .for_each(|warning| self.books.warn(&format!("{}: {key}: {warning}", manifest.place())));
                self.note_applied(key, manifest);
            }
            _ if ours_now => self.note_applied(key, manifest),
            _ => {}
        }
        let applied = self.status.applied.contains(&key.id());

        let health = match claim {
            Claim::Absent | Claim::Terminating { .. } if applied && one_off => {
                Health::Failed("deleted before its outcome was known, so it is not run again unasked".into())
            }
            Claim::Absent
                if self
                    .books
                    .ledger
                    .entry(key)
                    .is_some_and(|e| e.data && e.state == EntryState::Standing) =>
            {
                return Ok(Health::Blocked(lost(key)));
            }
            Claim::Absent => self.write(key, manifest, None)?,
            Claim::Ours(live) | Claim::Shared { live, holding: true, .. } if applied => {
                return self.watch(key, live);
            }
            Claim::Ours(live) if one_off => {
                self.books.writes.push(Action::delete(live).purpose(self.purpose));
                Health::Waiting("an earlier run's is being deleted".into())
            }
            Claim::Ours(live) => self.write(key, manifest, Some(live))?,
            Claim::Shared { live, others, .. } if others.is_empty() => {
                self.write(key, manifest, Some(live))?
            }
            Claim::Shared { live, holding, others } => {
                return self.share(key, manifest, live, holding, &others);
            }
            Claim::Terminating { live, ours } => {
                self.books.retry |= !ours;
                health::terminating(live)
            }
            Claim::Foreign { owner } => {
                self.books.retry = true;
                match owner.map(ownership::describe) {
                    // Some packages give a Job the same name in every instance, and delete it when done.
                    Some(owner) if one_off => Health::Waiting(format!("that name is in use by {owner}")),
                    Some(owner) => Health::Blocked(format!("it belongs to {owner}")),
                    None => Health::Blocked(
                        "it exists and Davit did not make it, so the package cannot use that name".into(),
                    ),
                }
            }
        };
        Ok(health.about(key))
    }

    /// The object's entry. A new one must be stored before the object is written.
    pub fn record(&mut self, key: &ObjectKey, manifest: &Manifest) -> &mut Entry {
        let inventory = &mut self.books.ledger.inventory;
        let index = inventory.iter().position(|entry| entry.key == *key).unwrap_or_else(|| {
            self.books.milestone = true;
            inventory.push(Entry { key: key.clone(), state: EntryState::Intended, ..Entry::default() });
            inventory.len() - 1
        });
        let entry = &mut inventory[index];
        if entry.state == EntryState::Leftover {
            entry.state = EntryState::Intended;
        }
        entry.data |= kinds::holds_data(key.type_name()) || !manifest.generated.is_empty();
        if key.type_name() == ("apps", "StatefulSet") {
            let claims = manifest.object.items(&["spec", "volumeClaimTemplates"]).iter().map(Object::name);
            let new: Vec<_> = claims.filter(|name| !entry.claims.iter().any(|known| known == name)).collect();
            entry.claims.extend(new.into_iter().map(String::from));
        }
        entry
    }

    pub fn note_applied(&mut self, key: &ObjectKey, manifest: &Manifest) {
        if !self.status.applied.contains(&key.id()) {
            self.status.applied.push(key.id());
            let applied =
                (ownership::content_digest(&manifest.object), self.run.spec.sequence, self.path.into());
            let entry = self.record(key, manifest);
            (entry.digest, entry.run, entry.step) = applied;
        }
    }

    /// Proposes a write that does not count as applying the object.
    pub fn prepare(&mut self, action: Action, meanwhile: Health) -> Health {
        let purpose = format!("{}/prepare", self.purpose);
        if let Some(Outcome::Refused(fault)) = self.books.world.outcome(&purpose, &action.key) {
            self.books.retry = true;
            return fault.into();
        }
        self.books.writes.push(action.purpose(&purpose));
        meanwhile
    }

    fn write(&mut self, key: &ObjectKey, manifest: &Manifest, live: Option<&Value>) -> Result<Health, Need> {
        let mut object = placed(key, manifest);
        ownership::mark(&mut object, self.books.owner, live);
        let recorded = self.record(key, manifest).config.clone();

        for name in &manifest.generated {
            if let Some(stored) = live.and_then(|live| live["data"].get(name)) {
                object.set(&["data", name], stored.clone());
            }
        }
        if kinds::is_one_off(key.type_name()) {
            object.annotate(marks::RUN, self.run.id());
            // A Job that removed itself while the controller was down would take its outcome with it.
            if let Some(ttl) = object.at(TTL).as_u64() {
                object.unset(TTL);
                object.annotate(marks::TTL, ttl.to_string());
            }
        }
        if kinds::pod_template(key.type_name()).is_none() && !kinds::is_one_off(key.type_name()) {
            self.books.writes.push(Action::apply(object, live, true).purpose(self.purpose));
            return Ok(Health::Waiting("being applied".into()));
        }

        // A Job cannot be rolled later, so it waits for all of the step's configuration.
        let sources = restart::sources(&object);
        let needs = |other: &ObjectKey| match other.type_name() {
            ("", "ConfigMap" | "Secret") if kinds::is_one_off(key.type_name()) => true,
            _ => sources.iter().any(|source| source.object == *other),
        };
        let mut needed = self.wanted.iter().map(|(other, _)| other).filter(|other| needs(other));
        if let Some(source) = needed.find(|source| !self.status.applied.contains(&source.id())) {
            return Ok(Health::Waiting(format!("waits for {source}")));
        }
        if let Some(patch) = live.and_then(|live| workload::leave_rolling_update(&object, live)) {
            return Ok(self.prepare(patch, Health::Waiting("being applied".into())));
        }
        if let Some(live) = live {
            restart::read(self.books.world, &object, &recorded)?.stamp(&mut object, live);
        } else {
            self.record(key, manifest).config.clear();
        }
        self.books.late_writes.push(Action::apply(object, live, true).purpose(self.purpose));
        Ok(Health::Waiting("being applied".into()))
    }

    pub fn watch(&mut self, key: &ObjectKey, live: &Value) -> Result<Health, Need> {
        let health = health::health(self.books.world, live)?;
        if let Some(entry) = self.books.ledger.entry_mut(key) {
            // A change that the stamp does not yet show is left for the end of the run.
            let reading = restart::read(self.books.world, live, &entry.config)?;
            if reading.roll(live).is_none() {
                entry.config = reading.digests;
            }
            let has_worked = entry.state == EntryState::Standing;
            self.books.writes.extend(workload::unstick(self.books.world, live, has_worked, self.purpose)?);
        }
        Ok(health)
    }
}

/// The object, in the namespace that it belongs in.
pub(crate) fn placed(key: &ObjectKey, manifest: &Manifest) -> Value {
    let mut object = manifest.object.clone();
    if key.namespace.is_empty() {
        object.unset(&["metadata", "namespace"]);
    } else {
        object.set(&["metadata", "namespace"], key.namespace.as_str());
    }
    object
}

/// Gives Jobs their time to live back, once no step depends on finding them.
pub(crate) fn release_jobs(books: &mut Books) -> Result<(), Need> {
    const PURPOSE: &str = "release";
    let is_job = |key: &&ObjectKey| key.type_name() == ("batch", "Job");
    let jobs: Vec<_> = books.ledger.inventory.iter().map(|entry| &entry.key).filter(is_job).collect();
    books.world.require(jobs.iter().copied(), Need::Objects)?;
    for key in jobs {
        let Claim::Ours(job) = ownership::classify(books.world.object(key)?, books.owner) else { continue };
        let Some(ttl) = job.annotation(marks::TTL).and_then(|ttl| ttl.parse::<u64>().ok()) else { continue };
        let in_use = books.run.as_ref().is_some_and(|run| job.annotation(marks::RUN) == Some(&run.id()));
        if books.world.outcome(PURPOSE, key).is_some_and(|outcome| matches!(outcome, Outcome::Refused(_))) {
            books.retry = true;
        } else if !in_use {
            let mut patch = json!({"metadata": {"annotations": {marks::TTL: null}}});
            patch.set(TTL, ttl);
            books.writes.push(Action::patch(job, patch).purpose(PURPOSE));
        }
    }
    Ok(())
}

/// Acts on a user's leave to make lost data anew. The next plan that applies the object then does.
pub(crate) fn allow_recreation(books: &mut Books) {
    let ledger = &mut books.ledger;
    let Some(request) = Request::read(books.object, marks::RECREATE).filter(|r| !ledger.has_served(r)) else {
        return;
    };
    if ledger.sequence > 0 {
        let named = ledger.inventory.iter_mut().filter(|entry| entry.key.to_string() == request.subject);
        named.for_each(|entry| entry.state = EntryState::Intended);
        ledger.serve(&request);
        books.milestone = true;
    }
}
