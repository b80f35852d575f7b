//! `davit test`.

use crate::support::*;

#[test]
fn the_shipped_packages_and_a_new_one_pass_their_tests_in_a_sandbox() {
    let Some(bundle) = shared("corpus/instancetypes/clusterinstancetypes-v1.7.0.yaml") else { return };
    let tree = Tree::new();
    tree.write("bundle/instancetypes.yaml", std::fs::read(bundle).unwrap()).davit("package new fresh").ok();
    let shipped = ["website", "mysql", "kcp", "common-instancetypes"]
        .map(|name| format!("{}/packages/{name}", env!("CARGO_MANIFEST_DIR")));
    let mut command = std::process::Command::new(DAVIT);
    command.args(["test", "--report=xml", "--timeout=120", "--bundle-from=bundle", "."]).args(shipped);
    assert_has(
        &run(command.current_dir(tree.path("")).env("KUBECONFIG", "/dev/null/none")).ok(),
        "5 passed, 0 failed",
    );
    assert_has(
        &String::from_utf8(tree.read("kuttl-report.xml")).unwrap(),
        r#"<testsuites tests="5" failures="0""#,
    );
}

#[test]
fn on_a_given_cluster_failures_are_explained_and_nothing_stays() {
    let (lab, tree) = (Lab::new("tested"), Tree::new());
    let package = lab
        .package("1.0.0")
        .parameter("name: WORD, default: a")
        .template("own", &config_map("own", "{{ .Params.WORD }}"));
    tree.add("operator", &package.plan("deploy", &["own"]));
    let own = |kind: &str, rest: &str| format!("{{apiVersion: kuttl.dev/v1beta1, kind: {kind}, {rest}}}\n");
    let map = |value: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: x-own}}, data: {{v: {value}}}}}\n")
    };
    let instance = |spec: &str| {
        format!("{{apiVersion: tested.davit.dev/v1, kind: Tested, metadata: {{name: x}}, spec: {spec}}}")
    };
    let brief = own("TestAssert", "timeout: 1");
    for (path, text) in [
        (
            "kuttl-test.yaml",
            own(
                "TestSuite",
                "timeout: 120, reportFormat: JSON, artifactsDir: out, startKIND: true, commands: [{script: touch began}]",
            ),
        ),
        ("tests/good/00-install.yaml", instance("{}")),
        ("tests/good/00-assert.yaml", map("a")),
        (
            "tests/good/01-update.yaml",
            own(
                "TestStep",
                "commands: [{command: davit update --instance x -p WORD=b, namespaced: true}, {command: sleep 600, background: true}]",
            ),
        ),
        ("tests/good/01-errors.yaml", map("a")),
        (
            "tests/good/01-assert.yaml",
            own(
                "TestAssert",
                "commands: [{script: 'kubectl get cm x-own -n $NAMESPACE -o yaml | grep \"v: b\"'}]",
            ),
        ),
        (
            "tests/good/02-delete.yaml",
            own("TestStep", "delete: [{apiVersion: tested.davit.dev/v1, kind: Tested, name: x}]"),
        ),
        (
            "tests/good/02-errors.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {labels: {davit.dev/instance: x}}}".into(),
        ),
        ("tests/differs/0-make.yaml", map("a")),
        ("tests/differs/0-assert.yaml", format!("{brief}---\n{}", map("c"))),
        ("tests/exists/0-make.yaml", map("a")),
        ("tests/exists/0-errors.yaml", format!("{brief}---\n{}", map("a"))),
        ("tests/misspelt/0-errors.yaml", format!("{brief}---\n{{apiVersion: v1, kind: ConfigMpa}}")),
        ("tests/fails/0-run.yaml", own("TestStep", "commands: [{script: echo why; exit 3}]")),
        ("tests/hangs/0-run.yaml", own("TestStep", "commands: [{command: sleep 600, timeout: 1}]")),
    ] {
        tree.write(path, text);
    }
    let ran = tree.davit(&format!("test --kubeconfig {}", lab.kubeconfig().display()));
    for line in [
        "PASS ./tests/good",
        r#"0-assert.yaml:3: ConfigMap/x-own: data.v is "a", not "c""#,
        "0-errors.yaml:3: ConfigMap/x-own matches, and should not",
        "      why\n    step 0-run: `echo why; exit 3` failed",
        "`sleep 600` did not end in 1 s",
        "does not serve ConfigMpa",
        "1 passed, 5 failed",
    ] {
        assert_has(&ran.stdout, line);
    }
    assert_has(&ran.fails_with("5 of 6 cases failed"), "startKIND in the TestSuite has no effect");
    let report: Value = serde_json::from_slice(&tree.read("out/kuttl-report.json")).unwrap();
    assert!(tree.path("began").exists() && report["failures"] == 5);
    assert_eq!((lab.list("Namespace", "davit-test-"), lab.find("Operator", "tested")), (Vec::new(), None));
    tree.davit("test --test god").fails_with("did you mean good?");
}
