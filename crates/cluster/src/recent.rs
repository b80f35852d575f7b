//! What was lately read for references, of kinds that are watched for changes only. Instances that refer to each
//! other wake each other often, and each pass would read it all again.
//!
//! A change drops what it touches. A read claims its place before it starts, so one that a change overtakes is not kept.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use davit_api::{GroupKind, ObjectKey};
use davit_engine::Query;
use serde_json::Value;

/// Bounds what a watch that is down can hide, and how long a Secret stays in memory.
const FRESH_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Recent {
    pub objects: Shelf<ObjectKey, Option<Arc<Value>>>,
    pub lists: Shelf<Query, Vec<Arc<Value>>>,
}

impl Recent {
    pub fn changed(&mut self, key: &ObjectKey) {
        self.objects.0.remove(key);
        self.lists.0.retain(|query, _| !query.covers(key));
    }

    pub fn interrupted(&mut self, kind: &GroupKind) {
        self.objects.0.retain(|key, _| key.group_kind() != *kind);
        self.lists.0.retain(|query, _| query.kind != *kind);
    }

    pub fn sweep(&mut self) {
        self.objects.0.retain(|_, (since, _)| since.elapsed() < FRESH_FOR);
        self.lists.0.retain(|_, (since, _)| since.elapsed() < FRESH_FOR);
    }
}

pub(crate) struct Shelf<K, V>(HashMap<K, (Instant, Option<V>)>);

impl<K, V> Default for Shelf<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Shelf<K, V> {
    /// The value, or else a claim under which to [`put`](Shelf::put) it.
    pub fn take(&mut self, key: &K) -> Result<V, Instant> {
        match self.0.get(key).filter(|(since, _)| since.elapsed() < FRESH_FOR) {
            Some((since, value)) => value.clone().ok_or(*since),
            None => {
                let now = Instant::now();
                self.0.insert(key.clone(), (now, None));
                Err(now)
            }
        }
    }

    pub fn put(&mut self, key: &K, claim: Instant, value: V) {
        if let Some((_, place)) = self.0.get_mut(key).filter(|(since, _)| *since == claim) {
            *place = Some(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_is_kept_until_a_change_and_not_if_one_overtakes_it() {
        let (mut recent, key) = (Recent::default(), GroupKind::new("", "Secret").named("n", "a"));
        let overtaken = recent.objects.take(&key).unwrap_err();
        recent.changed(&key);
        recent.objects.put(&key, overtaken, None);
        let claim = recent.objects.take(&key).unwrap_err();
        recent.objects.put(&key, claim, None);
        assert_eq!(recent.objects.take(&key), Ok(None));
        recent.interrupted(&key.group_kind());
        assert!(recent.objects.take(&key).is_err());
    }
}
