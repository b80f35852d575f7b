use davit_api::marks;

use super::*;

const FORM: Form = Form::Davit;

#[test]
fn an_instance_leads_and_its_twin_follows() {
    let lab = Lab::new("bridge");
    let edit = |spec: Value| put(&lab, &instance(&lab, FORM, "a", spec));
    let (key, name) = (FORM.kind().named(&lab.name, "a"), lab.name.as_str());

    // It comes before its operator, and then names what is wrong with it.
    edit(json!({"operator": name, "version": "2.0.0", "arguments": {"GRETING": "hi"}}));
    says(&lab, FORM, "a", "Stalled", "the Operator bridge does not exist");
    lab.install(&package(&lab, "1.0.0"));
    says(&lab, FORM, "a", "Stalled", "version 2.0.0 of bridge is not installed; these are: 1.0.0");
    edit(json!({"operator": name, "arguments": {"GRETING": "hi"}}));
    says(&lab, FORM, "a", "Stalled", "spec.arguments.GRETING: bridge 1.0.0 has no parameter GRETING");
    edit(json!({"operator": name, "arguments": {"COUNT": "many"}}));
    says(&lab, FORM, "a", "Stalled", "spec.arguments.COUNT: parameter COUNT (spec.count) must be");
    assert!(lab.find("instance", "a").is_none());

    edit(json!({"operator": name, "arguments": {"GREETING": "hi", "count": "2"}}));
    let ready = says(&lab, FORM, "a", "Ready", "");
    assert_eq!(ready.annotation(marks::TWIN), Some("Bridge.bridge.davit.dev/a"));
    assert_eq!((ready.text(&["status", "version"]), ready.text(&["status", "plan"])), ("1.0.0", "deploy"));
    assert_eq!(lab.get("instance", "a")["spec"], json!({"greeting": "hi", "count": 2}));
    let before = uids(&lab, "a");

    // No plan sees a direct edit, even if the twin's own pass comes first.
    lab.kill();
    lab.kubectl(&[
        "patch",
        "bridges.bridge.davit.dev/a",
        "--type=merge",
        "-p",
        r#"{"spec":{"count":7,"loud":true}}"#,
    ])
    .ok();
    lab.start();
    lab.until("instance", "a", |twin| twin["spec"] == json!({"greeting": "hi", "count": 2}));
    let is_told = |event: &Value| {
        event["involvedObject"]["kind"] == "Bridge"
            && event.text(&["message"]).contains("Instance.davit.dev bridge/a; edit that")
    };
    eventually(|| lab.list("Event", "").into_iter().find(is_told).ok_or("no Event on the twin".into()));
    let uid = lab.ready("a").uid().to_owned();

    // Nor does deleting the twin cost anything.
    lab.kubectl(&["delete", "bridges.bridge.davit.dev/a", "--wait=false"]).ok();
    lab.until("instance", "a", |twin| twin.uid() != uid && twin.holds("Ready").is_some());
    assert_eq!((lab.history("a"), uids(&lab, "a")), (vec!["deploy".into()], before));

    // A dropped argument, a request and a new default version.
    lab.install(&package(&lab, "2.0.0"));
    lab.kubectl(&[
        "patch",
        "operators.davit.dev/bridge",
        "--type=merge",
        "-p",
        r#"{"spec":{"defaultVersion":"2.0.0"}}"#,
    ])
    .ok();
    let mut asking = instance(&lab, FORM, "a", json!({"operator": name, "arguments": {"count": 2}}));
    asking.annotate(marks::TRIGGER, "poke@1");
    put(&lab, &asking);
    until(&lab, &key, |instance| instance["status"]["plan"] == "poke");
    assert_eq!(says(&lab, FORM, "a", "Ready", "")["status"]["version"], "1.0.0");
    assert_eq!(
        (config(&lab, "a"), lab.history("a")),
        ("hello 2 false".into(), ["deploy", "deploy", "poke"].map(String::from).to_vec())
    );
    edit(json!({"operator": name, "version": "2.0.0"}));
    assert_eq!(says(&lab, FORM, "a", "Ready", "")["status"]["version"], "2.0.0");

    // A typed instance of its name is neither changed nor deleted.
    lab.put("b", json!({"count": 3}));
    put(&lab, &instance(&lab, FORM, "b", json!({"operator": name})));
    says(&lab, FORM, "b", "Stalled", "Bridge/b already exists");
    lab.kubectl(&["delete", "instances.davit.dev", "a", "b"]).ok();
    assert_eq!(lab.ready("b")["spec"], json!({"count": 3}));
    assert!(lab.find("instance", "a").is_none() && lab.find("Deployment", "a-app").is_none());
    assert!(
        lab.find("ConfigMap", "a-bye").is_some() && lab.find("PersistentVolumeClaim", "a-data").is_some()
    );
}

#[test]
fn an_instance_in_a_namespace_gets_no_cluster_scoped_twin() {
    let lab = Lab::new("bridge-wide");
    lab.install(&package(&lab, "1.0.0").with("api: {scope: Cluster}"));
    put(&lab, &instance(&lab, FORM, "a", json!({"operator": lab.name})));
    says(&lab, FORM, "a", "Stalled", "a BridgeWide is cluster-scoped");
}
