use std::sync::Arc;

use davit_api::Object;
use serde_json::{Value, json};

use super::fake::{Cluster, INVALID, STUCK, owner, package};

fn cluster() -> Cluster {
    let versions =
        [("1.0.0", &[][..]), ("2.0.0", &["update"]), ("3.0.0", &["update", "upgrade", "rollback"])];
    Cluster::with(&versions.map(|(version, plans)| Arc::new(package(version, plans))))
}

fn on(major: u8, mut spec: Value) -> Value {
    spec.set(&["davit", "version"], format!("{major}.0.0"));
    spec
}

#[test]
fn edits_select_these_plans() {
    let none = || json!({});
    for (edits, expected) in [
        (vec![json!({"b": 1})], "deploy"),
        (vec![none(), json!({"a": 1})], "deploy, deploy"),
        (vec![on(2, none()), on(2, json!({"a": 1}))], "deploy, update"),
        (vec![none(), json!({"a": 0, "b": "0"})], "deploy"),
        (vec![none(), json!({"c": 1, "b": 1, "a": 1})], "deploy, b, c, deploy"),
        (vec![none(), on(2, none()), on(3, none())], "deploy, update, upgrade"),
        (vec![on(2, none()), on(1, none())], "deploy, deploy"),
        (vec![on(3, none()), on(2, none())], "deploy, rollback, update"),
        // Taking the pin away is no reason to move.
        (vec![on(2, none()), none()], "deploy"),
        // A trigger still runs when its parameter changes along with the version.
        (vec![none(), on(3, json!({"b": 1}))], "deploy, upgrade, b"),
        // What a run wrote before it was replaced is put right, even if the spec is back where it was.
        (vec![none(), json!({"a": STUCK}), none()], "deploy, deploy Superseded, deploy"),
        (
            vec![none(), on(3, json!({"a": STUCK})), on(1, none())],
            "deploy, upgrade Superseded, rollback, deploy",
        ),
        // A run that wrote nothing leaves nothing to put right.
        (vec![none(), json!({"disk": 1, "a": 1}), none()], "deploy, never Superseded"),
        (
            vec![none(), on(2, json!({"disk": 1, "a": INVALID})), on(2, none())],
            "deploy, update Failed, update",
        ),
        // Keeping the old default across an upgrade is no edit, even after a first try without it.
        (vec![none(), on(2, json!({"disk": "1.0.0"}))], "deploy, update"),
        (
            vec![none(), on(2, json!({"a": STUCK})), on(2, json!({"disk": "1.0.0"}))],
            "deploy, update Superseded, update",
        ),
        // A plan that has finished does not run again for a later edit, and one that failed is still owed.
        (
            vec![none(), json!({"b": 1, "a": STUCK}), json!({"b": 1, "a": 2})],
            "deploy, b, deploy Superseded, deploy",
        ),
        (vec![none(), json!({"c": INVALID}), json!({"c": INVALID, "b": 1})], "deploy, c Failed, b, c Failed"),
        (
            vec![json!({"a": INVALID}), json!({"a": INVALID, "davit": {"deletionPolicy": "Delete"}})],
            "deploy Failed",
        ),
    ] {
        let mut cluster = cluster();
        for spec in &edits {
            cluster.edit(spec.clone());
            cluster.settle();
        }
        assert_eq!(cluster.history().join(", "), expected, "{edits:?}");
    }
}

#[test]
fn another_plans_success_does_not_hide_a_failure() {
    let mut cluster = cluster();
    cluster.edit(json!({"a": INVALID}));
    for request in ["", "c@1", "deploy@2"] {
        cluster.request(request);
        assert!(
            cluster.instance().holds("Stalled").unwrap().text(&["message"]).starts_with("plan deploy failed")
        );
    }
    assert_eq!(cluster.history(), ["deploy Failed", "c", "deploy Failed"]);
}

#[test]
fn history_is_bounded_but_keeps_the_runs_that_the_inventory_names() {
    let mut cluster = cluster();
    for n in 0..30 {
        cluster.edit(json!({"c": n}));
        cluster.settle();
    }
    assert_eq!(cluster.history(), [&["deploy"][..], &["c"; 20]].concat());
}

#[test]
fn a_restored_cluster_runs_nothing_again() {
    let mut cluster = cluster();
    for spec in [json!({}), json!({"a": 1})] {
        cluster.edit(spec);
        cluster.settle();
    }
    let template = cluster.get("apps", "Deployment", "app")["spec"].clone();
    for mut object in std::mem::take(&mut cluster.objects).into_values() {
        object.unset(&["status"]);
        cluster.store(object);
    }
    cluster.log.clear();
    cluster.settle();
    assert!(cluster.instance().holds("Ready").is_some());
    assert!(cluster.log.iter().all(|action| action.key == owner().key), "{:?}", cluster.log);
    assert_eq!(
        (cluster.history().join(", "), &cluster.get("apps", "Deployment", "app")["spec"]),
        ("deploy, deploy".into(), &template)
    );

    // As `kubectl replace` would leave it. No run has its new UID.
    let mut replaced = cluster.instance().clone();
    replaced.unset(&["metadata", "annotations"]);
    cluster.store(replaced);
    cluster.settle();
    assert!(cluster.log.iter().all(|action| action.key == owner().key), "{:?}", cluster.log);
}

#[test]
fn returning_from_a_rollback_that_was_cut_short_puts_the_version_right() {
    let mut cluster = cluster();
    cluster.edit(on(3, json!({})));
    cluster.settle();
    cluster.edit(on(1, json!({})));
    cluster.pass(&owner(), usize::MAX);
    cluster.edit(on(3, json!({})));
    cluster.settle();
    assert_eq!(cluster.history(), ["deploy", "rollback Superseded", "upgrade"]);
}

#[test]
fn what_a_requested_plan_wrote_past_a_failure_is_put_right() {
    let mut cluster = cluster();
    for spec in [json!({}), json!({"b": INVALID, "a": 1})] {
        cluster.edit(spec);
        cluster.settle();
    }

    cluster.request("deploy@2");
    assert_eq!(cluster.get("", "ConfigMap", "a")["data"]["v"], "1");
    cluster.edit(json!({}));
    cluster.settle();
    assert_eq!(cluster.get("", "ConfigMap", "a")["data"]["v"], "0");
}

#[test]
fn losing_the_runs_and_the_objects_starts_no_deploy() {
    let mut cluster = cluster();
    cluster.edit(json!({}));
    cluster.settle();
    cluster.objects.retain(|key, _| key.namespace.is_empty() || *key == owner().key);
    cluster.settle();
    assert!(cluster.history().is_empty() && cluster.instance().holds("Stalled").is_some());
}

#[test]
fn replacing_the_instance_after_idle_restarts_restarts_nothing() {
    let mut cluster = cluster();
    cluster.edit(json!({}));
    cluster.settle();
    for value in ["by hand", "again"] {
        let mut config = cluster.get("", "ConfigMap", "a").clone();
        config.set(&["data", "v"], value);
        cluster.store(config);
        cluster.settle();
    }
    let mut instance = cluster.instance().clone();
    instance.unset(&["metadata", "annotations"]);
    cluster.store(instance);
    cluster.settle();
    assert_eq!(cluster.get("apps", "Deployment", "app").generation(), 3);
}

#[test]
fn a_new_instance_rolls_what_an_orphaned_one_left_only_for_a_change() {
    let mut cluster = cluster();
    for (value, generation) in [(0, 1), (0, 1), (1, 2)] {
        cluster.edit(json!({"a": value, "davit": {"deletionPolicy": "Orphan"}}));
        cluster.settle();
        assert_eq!(cluster.get("apps", "Deployment", "app").generation(), generation);
        cluster.delete(&owner().key);
        cluster.settle();
    }
}
