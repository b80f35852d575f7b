//! `package verify`, with KUDO's checks. `names.rs` has those of names.

use crate::support::*;

const OPERATOR: &str = "\
name: faulty
operatorVersion: one
namespaceManifest: map.yaml
tasks:
  - {name: app, kind: Apply, spec: {resources: [map.yaml, old.yaml, space.yaml]}}
  - {name: broken, kind: Apply, spec: {resources: [broken.yaml, branch.yaml, text.yaml]}}
  - {name: lost, kind: Apply, spec: {resources: [mpa.yaml]}}
  - {name: switch, kind: Toggle, spec: {parameter: NONE, resources: [map.yaml]}}
  - {name: odd, kind: Aply}
  - {name: pipe, kind: Pipe, spec: {pod: map.yaml, pipe: [{file: /a, kind: Volume, key: k}]}}
plans:
  deploy:
    phases: [{name: p, steps: [{name: s, tasks: [app, brokn, broken, lost, switch, odd]}]}]
";
const PARAMS: &str = "\
groups: [{name: a/b}, {name: g}, {name: g}]
parameters:
  - {name: SIZE, default: 1}
  - {name: size, default: 1}
  - {name: 'a;b', default: 1}
  - {name: COUNT, type: integer, default: many}
  - {name: MODE, enum: [a, b], default: c}
  - {name: EMPTY, enum: [], default: c}
  - {name: FIXED, immutable: true, required: false}
  - {name: DEEP, advanced: true, required: true}
  - {name: LOOSE, group: none, default: 1}
  - {name: MOVE, trigger: nowhere, default: 1}
";

fn places(findings: &Value, level: &str) -> Vec<String> {
    for finding in findings.items(&[level]) {
        assert!(
            finding["suggestion"] != "" && (finding["line"] == 0 || finding["snippet"] != ""),
            "{finding:#}"
        );
    }
    let mut places: Vec<_> =
        findings.items(&[level]).iter().map(|it| format!("{}:{}", it.text(&["file"]), it["line"])).collect();
    places.dedup();
    places
}

#[test]
fn all_faults_are_reported_at_once_with_their_place_and_a_suggestion() {
    let tree = Tree::new();
    tree.write("p/operator.yaml", OPERATOR).write("p/params.yaml", PARAMS);
    for (name, text) in [
        ("map", &*config_map("map", "{{ .Params.SIZE }}")),
        ("old", "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: '{{ .Name }}'}\n"),
        ("space", "apiVersion: v1\nkind: Namespace\nmetadata: {name: '{{ .Name }}'}\n"),
        ("broken", "a: 1\n{{ if }}\n"),
        ("branch", "{{ if false }}\n{{ .Params.SIEZ }}\n{{ .Nmae }}\n{{ end }}"),
        ("text", "kind: ConfigMap\n"),
    ] {
        tree.write(&format!("p/templates/{name}.yaml"), text);
    }
    let ran = tree.davit("package verify p -o json");
    assert!(!ran.success);
    let findings: Value = serde_json::from_str(&ran.stdout).unwrap();
    let lines = |file: &str, lines: &[usize]| {
        lines.iter().map(|line| format!("{file}.yaml:{line}")).collect::<Vec<_>>()
    };
    let expected = [
        lines("operator", &[2, 7, 8, 9, 10, 13]),
        lines("params", &[1, 4, 5, 6, 7, 8, 9, 10, 11, 12]),
        lines("templates/branch", &[2, 3]),
        lines("templates/broken", &[2]),
        lines("templates/map", &[1]),
        lines("templates/space", &[2]),
        lines("templates/text", &[1]),
    ];
    assert_eq!(places(&findings, "errors"), expected.concat(), "{findings:#}");
    assert_has(
        &tree.davit("package verify p").stdout,
        "error: templates/branch.yaml:2: the parameter SIEZ is not declared\n  |\n2 | {{ .Params.SIEZ }}\n  | ^^^^^^^^^^^^^^^^^^\n  |\n  = help: did you mean SIZE?\n",
    );
}

#[test]
fn what_is_unused_removed_or_lacks_style_draws_a_warning() {
    let package = (Package::new("tidy", "1.0.0")
        .key("kubernetesVersion", json!("1.20"))
        .parameter("name: SPARE, default: 1"))
    .template(
        "old",
        "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: '{{ .Name }}'}\n",
    )
    .file("templates/spare.yaml", "")
    .plan("deploy", &["old"]);
    let verify = |more: &[&str]| {
        offline(&[&["package", "verify", package.path(), "-o", "json"], more].concat()).json()
    };
    let findings = verify(&[]);
    let files: Vec<_> = places(&findings, "warnings")
        .iter()
        .map(|place| place.split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(
        files,
        ["operator.yaml", "params.yaml", "templates/old.yaml", "templates/spare.yaml"],
        "{findings:#}"
    );
    assert_has(findings["warnings"][2].text(&["message"]), "Kubernetes has removed policy/v1beta1");
    let count = |checks| verify(&["--param-checks", checks]).items(&["warnings"]).len();
    assert_eq!([count("hint,desc"), count("all")], [6, 9]);
}

#[test]
fn the_shipped_packages_and_examples_have_no_error() {
    let root = env!("CARGO_MANIFEST_DIR");
    for folder in
        ["packages", "examples"].iter().flat_map(|dir| std::fs::read_dir(format!("{root}/{dir}")).unwrap())
    {
        let folder = folder.unwrap().path();
        if folder.join("operator.yaml").exists() {
            offline(&["package", "verify", folder.to_str().unwrap()]).ok();
        }
    }
}
