//! An object that the server will not change, because a field is immutable.
//!
//! The server's refusal comes first, so that nothing is deleted for the sake of an object that has other faults.

use davit_api::{Object, ObjectKey, marks};

use davit_package::text_of;
use davit_render::Manifest;
use serde_json::{Value, json};

use crate::apply::Applier;
use crate::compose::{POD_ANNOTATIONS, compose};
use crate::health::Health;
use crate::volumes::{STORAGE, size};
use crate::{Action, Event, Fault, FaultKind, Need, Verb, volumes};

const IMMUTABLE: [&str; 5] = [
    "is immutable",
    "updates to statefulset spec for fields other than",
    "cannot change roleRef",
    "may not change once set",
    "updates to parameters are forbidden",
];
const FAULTS: [&str; 7] = [
    ": Invalid value",
    ": Forbidden",
    ": Required value",
    ": Unsupported value",
    ": Duplicate value",
    ": Not found",
    ": Too ",
];

/// Whether immutable fields are all that the server objects to.
pub(crate) fn is_about_immutability(fault: &Fault) -> bool {
    let count =
        |phrases: &[&str]| phrases.iter().map(|phrase| fault.message.matches(phrase).count()).sum::<usize>();
    fault.kind == FaultKind::Invalid && count(&IMMUTABLE) >= count(&FAULTS).max(1)
}

/// Whether deleting it deletes claims too.
pub(crate) fn takes_claims(live: &Value) -> bool {
    live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

/// Whether `live` has all that `wanted` sets.
fn covers(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(map) => map.iter().all(|(key, wanted)| covers(&live[key], wanted)),
        _ => live == wanted,
    }
}

/// The immutable fields of a StatefulSet that differ, which the server does not name, and the claim templates
/// that have only grown.
fn differences<'v>(wanted: &'v Value, live: &'v Value) -> (Vec<String>, Vec<&'v Value>) {
    let (mut fields, mut grown) = (Vec::new(), Vec::new());
    let defaults = [
        ("selector", Value::Null),
        ("serviceName", json!("")),
        ("podManagementPolicy", json!("OrderedReady")),
    ];
    for (field, default) in &defaults {
        let [wanted, live] = [wanted, live].map(|set| set["spec"].get(field).unwrap_or(default));
        fields.extend((wanted != live).then(|| format!("spec.{field}")));
    }
    let [wanted, live] = [wanted, live].map(|set| set.items(&["spec", "volumeClaimTemplates"]));
    if !wanted.iter().map(Object::name).eq(live.iter().map(Object::name)) {
        fields.push("spec.volumeClaimTemplates".into());
        return (fields, grown);
    }
    for (wanted, live) in wanted.iter().zip(live) {
        let place = format!("spec.volumeClaimTemplates[{}]", wanted.name());
        let mut rest = wanted.clone();
        rest.unset(STORAGE);
        rest.unset(&["status"]);
        rest.set(&["spec", "storageClassName"], wanted["spec"]["storageClassName"].clone());
        for section in ["metadata", "spec"] {
            let changed =
                rest.map_mut(&[section]).iter().filter(|(key, value)| !covers(&live[section][key], value));
            fields.extend(changed.map(|(key, _)| format!("{place}.{section}.{key}")));
        }
        if size(wanted) < size(live) {
            fields.push(format!("{place}.{} (a volume cannot shrink)", STORAGE.join(".")));
        } else if size(wanted) > size(live) {
            grown.push(wanted);
        }
    }
    (fields, grown)
}

impl Applier<'_, '_> {
    pub fn replace(
        &mut self,
        key: &ObjectKey,
        manifest: &Manifest,
        live: &Value,
        fault: &Fault,
    ) -> Result<Health, Need> {
        let is_set = key.type_name() == ("apps", "StatefulSet");
        let (fields, grown) = if is_set { differences(&manifest.object, live) } else { Default::default() };
        let only_grown = fields.is_empty() && !grown.is_empty();
        let takes_data = self.record(key, manifest).data || takes_claims(live);
        let allowed = manifest.object.annotation(marks::ON_IMMUTABLE).is_some() && !takes_data;
        if !only_grown && !allowed || self.run.is_temporary() {
            return Ok(Health::Failed(match fields.is_empty() {
                true => fault.message.clone(),
                false => format!("{} cannot be changed", fields.join(", ")),
            }));
        }

        let mut growing = Vec::new();
        for template in grown {
            let claims = volumes::claims(self.books.world, key, template.name())?;
            let its = |claim: &&Value| covers(&claim["metadata"]["labels"], &json!(volumes::selector(live)));
            for claim in claims.into_iter().filter(its).filter(|claim| size(claim) < size(template)) {
                let mut patch = Value::Null;
                patch.set(STORAGE, template.at(STORAGE).clone());
                let health =
                    self.prepare(Action::patch(claim, patch), Health::Waiting("being expanded".into()));
                growing.push(health.about(claim.key()));
            }
        }
        if !growing.is_empty() {
            return Ok(Health::worst(growing));
        }

        let entry = self.record(key, manifest).clone();
        let object = compose(self.books, &entry, manifest, Some(live), false)?;
        let entry = self.record(key, manifest);
        if only_grown {
            let others = live.at(POD_ANNOTATIONS).as_object().into_iter().flatten();
            let ours =
                &davit_api::fields::managed(live)["f:spec"]["f:template"]["f:metadata"]["f:annotations"];
            let others = others.filter(|(name, _)| ours[format!("f:{name}")].is_null());
            entry.carried.extend(others.map(|(name, value)| (name.clone(), text_of(value))));
        }
        entry.replicas = live["spec"]["replicas"].as_i64().filter(|_| object["spec"]["replicas"].is_null());
        if !std::mem::replace(&mut entry.replacing, true) {
            let why =
                if only_grown { "for its larger volumes; its pods stay" } else { "over an immutable field" };
            self.books.events.push(Event::normal("Recreating", format!("{key} is made anew {why}")));
            self.books.milestone = true;
        }
        let (uid, resource_version) = (live.uid().into(), live.resource_version().into());
        let orphan = Action::new(key.clone(), Verb::Orphan { uid, resource_version });
        Ok(self.prepare(
            if only_grown { orphan } else { Action::delete(live) },
            Health::Waiting("being made anew".into()),
        ))
    }
}
