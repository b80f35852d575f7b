//! In a cluster.

use std::process::Stdio;

use davit_api::generic::{Form, Link};
use davit_api::marks;

use super::files::kudo_version;
use crate::support::*;

fn instance(lab: &Lab, form: Form, name: &str, spec: Value) -> Value {
    json!({"apiVersion": form.api_version(), "kind": "Instance", "metadata": {"name": name, "namespace": lab.name}, "spec": spec})
}

fn live(lab: &Lab, manifest: &Value) -> Option<Value> {
    runtime().block_on(lab.client().get(&manifest.key())).unwrap()
}

fn package(lab: &Lab, version: &str) -> Package {
    let package =
        lab.package(version).parameter("name: NODE_COUNT, default: 1").parameter("name: LABELS, type: map");
    package
        .template("c", &config_map("c", "{{ .Params.NODE_COUNT }} {{ .OperatorVersion }}"))
        .plan("deploy", &["c"])
}

#[test]
fn commands_for_a_twin_change_its_instance() {
    let lab = Lab::new("twin-commands");
    let arguments = json!({"nodeCount": 2, "LABELS": {"a": "1"}, "OLD": "x"});
    let one = lab.create(&instance(
        &lab,
        Form::Davit,
        "one",
        json!({"operator": lab.name, "arguments": arguments}),
    ));
    eventually(|| live(&lab, &one).unwrap().holds("Stalled").map(drop).ok_or("not stalled".into()));
    let why = "the Operator twin-commands does not exist";
    assert_has(&lab.davit(&["get", "instances"]).ok(), why);
    assert_has(&lab.davit(&["get", "instances", "-o", "json"]).stderr, why);
    lab.davit(&["pause", "--instance", "one"]).fails_with(why);

    lab.install(&package(&lab, "1.0.0").parameter("name: OLD, default: ''"));
    lab.ready("one");
    assert!(!lab.davit(&["get", "instances"]).ok().contains("Instance.davit.dev"));
    let act = |arguments: &[&str]| {
        let ran = lab.davit(&[arguments, &["--instance", "one"]].concat());
        assert_has(
            &ran.stderr,
            "TwinCommands/one follows the Instance.davit.dev twin-commands/one, so that was",
        );
        ran.ok();
        live(&lab, &one).unwrap_or_default()["spec"].take()
    };
    let value = || lab.get("ConfigMap", "one-c")["data"]["v"].take();

    let spec = act(&["update", "-p", "NODE_COUNT=3", "-p", "LABELS={b: x}", "--wait"]);
    assert_eq!(
        spec,
        json!({"operator": lab.name, "arguments": {"nodeCount": 3, "LABELS": {"b": "x"}, "OLD": "x"}})
    );
    assert_eq!(value(), "3 1.0.0");
    assert_eq!(act(&["pause"])["paused"], true);
    assert_eq!(act(&["resume"]), spec);
    let next = package(&lab, "2.0.0");
    let upgraded = act(&["upgrade", next.path(), "--wait"]);
    assert_eq!(
        (&upgraded["version"], &upgraded["arguments"]["OLD"], value()),
        (&json!("2.0.0"), &Value::Null, json!("3 2.0.0"))
    );
    assert_eq!((&act(&["rollback", "--wait"])["arguments"], value()), (&spec["arguments"], json!("3 1.0.0")));
    assert_eq!(lab.history("one").len(), 4);
    assert!(lab.list("Event", "").iter().all(|event| event["reason"] != "EditReverted"));

    let mut dev = lab.command(DAVIT, &["dev", next.path(), "--instance", "one"]);
    let mut dev = dev.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let developed = lab.until("ConfigMap", "one-c", |map| map.text(&["data", "v"]).contains("2.0.0-dev-"));
    dev.kill().unwrap();
    dev.wait().unwrap();
    assert_has(developed.text(&["data", "v"]), live(&lab, &one).unwrap().text(&["spec", "version"]));

    assert_eq!(act(&["uninstall", "--wait"]), Value::Null);
    assert_eq!(lab.find("ConfigMap", "one-c"), None);
}

#[test]
fn step_one_is_taken_in_the_cluster_in_both_directions() {
    let lab = Lab::new("migrate-live");
    let package = package(&lab, "1.0.0");
    lab.install(&package);
    let spec = |arguments| json!({"operator": lab.name, "arguments": arguments});
    let one = lab.create(&instance(&lab, Form::Davit, "one", spec(json!({"nodeCount": 2, "LABELS": {}}))));
    let typed = lab.ready("one");
    let written =
        |name| davit_yaml::to_string(&instance(&lab, Form::Davit, name, spec(json!({"NODE_COUNT": 2}))));

    let both = lab.file("both.yaml", &[written("one"), written("absent")].join("---\n"));
    lab.davit(&["migrate", "--live", &both]).fails_with("migrate-live/absent is not in the cluster");
    assert_eq!(live(&lab, &one).unwrap().annotation(marks::MIGRATE), None);

    let file = lab.file("one.yaml", &written("one"));
    let ran = lab.davit(&["migrate", "--live", &file]);
    assert_has(&ran.stderr, "has arguments that this file lacks: LABELS;");
    assert_has(&ran.ok(), "Instance.davit.dev migrate-live/one released");
    assert_eq!(Link::read(&lab.get("instance", "one")), None);
    lab.davit(&["migrate", "--write", "--package", package.path(), &file]).ok();
    lab.kubectl(&["delete", "instances.davit.dev", "one"]).ok();
    lab.kubectl(&["apply", "-f", &file]).ok();
    assert_eq!(lab.ready("one").uid(), typed.uid());

    lab.davit(&["migrate", "--reverse", "--live", &file]).ok();
    lab.davit(&["migrate", "--reverse", "--write", "--package", package.path(), &file]).ok();
    lab.kubectl(&["apply", "-f", &file]).ok();
    assert_eq!(lab.until("instance", "one", |typed| Link::read(typed).is_some()).uid(), typed.uid());

    lab.create(&instance(&lab, Form::Davit, "bad", spec(json!({"NOPE": 1}))));
    let ran = lab.davit(&["migrate", "--live"]);
    assert_has(&ran.stdout, "migrate-live/one released");
    ran.fails_with("migrate-live/bad is not released: do not remove this Instance yet: spec.arguments.NOPE");
}

#[test]
fn a_kudo_instance_is_changed_in_its_own_terms() {
    let lab = Lab::new("twin-kudo");
    lab.davit(&["init", "--crd-only", "--kudo-namespace", &lab.name]).ok();
    // The manifest of a version, and the same package in a folder.
    let version = |name: &str, version: &str| {
        let mut object = kudo_version(name, &lab.name, version);
        object.set(&["metadata", "namespace"], lab.name.as_str());
        let folder = scratch();
        std::fs::create_dir(folder.path().join("templates")).unwrap();
        for (path, text) in davit_package::Package::from_kudo(&object).unwrap().files {
            std::fs::write(folder.path().join(path), text).unwrap();
        }
        (object, folder)
    };
    let ((first, _), (second, folder)) = (version("twin-kudo-1.0.0", "1.0.0"), version("next", "2.0.0"));
    let spec = json!({"operatorVersion": {"name": first.name()}, "parameters": {"TLS": "True"}});
    eventually(|| runtime().block_on(lab.client().apply(&first)).map_err(|e| e.to_string()));
    let one = instance(&lab, Form::Kudo, "one", spec);
    eventually(|| runtime().block_on(lab.client().apply(&one)).map_err(|e| e.to_string()));
    lab.ready("one");
    let davit = |arguments: &[&str]| lab.davit(&[arguments, &["--instance", "one"]].concat());
    let (now, value) = (|| live(&lab, &one).unwrap(), || lab.get("ConfigMap", "one-c")["data"]["v"].take());

    davit(&["update", "-p", "nodeCount=3", "-p", "ZONES=[a]", "--wait"]).ok();
    assert_eq!(now()["spec"]["parameters"], json!({"NODE_COUNT": "3", "TLS": "True", "ZONES": "- a\n"}));
    assert_eq!(value(), "3 True 1.0.0");
    davit(&["pause"]).ok();
    assert_eq!(now().annotation(marks::SETTINGS), Some(r#"{"paused":true}"#));
    davit(&["resume"]).ok();
    assert_eq!(now().annotation(marks::SETTINGS), None);

    let upgrade = || davit(&["upgrade", folder.path().to_str().unwrap(), "--wait"]);
    upgrade().fails_with("twin-kudo has none for twin-kudo 2.0.0; apply one and name it in the Instance's spec.operatorVersion");
    davit(&["upgrade", folder.path().to_str().unwrap(), "--dry-run"])
        .fails_with("has none for twin-kudo 2.0.0");
    assert_eq!(lab.find("OperatorVersion", "twin-kudo-2.0.0"), None);
    lab.create(&second);
    upgrade().ok();
    assert_eq!(
        (now()["spec"]["operatorVersion"].take(), value()),
        (json!({"name": "next"}), json!("3 True 2.0.0"))
    );

    // Cut over, it keeps its spelling, so no plan runs. A rollback then leaves that alone too.
    lab.davit(&["migrate", "--live", "--instance", "one"]).ok();
    let exported = lab.file("all.yaml", &lab.kubectl(&["get", "instances.kudo.dev", "-o", "yaml"]).ok());
    lab.davit(&["migrate", "--write", &exported, &lab.file("next.json", &second.to_string())]).ok();
    lab.kubectl(&["apply", "--server-side", "-f", &exported]).ok();
    lab.kubectl(&["delete", "instances.kudo.dev", "one"]).ok();
    lab.ready("one");
    assert_eq!(lab.history("one").len(), 3);
    assert!(!davit(&["rollback", "--wait"]).ok().contains("spec.tls"));
    assert_eq!(value(), "3 True 1.0.0");
}
