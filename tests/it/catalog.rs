//! Operators, their versions and their CRDs.

use crate::support::*;

fn simple(package: Package) -> Package {
    package.template("config", &config_map("config", "{{ .OperatorVersion }}")).plan("deploy", &["config"])
}

fn manifest(package: &Package) -> String {
    offline(&["package", "manifest", package.path()]).ok()
}

#[test]
fn versions_live_side_by_side_and_installing_one_moves_nobody() {
    let lab = Lab::new("side-by-side");
    lab.install(&simple(lab.package("2.0.0")));
    lab.put("old", json!({}));
    lab.ready("old");
    let newer = simple(lab.package("3.0.0").parameter("name: NEW, default: 1"));
    lab.davit(&["install", newer.path(), "--instance", "pinned", "-p", "NEW=2", "--wait"]).ok();
    lab.install(&simple(lab.package("1.0.0")));
    lab.put("default", json!({}));
    lab.ready("default");
    lab.kubectl(&[
        "patch",
        "operator",
        "side-by-side",
        "--type=merge",
        "-p",
        r#"{"spec": {"defaultVersion": "1.0.0"}}"#,
    ])
    .ok();
    lab.until("Operator", "side-by-side", |operator| operator["status"]["defaultVersion"] == "1.0.0");
    lab.put("later", json!({}));
    for (name, version) in [("later", "1.0.0"), ("old", "2.0.0"), ("default", "2.0.0"), ("pinned", "3.0.0")] {
        assert_eq!(lab.ready(name)["status"]["version"], version);
        assert_eq!(lab.get("ConfigMap", &format!("{name}-config"))["data"]["v"], version);
        assert_eq!(lab.history(name), ["deploy"]);
    }
    // The shared schema lets it through, and the instance's own version does not.
    lab.put("old", json!({"new": 1}));
    lab.stalled("old", "side-by-side 2.0.0 has no parameter new");
    // kubectl fails if another test removes a kind of the category just then.
    let listed = eventually(|| match lab.kubectl(&["get", "davit"]) {
        ran if ran.success => Ok(ran.stdout),
        ran => Err(ran.stderr),
    });
    assert_has(&listed, "sidebyside.side-by-side.davit.dev/old");
}

#[test]
fn declared_types_become_schema() {
    let lab = Lab::idle("schema");
    let declared =
        ["COUNT, type: integer", "MODE, enum: [1, fast]", "LIST, type: array", "MAP, type: map", "ANY"];
    let package = declared
        .iter()
        .fold(lab.package("1.0.0"), |p, d| p.parameter(&format!("required: false, name: {d}")));
    lab.install(&simple(package.parameter("name: NEEDED, description: Must be given.")));
    let apply = |spec: Value| lab.apply(&lab.manifest("x", spec).to_string());
    apply(json!({"needed": true, "count": 1, "mode": 1, "list": [{"a": 1}], "map": {"b": [2]}, "any": 0.5}))
        .ok();
    apply(json!({"needed": "text", "mode": "1"})).ok();
    apply(json!({})).fails_with("spec.needed: Required value");
    apply(json!({"needed": 1, "count": "many"})).fails_with("spec.count");
    apply(json!({"needed": 1, "mode": "slow"})).fails_with("spec.mode: Unsupported value");
    apply(json!({"needed": 1, "any": ["a"]})).fails_with("spec.any");
    assert_has(&lab.kubectl(&["explain", "schema.spec.needed"]).ok(), "Must be given.");
}

#[test]
fn an_installed_version_cannot_change() {
    let lab = Lab::idle("frozen");
    let package = simple(lab.package("1.0.0"));
    lab.apply(&manifest(&package)).ok();
    assert_has(
        &lab.davit(&["install", package.path(), "--skip-instance"]).ok(),
        "frozen 1.0.0 is already installed",
    );
    let changed = package.parameter("name: A, default: 1");
    lab.davit(&["install", changed.path()])
        .fails_with("frozen 1.0.0 is already installed with other content in params.yaml");
    lab.apply(&manifest(&changed)).fails_with("an OperatorVersion is immutable");
    assert_eq!(lab.list("instance", ""), [] as [Value; 0]);
}

#[test]
fn of_two_operators_that_want_one_kind_the_second_is_refused() {
    let lab = Lab::idle("contested");
    lab.start_for(&["contested", "rival", "sly-rival"]);
    lab.install(&simple(lab.package("1.0.0")));
    lab.put("x", json!({}));
    let before = (lab.ready("x"), lab.get("CustomResourceDefinition", "contesteds.contested.davit.dev"));
    for (name, plural) in [("rival", "contesteds"), ("sly-rival", "others")] {
        let api = json!({"group": "contested.davit.dev", "kind": "Contested", "plural": plural});
        let rival = simple(Package::new(name, "1.0.0").key("api", api));
        lab.davit(&["install", rival.path(), "--skip-instance"])
            .fails_with("already belongs to the Operator contested");
        assert_eq!(lab.find("Operator", name), None);
        lab.apply(&manifest(&rival)).ok();
        lab.condition("Operator", name, "Stalled", "already belongs to the Operator contested");
        lab.davit(&["uninstall", "--operator", name, "--wait"]).ok();
    }
    assert_eq!(
        (lab.ready("x"), lab.get("CustomResourceDefinition", "contesteds.contested.davit.dev")),
        before
    );

    let renamed = simple(lab.package("2.0.0").key("api", json!({"kind": "Other"})));
    lab.davit(&["install", renamed.path(), "--skip-instance"])
        .fails_with("the operator's is fixed as Contested");
}

#[test]
fn what_is_in_use_stays_and_says_by_whom() {
    let lab = Lab::new("in-use");
    let (old, new) = (simple(lab.package("1.0.0")), simple(lab.package("2.0.0")));
    lab.install(&old);
    lab.install(&new);
    lab.put("x", json!({}));
    lab.ready("x");
    lab.davit(&["uninstall", "--operator", "in-use"]).fails_with("is in use by in-use/x");

    lab.kubectl(&["delete", "operatorversion", "in-use-1.0.0", "--wait=false"]).ok();
    lab.condition("OperatorVersion", "in-use-1.0.0", "Reconciling", "these do: in-use/x");
    lab.put("x", json!({"davit": {"version": "2.0.0"}}));
    lab.gone("OperatorVersion", "in-use-1.0.0");

    lab.kubectl(&["delete", "operator", "in-use", "--wait=false"]).ok();
    lab.condition("Operator", "in-use", "Reconciling", "these do: in-use/x");
    lab.davit(&["plan", "trigger", "--instance", "x", "--name", "deploy", "--wait"]).ok();
    lab.davit(&["uninstall", "--instance", "x", "--wait"]).ok();
    lab.gone("Operator", "in-use");
    assert_eq!(lab.find("CustomResourceDefinition", "inuses.in-use.davit.dev"), None);

    // The same controller takes the kind up again.
    lab.davit(&["install", new.path(), "--instance", "y", "--wait"]).ok();
}

#[test]
fn a_deleted_crd_comes_back_and_is_watched() {
    let lab = Lab::new("phoenix");
    lab.install(&simple(lab.package("1.0.0")));
    lab.put("x", json!({}));
    lab.ready("x");
    let crd = lab.get("CustomResourceDefinition", "phoenixes.phoenix.davit.dev");
    lab.kubectl(&["delete", "crd", crd.name(), "--wait=false"]).ok();
    lab.until("CustomResourceDefinition", crd.name(), |new| {
        new.uid() != crd.uid() && new.holds("Established").is_some()
    });
    lab.put("y", json!({}));
    lab.ready("y");
    assert_eq!(lab.find("ConfigMap", "x-config"), None);
}
