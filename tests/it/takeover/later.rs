//! Life under Davit.

use davit_api::Ledger;
use davit_api::ledger::Entry;

use super::*;

pub fn plans_change_only_what_they_reach(scene: &Scene) {
    let lab = &scene.lab;
    for (namespace, name) in scene.corpus.iter().map(|name| (OTHER, *name)).chain([(TEAM, "done")]) {
        let request = json!({"spec": {"planExecution": {"planName": "deploy", "uid": "again"}}});
        scene.kudo.api.patch(&instance_key(namespace, name), &request);
    }
    // Its Job has succeeded, and KUDO would not run it again.
    scene.settled(TEAM, "done", &["deploy"]);
    scene.edit(TEAM, "shop", json!({"NOTE": "second"}));
    scene.settled(TEAM, "shop", &["deploy"]);
    scene.settled(TEAM, "shop-store", &["deploy"]);
    assert_eq!(lab.get("ConfigMap", "shop-store-note")["data"]["v"], "second of shop");
    scene.corpus.iter().for_each(|name| drop(scene.settled(OTHER, name, &["deploy"])));
    scene.assert_nothing_rolled(
        &scene.original,
        &[&["shop", "shop-store", "done"], &scene.corpus[..]].concat(),
    );

    scene.edit(TEAM, "edited", json!({"DEBUG": "false", "EXTRA": "1"}));
    scene.settled(TEAM, "edited", &["deploy", "deploy"]);
    for workload in [lab.get("StatefulSet", "edited-db"), lab.get("Deployment", "edited-api")] {
        let template = &workload["spec"]["template"];
        assert_eq!(template.annotation("example.com/debug"), None);
        assert_eq!(variables(&workload), ["POD", "EXTRA"]);
    }
}

pub fn a_cut_over_loses_nothing(scene: &Scene) {
    let key = instance_key(TEAM, "moved");
    scene.kudo.api.patch(&key, &annotation("davit.dev/migrate", json!("typed")));
    let twin = named_twin(&scene.until(&key, |it| it.holds("Released").is_some())).unwrap();
    scene.davit("release kudo").fails_with("the Instance takeover/moved is in a cut-over");
    // The Instance goes only when the garbage collector is done with all that it owns.
    scene
        .lab
        .kubectl(&["delete", "instances.kudo.dev", "moved", "--cascade=foreground", "--timeout=120s"])
        .ok();
    let live = scene.until(&twin, |it| it.holds("Ready").is_some());
    // No run holds a copy of the ledger that this takes away.
    let mut bare = live.clone();
    bare["metadata"] = json!({"name": twin.name, "namespace": twin.namespace});
    scene.lab.kubectl(&["replace", "-f", &scene.lab.file("bare.json", &bare.to_string())]).ok();
    let ledger = |it: &Value| {
        Ledger::read(it, &Owner { operator: "store".into(), key: twin.clone() })
            .unwrap()
            .map(|it| it.inventory)
    };
    scene.until(&twin, |it| ledger(it) == ledger(&live) && it.holds("Ready").is_some());
    let entries = ledger(&live).unwrap();
    let is_its_claim = |entry: &Entry| entry.volumes.contains_key("data-moved-db-0");
    assert!(entries.iter().any(is_its_claim), "{entries:#?}");
    scene.assert_untouched(&scene.original, &["moved"]);
    assert_eq!(scene.runs(&twin).len(), 0);
}
