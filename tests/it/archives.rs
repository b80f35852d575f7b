//! `davit package create`, and archives as packages.

use std::os::unix::fs::symlink;

use crate::support::*;

const OPERATOR: &str = "name: app\noperatorVersion: 1.0.0\n\
    tasks: [{name: a, kind: Apply, spec: {resources: [a.yaml]}}]\n\
    plans: {deploy: {phases: [{name: a, steps: [{name: a, tasks: [a]}]}]}}\n";

fn application() -> Tree {
    let tree = Tree::new();
    tree.write("app/operator.yaml", OPERATOR)
        .write("app/params.yaml", "parameters: []\n")
        .write("app/templates/a.yaml", config_map("a", "1"));
    tree
}

fn tar(tree: &Tree, line: &str) -> String {
    run(&mut tree.command("tar", line)).ok()
}

#[test]
fn an_archive_is_reproducible_and_is_the_same_package() {
    let tree = application();
    assert_eq!(tree.davit("package create app -d out/new").ok(), "out/new/app-1.0.0.tgz\n");
    let first = tree.read("out/new/app-1.0.0.tgz");
    assert_eq!(tar(&tree, "-tf out/new/app-1.0.0.tgz"), "operator.yaml\nparams.yaml\ntemplates/a.yaml\n");
    tree.davit("package create app -d out/new").fails_with("app-1.0.0.tgz exists; give --overwrite");

    tree.write("app/operator.yaml", OPERATOR.replace('\n', "\r\n"))
        .write("app/bundles/stray.yaml", b"\xff\0");
    run(&mut tree.command("touch", "-d 2001-01-01 app/params.yaml")).ok();
    tree.davit("package create app --destination out/new --overwrite").ok();
    assert!(tree.read("out/new/app-1.0.0.tgz") == first);

    tar(&tree, "-czf dotted.tgz -C app .");
    tar(&tree, "-czf nested.tar.gz --format=pax app");
    for command in ["render", "package manifest"] {
        let expected = tree.davit(&format!("{command} app")).ok();
        for archive in ["out/new/app-1.0.0.tgz", "dotted.tgz", "nested.tar.gz"] {
            assert_eq!(tree.davit(&format!("{command} {archive}")).ok(), expected, "{archive}");
        }
    }

    tree.write("app/operator.yaml", format!("appVersion: 2.1/x\n{OPERATOR}"));
    assert_eq!(tree.davit("package create app").ok(), "./app-2.1-x_1.0.0.tgz\n");
}

#[test]
fn a_package_that_cannot_be_installed_gets_no_archive() {
    let tree = application();
    let groups = |group: &str| format!("{OPERATOR}clusterResources: {{groups: [{{name: g, {group}}}]}}\n");
    tree.write("app/operator.yaml", groups("resources: [b.yaml]"))
        .write("app/templates/b.yaml", "{{ .Params.absent }}");
    tree.davit("package create app").fails_with("templates/b.yaml:1");

    let twice = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}";
    tree.write("app/operator.yaml", groups("resources: [b.yaml]}, {name: h, bundle: {folder: m}"))
        .write("app/templates/b.yaml", twice)
        .write("app/m/a.yaml", twice);
    tree.davit("package create app")
        .fails_with("ConfigMap/b is a cluster resource twice, at templates/b.yaml");

    // Text that does not compress.
    let mut state = 1u64;
    let noise: String = std::iter::repeat_with(|| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        format!("{:08x}", state >> 32)
    })
    .take(250_000)
    .collect();
    tree.write("app/operator.yaml", groups("bundle: {folder: m}"))
        .write("app/m/a.yaml", format!("{{apiVersion: v1, kind: A, metadata: {{name: a}}, v: x{noise}}}"));
    assert_has(&tree.davit("package create app").fails_with("a cluster stores 1024 KiB"), "bundles/g.yaml");

    tree.write("app/operator.yaml", OPERATOR).write("app/templates/a.yaml", "{{ .Params.absent }}");
    tree.davit("package create app").fails_with("templates/a.yaml:1");
    assert!(!tree.path("app-1.0.0.tgz").exists());
}

#[test]
fn a_bad_archive_is_refused() {
    let tree = application();
    let refused = |cause: &str| assert_has(&tree.davit("render bad.tgz").fails_with(cause), "bad.tgz");
    let gzip = |bytes: &[u8]| {
        tree.write("bad", bytes);
        run(&mut tree.command("gzip", "-1 -f -S .tgz bad")).ok();
    };
    for (line, cause) in [
        ("-P --transform s,^app,.., app", "leads out of the archive"),
        ("-P --transform s,^app,/app, app", "leads out of the archive"),
        ("--transform s,^,a/, app", "has no operator.yaml at its top"),
        ("--transform s,params,operator, app", "holds \"app/operator.yaml\" twice"),
        ("--transform s,app/params,b/operator, app", "several packages, such as app/ and b/"),
    ] {
        tar(&tree, &format!("-czf bad.tgz {line}"));
        refused(cause);
    }

    tree.davit("package create app").ok();
    let whole = tree.read("app-1.0.0.tgz");
    for length in [2, 20, whole.len() / 2, whole.len() - 1] {
        tree.write("bad.tgz", &whole[..length]);
        refused("cut short or damaged");
    }
    tar(&tree, "-cf plain.tar -C app operator.yaml params.yaml templates/a.yaml");
    for length in [600, 2048, 2570] {
        gzip(&tree.read("plain.tar")[..length]);
        refused("cut short or damaged");
    }
    gzip(OPERATOR.repeat(9).as_bytes());
    refused("it holds no whole tar file");
    gzip(&vec![0; 65 << 20]);
    refused("passes the limit of 64 MiB");
    tree.write("bad.tgz", "<html>");
    refused("give the folder that holds operator.yaml, or a .tgz archive");

    symlink("a.yaml", tree.path("app/templates/b.yaml")).unwrap();
    tar(&tree, "-czf bad.tgz app");
    refused("\"app/templates/b.yaml\" is a link");
}
