//! Times at which owners asked to be woken. They go by the wall clock, as deadlines and schedules do.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::time::Duration;

use jiff::Timestamp;

/// A sleep does not notice that the clock was set, or the machine suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

pub(crate) struct Alarms<K> {
    times: HashMap<K, Timestamp>,
    order: BTreeSet<(Timestamp, K)>,
}

impl<K> Default for Alarms<K> {
    fn default() -> Self {
        Self { times: HashMap::new(), order: BTreeSet::new() }
    }
}

impl<K: Clone + Hash + Ord> Alarms<K> {
    /// Replaces the key's alarm.
    pub fn set(&mut self, key: &K, at: Option<Timestamp>) {
        if let Some(old) = self.times.remove(key) {
            self.order.remove(&(old, key.clone()));
        }
        if let Some(at) = at {
            self.times.insert(key.clone(), at);
            self.order.insert((at, key.clone()));
        }
    }

    /// How long to sleep, if any is set.
    pub fn delay(&self, now: Timestamp) -> Option<Duration> {
        let (at, _) = self.order.first()?;
        Some(Duration::try_from(at.duration_since(now)).unwrap_or_default().min(LONGEST_SLEEP))
    }

    pub fn take_due(&mut self, now: Timestamp) -> Option<K> {
        let (_, key) = self.order.first().filter(|(at, _)| *at <= now)?.clone();
        self.set(&key, None);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alarm_rings_once_and_only_at_its_latest_time() {
        let (mut alarms, at) = (Alarms::default(), |second| Timestamp::from_second(second).unwrap());
        alarms.set(&"a", Some(at(5)));
        alarms.set(&"a", Some(at(100)));
        alarms.set(&"b", Some(at(7)));
        assert_eq!((alarms.delay(at(4)), alarms.take_due(at(6))), (Some(Duration::from_secs(3)), None));
        assert_eq!((alarms.delay(at(8)), alarms.take_due(at(8))), (Some(Duration::ZERO), Some("b")));
        assert_eq!((alarms.delay(at(8)), alarms.take_due(at(8))), (Some(LONGEST_SLEEP), None));
    }
}
