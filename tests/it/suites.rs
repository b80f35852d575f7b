//! A folder of packages that share definitions and templates, and install together.

use crate::support::*;

/// The suite `shop`, whose packages are named `<prefix>-web` and `<prefix>-db`.
fn suite(prefix: &str, version: &str) -> Tree {
    let tree = Tree::new();
    let definitions = json!({
        "package": {
            "apiVersion": "davit.dev/v1",
            "operatorVersion": version,
            "tasks": [{"name": "page", "kind": "Apply", "spec": {"resources": ["page.yaml"]}}],
            "plans": {"deploy": {"phases": [{"name": "main", "steps": [{"name": "page", "tasks": ["page"]}]}]}},
        },
        "common": [{"name": "colour", "type": "string", "default": "red"}],
    });
    let suite = json!({"apiVersion": "davit.dev/v1", "name": "shop", "packages": ["web", "db"], "definitions": definitions});
    tree.write("shop/suite.yaml", davit_yaml::to_string(&suite))
        .write("shop/templates/_text.tpl", r#"{{ define "text" }}shared{{ end }}"#)
        .write("shop/templates/page.yaml", config_map("page", "{{ include `text` . }} {{ .Params.colour }}"))
        .write("shop/db/templates/_text.tpl", r#"{{ define "text" }}own{{ end }}"#);
    for member in ["web", "db"] {
        tree.write(
            &format!("shop/{member}/operator.yaml"),
            format!("$use: package\nname: {prefix}-{member}\n"),
        )
        .write(&format!("shop/{member}/params.yaml"), "parameters:\n  - $use: common\n");
    }
    tree
}

#[test]
fn a_suite_is_rendered_verified_and_printed_without_a_cluster() {
    let tree = suite("x", "1.0.0");
    assert_eq!(tree.davit("render shop/web -o json").json()[0]["data"]["v"], "shared red");
    let inside =
        run(tree.command(DAVIT, "render . -p colour=blue -o json").current_dir(tree.path("shop/db")));
    assert_eq!(inside.json()[0]["data"]["v"], "own blue");
    tree.davit("render shop").fails_with("give one of its packages: shop/web, shop/db");
    tree.davit("install shop").fails_with("davit install shop --skip-instance");

    let manifest = tree.davit("package manifest shop -o json").json();
    let names: Vec<_> = manifest.items(&["items"]).iter().map(Object::name).collect();
    assert_eq!(names, ["x-web", "x-web-1.0.0", "x-db", "x-db-1.0.0"]);
    let archive = tree.davit("package create shop/db").ok();
    assert_eq!(tree.davit(&format!("render {} -o json", archive.trim())).json()[0]["data"]["v"], "own red");

    let report = tree.davit("package verify shop -p colour=blue").ok();
    assert_has(&report, "warning: x-db: templates/page.yaml:1: ConfigMap <instance>-page can collide");
    assert_has(&report, "of x-web's templates/page.yaml:1: both are a-page for the instances a and a");
    tree.davit("package verify shop -p color=blue")
        .fails_with("no package of the suite has the parameter color");

    tree.write("shop/db/params.yaml", "parameters:\n  - $use: comon\n");
    tree.davit("package manifest shop")
        .fails_with("db/params.yaml:2: suite.yaml has no definition \"comon\"");
    std::fs::remove_dir_all(tree.path("shop/db")).unwrap();
    tree.davit("package manifest shop").fails_with("db/operator.yaml is missing");
}

#[test]
fn a_suite_is_installed_and_upgraded_whole_or_not_at_all() {
    let (web, db) = (Lab::idle("suite-web"), Lab::idle("suite-db"));
    web.start_for(&[&web.name, &db.name]);
    let davit =
        |verb, tree: &Tree| web.davit(&[verb, tree.path("shop").to_str().unwrap(), "--skip-instance"]);

    let taken = suite("suite", "1.0.0");
    db.davit(&["install", taken.path("shop/db").to_str().unwrap(), "--skip-instance"]).ok();
    taken.write("shop/db/templates/_text.tpl", r#"{{ define "text" }}edited{{ end }}"#);
    davit("install", &taken).fails_with("suite-db 1.0.0 is already installed with other content");
    assert!(web.find("Operator", &web.name).is_none());

    davit("install", &suite("suite", "1.0.0")).ok();
    for (lab, text) in [(&web, "shared red"), (&db, "own red")] {
        lab.put("a", json!({}));
        lab.ready("a");
        assert_eq!(lab.get("ConfigMap", "a-page")["data"]["v"], text);
    }
    davit("upgrade", &suite("suite", "1.1.0")).ok();
    for lab in [&web, &db] {
        assert_eq!(lab.get("Operator", &lab.name)["spec"]["defaultVersion"], "1.1.0");
    }
}
