//! Seeded histories of edits, crashes and slow workloads. Whatever happened, the last good spec must stand.

use std::collections::HashSet;
use std::sync::Arc;

use davit_api::{Ledger, Object, marks};
use serde_json::{Value, json};

use super::fake::{Cluster, INVALID, STUCK, owner, package};
use crate::Verb;

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 33) as usize % sides
    }

    fn spec(&mut self, values: &[&str]) -> Value {
        let mut pick = || values[self.roll(values.len())];
        json!({"a": pick(), "b": pick(), "c": pick(), "davit": {"version": format!("{}.0.0", 1 + self.roll(5) / 4)}})
    }
}

#[test]
fn any_history_converges_and_then_is_quiet() {
    let packages =
        [package("1.0.0", &[]), package("2.0.0", &["update", "upgrade", "rollback"])].map(Arc::new);
    for seed in 0..150 {
        let (mut dice, mut cluster) = (Dice(seed), Cluster::with(&packages));
        for _ in 0..25 {
            match dice.roll(6) {
                0 => cluster.edit(dice.spec(&["0", "0", "1", "2", STUCK, INVALID])),
                1 => drop(cluster.tick()),
                2 | 3 => cluster.pass(&owner(), dice.roll(8)),
                _ => cluster.settle(),
            }
        }
        let spec = dice.spec(&["0", "1", "2"]);
        cluster.edit(spec.clone());
        cluster.settle();

        let story = format!("seed {seed}: {:?}\n{:#}", cluster.history(), cluster.instance());
        assert!(cluster.instance().holds("Ready").is_some() && cluster.instance()["spec"] == spec, "{story}");
        for name in ["a", "b", "c"] {
            assert_eq!(cluster.get("", "ConfigMap", name)["data"]["v"], spec[name], "{story}");
        }
        let pod = &cluster.get("apps", "Deployment", "app")["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["image"], spec["davit"]["version"], "{story}");
        let writes = cluster.log.len();
        cluster.settle();
        assert_eq!(cluster.log.len(), writes, "{story}");

        cluster.delete(&owner().key);
        cluster.pass(&owner(), dice.roll(12));
        cluster.settle();
        assert!(cluster.objects.keys().all(|key| key.namespace.is_empty()), "{story}");
        check_log(&cluster, &story);
    }
}

/// No run made its Job twice, and no object was written before the instance's ledger listed it.
fn check_log(cluster: &Cluster, story: &str) {
    let (mut jobs, mut ledger) = (HashSet::new(), Ledger::default());
    for action in cluster.log.iter().filter(|action| !action.key.namespace.is_empty()) {
        match &action.verb {
            Verb::Patch(patch) if action.key == owner().key => {
                ledger = Ledger::read(patch, &owner()).unwrap().unwrap_or(ledger);
            }
            Verb::Apply { object, .. } => {
                assert!(ledger.entry(&action.key).is_some(), "{story}");
                assert!(object.annotation(marks::RUN).is_none_or(|run| jobs.insert(run)), "{story}");
            }
            _ => {}
        }
    }
}

#[test]
fn a_crash_at_any_write_of_a_change_rolls_the_pods_once() {
    let packages = [Arc::new(package("1.0.0", &[]))];
    for crash in 0..40 {
        let mut cluster = Cluster::with(&packages);
        cluster.edit(json!({}));
        cluster.settle();
        cluster.edit(json!({"a": 1}));
        for budget in [crash, crash] {
            cluster.pass(&owner(), budget);
            cluster.tick();
        }
        cluster.settle();
        assert_eq!(cluster.get("apps", "Deployment", "app").generation(), 2, "crash {crash}");
        assert_eq!(cluster.history(), ["deploy", "deploy"]);
    }
}
