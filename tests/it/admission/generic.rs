//! Generic Instances of both forms.

use davit_api::generic::Form;
use davit_api::{kudo, marks};

use super::*;

fn instance(lab: &Lab, form: Form, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": lab.name});
    json!({"apiVersion": form.api_version(), "kind": "Instance", "metadata": metadata, "spec": spec})
}

fn stored(lab: &Lab, manifest: &Value) -> Option<Value> {
    runtime().block_on(lab.client().get(&manifest.key())).unwrap()
}

#[track_caller]
fn says(lab: &Lab, manifest: &Value, condition: &str, message: &str) {
    eventually(|| {
        let live = stored(lab, manifest).unwrap();
        let said = live.holds(condition).filter(|said| said["observedGeneration"] == live.generation());
        said.filter(|said| said.text(&["message"]).contains(message)).map(drop).ok_or(format!("{live:#}"))
    });
}

/// The manifest as the API server would store it.
fn dry_run(lab: &Lab, manifest: &Value) -> Value {
    let file = lab.file("dry.json", &manifest.to_string());
    lab.kubectl(&["create", "--dry-run=server", "-o", "json", "-f", &file]).json()
}

#[test]
fn an_instance_is_checked_and_told_its_twin() {
    let Hooked(lab) = &Hooked::new("admit-generic");
    let at = |name: &str, version: &str, arguments: Value| {
        instance(
            lab,
            Form::Davit,
            name,
            json!({"operator": lab.name, "version": version, "arguments": arguments}),
        )
    };
    let refused = |manifest: &Value, why: &str| assert_has(&refusal(lab, manifest).expect("admitted"), why);

    // It may come before its operator, and before its version.
    let early = at("early", "2.0.0", json!({"new": 2}));
    let file = lab.file("early.json", &early.to_string());
    eventually(|| {
        let said = lab.kubectl(&["create", "--dry-run=server", "-f", &file]).stderr;
        said.contains("Warning: spec.operator: the Operator admit-generic does not exist")
            .then_some(())
            .ok_or(said)
    });
    lab.install(&package(lab, "1.0.0"));
    assert_has(&warnings(lab, Verb::Create, &early)[0], "version 2.0.0 of admit-generic is not installed");
    lab.install(&package(lab, "2.0.0"));
    says(lab, &early, "Ready", "");

    let (bad, message) = (at("a", "1.0.0", json!({"old": "many"})), "spec.arguments.old: parameter old");
    lab.apply(&bad.to_string()).fails_with(message);
    refused(
        &at("a", "1.0.0", json!({"new": 2})),
        "spec.arguments.new: admit-generic 1.0.0 has no parameter new",
    );
    let said = refusal(lab, &at("a", "1.0.0", json!({"pin": "hunter2"}))).unwrap();
    assert!(said.contains("spec.arguments.pin") && !said.contains("hunter2"), "{said}");
    // Another operator's is not this controller's to judge.
    let foreign = instance(lab, Form::Davit, "a", json!({"operator": "admit-nobody"}));
    assert_eq!(dry_run(lab, &foreign).annotation(marks::TWIN), None);

    let mut good = at("a", "1.0.0", json!({"old": 2}));
    for annotations in [Value::Null, json!({"note": "kept"}), json!({marks::TWIN: "stale"})] {
        good["metadata"]["annotations"] = annotations.clone();
        let mut expected = annotations;
        expected[marks::TWIN] = json!("AdmitGeneric.admit-generic.davit.dev/a");
        let tried = dry_run(lab, &good);
        assert_eq!((&tried["metadata"]["annotations"], &tried["spec"]), (&expected, &good["spec"]));
    }
    let mut unnamed = good.clone();
    unnamed["metadata"] = json!({"generateName": "a-"});
    assert_eq!(dry_run(lab, &unnamed).annotation(marks::TWIN), None);
    assert_eq!((stored(lab, &good), lab.find("instance", "a")), (None, None));

    let good = at("a", "1.0.0", json!({"old": 2}));
    assert!(lab.create(&good).annotation(marks::TWIN).is_some());
    says(lab, &good, "Ready", "");
    refused(&at("a", "1.0.0", json!({"disk": "large"})), "(spec.disk) is immutable");
    refused(&at("early", "1.0.0", json!({"new": null})), "does not allow going back");

    until_refused(lab, &lab.manifest("probe", json!({"new": 2})));
    let warned = warnings(lab, Verb::Patch, &lab.manifest("a", json!({"old": 3})));
    assert_eq!(warned, ["this edit will be reverted; edit the Instance.davit.dev admit-generic/a instead"]);
    lab.until("instance", "a", |twin| twin["spec"]["old"] == 2);
    lab.put("typed", json!({}));
    assert_has(&warnings(lab, Verb::Create, &at("typed", "1.0.0", json!({})))[0], "is not its twin");

    // With the webhook down the write goes through, and the bridge says the same.
    let said = refusal(lab, &bad).unwrap();
    let said = said.split_once("denied the request: ").unwrap().1;
    lab.kill();
    assert_eq!(warnings(lab, Verb::Patch, &bad), [""; 0]);
    start(lab);
    says(lab, &bad, "Stalled", said);

    // A backup of it can be restored all the same.
    let mut restored = at("restored", "1.0.0", json!({"old": "many"}));
    until_refused(lab, &restored);
    restored["metadata"]["annotations"] = stored(lab, &bad).unwrap()["metadata"]["annotations"].take();
    assert_eq!(warnings(lab, Verb::Create, &restored), [said]);
}

#[test]
fn kudos_instance_is_checked_once_its_version_is_imported() {
    let Hooked(lab) = &Hooked::new("admit-kudo");
    let allow = |namespace: &str| lab.davit(&["init", "--crd-only", "--kudo-namespace", namespace]).ok();
    allow("admit-kudo-other");
    let with = |name: &str, parameters: Value| {
        let spec = json!({"operatorVersion": {"name": "admit-kudo-1.0.0"}, "parameters": parameters});
        instance(lab, Form::Kudo, name, spec)
    };
    let early = with("early", json!({"COUNT": "02"}));
    let file = lab.file("early.json", &early.to_string());
    eventually(|| {
        let said = lab.kubectl(&["create", "--dry-run=server", "-f", &file]).stderr;
        said.contains("there is no OperatorVersion admit-kudo-1.0.0").then_some(()).ok_or(said)
    });

    let spec = json!({
        "operator": {"name": lab.name},
        "version": "1.0.0",
        "templates": {"config.yaml": config_map("config", "{{ .Params.COUNT }}")},
        "tasks": [{"name": "config", "kind": "Apply", "spec": {"resources": ["config.yaml"]}}],
        "plans": {"deploy": {"phases": [{"name": "main", "steps": [{"name": "all", "tasks": ["config"]}]}]}},
        "parameters": [{"name": "COUNT", "default": "1", "value-type": "integer", "immutable": true}],
    });
    let metadata = json!({"namespace": lab.name, "name": "admit-kudo-1.0.0"});
    lab.create(&json!({"apiVersion": kudo::API_VERSION, "kind": "OperatorVersion", "metadata": metadata, "spec": spec}));
    assert_has(&warnings(lab, Verb::Create, &early)[0], "waits for an administrator to name its namespace");
    allow(&lab.name);
    says(lab, &early, "Ready", "");

    let mut bad = with("a", json!({"COUNT": "many"}));
    lab.apply(&bad.to_string()).fails_with("spec.parameters.COUNT");
    lab.apply(&with("early", json!({"COUNT": "3"})).to_string()).fails_with("is immutable");
    let good = with("a", json!({"COUNT": "02"}));
    let tried = dry_run(lab, &good);
    assert_eq!(tried.annotation(marks::TWIN), Some("AdmitKudo.admit-kudo.davit.dev/a"));
    assert_eq!((&tried["spec"], stored(lab, &good)), (&good["spec"], None));

    // An edit beside an immutable value that has a spelling of its own.
    let mut asking = early.clone();
    asking["spec"]["planExecution"] = json!({"planName": "deploy"});
    assert_eq!(warnings(lab, Verb::Patch, &asking), [""; 0]);
    asking["spec"]["planExecution"] = json!({"planName": "deplyo"});
    lab.apply(&asking.to_string()).fails_with("spec.planExecution.planName");
    for (annotation, why) in [
        ("davit.dev/settings={deletionPolicy: orphan}", "orphan"),
        ("davit.dev/migrate=yes", "must be typed"),
    ] {
        lab.kubectl(&["annotate", "instances.kudo.dev/early", annotation]).fails_with(why);
    }

    bad.annotate(marks::RELEASE, "true");
    assert_eq!(dry_run(lab, &bad).annotation(marks::TWIN), None);
}
