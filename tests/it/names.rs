//! Names that collide: what `package verify` foresees, and what the controller says when it happens.

use crate::support::*;

fn object(api_version: &str, kind: &str, name: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

fn package(objects: &[String]) -> Package {
    Package::new("db", "1.0.0").typed().applied("all", &objects.concat()).plan("deploy", &["all"])
}

fn messages(package: &Package, more: &[&str], level: &str) -> Vec<String> {
    let report = offline(&[&["package", "verify", package.path(), "-o", "json"], more].concat()).json();
    report.items(&[level]).iter().map(|finding| finding.text(&["message"]).to_owned()).collect()
}

#[test]
fn verify_warns_of_each_way_in_which_names_collide_or_overflow() {
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "{{ .Name }}");
    let package = package(&[
        object("v1", "Secret", "{{ .Name }}-ca"),
        object("v1", "Secret", "{{ .Name }}-client-ca"),
        object("v1", "ConfigMap", "settings"),
        object("v1", "Service", "{{ .Name }}-peers"),
        object("apps/v1", "Deployment", "{{ .Name | trunc 20 }}"),
        role + "  labels: {from: {{ .Namespace }}}\n",
    ]);
    let warnings = messages(&package, &[], "warnings");
    let expected = [
        "both are a-client-ca for the instances a and a-client",
        "ConfigMap settings has the same name for every instance",
        "Service <instance>-peers passes its limit of 63 characters if the instance's name has more than 57",
        "Deployment <instance> is cut short",
        "ClusterRole <instance> is cluster-scoped",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    warnings.iter().zip(expected).for_each(|(warning, expected)| assert_has(warning, expected));
    assert_has(&offline(&["package", "verify", package.path()]).ok(), "warning: templates/all.yaml:");
}

#[test]
fn verify_passes_safe_names_and_says_what_it_could_not_check() {
    let safe = package(&[
        object("v1", "Secret", r#"{{ objectName "Db" "ca" .Name }}"#),
        object("v1", "Secret", r#"{{ objectName "Db" "clientca" .Name }}"#),
        object("v1", "Service", r#"{{ objectName "Db" "peers" .Name }}"#),
        object("apps/v1", "StatefulSet", r#"{{ objectName "Db" "main" .Name "StatefulSet" }}"#),
        object("v1", "ConfigMap", "{{ .Name }}-a"),
        object("v1", "ConfigMap", "{{ .Name }}-b"),
        object("v1", "ConfigMap", "{{ .Params.target }}"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "shared"),
    ])
    .parameter("name: target, type: string, required: true")
    .parameter("name: mode, type: string, default: none")
    .applied("picky", r#"{{ if eq .Params.mode "none" }}{{ fail "choose a mode" }}{{ end }}"#)
    .plan("update", &["picky"]);
    assert_eq!(messages(&safe, &[], "warnings"), [""; 0]);
    let notes = messages(&safe, &[], "notes");
    assert_has(&notes[0], "comes from an argument");
    assert_has(&notes[1], "the names in plan update are not checked");
    assert_eq!(messages(&safe, &["-p", "mode=some"], "notes").len(), 1);

    for (template, cause) in [("{{ .Params.missing }}", "missing"), ("{{ end }}", "end")] {
        let ran = offline(&["package", "verify", package(&[template.into()]).path()]);
        assert_has(&ran.stdout, "error: templates/all.yaml:1: ");
        assert_has(&ran.stdout, cause);
        ran.fails_with("has 1 error and 0 warnings");
    }
}

#[test]
fn verify_checks_the_names_of_a_package_with_references_once_it_is_given_them() {
    let package = package(&[
        object("v1", "Secret", "{{ .References.parent.name }}-copy"),
        object("v1", "ConfigMap", "settings"),
    ])
    .with("references: {parent: {operator: other, name: instance.name}}");
    assert_has(&messages(&package, &[], "notes")[0], "unless --references gives them");
    let package = package.file("given.yaml", "parent: {name: main}");
    let given = ["--references", &format!("{}/given.yaml", package.path())];
    assert_has(&messages(&package, &given, "notes")[0], "Secret is not checked");
    assert_has(&messages(&package, &given, "warnings")[0], "ConfigMap settings has the same name");
}

#[test]
fn an_object_that_two_instances_render_is_a_conflict_that_names_its_owner() {
    let (lab, other) = (Lab::idle("clash"), Lab::idle("clash-too"));
    lab.start_for(&[&lab.name, &other.name]);
    let template = config_map("ca", "{{ .Name }}") + "---\n" + &config_map("client-ca", "{{ .Name }}");
    lab.install(&lab.package("1.0.0").template("all", &template).plan("deploy", &["all"]));
    lab.put("a", json!({}));
    lab.ready("a");
    lab.put("a-client", json!({}));
    lab.stalled("a-client", "ConfigMap/a-client-ca: it belongs to Clash clash/a");

    let rival = other.package("1.0.0").template("all", &config_map("ca", "rival")).plan("deploy", &["all"]);
    lab.davit(&["install", rival.path(), "--instance", "a", "--wait"])
        .fails_with("ConfigMap/a-ca: it belongs to Clash clash/a");
    for name in ["a-ca", "a-client-ca"] {
        assert_eq!(lab.get("ConfigMap", name)["data"]["v"], "a");
    }
}
