//! `clusterResources` and `adopt`.

use davit_api::catalog::Files;

use crate::{Package, Problem, Source};

const TYPED: &str = "apiVersion: davit.dev/v1";

fn load(dialect: &str, rest: &str) -> Result<Package, Problem> {
    Package::load(Files::from([
        ("operator.yaml".into(), format!("{dialect}\nname: db\noperatorVersion: 1.0.0\n{rest}\n")),
        ("templates/a.yaml".into(), String::new()),
        ("bundles/some-types.yaml".into(), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".into()),
        ("bundles/twice.yaml".into(), "{apiVersion: v1, kind: Secret, metadata: {name: a}}\n---\n".repeat(2)),
    ]))
}

#[test]
fn both_dialects_take_cluster_resources_alone() {
    for dialect in [TYPED, "#"] {
        let commit = "0123456789".repeat(4);
        let groups = format!(
            "[{{name: a, resources: [a.yaml]}}, {{name: some-types, bundle: {{git: u, tag: 1.10, commit: {commit}}}}}]"
        );
        let package = load(dialect, &format!("clusterResources: {{groups: {groups}}}")).unwrap();
        let cluster = package.cluster.as_ref().unwrap();
        let (_, bundle) = cluster.bundles().next().unwrap();
        let source = Source::Git {
            url: "u".into(),
            tag: Some("1.10".into()),
            commit: Some(commit),
            paths: Vec::new(),
        };
        assert_eq!((&bundle.source, bundle.fault(), package.has_instances()), (&source, None, false));
        assert_eq!(cluster.part.parameters[0].name, "deploySomeTypes");
        assert!(!package.files.contains_key("bundles/twice.yaml"));
    }
}

#[test]
fn a_fault_is_named_in_both_dialects() {
    let group = "groups: [{name: a, resources: [a.yaml]}]";
    for (inside, expected) in [
        ("groups: []", "needs groups or requires"),
        ("groups: [{name: a}]", "exactly one of resources and bundle"),
        ("groups: [{name: A, resources: [a.yaml]}]", "the name of group \"A\""),
        ("groups: [{name: a, resources: [b.yaml]}]", "group a uses templates/b.yaml, which is missing"),
        ("groups: [{name: a, resources: [a.yaml], when: params.x}]", "reads params.x, which is not declared"),
        ("groups: [{name: a, resources: [a.yaml], toggle: true}]", "must be a parameter's name"),
        ("groups: [&a {name: a, resources: [a.yaml]}, *a]", "group a is declared twice"),
        ("groups: [{name: a, bundle: {git: u}}]", "must be pinned by tag or commit"),
        ("groups: [{name: a, bundle: {git: u, commit: abc}}]", "all 40 hexadecimal digits"),
        ("groups: [{name: a, bundle: {url: u}}]", "must be pinned by sha256"),
        ("groups: [{name: a, bundle: {folder: f, tag: t}}]", "goes with git"),
        ("groups: [{name: twice, bundle: {folder: f}}]", "bundles/twice.yaml:3: Secret/a is on line 1 too"),
        (
            "parameters: [{name: deployA}], groups: [{name: a, bundle: {folder: f}}]",
            "a boolean with a default",
        ),
        (&format!("parameters: [{{name: p, trigger: deploy}}], {group}"), "so it cannot have trigger"),
        ("requires: [Widget]", "must be a CRD's name"),
        (&format!("autoInstall: true, {group}"), "autoInstall needs requires"),
        (&format!("adopt: [{{match: {{}}}}], {group}"), "it would take anybody's objects"),
        (
            &format!("adopt: [{{match: {{labels: {{a: b}}, anotations: {{c: d}}}}}}], {group}"),
            "did you mean annotations?",
        ),
        (&format!("adopt: [{{match: {{labels: {{a: }}}}}}], {group}"), "a needs a value"),
        (&format!("adopt: [{{match: {{labels: {{davit.dev/managed: x}}}}}}], {group}"), "is Davit's own"),
    ] {
        for dialect in [TYPED, "#"] {
            let problem = load(dialect, &format!("clusterResources: {{{inside}}}")).unwrap_err().to_string();
            assert!(problem.contains(expected), "{inside}: {problem}");
        }
    }
}
