//! The writes that claim one of KUDO's objects and that hand it back. They touch nothing but metadata.

use davit_api::adoption::{Saved, Signature};
use davit_api::generic::{Form, KIND};
use davit_api::{Object, ObjectKey, kudo, marks};
use davit_render::kinds;
use serde_json::{Value, json};

use super::estate::{Item, is_instance};
use super::{fields, record};
use crate::adopt::managers::{Managers, has_mark};
use crate::adopt::patches::revived;
use crate::adopt::propose;
use crate::books::Books;
use crate::compose::placed;
use crate::health::Health;
use crate::ownership::{self, Claim};
use crate::{Action, Event, Need, Verb};

const OWNERS: &[&str] = &["metadata", "ownerReferences"];
const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
const ANNOTATIONS: &[&str] = &["metadata", "annotations"];
const LABELS: [&str; 3] = ["heritage", "kudo.dev/operator", "kudo.dev/instance"];

/// A Deployment's generation counts changes of its annotations too, unless they are written as its status.
fn counts_annotations(live: &Value) -> bool {
    live.type_name() == ("apps", "Deployment")
}

fn annotate_quietly(live: &Value, annotations: &Value) -> Action {
    let patch = json!({"metadata": {"resourceVersion": live.resource_version(), "annotations": annotations}});
    Action::new(live.key(), Verb::PatchStatus(patch))
}

pub(super) fn claim(books: &mut Books, item: &Item) -> Result<Health, Need> {
    let (Books { world, owner, .. }, live) = (&*books, item.live);
    let (key, mark) = (live.key(), owner.mark());
    let action = match ownership::classify(Some(live), owner) {
        Claim::Shared { holding: true, .. } => return Ok(Health::Healthy),
        Claim::Ours(_) if live.label(marks::MANAGED).is_some() => return Ok(Health::Healthy),
        Claim::Shared { others, .. } if !others.is_empty() => {
            ownership::set_holders(live, &[&others[..], &[&mark]].concat())
        }
        // The server keeps no account of an object from before Kubernetes 1.18, until something is applied to it.
        _ if world.whole(&key)?.items(MANAGED_FIELDS).is_empty() && live.label(marks::MANAGED).is_none() => {
            let mut object =
                json!({"apiVersion": live["apiVersion"], "kind": key.kind, "metadata": {"name": key.name}});
            object.set(&["metadata", "namespace"], key.namespace.as_str());
            object.set(&["metadata", "labels", marks::MANAGED], "true");
            Action::apply(object, Some(live), false)
        }
        _ => {
            let whole = world.whole(&key)?;
            let (theirs, others): (Vec<_>, Vec<_>) =
                whole.items(OWNERS).iter().cloned().partition(is_instance);
            let (manager, operation) = (kudo::FIELD_MANAGER.into(), "Update".into());
            let saved = Saved {
                from: kudo::NAME.into(),
                owner_references: theirs,
                manager,
                operation,
                ..Saved::default()
            };
            let signature = Signature {
                name: kudo::NAME.into(),
                owner: Some((KIND.into(), owner.key.name.clone())),
                ..Signature::default()
            };
            let mut annotations = json!({marks::ADOPTED: json!(saved).to_string(), marks::PREDECESSORS: json!([signature]).to_string()});
            if key.namespace.is_empty() {
                annotations.set(&[marks::HOLDERS], mark);
                // Other instances of the package can then hold it too.
                let digest = item.manifest.map(|manifest| ownership::content_digest(&placed(&key, manifest)));
                annotations.set(&[marks::DIGEST], digest);
            } else {
                annotations.set(&[marks::OWNER], mark);
            }
            let is_annotated =
                annotations.map_mut(&[]).iter().all(|(name, value)| live.at(ANNOTATIONS)[name] == *value);
            if counts_annotations(live) && !is_annotated {
                annotate_quietly(live, &annotations)
            } else {
                let mut patch =
                    json!({"metadata": {"annotations": annotations, "labels": {marks::MANAGED: "true"}}});
                patch.set(OWNERS, Some(others).filter(|others| !others.is_empty()));
                let rendered = item.manifest.map(|manifest| &manifest.object);
                // After a restore, KUDO's fields are on record as those of whoever wrote its annotation.
                let all = Managers::of(whole);
                let heirs = all.entries().filter(|entry| has_mark(entry, "annotations", kudo::LAST_APPLIED));
                let names: Vec<_> =
                    heirs.map(|entry| entry.text(&["manager"])).chain([kudo::FIELD_MANAGER]).collect();
                let entries =
                    Managers::of(whole).take_over(&names, |set| fields::spare(set, whole, rendered));
                if !entries.is_empty() {
                    patch.set(MANAGED_FIELDS, entries);
                }
                Action::patch(live, patch)
            }
        }
    };
    Ok(propose(books, "take over", action, "being taken over").about(key))
}

/// Proposes to give KUDO an object that is ours alone or that it has taken back. While there is a KUDO Instance to run
/// them, it also gets those that Davit made.
pub(crate) fn hand_back(books: &mut Books, key: &ObjectKey, live: &Value) -> Result<Option<Health>, Need> {
    let Books { world, owner, .. } = *books;
    let reference = json!({
        "apiVersion": kudo::API_VERSION, "kind": KIND, "name": owner.key.name, "controller": true, "blockOwnerDeletion": true,
    });
    let is_child = Form::of(key.type_name()).is_some();
    let references = match Saved::read(live) {
        Some(saved) if !saved.owner_references.is_empty() => saved.owner_references,
        None if *key == owner.seed_key() || world.direct(&Form::Kudo.beside(&owner.key))?.is_none() => {
            return Ok(None);
        }
        _ => Vec::from_iter((!key.namespace.is_empty()).then_some(reference)),
    };
    let whole = world.whole(key)?;
    let is_applied = books.ledger.entry(key).is_some_and(|entry| !entry.digest.is_empty());
    // It is made from the record of Davit's fields, which goes next.
    if let Some(record) = record::due(whole, is_applied).filter(|_| !is_child) {
        let annotations = json!({kudo::LAST_APPLIED: record});
        let action = if counts_annotations(live) {
            annotate_quietly(live, &annotations)
        } else {
            Action::patch(live, json!({"metadata": {"annotations": annotations}}))
        };
        return Ok(Some(propose(books, "hand back", action, "being handed back").about(key)));
    }
    let is_going = |name: &&String| match is_child {
        // Its own twin still needs the rest.
        true => [marks::OWNER, marks::ADOPTED, marks::PREDECESSORS].contains(&name.as_str()),
        false => name.starts_with("davit.dev/") && **name != marks::KEEP && **name != marks::YIELD,
    };
    let names = whole.at(ANNOTATIONS).as_object().into_iter().flat_map(|all| all.keys());
    let mut annotations =
        Value::Object(names.filter(is_going).map(|name| (name.clone(), Value::Null)).collect());
    if is_child {
        annotations.set(&[marks::RELEASE], "true");
    }

    let mut patch = json!({"metadata": {"resourceVersion": whole.resource_version()}});
    for label in [marks::MANAGED, marks::OPERATOR, marks::INSTANCE] {
        patch.set(&["metadata", "labels", label], Value::Null);
    }
    let mut owners = whole.items(OWNERS).to_vec();
    for reference in references.iter().filter(|_| !whole.items(OWNERS).iter().any(is_instance)) {
        let is_controlled = owners.iter().any(|owner| owner["controller"] == true);
        owners.extend(revived(world, whole, reference)?.map(|mut reference| {
            if is_controlled {
                reference.unset(&["controller"]);
            }
            reference
        }));
    }
    patch.set(OWNERS, owners);
    patch.set(MANAGED_FIELDS, Managers::of(whole).give_to(kudo::FIELD_MANAGER, "Update"));

    let is_first_half = counts_annotations(live) && live.label(marks::MANAGED).is_some();
    let mut action = if counts_annotations(live) && !is_first_half {
        annotate_quietly(live, &annotations)
    } else {
        if !is_first_half {
            patch.set(ANNOTATIONS, annotations);
        }
        Action::new(key.clone(), Verb::PatchAs { manager: kudo::FIELD_MANAGER.into(), patch })
    };
    action.events.extend(
        (!is_first_half).then(|| Event::normal("HandedBack", format!("{key} is handed back to KUDO"))),
    );
    Ok(Some(propose(books, "hand back", action, "being handed back").about(key)))
}

/// Gives the pod and claim templates of `object` the labels of KUDO's that they have in `live`. KUDO overrode a template's
/// own, and its early releases left claim templates, which cannot change, without them.
pub(crate) fn keep_labels(object: &mut Value, live: &Value) {
    if let Some(path) = kinds::pod_template(live.type_name()).filter(|path| object.at(path).is_object()) {
        for (name, value) in LABELS.iter().filter_map(|name| Some((name, live.at(path).label(name)?))) {
            object.set(&[path, &["metadata", "labels", name]].concat(), value);
        }
    }
    const CLAIMS: &[&str] = &["spec", "volumeClaimTemplates"];
    for claim in object.items_mut(CLAIMS).iter_mut().filter(|_| live.type_name() == ("apps", "StatefulSet")) {
        let Some(old) = live.items(CLAIMS).iter().find(|old| old.name() == claim.name()) else { continue };
        for name in LABELS {
            match old.label(name) {
                Some(value) => claim.set(&["metadata", "labels", name], value),
                None => drop(claim.unset(&["metadata", "labels", name])),
            }
        }
    }
}
