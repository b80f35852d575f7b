//! Objects change hands in place, and only as a package declares.

use davit_api::marks;

use crate::support::*;

const ADOPT: &str = "
  - name: the old operator
    match: {labels: {by: old, of: '{{ .Name }}'}}
    strip: {annotations: [old/hash], finalizers: [old.example.com/hold]}
    set: {labels: {by: new}}";

/// Makes an object as the predecessor would, and returns it.
fn leave(lab: &Lab, of: &str, template: &str, more: Value) -> Value {
    let mut object = davit_yaml::from_str(&template.replace("{{ .Name }}", of)).unwrap();
    json_patch::merge(&mut object, &json!({"metadata": {"labels": {"by": "old", "of": of}}}));
    json_patch::merge(&mut object, &more);
    let file = lab.file("old.json", &object.to_string());
    lab.kubectl(&["create", "--field-manager=old", "-f", &file, "-o", "json"]).json()
}

fn map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"v": value}})
}

/// The lines of a dry run as `action object`, in order.
fn dry_run(lab: &Lab, arguments: &[&str]) -> Vec<String> {
    let table = lab.davit(&[arguments, &["--dry-run"]].concat()).ok();
    let line = |line: &str| line.split_whitespace().step_by(2).take(2).collect::<Vec<_>>().join(" ");
    table.lines().skip(1).map(line).collect()
}

fn marks_of(object: &Value) -> [&Value; 4] {
    ["labels", "annotations", "ownerReferences", "finalizers"].map(|field| &object["metadata"][field])
}

fn pods(lab: &Lab) -> Vec<String> {
    lab.list("Pod", "").iter().map(|pod| pod.uid().into()).collect()
}

#[test]
fn an_instance_adopts_a_database_without_a_restart_and_hands_it_back() {
    let lab = Lab::new("adopt-instance");
    let set = stateful_set("db", "1Gi", "envFrom: [{configMapRef: {name: a-config}}]");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Name }}-secret\n";
    let package = (lab.package("1.0.0").typed().with(&format!("adopt: {ADOPT}")))
        .template("config", &config_map("config", "1"))
        .template("secret", &format!("{secret}stringData: {{password: {{{{ randAlpha 9 }}}} }}\n"))
        .template("db", &set.replace("  replicas: 2\n", ""))
        .template("init", &job("init", "ok"))
        .template("new", &config_map("new", "1"))
        .plan("deploy", &["config+secret", "db", "init", "new"]);

    let owner = lab.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "old", "namespace": lab.name}}));
    let reference = json!({"apiVersion": "v1", "kind": "ServiceAccount", "name": "old", "uid": owner.uid(), "controller": true});
    let owned = json!({"ownerReferences": [reference], "annotations": {"old/hash": "1"}, "finalizers": ["old.example.com/hold"]});
    let config =
        leave(&lab, "a", &config_map("config", "1"), json!({"metadata": {"annotations": {"old/note": "x"}}}));
    let secret = leave(&lab, "a", secret, json!({"stringData": {"password": "kept", "extra": "too"}}));
    let stamped = json!({"template": {"metadata": {"annotations": {"checksum": "1"}}}, "minReadySeconds": 0, "revisionHistoryLimit": 3});
    let db = leave(&lab, "a", &set, json!({"metadata": owned, "spec": stamped}));
    let job = leave(&lab, "a", &job("init", "ok"), json!({}));
    lab.until("StatefulSet", "a-db", |set| set["status"]["readyReplicas"] == 2);
    lab.until("Job", "a-init", |job| job.holds("Complete").is_some());
    lab.kubectl(&["label", "sts", "a-db", "team=mine"]).ok();
    let (running, db) =
        (pods(&lab), Some(lab.get("StatefulSet", "a-db")).filter(|now| now.uid() == db.uid()).unwrap());

    let install = ["install", package.path(), "--instance", "a"];
    let expected = [
        "adopt ConfigMap/a-config",
        "adopt Secret/a-secret",
        "adopt StatefulSet/a-db",
        "adopt Job/a-init",
        "create ConfigMap/a-new",
    ];
    assert_eq!(dry_run(&lab, &install), expected);
    assert_eq!((lab.find("Operator", &lab.name), lab.get("StatefulSet", "a-db")), (None, db.clone()));

    lab.davit(&[&install[..], &["--wait"]].concat()).ok();
    let ours = lab.get("StatefulSet", "a-db");
    assert_eq!(
        (ours.uid(), &ours["spec"]["template"], &ours["spec"]["replicas"]),
        (db.uid(), &db["spec"]["template"], &json!(2))
    );
    assert_eq!(ours["spec"]["revisionHistoryLimit"], 10, "the predecessor's field goes");
    assert_eq!(["by", "of", "team"].map(|key| ours.label(key)), [Some("new"), None, Some("mine")]);
    assert_eq!(
        (ours.annotation("old/hash"), marks_of(&ours)[2], marks_of(&ours)[3]),
        (None, &Value::Null, &Value::Null)
    );
    assert_eq!(lab.get("ConfigMap", "a-config").annotation("old/note"), None);
    assert_eq!(lab.get("Secret", "a-secret")["data"], secret["data"]);
    assert_eq!((lab.get("Job", "a-init").uid(), pods(&lab)), (job.uid(), running.clone()));

    let listed = dry_run(&lab, &["release", "--instance", "a"]);
    assert!(
        listed.contains(&"release StatefulSet/a-db".into())
            && listed.contains(&"keep ConfigMap/a-new".into()),
        "{listed:?}"
    );
    lab.davit(&["release", "--instance", "a", "--wait"]).ok();
    lab.stalled("a", "handed back");
    assert_eq!(marks_of(&lab.get("StatefulSet", "a-db")), marks_of(&db));
    assert_eq!(marks_of(&lab.get("ConfigMap", "a-config")), marks_of(&config));
    let managers =
        lab.kubectl(&["get", "cm", "a-config", "-o", "jsonpath={.metadata.managedFields[*].manager}"]).ok();
    assert_eq!(managers, "old");

    // Once its old owner has gone, a reference to it would have the database collected.
    lab.davit(&["release", "--instance", "a", "--undo"]).ok();
    lab.until("StatefulSet", "a-db", |set| set.label("by") == Some("new"));
    lab.ready("a");
    lab.kubectl(&["delete", "serviceaccount", "old"]).ok();
    lab.davit(&["release", "--instance", "a", "--wait"]).ok();
    lab.davit(&["uninstall", "--instance", "a", "--wait"]).ok();
    let theirs = lab.get("StatefulSet", "a-db");
    assert_eq!(
        (theirs.uid(), theirs.label("by"), marks_of(&theirs)[2]),
        (db.uid(), Some("old"), &Value::Null)
    );
    assert_eq!(pods(&lab), running);
    assert!(lab.find("ConfigMap", "a-new").is_some());
}

#[test]
fn an_instance_leaves_what_is_not_its_predecessors_and_does_not_fight() {
    let lab = Lab::new("adopt-guards");
    let app = deployment("app", "ok", "envFrom: [{configMapRef: {name: {{ .Name }}-config }}]", "");
    let plain = |version| lab.package(version).typed().template("config", &config_map("config", "new"));
    let package = plain("2.0.0")
        .template("app", &app)
        .plan("deploy", &["config", "app"])
        .with(&format!("adopt: {ADOPT}"));
    let old_app = app.replace("{{ index .Params \"REPLICAS\" | default 1 }}", "1");
    lab.install(&package);

    let another =
        leave(&lab, "a", &config_map("config", "old"), json!({"metadata": {"labels": {"of": "b"}}}));
    leave(&lab, "a", &old_app, json!({}));
    lab.put("a", json!({}));
    lab.stalled("a", "ConfigMap/a-config: it exists and Davit did not make it");
    assert_eq!(
        lab.get("ConfigMap", "a-config")["metadata"]["resourceVersion"],
        another["metadata"]["resourceVersion"]
    );
    // The adopted pods ran with other configuration, so these do restart.

    lab.kubectl(&["label", "--overwrite", "cm", "a-config", "of=a"]).ok();
    lab.ready("a");
    assert!(lab.get("Deployment", "a-app")["spec"]["template"].annotation(marks::CONFIG).is_some());

    let retake =
        json!({"metadata": {"labels": {"by": "old", "of": "a"}}, "data": {"v": "new", "more": "old"}})
            .to_string();
    let taken =
        lab.kubectl(&["patch", "cm", "a-config", "--field-manager=old", "-p", &retake, "-o", "json"]).json();
    lab.stalled("a", "the old operator has taken back ConfigMap/a-config");
    assert_eq!(lab.get("ConfigMap", "a-config").resource_version(), taken.resource_version());
    lab.davit(&["plan", "trigger", "--instance", "a", "--name", "deploy", "--wait"]).ok();
    assert_eq!(lab.get("ConfigMap", "a-config")["data"], json!({"v": "new"}));

    // A version that knows nothing of the predecessor gives back what it does not render.
    let earlier = plain("1.0.0").plan("deploy", &["config"]);
    lab.install(&earlier);
    lab.put("a", json!({"davit": {"version": "1.0.0"}}));
    assert_eq!(
        lab.until("Deployment", "a-app", |app| app.label("by") == Some("old")).annotation(marks::OWNER),
        None
    );

    // An adoption that fails, and is given up, costs the predecessor nothing.
    let selector = json!({"selector": {"matchLabels": {"old": "1"}}, "template": {"metadata": {"labels": {"old": "1"}}}});
    let unfit = leave(&lab, "b", &old_app, json!({"spec": selector}));
    let healthy = leave(&lab, "b", &config_map("config", "new"), json!({}));
    lab.put("b", json!({}));
    lab.stalled("b", "immutable");
    assert_eq!(
        dry_run(&lab, &["uninstall", "--instance", "b"]),
        ["release Deployment/b-app", "release ConfigMap/b-config"]
    );
    lab.davit(&["uninstall", "--instance", "b", "--wait"]).ok();
    assert_eq!(marks_of(&lab.get("ConfigMap", "b-config")), marks_of(&healthy));
    let after = lab.get("Deployment", "b-app");
    assert_eq!(
        (after.uid(), &after["spec"], &after["metadata"]["labels"]),
        (unfit.uid(), &unfit["spec"], &unfit["metadata"]["labels"])
    );
}

#[test]
fn a_rollback_to_a_version_without_the_bundle_hands_it_back() {
    let lab = Lab::new("adopt-rollback");
    let placed = |name: &str| {
        let mut object = map(name, "new");
        object.set(&["metadata", "namespace"], lab.name.as_str());
        object
    };
    let without = |version| lab.package(version).alone().group("base", &[config_map("base", "1")], "");
    let first = without("1.0.0");
    let second = (without("2.0.0").bundle("maps", &["theirs", "ours", "admins"].map(placed)))
        .with(&format!("clusterResources:\n adopt: {ADOPT}"));
    let theirs =
        leave(&lab, &lab.name, &map("theirs", "old").to_string(), json!({"data": {"obsolete": "1"}}));
    let admins = lab.create(&placed("admins"));
    lab.davit(&["install", first.path(), "--wait"]).ok();

    let upgrade = ["upgrade", second.path()];
    assert_eq!(
        dry_run(&lab, &upgrade),
        [
            "update ConfigMap/adopt-rollback-base",
            "skip ConfigMap/admins",
            "create ConfigMap/ours",
            "adopt ConfigMap/theirs"
        ]
    );
    let adopted = || {
        let status = &lab.operator_is("Ready", "left untouched: ConfigMap/admins")["status"];
        assert_eq!(status["skipped"], json!(["ConfigMap/admins is someone else's"]));
        let ours = lab.until("ConfigMap", "theirs", |map| {
            map["data"] == json!({"v": "new"}) && map.label("by") == Some("new")
        });
        assert_eq!(ours.uid(), theirs.uid());
    };
    let handed_back = || {
        let now = lab.until("ConfigMap", "theirs", |map| map.label("by") == Some("old"));
        assert_eq!((now.uid(), marks_of(&now)), (theirs.uid(), marks_of(&theirs)));
    };
    lab.davit(&[&upgrade[..], &["--wait"]].concat()).ok();
    adopted();
    assert_eq!(
        dry_run(&lab, &["upgrade", first.path()]),
        ["update ConfigMap/adopt-rollback-base", "delete ConfigMap/ours", "release ConfigMap/theirs"]
    );
    lab.davit(&["upgrade", first.path(), "--wait"]).ok();
    handed_back();
    assert_eq!(lab.find("ConfigMap", "ours"), None);

    // By Git: the default goes back while the later version is still there.
    lab.install(&second);
    lab.set_operator(json!({"defaultVersion": "2.0.0"}));
    adopted();
    lab.set_operator(json!({"defaultVersion": "1.0.0"}));
    handed_back();
    lab.operator_is("Ready", "ConfigMap/theirs is the old operator's");
    assert!(lab.find("ConfigMap", "ours").is_some());
    lab.set_operator(json!({"defaultVersion": "2.0.0"}));
    adopted();

    lab.kubectl(&["label", "--overwrite", "cm", "theirs", "by=old", "of=adopt-rollback"]).ok();
    lab.operator_is("Stalled", "the old operator has taken back ConfigMap/theirs");
    lab.kubectl(&["annotate", "operator.davit.dev", &lab.name, &format!("{}=1", marks::ADOPT)]).ok();
    adopted();

    let off = ["update", "--operator", &lab.name, "-p", "deployMaps=false"];
    assert_eq!(dry_run(&lab, &off), ["delete ConfigMap/ours", "delete ConfigMap/theirs"]);
    lab.davit(&["release", "--operator", &lab.name, "--wait"]).ok();
    handed_back();
    assert_eq!((lab.find("ConfigMap", "ours"), lab.get("ConfigMap", "admins")), (None, admins));
    assert!(lab.find("ConfigMap", "adopt-rollback-base").is_some());

    // The name is taken as soon as it is free.
    lab.davit(&["release", "--operator", &lab.name, "--undo"]).ok();
    adopted();
    lab.kubectl(&["delete", "cm", "admins"]).ok();
    lab.until("ConfigMap", "admins", |map| map.label(marks::MANAGED).is_some());
}

#[test]
fn an_operator_that_has_not_made_it_gives_back_all_that_it_took() {
    let lab = Lab::new("adopt-unwell");
    let version = |version: &str, simulate: &str| {
        let package = lab.package(version).alone().group(
            "one",
            &[config_map("one", "1"), deployment("app", simulate, "", "")],
            "",
        );
        package
            .group("two", &[config_map("two", "1")], "")
            .with(&format!("clusterResources:\n adopt: {ADOPT}"))
    };
    let theirs = ["one", "two"].map(|name| leave(&lab, &lab.name, &config_map(name, "1"), json!({})));
    let are_theirs = || {
        theirs.iter().for_each(|map| assert_eq!(marks_of(&lab.get("ConfigMap", map.name())), marks_of(map)))
    };
    lab.install(&version("1.0.0", "hold"));
    lab.operator_is("Reconciling", "Deployment/adopt-unwell-app: 0 of 1");
    lab.davit(&["uninstall", "--operator", &lab.name, "--wait"]).ok();
    are_theirs();

    // A release waits for no group's health.
    lab.provide(&version("1.0.0", "ok"), "1.0.0");
    lab.install(&version("2.0.0", "hold"));
    lab.set_operator(json!({"defaultVersion": "2.0.0"}));
    lab.operator_is("Reconciling", "group one");
    lab.davit(&["release", "--operator", &lab.name, "--wait"]).ok();
    are_theirs();
}
