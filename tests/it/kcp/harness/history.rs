//! Every change of a cluster, so that each state that it has passed through can be examined afterwards.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::{Arc, Mutex};

use super::Snapshot;
use super::client::{Caller, address, head};
use crate::support::*;

#[derive(Clone)]
pub struct Change {
    /// One etcd holds all kinds, so this orders all changes.
    pub revision: u64,
    pub deleted: bool,
    pub object: Arc<Value>,
}

#[derive(Default)]
struct Namespace {
    changes: BTreeMap<u64, Change>,
    latest: Snapshot,
}

#[derive(Clone, Default)]
pub struct History(Arc<Mutex<BTreeMap<String, Namespace>>>);

/// The JSON documents of a reply, as they come.
fn get(admin: &Caller, path: &str) -> impl Iterator<Item = Value> + use<> {
    let mut reply = admin.send(address(&admin.url).1, &format!("GET {path}"), "").unwrap();
    head(&mut reply).unwrap();
    reply.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

impl History {
    /// Follows a collection, such as `/api/v1/pods`, until the process ends.
    pub fn follow(&self, admin: &Caller, collection: &str) {
        let (history, admin, collection) = (self.clone(), admin.clone(), collection.to_owned());
        let mut revision = history.list(&admin, &collection);
        let is_custom = !collection.starts_with("/api/");
        std::thread::spawn(move || {
            loop {
                let query = format!("{collection}?watch=1&allowWatchBookmarks=1&resourceVersion={revision}");
                for mut event in get(&admin, &query) {
                    if event["kind"] == "Status" || event["type"] == "ERROR" {
                        assert!(is_custom, "changes of {collection} were lost: {event}");
                    } else {
                        revision = history.note(event["object"].take(), event["type"] == "DELETED");
                    }
                }
                // When a CRD changes, its watches leave out the new fields for a while, and end. Its past is forgotten.
                if is_custom {
                    revision = history.list(&admin, &collection);
                }
            }
        });
    }

    /// Returns the list's revision.
    fn list(&self, admin: &Caller, collection: &str) -> u64 {
        let list = eventually(|| {
            get(admin, collection).find(|reply| reply["items"].is_array()).ok_or(collection.into())
        });
        for item in list.items(&["items"]) {
            self.note(item.clone(), false);
        }
        list.resource_version().parse().unwrap()
    }

    /// Returns the object's revision.
    fn note(&self, mut object: Value, deleted: bool) -> u64 {
        let revision = object.resource_version().parse().unwrap();
        let is_bookmark = object.name().is_empty();
        if is_bookmark {
            return revision;
        }
        object.unset(&["metadata", "managedFields"]);
        let mut all = self.0.lock().unwrap();
        let namespace = all.entry(object.namespace().into()).or_default();
        let change = Change { revision, deleted, object: object.into() };
        namespace.latest.advance(&change);
        namespace.changes.insert(revision, change);
        revision
    }

    /// That of the last change in any namespace.
    pub fn revision(&self) -> u64 {
        let all = self.0.lock().unwrap();
        all.values()
            .filter_map(|namespace| namespace.changes.keys().next_back())
            .copied()
            .max()
            .unwrap_or_default()
    }

    pub fn changes(&self, namespace: &str) -> Vec<Change> {
        self.0.lock().unwrap().entry(namespace.into()).or_default().changes.values().cloned().collect()
    }

    /// What has been heard of so far.
    pub fn latest(&self, namespace: &str) -> Snapshot {
        let latest = self.0.lock().unwrap().entry(namespace.into()).or_default().latest.clone();
        Snapshot { namespace: namespace.into(), ..latest }
    }
}

impl Snapshot {
    pub fn advance(&mut self, change: &Change) {
        let (kind, name) = (change.object.text(&["kind"]), change.object.name());
        let verb = if change.deleted { "deleted" } else { "written" };
        self.moment = format!("once {kind} {name} was {verb} at revision {}", change.revision);
        if change.deleted {
            self.objects.remove(&(kind.into(), name.into()));
        } else {
            self.objects.insert((kind.into(), name.into()), change.object.clone());
        }
    }
}
