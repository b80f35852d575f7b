//! Life under Davit.

use super::*;

pub fn plans_change_only_what_they_reach(scene: &Scene) {
    let lab = &scene.lab;
    for name in &scene.corpus {
        let request = json!({"spec": {"planExecution": {"planName": "deploy", "uid": "again"}}});
        scene.kudo.api.patch(&instance_key(OTHER, name), &request);
    }
    scene.edit(TEAM, "shop", json!({"NOTE": "second"}));
    scene.settled(TEAM, "shop", &["deploy"]);
    scene.settled(TEAM, "shop-store", &["deploy"]);
    assert_eq!(lab.get("ConfigMap", "shop-store-note")["data"]["v"], "second of shop");
    scene.corpus.iter().for_each(|name| drop(scene.settled(OTHER, name, &["deploy"])));
    scene.assert_nothing_rolled(&scene.original, &[&["shop", "shop-store"], &scene.corpus[..]].concat());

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
    scene.kudo.api.patch(&key, &json!({"metadata": {"annotations": {"davit.dev/migrate": "typed"}}}));
    let twin = named_twin(&scene.until(&key, |it| it.holds("Released").is_some())).unwrap();
    scene.davit("release kudo").fails_with("the Instance takeover/moved is in a cut-over");
    // The Instance goes only when the garbage collector is done with all that it owns.
    scene
        .lab
        .kubectl(&["delete", "instances.kudo.dev", "moved", "--cascade=foreground", "--timeout=120s"])
        .ok();
    scene.until(&twin, |it| it.holds("Ready").is_some());
    scene.assert_untouched(&scene.original, &["moved"]);
    assert_eq!(scene.runs(&twin).len(), 0);
}
