//! Seeded histories of a generic Instance and its twin, with a crash after any write of either.

use std::sync::Arc;

use davit_api::generic::{Form, RELEASED};
use davit_api::{GroupKind, Object, Owner, Run, marks};
use serde_json::{Value, json};

use super::fake::{Cluster, owner, package};
use super::histories::Dice;
use crate::admission::{Write, review};
use crate::{Verb, World};

fn bridge() -> Owner {
    Owner::bridged(Form::Davit.beside(&owner().key))
}

fn cluster() -> Cluster {
    let mut cluster = Cluster::with(&[Arc::new(package("1.0.0", &["cleanup"]))]);
    let mut crd = cluster.objects[&GroupKind::crd().named("", "dbs.db.davit.dev")].clone();
    crd["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
    cluster.store(crd);
    cluster.store(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}}));
    cluster.store(json!({
        "apiVersion": "davit.dev/v1", "kind": "Instance", "metadata": {"namespace": "n", "name": "x"}, "spec": {"operator": "db"},
    }));
    cluster
}

fn change(cluster: &mut Cluster, who: &Owner, edit: impl FnOnce(&mut Value)) {
    if let Some(mut object) = cluster.objects.get(&who.key).cloned() {
        edit(&mut object);
        cluster.store(object);
    }
}

fn settle(cluster: &mut Cluster) {
    for _ in 0..20 {
        let before = cluster.log.len();
        cluster.pass(&bridge(), usize::MAX);
        cluster.settle();
        if cluster.log.len() == before {
            return;
        }
    }
    panic!("the bridge and the twin never rest: {:#?}", cluster.log.last());
}

fn stumble(cluster: &mut Cluster, dice: &mut Dice) {
    match dice.roll(3) {
        0 => cluster.pass(&bridge(), dice.roll(4)),
        1 => cluster.pass(&owner(), dice.roll(8)),
        _ => drop(cluster.tick()),
    }
}

fn has_lost_an_object(cluster: &Cluster) -> bool {
    let deletions = cluster.log.iter().filter(|action| matches!(action.verb, Verb::Delete { .. }));
    deletions.map(|action| action.key.kind.as_str()).any(|kind| ["ConfigMap", "Deployment"].contains(&kind))
}

#[test]
fn admission_warns_of_a_taken_name_that_the_cache_has_yet_to_see() {
    let mut cluster = cluster();
    cluster.edit(json!({}));
    let write = Write { crd: String::new(), object: cluster.objects[&bridge().key].clone(), old: None };
    let mut world = World::default();
    world.put(&owner().key, None);
    let answer = loop {
        match review(&world, &write) {
            Ok(answer) => break answer,
            Err(need) => cluster.observe(&mut world, need),
        }
    };
    assert_eq!(answer.warning.as_deref(), Some("Db/x already exists, and is not its twin"));
}

#[test]
fn whatever_befalls_the_twin_the_instance_decides() {
    for seed in 0..60 {
        let (mut dice, mut cluster) = (Dice(seed), cluster());
        for _ in 0..40 {
            let value = dice.roll(3);
            match dice.roll(12) {
                0 => change(&mut cluster, &bridge(), |it| it["spec"]["arguments"] = json!({"A": value})),
                1 => change(&mut cluster, &bridge(), |it| it["spec"]["arguments"] = json!({"TYPO": value})),
                2 => change(&mut cluster, &owner(), |it| it["spec"]["a"] = json!("direct")),
                3 => cluster.delete(&owner().key),
                4 => settle(&mut cluster),
                _ => stumble(&mut cluster, &mut dice),
            }
        }
        change(&mut cluster, &bridge(), |it| it["spec"]["arguments"] = json!({"A": "last"}));
        settle(&mut cluster);
        let story = format!("seed {seed}: {:?}\n{:#}", cluster.history(), cluster.objects[&bridge().key]);
        assert!(cluster.objects[&bridge().key].holds("Ready").is_some(), "{story}");
        assert_eq!(cluster.get("", "ConfigMap", "a")["data"]["v"], "last", "{story}");
        let runs = cluster
            .log
            .iter()
            .filter_map(|action| if let Verb::Create(it) = &action.verb { Run::read(it) } else { None });
        let mut names = Vec::new();
        for run in runs {
            assert!(
                run.spec.inputs.arguments.get("A") != Some(&json!("direct")) && run.spec.plan == "deploy",
                "{story}"
            );
            assert!(!names.contains(&run.name), "{} ran twice; {story}", run.name);
            names.push(run.name);
        }
        assert!(!has_lost_an_object(&cluster), "{story}");

        // Half of them are cut over, without waiting for the first step to be reported.
        let is_cut_over = seed % 2 == 0;
        if is_cut_over {
            change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
            stumble(&mut cluster, &mut dice);
        }
        cluster.delete(&bridge().key);
        (0..6).for_each(|_| stumble(&mut cluster, &mut dice));
        settle(&mut cluster);
        assert!(!cluster.objects.contains_key(&bridge().key), "{story}");
        if is_cut_over {
            assert!(
                !has_lost_an_object(&cluster) && cluster.instance().annotation(marks::SOURCE).is_none(),
                "{story}"
            );
        } else {
            assert!(cluster.objects.keys().all(|key| key.namespace.is_empty()), "{story}");
        }
    }
}

#[test]
fn the_first_step_of_a_cut_over_can_be_undone() {
    let mut cluster = cluster();
    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
    settle(&mut cluster);
    assert!(
        cluster.objects[&bridge().key].holds(RELEASED).is_some()
            && cluster.instance().holds("Ready").is_some()
    );

    change(&mut cluster, &bridge(), |it| {
        it.unset(&["metadata", "annotations", marks::MIGRATE]);
        it["spec"]["arguments"] = json!({"A": 1});
    });
    settle(&mut cluster);
    assert!(cluster.objects[&bridge().key].condition(RELEASED).is_none());
    assert_eq!(cluster.instance()["spec"], json!({"a": 1}));
}

#[test]
fn removing_the_crd_of_instances_removes_no_twin() {
    let mut cluster = cluster();
    settle(&mut cluster);
    let metadata =
        json!({"name": "instances.davit.dev", "deletionTimestamp": "now", "finalizers": ["cleanup"]});
    cluster.store(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata}));
    cluster.delete(&bridge().key);
    settle(&mut cluster);
    assert!(!cluster.objects.contains_key(&bridge().key) && !has_lost_an_object(&cluster));
    assert!(cluster.instance().holds("Ready").is_some());
}

fn settled() -> Cluster {
    let mut cluster = cluster();
    settle(&mut cluster);
    cluster
}

/// The reason and the message of a condition of the Instance's.
fn said(cluster: &Cluster, condition: &str) -> String {
    let said = cluster.objects[&bridge().key].holds(condition).cloned().unwrap_or_default();
    format!("{}: {}", said.text(&["reason"]), said.text(&["message"]))
}

#[test]
fn a_pause_and_a_deletion_policy_count_beside_a_bad_argument() {
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| {
        it["spec"] =
            json!({"operator": "db", "arguments": {"TYPO": 1}, "paused": true, "deletionPolicy": "Orphan"});
    });
    settle(&mut cluster);
    assert!(said(&cluster, "Stalled").contains("TYPO"));
    assert_eq!(cluster.instance()["spec"], json!({"davit": {"paused": true, "deletionPolicy": "Orphan"}}));

    // The twin's own pass comes first, and must not act on the policy that it has.
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| {
        it["spec"] = json!({"operator": "db", "arguments": {"TYPO": 1}, "deletionPolicy": "Orphan"});
    });
    [bridge(), owner()].iter().for_each(|it| cluster.delete(&it.key));
    cluster.settle();
    settle(&mut cluster);
    assert!(!cluster.objects.contains_key(&bridge().key) && !has_lost_an_object(&cluster));
}

#[test]
fn a_misspelt_first_step_holds_the_deletion_that_follows() {
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "Typed"));
    settle(&mut cluster);
    assert!(said(&cluster, "Stalled").contains(r#"must be typed, not "Typed""#));
    cluster.delete(&bridge().key);
    settle(&mut cluster);
    assert!(cluster.objects.contains_key(&bridge().key) && !has_lost_an_object(&cluster));

    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
    settle(&mut cluster);
    assert!(!cluster.objects.contains_key(&bridge().key) && !has_lost_an_object(&cluster));
    assert!(cluster.instance().holds("Ready").is_some());
}

#[test]
fn reverting_the_second_step_loses_nothing() {
    let mut manifest = cluster().objects[&bridge().key].clone();
    manifest.annotate(marks::MIGRATE, "typed");
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
    settle(&mut cluster);
    cluster.delete(&bridge().key);
    settle(&mut cluster);

    cluster.store(manifest);
    cluster.delete(&owner().key);
    cluster.settle();
    settle(&mut cluster);
    assert!(!has_lost_an_object(&cluster) && cluster.instance().holds("Ready").is_some());
    assert_eq!((cluster.instance().is_terminating(), cluster.history()), (false, vec!["deploy".into()]));
}

#[test]
fn an_edit_after_the_first_step_is_said_to_be_ignored() {
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
    settle(&mut cluster);
    change(&mut cluster, &bridge(), |it| it["spec"]["arguments"] = json!({"A": 1}));
    settle(&mut cluster);
    assert!(said(&cluster, "Stalled").starts_with("Ignored: "));
    assert_eq!(cluster.history(), ["deploy"]);
}

#[test]
fn the_deleted_twin_of_a_stalled_instance_stays_to_clean_up() {
    let mut cluster = settled();
    change(&mut cluster, &bridge(), |it| it["spec"]["arguments"] = json!({"TYPO": 1}));
    cluster.delete(&owner().key);
    settle(&mut cluster);
    assert!(cluster.instance().is_terminating() && !has_lost_an_object(&cluster));
    cluster.delete(&bridge().key);
    settle(&mut cluster);
    assert!(cluster.objects.keys().all(|key| key.namespace.is_empty()), "{:#?}", cluster.objects.keys());
}

#[test]
fn a_twin_that_was_made_anew_keeps_its_runs_through_a_replace() {
    let mut cluster = settled();
    cluster.delete(&owner().key);
    settle(&mut cluster);
    change(&mut cluster, &bridge(), |it| it.annotate(marks::MIGRATE, "typed"));
    cluster.delete(&bridge().key);
    settle(&mut cluster);
    let before = cluster.log.len();
    change(&mut cluster, &owner(), |it| drop(it.unset(&["metadata", "annotations"])));
    settle(&mut cluster);
    assert!(
        cluster.log[before..].iter().all(|action| action.key == owner().key),
        "{:#?}",
        &cluster.log[before..]
    );
    assert!(cluster.instance().holds("Ready").is_some());
}
