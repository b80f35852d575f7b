//! Typed instances and operations.

use davit_api::marks;

use super::*;

#[test]
fn a_typed_instance_is_checked_against_its_own_version() {
    let Hooked(lab) = &Hooked::new("admit-typed");
    let at = |version: &str, mut spec: Value| {
        spec["davit"]["version"] = json!(version);
        lab.manifest("a", spec)
    };
    let refused = |manifest: &Value, why: &str| assert_has(&refusal(lab, manifest).expect("admitted"), why);
    lab.install(&package(lab, "1.0.0"));
    lab.install(&package(lab, "2.0.0"));
    let bad = at("1.0.0", json!({"new": 2}));
    until_refused(lab, &bad);
    let message = "admit-typed 1.0.0 has no parameter new";
    lab.apply(&bad.to_string()).fails_with(message);
    let said = refusal(lab, &at("1.0.0", json!({"pin": "hunter2"}))).unwrap();
    assert!(said.contains("denied") && said.contains("spec.pin") && !said.contains("hunter2"), "{said}");
    assert_eq!(lab.find("instance", "a"), None);

    // Its version may arrive later.
    let early = lab.manifest("early", json!({"davit": {"version": "3.0.0"}}));
    assert_has(&warnings(lab, Verb::Create, &early)[0], "version 3.0.0 of admit-typed is not installed");
    let backup = |name: &str, spec: Value| {
        let mut manifest = lab.manifest(name, spec);
        manifest["kind"] = json!("AdmitTypedBackup");
        manifest
    };

    assert_eq!(warnings(lab, Verb::Create, &at("1.0.0", json!({"region": "south"}))), [""; 0]);
    lab.ready("a");
    refused(&at("1.0.0", json!({"disk": "large"})), "(spec.disk) is immutable; set it back to \"small\"");
    until_refused(lab, &backup("b", json!({"instance": "a", "file": "x"})));
    refused(
        &backup("b", json!({"instance": "a", "file": "x"})),
        "the operation backup has no parameter file",
    );
    let warned = warnings(lab, Verb::Create, &backup("early", json!({"instance": "none"})));
    assert_eq!(warned, ["there is no AdmitTyped/none"]);

    // An immutable value may move to a Secret and back, though admission cannot see that it is the same.
    let metadata = json!({"namespace": lab.name, "name": "s"});
    lab.create(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"r": "south"}}),
    );
    let from = json!([{"name": "region", "secretKeyRef": {"name": "s", "key": "r"}}]);
    for (region, from) in [(Value::Null, from), (json!("south"), Value::Null)] {
        let moved = at("1.0.0", json!({"region": region, "davit": {"argumentsFrom": from}}));
        assert_eq!(warnings(lab, Verb::Patch, &moved), [""; 0]);
        lab.ready("a");
    }

    // With the webhook down the write goes through, and the engine says the same.
    lab.kill();
    assert_eq!(warnings(lab, Verb::Patch, &bad), [""; 0]);
    start(lab);
    let stalled = lab.stalled("a", message);
    until_refused(lab, &lab.manifest("probe", json!({"new": 2})));
    // That fault does not keep it from being paused, or restored.
    assert_has(&warnings(lab, Verb::Patch, &at("1.0.0", json!({"davit": {"paused": true}})))[0], message);
    let mut restored = lab.manifest("restored", bad["spec"].clone());
    restored.annotate(marks::LEDGER, stalled.annotation(marks::LEDGER));
    refused(&restored, message);
    restored.annotate(marks::LEDGER, davit_api::Ledger::new(&lab.owner("restored")).encode());
    assert_has(&warnings(lab, Verb::Create, &restored)[0], message);

    // A version that was installed a moment ago counts.
    warnings(lab, Verb::Patch, &at("2.0.0", json!({"davit": {"paused": false}})));
    lab.davit(&["upgrade", package(lab, "3.0.0").path(), "--instance", "a", "--wait"]).ok();
    lab.ready("early");
    refused(&at("2.0.0", json!({})), "admit-typed 3.0.0 does not allow going back");
    assert_eq!(warnings(lab, Verb::Create, &backup("b", json!({"instance": "a", "file": "x"}))), [""; 0]);

    // What is being deleted is never refused.
    let mut held = at("3.0.0", json!({}));
    let finalizers =
        [lab.get("instance", "a").items(&["metadata", "finalizers"]), &[json!("a.example/b")]].concat();
    held["metadata"]["finalizers"] = json!(finalizers);
    warnings(lab, Verb::Patch, &held);
    lab.delete("instance", "a");
    assert_eq!(warnings(lab, Verb::Patch, &at("3.0.0", json!({"old": 1}))), [""; 0]);
}
