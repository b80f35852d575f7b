//! KudoOperator tasks: looking packages up, and parents with their children.

use crate::support::*;

/// It has a ConfigMap `<instance>-own` and a Deployment, which come after its child, and a `cleanup` plan.
fn level(name: &str, version: &str, child: Option<&str>) -> Package {
    let package = (Package::new(name, version).parameter("name: WORD, default: none"))
        .template("own", &config_map("own", "{{ .OperatorVersion }} {{ .Params.WORD }}"))
        .template("app", &deployment("app", "ok", "", "terminationGracePeriodSeconds: 0"))
        .task("end", "Dummy", json!({"done": true}))
        .plan("cleanup", &["end"]);
    match child {
        None => package.plan("deploy", &["own+app"]),
        Some(child) => (package.file("templates/child.yaml", "WORD: {{ .Params.WORD }}!"))
            .task("child", "KudoOperator", json!({"package": child, "parameterFile": "child.yaml"}))
            .plan("deploy", &["child", "own+app"]),
    }
}

fn family(tree: &Tree, version: &str) {
    tree.add("top", &level("top", version, Some("./mid")));
    tree.add("top/mid", &level("mid", version, Some("../../leaf")));
    tree.add("leaf", &level("leaf", version, None));
}

#[test]
fn three_levels_install_upgrade_and_go_in_order() {
    let (lab, tree) = (Lab::idle("top"), Tree::new());
    lab.start_for(&["top", "mid", "leaf"]);
    let maps = ["a-mid-leaf-own", "a-mid-own", "a-own"];
    let values = || maps.map(|name| lab.get("ConfigMap", name)["data"]["v"].clone());
    let mut seen = 0;
    // Those of these objects that were written with this verb since the last look, in order.
    let mut order = |verb: &str, known: &[&'static str]| {
        let writes = lab.writes();
        let new = writes[std::mem::replace(&mut seen, writes.len())..].iter();
        let mut names: Vec<&str> = Vec::new();
        for write in new.filter(|it| it.starts_with(verb) && !it.contains("dryRun")) {
            names.extend(
                known.iter().find(|name| write.contains(&format!("/{name}")) && !names.contains(*name)),
            );
        }
        assert_eq!(names, known);
    };

    family(&tree, "1.0.0");
    let installed = tree.davit_in(&lab, "install ./top --instance a -p WORD=hi --wait").ok();
    let versions: Vec<_> = installed.lines().filter(|line| line.starts_with("OperatorVersion")).collect();
    assert!(
        matches!(versions[..], [leaf, mid, top] if leaf.contains("leaf") && mid.contains("mid") && top.contains("top")),
        "{installed}"
    );
    assert_eq!(values(), ["1.0.0 hi!!", "1.0.0 hi!", "1.0.0 hi"]);
    order("patch", &maps);

    // From an archive, which has to hold all three.
    family(&tree, "1.1.0");
    tree.davit("package create ./top").ok();
    ["top", "leaf"].iter().for_each(|folder| std::fs::remove_dir_all(tree.path(folder)).unwrap());
    tree.davit_in(&lab, "upgrade top-1.1.0.tgz --instance a --wait").ok();
    assert_eq!(values(), ["1.1.0 hi!!", "1.1.0 hi!", "1.1.0 hi"]);
    order("patch", &maps);
    tree.davit_in(&lab, "uninstall --operator leaf").fails_with("is in use");

    // A failed child fails every level above it, and mending it mends them.
    let broken = level("leaf", "1.2.0", None).task("fail", "Dummy", json!({"wantErr": true, "fatal": true}));
    family(&tree, "1.2.0");
    tree.add("leaf", &broken.plan("deploy", &["fail"]));
    assert_has(&tree.davit_in(&lab, "upgrade ./top --instance a --wait").fails_with("a-mid"), "a-mid-leaf");
    assert_eq!(values(), ["1.1.0 hi!!", "1.1.0 hi!", "1.1.0 hi"]);
    family(&tree, "1.3.0");
    tree.davit_in(&lab, "upgrade ./top --instance a --wait").ok();
    assert_eq!(values(), ["1.3.0 hi!!", "1.3.0 hi!", "1.3.0 hi"]);

    tree.davit_in(&lab, "diagnostics collect --instance a").ok();
    assert!(tree.path("diag/operator_leaf/instance_a-mid-leaf/configmap/a-mid-leaf-own.yaml").exists());

    tree.davit_in(&lab, "uninstall --instance a --wait").ok();
    // A child goes after the pods that rely on it, and before the configuration that it may rely on.
    order("delete", &[["a-app", "a-mid-app", "a-mid-leaf-app"], maps].concat());
    assert_eq!(lab.kubectl(&["get", "instances.davit.dev", "-o", "name"]).ok(), "");

    tree.davit_in(&lab, "install top --in-cluster --operator-version 1.1.0 --instance b --wait").ok();
    assert_eq!(lab.get("ConfigMap", "b-mid-leaf-own")["data"]["v"], "1.1.0 none!!");
    tree.davit_in(&lab, "install top --in-cluster --operator-version 9")
        .fails_with("the cluster has no top with operatorVersion 9");
}

#[test]
fn a_cycle_or_a_missing_package_is_refused_by_name_with_no_cluster() {
    let tree = Tree::new();
    family(&tree, "1.0.0");
    let manifest = tree.davit("package manifest ./top -o json").json();
    let names: Vec<_> = manifest.items(&["items"]).iter().step_by(2).map(Object::name).collect();
    assert_eq!(names, ["leaf", "mid", "top"]);
    let child = &tree.davit("render ./top --instance a -o json").json()[0];
    assert_eq!(child["spec"], json!({"operator": "mid", "version": "1.0.0", "arguments": {"WORD": "none!"}}));

    for (child, fault) in [
        ("../top", "the dependencies form a cycle: top -> mid -> leaf -> top"),
        ("./gone", "task child of leaf needs ./gone"),
    ] {
        tree.add("leaf", &level("leaf", "1.0.0", Some(child)));
        for command in ["install ./top", "package create ./top"] {
            tree.davit(command).fails_with(fault);
        }
        assert_has(&tree.davit("package verify ./top").stdout, fault);
    }
}

#[test]
fn two_contents_for_one_version_and_another_version_than_was_asked_for_are_refused() {
    let tree = Tree::new();
    tree.add("a", &level("leaf", "1.0.0", None))
        .add("b", &level("leaf", "1.0.0", None).key("url", json!("b")));
    let parent = |second: Value| {
        let tasks =
            Package::new("top", "1.0.0").typed().task("a", "KudoOperator", json!({"package": "../a"}));
        tree.add("top", &tasks.task("b", "KudoOperator", second).plan("deploy", &["a", "b"]))
            .davit("package manifest top")
    };
    parent(json!({"package": "../a", "instanceName": "again"})).ok();
    parent(json!({"package": "../b"})).fails_with("two different packages leaf 1.0.0");
    parent(json!({"package": "../a", "operatorVersion": "2.0.0"}))
        .fails_with("and not one with operatorVersion 2.0.0");
}

#[test]
fn a_secret_argument_reaches_the_child_unseen_and_the_parent_waits_for_its_change() {
    let (lab, tree) = (Lab::idle("keeper"), Tree::new());
    lab.start_for(&["keeper", "kept"]);
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: inner}\nstringData: {v: {{ .Params.word | quote }}}\n";
    let child = Package::new("kept", "1.0.0").typed().parameter("name: word, secret: true, minLength: 8");
    let parent = (lab.package("1.0.0").typed().parameter("name: word, secret: true"))
        .file("templates/child.yaml", "word: {{ .Params.word | quote }}")
        .task("child", "KudoOperator", json!({"package": "./child", "parameterFile": "child.yaml"}));
    tree.add("p", &parent.plan("deploy", &["child"]))
        .add("p/child", &child.template("s", secret).plan("deploy", &["s"]));
    tree.davit_in(&lab, "install ./p --instance a -p word=first-word --wait").ok();
    assert!(!lab.kubectl(&["get", "instances.davit.dev,kepts", "-o", "yaml"]).ok().contains("first-word"));
    lab.davit(&["update", "--instance", "a", "-p", "word=short", "--wait"]).fails_with("a-kept");
    lab.davit(&["update", "--instance", "a", "-p", "word=second-word", "--wait"]).ok();
    assert_eq!(lab.secret("inner", "v"), "second-word");
}

#[test]
fn the_namespace_is_made_from_its_manifest_and_only_if_it_is_new() {
    let lab = Lab::idle("homes");
    let manifest = "apiVersion: v1\nkind: Namespace\nmetadata:\n  labels: {team: '{{ .Params.WORD }}'}\n";
    let package = level("homes", "1.0.0", None)
        .file("templates/ns.yaml", manifest)
        .key("namespaceManifest", json!("ns.yaml"));
    let install = |more: &[&str]| {
        lab.davit(&[&["install", package.path(), "--create-namespace", "-n", "homes-new"], more].concat())
    };
    install(&["-p", "TYPO=1"]).fails_with("TYPO");
    assert_eq!(lab.find("Namespace", "homes-new"), None);
    install(&["-p", "WORD=blue"]).ok();
    assert_eq!(lab.get("Namespace", "homes-new").label("team"), Some("blue"));
    install(&["--instance", "other"]).fails_with("the namespace homes-new exists");
}
