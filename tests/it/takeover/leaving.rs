//! Back to KUDO.

use super::*;
use crate::support::kudo::LAST_APPLIED;

fn assert_unmarked(object: &Value) {
    let metadata = &object["metadata"];
    let marks = ["labels", "annotations"]
        .iter()
        .filter_map(|part| metadata[part].as_object())
        .flat_map(|map| map.keys());
    let finalizers = metadata.items(&["finalizers"]).iter().map(|name| name.text(&[]));
    let davits: Vec<_> =
        marks.map(String::as_str).chain(finalizers).filter(|key| key.starts_with("davit.dev/")).collect();
    assert_eq!(davits, [""; 0], "{}", object.key());
}

pub fn one_instance_is_released_and_taken_again(scene: &Scene) {
    let (lab, family, before) = (&scene.lab, ["shop", "shop-store"], scene.objects());
    let release = |flag: &str| lab.davit(&["release", "--instance", "shop", flag]).ok();
    assert_has(&squeezed(&release("--dry-run")), "release takeover Deployment/shop-web to KUDO");
    let twins = family.map(|name| named_twin(&scene.instance(TEAM, name)).unwrap());
    assert_has(
        &release("--wait"),
        "Instance takeover/shop given back\nInstance takeover/shop-store given back",
    );
    assert_eq!(twins.map(|twin| scene.kudo.api.find(&twin)), [None, None]);
    assert_eq!(
        lab.get("Deployment", "shop-web")["metadata"]["ownerReferences"][0]["uid"],
        scene.instance(TEAM, "shop").uid()
    );
    scene.assert_untouched(&before, &family);

    // No controller sees this edit, and it gets its plan all the same.
    scene.edit(TEAM, "shop", json!({"NOTE": "third"}));
    assert_eq!(
        release("--undo"),
        "Instance/shop is taken over again\nInstance/shop-store is taken over again\n"
    );
    lab.until("ConfigMap", "shop-store-note", |note| note["data"]["v"] == "third of shop");
    family.iter().for_each(|name| drop(scene.settled(TEAM, name, &["deploy"])));
}

pub fn a_release_forgets_no_edit_and_repeats_no_request(scene: &Scene) {
    let key = instance_key(TEAM, "halfway");
    let release = |name: &str, flags: &[&str]| {
        scene.lab.davit(&[&["release", "--instance", name, "--wait"], flags].concat()).ok()
    };
    scene.kudo.api.patch(&key, &annotation("davit.dev/settings", json!("{paused: true}")));
    scene.edit(TEAM, "halfway", json!({"NOTE": "owed"}));
    scene.until(&named_twin(&scene.instance(TEAM, "halfway")).unwrap(), |it| it["spec"]["note"] == "owed");
    ["halfway", "done"].iter().for_each(|name| drop(release(name, &[])));
    scene.kudo.api.patch(&key, &annotation("davit.dev/settings", Value::Null));
    ["halfway", "done"].iter().for_each(|name| drop(release(name, &["--undo"])));
    scene.settled(TEAM, "halfway", &["deploy"]);
    assert_eq!(scene.lab.get("ConfigMap", "halfway-note")["data"]["v"], "owed");
    scene.settled(TEAM, "done", &[]);

    scene.kudo.api.patch(&instance_key(TEAM, "done"), &json!({"spec": {"planExecution": {"uid": "last"}}}));
    scene.settled(TEAM, "done", &["deploy"]);
}

pub fn everything_is_given_back(scene: &Scene) {
    let (lab, before) = (&scene.lab, scene.objects());
    let dry = scene.davit("release kudo --dry-run");
    assert_has(&dry.stderr, "Store/moved in takeover stays Davit's");
    assert_has(&squeezed(&dry.ok()), "takeover busy 4");

    lab.kill();
    scene.davit("release kudo --wait-time 0").fails_with("no controller seems to run");
    assert_eq!(scene.kudo.api.find(&scene.webhook.key()), None);
    lab.start_with(&["--no-default-packages"]);
    let ran = scene.davit("release kudo");
    assert_has(
        &ran.stderr,
        "kubectl scale statefulset kudo-controller-manager -n kudo-elsewhere --replicas=1",
    );
    assert_has(&ran.ok(), "webhook-config restored");
    assert_eq!(scene.davit("release kudo").ok(), "");

    // KUDO would run it again.
    assert_eq!(scene.instance(TEAM, "done")["spec"]["planExecution"], Value::Null);

    let webhook = scene.kudo.api.find(&scene.webhook.key()).unwrap();
    for part in ["/webhooks", "/metadata/annotations"] {
        assert_eq!(webhook.pointer(part), scene.webhook.pointer(part));
    }
    assert_eq!(scene.in_davit_system("ConfigMap"), [""; 0]);
    scene.list("kudo.dev", "OperatorVersion").iter().for_each(assert_unmarked);
    let instances = scene.list("kudo.dev", "Instance");
    for instance in &instances {
        assert_unmarked(instance);
        assert_eq!(instance.items(&["status", "conditions"]).len(), 1, "{instance:#}");
        assert_eq!(
            instance.has_finalizer("kudo.dev.instance.cleanup"),
            instance.label("kudo.dev/operator") == Some("store")
        );
    }
    let names: Vec<_> = instances.iter().map(Object::name).collect();
    for now in scene.assert_untouched(&before, &names) {
        if matches!(now.text(&["kind"]), "Pod" | "PersistentVolumeClaim") {
            continue;
        }
        assert_unmarked(&now);
        // KUDO refuses an object that has other annotations and not this one.
        assert!(now.annotation(LAST_APPLIED).is_some(), "{}", now.key());
        let owners: Vec<_> =
            now.items(&["metadata", "ownerReferences"]).iter().map(|it| it.text(&["uid"])).collect();
        let is_its = |it: &&Value| {
            it.namespace() == now.namespace() && now.label("kudo.dev/instance") == Some(it.name())
        };
        assert_eq!(
            owners,
            instances.iter().filter(is_its).map(Object::uid).collect::<Vec<_>>(),
            "{}",
            now.key()
        );
    }
    assert_eq!(scene.instance(TEAM, "shop-store")["metadata"]["ownerReferences"][0]["name"], "shop");
    // So KUDO can remove what Davit has added.
    for workload in [lab.get("StatefulSet", "edited-db"), lab.get("Deployment", "edited-api")] {
        let record = serde_json::from_str(workload.annotation(LAST_APPLIED).unwrap()).unwrap();
        assert_eq!(variables(&record), ["POD", "EXTRA"]);
    }
    // These no plan of Davit's has applied.
    for name in ["busy-first", "shop.deploy.main.make.make.page"] {
        let (before, now) = (&scene.original[&lab.key("ConfigMap", name)], lab.get("ConfigMap", name));
        for part in ["labels", "annotations", "ownerReferences"] {
            assert_eq!(now["metadata"][part], before["metadata"][part], "{name}");
        }
    }
    assert_eq!(
        scene.list("store.davit.dev", "Store").iter().map(Object::name).collect::<Vec<_>>(),
        ["moved"]
    );
}

pub fn it_is_taken_over_again(scene: &Scene) {
    let before = scene.objects();
    scene.davit("takeover kudo --apply --only-namespace takeover").ok();
    let mut instances = scene.list("kudo.dev", "Instance");
    instances.retain(|instance| instance.namespace() == TEAM);
    instances.iter().for_each(|it| drop(scene.settled(it.namespace(), it.name(), &[])));
    scene.assert_untouched(&before, &instances.iter().map(Object::name).collect::<Vec<_>>());

    scene.edit(TEAM, "halfway", json!({"NOTE": "again"}));
    scene.edit(TEAM, "edited", json!({"EXTRA": null}));
    ["halfway", "edited"].iter().for_each(|name| drop(scene.settled(TEAM, name, &["deploy"])));
    scene.assert_nothing_rolled(&before, &["halfway"]);
    assert_eq!(variables(&scene.lab.get("Deployment", "edited-api")), ["POD"]);

    // What KUDO made goes with its Instance, but for the data and what has no namespace.
    scene.kudo.api.delete(&instance_key(TEAM, "shop"));
    ["shop", "shop-store"]
        .iter()
        .for_each(|name| drop(scene.until(&instance_key(TEAM, name), Value::is_null)));
    let left = scene.objects().into_keys().filter(|key| key.name.contains("shop") && key.kind != "Pod");
    let kept = [
        "ConfigMap/shop-store-farewell",
        "ConfigMap/shop.deploy.main.make.make.page",
        "PersistentVolumeClaim/data-shop-store-db-0",
        "Secret/shop-store-key",
        "Secret/shop.deploy.main.make.make.apitoken",
        "ClusterRole/shop-reader",
    ];
    assert_eq!(left.map(|key| key.to_string()).collect::<Vec<_>>(), kept);
}

/// Whoever tidies up after KUDO means no database by that.
pub fn removing_kudos_crd_loses_nothing(scene: &Scene) {
    let names = ["edited", "halfway"];
    let (before, twins) =
        (scene.objects(), names.map(|name| named_twin(&scene.instance(TEAM, name)).unwrap()));
    scene.lab.kubectl(&["delete", "crd", "instances.kudo.dev", "--wait=false"]).ok();
    for (name, twin) in names.iter().zip(twins) {
        scene.until(&instance_key(TEAM, name), Value::is_null);
        let twin = scene.until(&twin, |it| it.holds("Ready").is_some());
        assert_eq!((twin.annotation("davit.dev/source"), twin.is_terminating()), (None, false));
    }
    scene.assert_untouched(&before, &names);
}
