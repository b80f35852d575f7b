//! Who is to be woken by a change: each owner whose last pass looked at the object, or at a list that could
//! hold it. So a decision is made again exactly when something that it rested on changes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use davit_api::{GroupKind, ObjectKey, Owner};
use davit_engine::Query;

/// `Kind.group/namespace/prefix`, with a final `/` if the name is whole.
pub(crate) type Topic = Arc<str>;

pub(crate) fn of_object(key: &ObjectKey) -> Topic {
    format!("{}/", key.id()).into()
}

pub(crate) fn of_query(query: &Query) -> Topic {
    query.kind.named(&query.namespace, &query.prefix).id().into()
}

#[derive(Default)]
pub(crate) struct Interests {
    owners: HashMap<Topic, HashSet<Arc<Owner>>>,
    topics: HashMap<Arc<Owner>, HashSet<Topic>>,
}

impl Interests {
    pub fn add(&mut self, owner: &Arc<Owner>, topic: &Topic) {
        if self.topics.entry(owner.clone()).or_default().insert(topic.clone()) {
            self.owners.entry(topic.clone()).or_default().insert(owner.clone());
        }
    }

    /// Drops an owner's interests, but for these.
    pub fn keep_only(&mut self, owner: &Arc<Owner>, kept: &HashSet<Topic>) {
        let Some(topics) = self.topics.get_mut(owner) else { return };
        for topic in topics.extract_if(|topic| !kept.contains(topic)) {
            if self.owners.get_mut(&topic).is_some_and(|owners| owners.remove(owner) && owners.is_empty()) {
                self.owners.remove(&topic);
            }
        }
        if topics.is_empty() {
            self.topics.remove(owner);
        }
    }

    pub fn in_object(&self, key: &ObjectKey) -> Vec<Arc<Owner>> {
        let mut owners = Vec::new();
        for topic in [of_object(key), of_object(&key.group_kind().named("", &key.name))] {
            let prefixes =
                (topic.len() - key.name.len() - 1..=topic.len()).filter_map(|end| topic.get(..end));
            owners.extend(prefixes.filter_map(|prefix| self.owners.get(prefix)).flatten().cloned());
        }
        owners
    }

    pub fn in_kind(&self, kind: &GroupKind) -> Vec<Arc<Owner>> {
        let start = format!("{kind}/");
        self.owners
            .iter()
            .filter(|(topic, _)| topic.starts_with(&start))
            .flat_map(|(_, owners)| owners)
            .cloned()
            .collect()
    }
}
