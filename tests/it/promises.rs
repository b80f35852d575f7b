//! The promises of the design that concern every instance. Promise 3 has `crashes` to itself.

use crate::support::*;

fn application(lab: &Lab, version: &str) -> Package {
    lab.package(version)
        .parameter("name: TEXT, default: a")
        .parameter("name: MODE, default: ok")
        .parameter("name: ID, default: fixed, immutable: true")
        .template("config", &config_map("config", "{{ .Params.TEXT }}"))
        .template(
            "app",
            &deployment(
                "app",
                "{{ .Params.MODE }}",
                "envFrom: [{configMapRef: {name: \"{{ .Name }}-config\"}}]",
                "",
            ),
        )
        .template("check", &job("check", "ok"))
        .plan("deploy", &["config", "app", "check"])
}

#[test]
fn promise_1_the_controller_never_writes_a_spec() {
    let lab = Lab::new("own-spec");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({"text": 5}));
    let instance = lab.ready("a");
    assert_eq!((&instance["spec"], instance.generation()), (&json!({"text": 5}), 1));
    for (kind, name) in [("ownspec", "a"), ("operator", "own-spec"), ("operatorversion", "own-spec-1.0.0")] {
        let object = lab.kubectl(&["get", kind, name, "-o", "json", "--show-managed-fields"]).json();
        let ours: Vec<_> =
            object.items(&["metadata", "managedFields"]).iter().filter(|f| f["manager"] == "davit").collect();
        assert!(
            !ours.is_empty() && ours.iter().all(|fields| fields["fieldsV1"]["f:spec"].is_null()),
            "{object:#}"
        );
    }
}

#[test]
fn promise_2_a_fix_replaces_a_stuck_deploy() {
    let lab = Lab::new("stuck-deploy");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({"mode": "hold"}));
    lab.waiting("a", "plan deploy, step main/app: Deployment/a-app: 0 of 1 replicas ready");
    lab.put("a", json!({"mode": "ok"}));
    lab.ready("a");
    assert_eq!(lab.history("a"), ["deploy Superseded", "deploy"]);
}

#[test]
fn promise_2_a_fix_reaches_a_stateful_set_that_is_stuck_on_a_broken_pod() {
    let lab = Lab::new("stuck-set");
    let set = deployment("db", "{{ .Params.MODE }}", "", "").replace("Deployment", "StatefulSet");
    let package = lab.package("1.0.0").parameter("name: MODE").parameter("name: REPLICAS, default: 2");
    lab.install(&package.template("db", &set).plan("deploy", &["db"]));
    let mut first = None;
    for broken_pod in ["a-db-0", "a-db-1"] {
        lab.put("a", json!({"mode": "fail"}));
        lab.until("Pod", broken_pod, |pod| pod.annotation("sandbox.davit.dev/simulate") == Some("fail"));
        lab.put("a", json!({"mode": "ok"}));
        lab.ready("a");
        let pod = lab.get("Pod", "a-db-0").uid().to_owned();
        assert_eq!(
            *first.get_or_insert(pod.clone()),
            pod,
            "the member that the bad change never reached stays up"
        );
    }
}

#[test]
fn promise_2_an_edit_made_while_the_controller_is_down_runs_the_right_plan() {
    let lab = Lab::new("while-down");
    let package = lab
        .package("1.0.0")
        .parameter("name: A, default: 0, trigger: first")
        .parameter("name: B, default: 0, trigger: second");
    let package = package
        .template("a", &config_map("a", "{{ .Params.A }}"))
        .template("b", &config_map("b", "{{ .Params.B }}"));
    lab.install(&package.plan("deploy", &["a+b"]).plan("first", &["a"]).plan("second", &["b"]));
    lab.put("x", json!({}));
    lab.ready("x");
    lab.kill();
    lab.put("x", json!({"a": 1}));
    lab.put("x", json!({"b": 2}));
    lab.start();
    lab.ready("x");
    assert_eq!(lab.history("x"), ["deploy", "second"]);
    assert_eq!(lab.get("ConfigMap", "x-b")["data"]["v"], "2");
}

#[test]
fn promise_2_git_alone_converges_in_any_order() {
    for (n, order) in [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2], [0, 2, 3, 1]].into_iter().enumerate() {
        let lab = Lab::new(&format!("any-order{n}"));
        let manifests = |version| {
            offline(&["package", "manifest", application(&lab, version).path(), "-o", "json"]).json()
        };
        let (old, new) = (manifests("1.0.0"), manifests("2.0.0"));
        let instance = lab.manifest("a", json!({"text": "git", "davit": {"version": "1.0.0"}}));
        let objects = [&old["items"][0], &old["items"][1], &new["items"][1], &instance];
        // An instance cannot be stored before its kind exists, so it is applied again, as a GitOps tool would.
        let pending: Vec<_> = order
            .iter()
            .map(|i| objects[*i].to_string())
            .filter(|object| !lab.apply(object).success)
            .collect();
        for object in pending {
            eventually(|| Some(lab.apply(&object)).filter(|ran| ran.success).ok_or("refused".into()));
        }
        assert_eq!(lab.ready("a")["status"]["version"], "1.0.0");
        assert_eq!(lab.history("a"), ["deploy"]);
    }
}

#[test]
fn promise_4_a_settled_cluster_gets_no_writes_even_across_a_restart() {
    let lab = Lab::new("quiet");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("works", json!({}));
    lab.put("broken", json!({"davit": {"version": "9.9.9"}}));
    lab.ready("works");
    lab.put("works", json!({"text": "b"}));
    lab.ready("works");
    lab.stalled("broken", "version 9.9.9 of quiet is not installed; these are: 1.0.0");
    lab.event("VersionMissing", "9.9.9");
    eventually(|| {
        let finished =
            lab.list("Event", "works").iter().filter(|event| event["reason"] == "PlanFinished").count();
        (finished == 2).then_some(()).ok_or(format!("{finished} Events"))
    });

    // Once a later instance has come and gone through the queue, the others have had their passes.
    let sentinel = |name: &str| {
        lab.kubectl(&["label", "quiet", "works", "broken", &format!("poke={name}"), "--overwrite"]).ok();
        lab.put(name, json!({}));
        lab.ready(name);
    };
    let foreign = |writes: Vec<String>| -> Vec<String> {
        let created = |write: &String| {
            write.starts_with("create") && (write.contains("/events") || write.contains("/planexecutions"))
        };
        writes.into_iter().filter(|write| !write.contains("/sentinel") && !created(write)).collect()
    };
    let others = || {
        lab.list("PlanExecution", "").into_iter().chain(lab.list("Event", "")).filter(|o| {
            !o.name().starts_with("sentinel") && (o["kind"] != "Event" || o["source"]["component"] == "davit")
        })
    };
    let before = (foreign(lab.writes()), others().collect::<Vec<_>>());
    assert!(
        before.0.iter().any(|write| write.contains("deployments/works-app")),
        "the audit log sees the controller"
    );
    sentinel("sentinel-1");
    lab.kill();
    lab.start();
    sentinel("sentinel-2");
    assert_eq!((foreign(lab.writes()), others().collect::<Vec<_>>()), before);
}

#[test]
fn promise_8_status_is_true() {
    let lab = Lab::idle("true-status");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({}));
    assert_eq!(lab.get("instance", "a")["status"], json!({"observedGeneration": -1}));
    lab.start();
    lab.ready("a");

    lab.kill();
    lab.put("a", json!({"mode": "hold"}));
    assert!(!lab.kubectl(&["wait", "--for=condition=Ready", "truestatus/a", "--timeout=0"]).success);
    assert_has(&lab.davit(&["get", "instances"]).ok(), "Unknown");
    lab.start();
    // Whenever the status is about the new generation, it does not say Ready, and it says why.
    lab.until("instance", "a", |instance| {
        let ready = instance.condition("Ready").unwrap();
        let current = instance["status"]["observedGeneration"] == 2;
        assert_eq!(ready["observedGeneration"], instance["status"]["observedGeneration"]);
        assert!(!current || ready["status"] == "False" && ready["message"] != "", "{instance:#}");
        current && ready.text(&["message"]).contains("Deployment/a-app: 1 old replica still to stop")
    });
    lab.release("a-app");
    lab.ready("a");

    // With no plan running, it follows the health of what stands.
    lab.kubectl(&["annotate", "pods", "-l", "app=a-app", "sandbox.davit.dev/simulate=fail"]).ok();
    lab.waiting("a", "Deployment/a-app: 0 of 1 replicas ready");
    lab.release("a-app");
    lab.ready("a");
    // While it is paused nothing is repaired, so the loss stays to be seen.
    lab.davit(&["pause", "--instance", "a"]).ok();
    lab.ready("a");
    lab.kubectl(&["delete", "configmap", "a-config"]).ok();
    assert!(lab.waiting("a", "ConfigMap/a-config is missing").holds("Ready").is_none());
    lab.davit(&["resume", "--instance", "a"]).ok();
    lab.ready("a");
}

#[test]
fn no_plan_runs_again_when_the_instance_or_its_history_is_replaced() {
    let lab = Lab::new("replaced");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({}));
    lab.ready("a");
    lab.install(&application(&lab, "2.0.0"));
    lab.kubectl(&[
        "patch",
        "operator",
        "replaced",
        "--type=merge",
        "-p",
        r#"{"spec": {"defaultVersion": "2.0.0"}}"#,
    ])
    .ok();
    let job = lab.get("Job", "a-check");

    lab.kubectl(&["replace", "-f", &lab.file("a.json", &lab.manifest("a", json!({})).to_string())]).ok();
    let instance = lab.until("instance", "a", |instance| instance.has_finalizer("davit.dev/cleanup"));
    assert_eq!(
        (instance.annotation("davit.dev/version"), lab.history("a")),
        (Some("1.0.0"), vec!["deploy".into()])
    );

    lab.kubectl(&["delete", "planexecutions", "--all"]).ok();
    lab.until("instance", "a", |instance| instance["status"]["plan"].is_null());
    assert_eq!(lab.ready("a")["status"]["version"], "1.0.0");
    assert_eq!((lab.get("Job", "a-check").uid(), lab.history("a")), (job.uid(), vec![]));
}

#[test]
fn an_exported_manifest_deploys_again_under_its_own_name_or_another() {
    let lab = Lab::new("exported");
    lab.install(&application(&lab, "1.0.0"));
    lab.put("a", json!({}));
    let mut exported = lab.ready("a");
    lab.davit(&["uninstall", "--instance", "a", "--wait"]).ok();
    exported.unset(&["metadata", "resourceVersion"]);
    for name in ["a", "b"] {
        exported.set(&["metadata", "name"], name);
        lab.create(&exported);
        lab.ready(name);
        assert_eq!(lab.history(name), ["deploy"]);
    }
}
