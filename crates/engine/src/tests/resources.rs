//! Seeded histories of versions, toggles, predecessors and crashes, against an Operator's cluster resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use davit_api::catalog::{Files, version_key};
use davit_api::{GroupKind, Object, ObjectKey, Owner, marks};
use davit_package::Package;
use serde_json::{Value, json};

use super::fake::Cluster;
use super::histories::Dice;

const VERSIONS: [(&str, &[&str]); 3] = [
    ("1.0.0", &["a", "b", "theirs"]),
    ("2.0.0", &["b", "c", "theirs", "admins"]),
    ("3.0.0", &["a", "c", "d"]),
];

fn key(name: &str) -> ObjectKey {
    GroupKind::new("", "ConfigMap").named("n", name)
}

fn map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "n", "name": name}, "data": {"v": value}})
}

fn package((version, names): (&str, &[&str])) -> Arc<Package> {
    let operator = format!(
        "apiVersion: davit.dev/v1\nname: db\noperatorVersion: {version}\nclusterResources:
          groups: [{{name: maps, bundle: {{folder: x}}}}]
          adopt: [{{match: {{labels: {{by: old}}}}}}]"
    );
    let bundle = names.iter().map(|name| format!("{}\n---\n", map(name, version))).collect();
    Package::load(Files::from([("operator.yaml".into(), operator), ("bundles/maps.yaml".into(), bundle)]))
        .unwrap()
        .into()
}

#[test]
fn any_history_ends_in_what_the_installed_versions_want() {
    let (packages, owner) = (VERSIONS.map(package), Owner::operator("db"));
    for seed in 0..60 {
        let (mut dice, mut cluster) = (Dice(seed), Cluster::default());
        let mut theirs = map("theirs", "old");
        theirs.set(&["metadata", "labels", "by"], "old");
        [theirs, map("admins", "mine"), packages[0].operator_object()]
            .into_iter()
            .for_each(|o| cluster.store(o));
        let admins = cluster.objects[&key("admins")].clone();
        let (mut default, mut on) = (0, true);
        cluster.install(&packages[0]);
        for _ in 0..12 {
            let choice = dice.roll(3);
            let stored = version_key("db", VERSIONS[choice].0);
            match dice.roll(5) {
                0 if !cluster.objects.contains_key(&stored) => cluster.install(&packages[choice]),
                1 if choice != default => cluster.delete(&stored),
                2 if cluster.objects.get(&stored).is_some_and(|stored| !stored.is_terminating()) => {
                    default = choice
                }
                3 => on = !on,
                _ => cluster.delete(&key(["a", "b", "c"][choice])),
            }
            let mut operator = cluster.objects[&owner.key].clone();
            operator["spec"] =
                json!({"defaultVersion": VERSIONS[default].0, "arguments": {"deployMaps": on}});
            cluster.store(operator);
            cluster.pass(&owner, dice.roll(12));
        }
        cluster.pass(&owner, usize::MAX);

        let mut expected: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let installed = VERSIONS
            .iter()
            .filter(|(version, _)| on && cluster.objects.contains_key(&version_key("db", version)));
        for (version, names) in installed {
            for name in names.iter().filter(|name| **name != "admins") {
                let forms = if VERSIONS[default].1.contains(name) { VERSIONS[default].0 } else { version };
                expected.entry(name).or_default().push(forms);
            }
        }
        let ours = cluster.objects.values().filter(|object| object.annotation(marks::HOLDERS).is_some());
        let found: BTreeMap<_, _> = ours.map(|object| (object.name(), object.text(&["data", "v"]))).collect();
        assert!(found.keys().eq(expected.keys()), "seed {seed}: {found:?}, not {expected:?}");
        assert!(
            found.iter().all(|(name, form)| expected[name].contains(form)),
            "seed {seed}: {found:?}, not {expected:?}"
        );
        assert_eq!(cluster.objects[&key("admins")], admins, "seed {seed}");
        assert!(cluster.objects.values().all(|object| !object.is_terminating()), "seed {seed}");
        assert!(cluster.objects[&owner.key].holds("Ready").is_some(), "seed {seed}");

        let writes = cluster.log.len();
        cluster.pass(&owner, usize::MAX);
        assert_eq!(cluster.log.len(), writes, "seed {seed}");
    }
}

#[test]
fn a_restore_that_brings_the_versions_late_deletes_nothing() {
    let (packages, owner) = (VERSIONS.map(package), Owner::operator("db"));
    for late in [&[0][..], &[1], &[0, 1]] {
        let mut cluster = Cluster::with(&packages[..2]);
        cluster.restore();
        let absent: Vec<_> = late
            .iter()
            .map(|n| cluster.objects.remove(&version_key("db", VERSIONS[*n].0)).unwrap())
            .collect();
        let maps = |cluster: &Cluster| -> Vec<_> {
            cluster.objects.values().filter(|o| o.namespace() == "n").cloned().collect()
        };
        let before = maps(&cluster);
        assert_eq!(before.len(), 5);
        cluster.pass(&owner, usize::MAX);
        absent.into_iter().rev().for_each(|version| cluster.store(version));
        cluster.pass(&owner, usize::MAX);
        assert_eq!(maps(&cluster), before, "{late:?}");
    }
}
