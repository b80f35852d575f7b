//! Third parties' CRDs, which a package installs or only requires.

use std::fs;

use crate::support::*;

const CRD: &str = "CustomResourceDefinition";

fn example_crd() -> Value {
    davit_yaml::from_str(&fs::read_to_string(example("widget-crds/templates/crd.yaml")).unwrap()).unwrap()
}

#[test]
fn one_package_waits_for_the_crd_that_another_installs() {
    let (user, supplier) = (Lab::new("widget-user"), Lab::new("widget-crds"));
    let name = "widgets.example.com";
    user.davit(&["install", &example("widget-user"), "--instance", "a"]).ok();
    let both_wait = |fault: &str| {
        let message = format!("the required CRD {name} {fault}");
        user.condition("Operator", &user.name, "Reconciling", &message);
        user.waiting("a", &message);
    };
    both_wait("is not installed");

    let mut early = example_crd();
    early["spec"]["versions"][0]["name"] = json!("v1alpha1");
    user.create(&early);
    both_wait("does not serve v1");
    assert!(user.history("a").is_empty());
    user.delete(CRD, name);
    user.gone(CRD, name);

    supplier.davit(&["install", &example("widget-crds"), "--skip-instance", "--wait"]).ok();
    let default = ["get", name, "default", "-n", "davit-system", "-o", "json"];
    assert_eq!(supplier.kubectl(&default).json()["spec"], json!({"size": 1, "colour": "red"}));
    // The object is written once, so it was not tried before its kind was served.
    let mut writes = supplier.writes();
    writes.retain(|write| write.contains("widgets"));
    assert!(writes.len() == 2 && writes[0].contains("customresourcedefinitions"), "{writes:#?}");
    user.ready("a");
    let widget = user.kubectl(&["get", name, "a", "-o", "json"]).json();
    assert_eq!(widget["spec"]["size"], 3);

    supplier.davit(&["uninstall", "--operator", &supplier.name]).ok();
    supplier.gone("Operator", &supplier.name);
    supplier.kubectl(&default).fails_with("NotFound");
    assert!(!supplier.get(CRD, name).is_terminating());
    assert_eq!(user.kubectl(&["get", name, "a", "-o", "json"]).json().uid(), widget.uid());
}

/// The example's CRD, in a group of this test's.
fn gadgets(lab: &Lab) -> Value {
    let mut crd = example_crd();
    crd["spec"]["group"] = json!(format!("{}.example.com", lab.name));
    crd["metadata"]["name"] = json!(format!("widgets.{}.example.com", lab.name));
    crd
}

/// Davit's client leaves a CRD's schemas out.
fn whole(lab: &Lab, name: &str) -> Value {
    lab.kubectl(&["get", "crd", name, "-o", "json"]).json()
}

fn fields(crd: &mut Value) -> &mut Value {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
}

/// Its first group has a ConfigMap that tells the version.
fn supplying(lab: &Lab, version: &str, crd: &Value) -> Package {
    let metadata = json!({"name": "version", "namespace": lab.name});
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": version}});
    lab.package(version)
        .typed()
        .template("note", &davit_yaml::to_string(&note))
        .template("crd", &davit_yaml::to_string(crd))
        .with(
            "{tasks: null, plans: null, clusterResources: {groups: [
              {name: note, resources: [note.yaml]}, {name: crd, resources: [crd.yaml]}]}}",
        )
}

/// Installs a version and makes it the default, as Git would.
fn move_to(lab: &Lab, version: &str, crd: &Value) {
    let package = supplying(lab, version, crd);
    let mut manifests = offline(&["package", "manifest", package.path(), "-o", "json"]).json();
    manifests["items"][0]["spec"]["defaultVersion"] = json!(version);
    manifests.items_mut(&["items"]).reverse();
    lab.apply(&manifests.to_string()).ok();
}

#[test]
fn a_crd_changes_only_in_ways_that_its_users_survive() {
    let lab = Lab::new("crd-verdicts");
    let first = gadgets(&lab);
    let name = first.name();
    let arrives = |version: &str| {
        lab.until("ConfigMap", "version", |note| note["data"]["v"] == version);
        lab.condition("Operator", &lab.name, "Ready", "");
        whole(&lab, name)
    };
    // Returns the message, having seen that nothing was written.
    let refused = |version: &str, crd: &Value, expected: &str| {
        let before = (whole(&lab, name), lab.get("ConfigMap", "version"));
        move_to(&lab, version, crd);
        let operator = lab.condition("Operator", &lab.name, "Stalled", expected);
        assert_eq!((whole(&lab, name), lab.get("ConfigMap", "version")), before);
        operator.holds("Stalled").unwrap().text(&["message"]).to_owned()
    };
    let token_in = |message: &str| {
        let (_, rest) = message.split_once("davit.dev/allow-crd-change=").unwrap();
        rest.split([' ', ';']).next().unwrap().to_owned()
    };
    move_to(&lab, "1.0.0", &first);
    let uid = arrives("1.0.0").uid().to_owned();

    let mut wider = first.clone();
    fields(&mut wider)["shape"] = json!({"type": "string"});
    fields(&mut wider)["size"] = json!({"type": "integer", "minimum": 0, "description": "How big."});
    let mut next = wider["spec"]["versions"][0].clone();
    json_patch::merge(&mut next, &json!({"name": "v2", "storage": false}));
    wider["spec"]["versions"].as_array_mut().unwrap().push(next);
    move_to(&lab, "1.1.0", &wider);
    assert_eq!(fields(&mut arrives("1.1.0")), fields(&mut wider));

    fields(&mut wider)["shape"]["pattern"] = json!("^[a-z]+$");
    move_to(&lab, "1.2.0", &wider);
    assert_eq!(fields(&mut arrives("1.2.0")), fields(&mut wider));
    let selector = format!("--field-selector=reason=CRDChanged,involvedObject.name={}", lab.name);
    let events = eventually(|| {
        let events = lab.kubectl(&["get", "events", "-A", &selector, "-o", "json"]).json();
        events["items"].as_array().filter(|all| !all.is_empty()).cloned().ok_or("no Event".into())
    });
    assert_eq!(events.len(), 1, "{events:#?}");
    assert_has(events[0].text(&["message"]), "v1: .spec.shape has a new pattern");

    let mut rescoped = wider.clone();
    rescoped["spec"]["scope"] = json!("Cluster");
    let mut unstored = wider.clone();
    unstored["spec"]["versions"].as_array_mut().unwrap().remove(0);
    unstored["spec"]["versions"][0]["storage"] = json!(true);
    for (version, crd, expected) in [
        ("2.0.0", &rescoped, "the scope changes from Namespaced to Cluster"),
        ("2.1.0", &unstored, "v1 is removed, but is in status.storedVersions"),
    ] {
        assert!(!refused(version, crd, expected).contains("allow-crd-change"));
    }

    let mut narrower = wider.clone();
    fields(&mut narrower)["colour"]["enum"] = json!(["red"]);
    let token = token_in(&refused("3.0.0", &narrower, "v1: .spec.colour no longer allows \"blue\""));
    lab.mark("Operator", &lab.name, "allow-crd-change", &token);
    assert_eq!(fields(&mut arrives("3.0.0")), fields(&mut narrower));

    // A rollback is checked too, and the token for another form does not cover it.
    let message = refused("1.0.0", &first, "v1: .spec.shape is removed");
    assert_has(&message, "v2 is no longer served");
    lab.mark("Operator", &lab.name, "allow-crd-change", &format!("{token}, {}", token_in(&message)));
    let back = arrives("1.0.0");
    assert_eq!((back.uid(), &back["spec"]["versions"]), (uid.as_str(), &first["spec"]["versions"]));
}

#[test]
fn someone_elses_crd_is_left_alone() {
    let lab = Lab::new("crd-foreign");
    let mut crd = gadgets(&lab);
    let name = lab.create(&crd).name().to_owned();
    lab.until(CRD, &name, |crd| crd.holds("Established").is_some());
    let theirs = whole(&lab, &name);
    fields(&mut crd)["shape"] = json!({"type": "string"});
    move_to(&lab, "1.0.0", &crd);
    let operator = lab.condition("Operator", &lab.name, "Ready", &name);
    assert_has(&operator["status"]["skipped"].to_string(), &name);

    lab.patch("Operator", &lab.name, json!({"spec": {"deletionPolicy": "Delete"}}));
    lab.davit(&["uninstall", "--operator", &lab.name]).ok();
    lab.gone("Operator", &lab.name);
    assert_eq!(lab.find("ConfigMap", "version"), None);
    assert_eq!(whole(&lab, &name), theirs);
}
