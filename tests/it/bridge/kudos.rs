use davit_api::marks;

use super::*;

const FORM: Form = Form::Kudo;

fn import(lab: &Lab, namespace: &str, name: &str, text: &str) {
    until(lab, &version_key(namespace, name), |it| {
        it.annotation(marks::IMPORT).is_some_and(|said| said.contains(text))
    });
}

#[test]
fn kudos_manifests_converge_in_any_order_and_stay_as_they_are() {
    let lab = Lab::new("gitops");
    let other = "gitops-other";
    lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}}));
    name_namespace(&lab, other);
    let spec = json!({
        "operatorVersion": {"name": "gitops-9-1.0.0"},
        "parameters": {"COUNT": "02", "LOUD": "True"},
        "planExecution": {"planName": "poke"},
    });
    let manifest = instance(&lab, FORM, "a", spec.clone());
    let [operator, version] = kudo_package(&lab, &lab.name, "1.0.0", "hello");

    put(&lab, &manifest);
    says(&lab, FORM, "a", "Stalled", "there is no OperatorVersion gitops-9-1.0.0 in gitops");
    put(&lab, &operator);
    put(&lab, &version);
    says(&lab, FORM, "a", "Reconciling", "waits for an administrator to name its namespace");
    import(&lab, &lab.name, "gitops-9-1.0.0", "NotImported");
    assert!(
        lab.find("OperatorVersion", "gitops-1.0.0").is_none() && lab.find("Operator", "gitops").is_none()
    );

    name_namespace(&lab, &lab.name);
    let key = manifest.key();
    let plan = |instance: &Value, name: &str| instance["status"]["planStatus"][name].clone();
    until(&lab, &key, |instance| plan(instance, "poke")["status"] == "COMPLETE");
    let ready = says(&lab, FORM, "a", "Ready", "ResourcesReady");
    assert_eq!(
        plan(&ready, "deploy")["phases"],
        json!([{"name": "main", "status": "COMPLETE", "steps": [{"name": "all", "status": "COMPLETE"}]}])
    );
    assert_eq!(lab.get("Operator", "gitops")["spec"]["description"], "Greets");
    // Templates see the very text that they saw under KUDO.
    assert_eq!(config(&lab, "a"), "hello 02 True");
    import(&lab, &lab.name, "gitops-9-1.0.0", "Imported");

    let all = [&manifest, &operator, &version];
    let file = lab.file("all.yaml", &all.map(davit_yaml::to_string).join("---\n"));
    for flags in [&["--server-side=false"][..], &["--server-side", "--field-manager=gitops"]] {
        for _ in 0..2 {
            lab.kubectl(&[&["apply", "-f", &file], flags].concat()).ok();
        }
        assert_eq!(lab.kubectl(&[&["diff", "-f", &file], flags].concat()).ok(), "");
    }
    lab.kill();
    let before = lab.writes().len();
    lab.start();
    // Once the controller has answered this, it has looked at the rest.
    let [_, clash] = kudo_package(&lab, other, "1.0.0", "bonjour");
    put(&lab, &clash);
    import(
        &lab,
        other,
        "gitops-9-1.0.0",
        "VersionConflict: gitops 1.0.0 is already installed from gitops/gitops-9-1.0.0",
    );
    import(&lab, other, "gitops-9-1.0.0", "differs from it in the parameter GREETING");
    assert!(
        lab.writes()[before..].iter().all(|write| write.contains(other)),
        "{:#?}",
        &lab.writes()[before..]
    );
    for applied in all {
        let live = find(&lab, &applied.key()).unwrap();
        assert_eq!((live.generation(), &live["spec"]), (1, &applied["spec"]));
    }
    assert_eq!(lab.history("a"), ["deploy", "poke"]);

    // Each request runs once: a new uid, or the plan's name set anew.
    let ask = |request: Value| {
        let patch = json!({"spec": {"planExecution": request}}).to_string();
        lab.kubectl(&["patch", "instances.kudo.dev/a", "--type=merge", "-p", &patch]).ok();
    };
    ask(json!({"uid": "u1"}));
    until(&lab, &key, |it| plan(it, "poke")["uid"] == "u1" && plan(it, "poke")["status"] == "COMPLETE");
    ask(Value::Null);
    says(&lab, FORM, "a", "Ready", "");
    ask(json!({"planName": "poke"}));
    until(&lab, &key, |it| plan(it, "poke")["uid"] != "u1" && plan(it, "poke")["status"] == "COMPLETE");
    assert_eq!(lab.history("a"), ["deploy", "poke", "poke", "poke"]);
    ask(json!({"planName": "prod"}));
    says(&lab, FORM, "a", "Stalled", "has no plan");
    ask(Value::Null);
    says(&lab, FORM, "a", "Ready", "");

    // The twin's spec stays as it is, and yet the Instance is not ready before the plan has run.
    let patch = r#"{"spec":{"parameters":{"COUNT":"002"}}}"#;
    lab.kubectl(&["patch", "instances.kudo.dev/a", "--type=merge", "-p", patch]).ok();
    says(&lab, FORM, "a", "Ready", "");
    assert_eq!(config(&lab, "a"), "hello 002 True");

    // A package from another namespace, and one that fails.
    let [_, mut broken] = kudo_package(&lab, other, "2.0.0", "hello");
    broken["spec"]["templates"]["config.yaml"] = json!("{{ .Params.NONE }}");
    put(&lab, &broken);
    put(
        &lab,
        &instance(
            &lab,
            FORM,
            "b",
            json!({"operatorVersion": {"name": "gitops-9-2.0.0", "namespace": other}}),
        ),
    );
    let failed = says(&lab, FORM, "b", "Stalled", "NONE");
    let ready = failed.condition("Ready").unwrap();
    assert_eq!((ready.text(&["status"]), ready.text(&["reason"])), ("Unknown", "PlanInFatalError"));
    assert_eq!(
        (plan(&failed, "deploy").text(&["status"]), plan(&failed, "poke").text(&["status"])),
        ("FATAL_ERROR", "NEVER_RUN")
    );

    lab.kubectl(&["delete", "-f", &file]).ok();
    assert!(lab.find("instance", "a").is_none() && lab.find("Deployment", "a-app").is_none());
}
