//! From KUDO's cluster to Davit's.

use davit_api::kudo::settings;

use super::*;
use crate::support::kudo::package_objects;

/// Lets the user `admin` read everything, and write what these rules say.
fn permit(scene: &Scene, rules: &[Value]) {
    let read = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    let object = |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "takers"}});
    let (mut role, mut binding) = (object("ClusterRole"), object("ClusterRoleBinding"));
    role["rules"] = json!([&[read], rules].concat());
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "takers"});
    binding["subjects"] = json!([{"kind": "Group", "name": "takers"}]);
    [role, binding].iter().for_each(|it| drop(runtime().block_on(scene.lab.client().apply(it)).unwrap()));
}

fn as_taker(scene: &Scene, arguments: &str) -> Ran {
    scene.davit(&format!("{arguments} --kubeconfig {}", scene.lab.kubeconfig_of("admin", "takers")))
}

/// It leaves the cluster as it was.
pub fn init_installs_kudos_kinds_where_they_are_lacking(lab: &Lab) {
    lab.davit(&["takeover", "kudo"]).fails_with("KUDO is not installed");
    assert_has(
        &lab.davit(&["init", "--crd-only", "--kudo-namespace", "b", "--kudo-namespace", "a"]).ok(),
        "instances.kudo.dev applied",
    );
    let api = lab.client();
    assert_eq!(api.find(&settings()).unwrap()["data"]["namespaces"], "a, b");
    let crds = ["instances", "operators", "operatorversions"]
        .map(|name| GroupKind::crd().named("", &format!("{name}.kudo.dev")));
    crds.iter().chain([&settings()]).for_each(|key| api.delete(key));
    crds.iter().for_each(|crd| lab.gone(&crd.kind, &crd.name));
}

pub fn the_dry_run_reports_and_blockers_refuse(scene: &Scene) {
    let api = &scene.kudo.api;
    permit(scene, &[]);
    let is_davits = |crd: &Value| crd["spec"]["group"] == "davit.dev";
    let crds =
        || scene.list("apiextensions.k8s.io", "CustomResourceDefinition").into_iter().filter(is_davits);
    crds().for_each(|crd| api.delete(&crd.key()));
    eventually(|| crds().next().map_or(Ok(()), |crd| Err(crd.name().into())));

    let [_, mut rival] = package_objects(batch().path(), OTHER);
    rival["spec"]["appVersion"] = json!("9");
    let mut unloadable = rival.clone();
    (unloadable["metadata"]["name"], unloadable["spec"]["templates"]) = (json!("unloadable"), json!({}));
    [&rival, &unloadable].iter().for_each(|it| drop(Api::create(api, it).unwrap()));

    let note = scene.lab.key("ConfigMap", "moved-note");
    let owned_as = |other: &str| {
        let owners = &scene.original[&scene.lab.key("ConfigMap", other)]["metadata"]["ownerReferences"];
        api.patch(&note, &json!({"metadata": {"ownerReferences": owners}}));
    };
    owned_as("edited-note");

    // One who may only read gets the whole report.
    let report = eventually(|| {
        Some(as_taker(scene, "takeover kudo")).filter(|ran| ran.success).ok_or("no report".into())
    });
    let stop = "kubectl scale statefulset kudo-controller-manager -n kudo-elsewhere --replicas=0";
    let conflict = "takeover/batch-1.0.0: other/batch-1.0.0 is batch 1.0.0 too, and differs in appVersion";
    for expected in [
        "KUDO's manager: running in kudo-elsewhere",
        "Namespaces to trust: other, takeover",
        "other unloadable batch 1.0.0 0 it does not load",
        "takeover shop Idle Shop.shop.davit.dev/shop no plan runs",
        "takeover busy InProgress Batch.batch.davit.dev/busy Davit finishes plan deploy",
        "takeover broken Failed Batch.batch.davit.dev/broken it stalls",
        "takeover shop ClusterRole/shop-reader Rendered",
        "takeover shop Instance/shop-store Child",
        "takeover shop Secret/shop.deploy.main.make.make.apitoken Pipe",
        "takeover shop NetworkPolicy/shop-old Leftover",
        "takeover piping InProgress Shop.shop.davit.dev/piping Davit finishes plan deploy",
        "the Instance takeover/odd: spec.parameters.TYPO",
        stop,
        conflict,
    ] {
        assert_has(&squeezed(&report.stdout), expected);
    }
    assert_has(&report.stderr, "in other or takeover can act as a cluster administrator");
    assert!(!report.stderr.contains("would fail"), "{}", report.stderr);
    assert_has(
        &report.stderr,
        "ConfigMap/moved-note would be blocked, as that belongs to the Instance edited",
    );
    owned_as("moved-note");
    assert_has(&report.stderr, "3 blockers. Nothing was written");

    assert_has(&scene.davit("takeover kudo --apply").fails_with(stop), conflict);
    scene
        .davit("takeover kudo --only-namespace typo")
        .fails_with("the namespace typo has no OperatorVersion");
    scene.davit("release").fails_with("kudo");
    [rival, unloadable].iter().for_each(|it| api.delete(&it.key()));
    ["piping", "odd", "going"].iter().for_each(|name| api.delete(&instance_key(TEAM, name)));

    let pod = GroupKind::new("", "Pod").named("kudo-elsewhere", "kudo-controller-manager-0");
    api.patch(&scene.manager, &json!({"spec": {"replicas": 0}}));
    scene.until(&pod, Value::is_null);
    let spec = json!({"containers": [{"name": "manager", "image": "none"}]});
    let metadata = json!({"name": pod.name, "namespace": pod.namespace});
    scene.lab.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
    scene
        .davit("takeover kudo --apply")
        .fails_with("still stopping; wait until kudo-controller-manager-0 has gone");
    api.delete(&pod);
    scene.until(&pod, Value::is_null);
    assert_eq!((crds().count(), scene.in_davit_system("ConfigMap").len()), (0, 0));
    assert_eq!(api.find(&scene.webhook.key()).unwrap().uid(), scene.webhook.uid());
}

/// A lack of permission stands in for the interruption: each run gets one write further.
pub fn it_goes_on_after_an_interruption_at_each_write(scene: &Scene) {
    const APPLY: &str = "takeover kudo --apply --only-namespace takeover --wait-time 0";
    let rule = |resources: &[&str], verbs: &[&str], names: &[&str]| json!({"apiGroups": ["*"], "resources": resources, "verbs": verbs, "resourceNames": names});
    let stages = [
        (
            rule(&["namespaces", "customresourcedefinitions"], &["*"], &[]),
            r#"cannot create resource "secrets""#,
        ),
        (rule(&["secrets"], &["*"], &[]), r#"configmaps "kudo-webhook" is forbidden"#),
        (
            rule(&["configmaps"], &["*"], &["kudo-webhook"]),
            r#"cannot delete resource "mutatingwebhookconfigurations""#,
        ),
        (rule(&["mutatingwebhookconfigurations"], &["delete"], &[]), "cannot annotate the Instance other/"),
        (
            rule(&["instances"], &["patch"], &["late", "kafka", "cowsay", "zookeeper", "broken"]),
            "cannot annotate the Instance takeover/busy",
        ),
        (rule(&["instances"], &["patch"], &[]), r#"cannot create resource "configmaps""#),
        (rule(&["configmaps"], &["create"], &[]), "no controller seems to run; start `davit controller`"),
    ];
    let mut rules = Vec::new();
    for (stage, (rule, refusal)) in stages.into_iter().enumerate() {
        rules.push(rule);
        permit(scene, &rules);
        let said = eventually(|| {
            let said = as_taker(scene, APPLY).stderr;
            if said.contains(refusal) { Ok(said) } else { Err(said) }
        });
        assert_has(&said, "no controller runs the Instances that are left out: other/");
        if stage == 3 {
            // The webhook has gone, and no Instance has its annotation yet.
            scene.edit(TEAM, "edited", json!({"GREETING": "changed"}));
        }
    }
    assert_eq!(scene.in_davit_system("ConfigMap"), ["kudo", "kudo-webhook"]);
    assert_eq!(scene.in_davit_system("Secret"), [""; 0]);

    // The controller is killed too, in the midst of its claims.
    scene.lab.start_with(&["--no-default-packages"]);
    let is_claimed = |it: &Value| it.label("davit.dev/managed").is_some();
    eventually(|| {
        scene.lab.list("ConfigMap", "").into_iter().find(is_claimed).ok_or("none is claimed".into())
    });
    scene.lab.kill();
    scene.lab.start_with(&["--no-default-packages"]);
    let report = scene.davit("takeover kudo --apply --only-namespace takeover -o json").json();
    for instance in report.items(&["instances"]) {
        assert_eq!(
            instance["state"],
            if instance["namespace"] == TEAM { "TakenOver" } else { "LeftOut" },
            "{instance}"
        );
    }
    assert_eq!(
        (&report["webhook"], &report["namespaces"]),
        (&json!("Saved"), &json!([{"name": TEAM, "named": true}]))
    );
}

pub fn idle_instances_are_untouched(scene: &Scene) {
    let idle = ["shop", "shop-store", "moved"];
    for name in idle {
        let instance = scene.settled(TEAM, name, &[]);
        assert_eq!(
            (instance.generation(), &instance["status"]["planStatus"]["deploy"]["status"]),
            (1, &json!("COMPLETE"))
        );
    }
    let objects = scene.assert_untouched(&scene.original, &idle);
    for object in objects.iter().filter(|it| it.annotation("kudo.dev/plan").is_some()) {
        assert_eq!(object["metadata"]["ownerReferences"], Value::Null, "{}", object.key());
        assert_eq!(object.label("davit.dev/managed"), Some("true"), "{}", object.key());
    }
    assert_eq!(scene.instance(TEAM, "shop-store")["metadata"]["ownerReferences"], Value::Null);
    // The folder is not what KUDO stored, byte for byte, and yet it is that version.
    scene.lab.davit(&["install", store("store").path(), "--skip-instance"]).ok();
}

pub fn plans_go_on_from_where_kudo_left_them(scene: &Scene) {
    let lab = &scene.lab;
    scene.settled(TEAM, "edited", &["deploy"]);
    assert_eq!(lab.get("ConfigMap", "edited-config")["data"]["v"], "changed");
    scene.settled(TEAM, "halfway", &["deploy"]);
    for pod in ["edited-db-", "edited-api-", "halfway-db-", "halfway-api-"] {
        let is_new = |pod: &Value| scene.original.values().all(|old| old.uid() != pod.uid());
        assert!(lab.list("Pod", pod).iter().any(is_new), "{pod} has its old configuration");
    }

    scene.until(&instance_key(TEAM, "going"), Value::is_null);
    assert_eq!(
        lab.list("ConfigMap", "going-").iter().map(Object::name).collect::<Vec<_>>(),
        ["going-farewell"]
    );

    let first = lab.get("ConfigMap", "busy-first");
    scene.until(&instance_key(TEAM, "busy"), |it| {
        it.holds("Reconciling").is_some_and(|c| c.text(&["message"]).contains("busy-work"))
    });
    assert_eq!(lab.find("ConfigMap", "busy-last"), None);
    lab.release("busy-work");
    let busy = scene.settled(TEAM, "busy", &["deploy"]);
    let status = &busy["status"]["planStatus"]["deploy"];
    assert_eq!(
        (&status["status"], &status["uid"]),
        (&json!("COMPLETE"), &busy["spec"]["planExecution"]["uid"])
    );
    assert_eq!(lab.get("Job", "busy-work").uid(), scene.original[&lab.key("Job", "busy-work")].uid());
    assert_eq!((lab.list("Pod", "busy-work").len(), lab.get("ConfigMap", "busy-first")), (1, first));
    lab.get("ConfigMap", "busy-last");

    let broken = scene.until(&instance_key(TEAM, "broken"), |it| it.holds("Stalled").is_some());
    assert_has(broken.holds("Stalled").unwrap().text(&["message"]), "the Job of work has failed");
    assert_eq!(
        (scene.runs(&named_twin(&broken).unwrap()).len(), lab.find("ConfigMap", "broken-last")),
        (0, None)
    );
    scene.edit(TEAM, "broken", json!({"MODE": "ok"}));
    scene.settled(TEAM, "broken", &["deploy"]);
}

pub fn what_was_left_out_follows(scene: &Scene) {
    assert_eq!(named_twin(&scene.instance(OTHER, "late")), None);
    let crd = || scene.kudo.api.find(&davit_api::kudo::instance_crd()).unwrap();
    let before = crd();
    scene.davit("init --crd-only --kudo-namespace a,b").fails_with(r#""a,b" is not a namespace's name"#);
    assert_has(&scene.davit("init --crd-only --kudo-namespace spare").ok(), "ConfigMap/kudo applied");
    assert_eq!(crd(), before);

    assert_has(&scene.davit("takeover kudo --apply").ok(), "Instance other/late taken over");
    assert_eq!(scene.kudo.api.find(&settings()).unwrap()["data"]["namespaces"], "other, spare, takeover");
    scene.settled(OTHER, "late", &["deploy"]);
    scene.corpus.iter().for_each(|name| drop(scene.settled(OTHER, name, &[])));
    scene.assert_nothing_rolled(&scene.original, &["late"]);
    scene.assert_untouched(&scene.original, &scene.corpus);
}
