//! On files, with no cluster.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::support::*;

const SITE: &str = "apiVersion: davit.dev/v1\r\nkind: Instance\r\nmetadata: {name: blog}\r\nspec:\r\n  operator: website # built in";
const KUDO: &str = "apiVersion: kudo.dev/v1beta1\nkind: Instance\nmetadata:\n  name: one\nspec:\n  operatorVersion:\n    name: stable\n  parameters:\n    NODE_COUNT: \"3\"\n";

pub fn kudo_version(name: &str, operator: &str, version: &str) -> Value {
    let parameters = json!([
        {"name": "NODE_COUNT", "default": "1"},
        {"name": "TLS", "default": "false", "value-type": "boolean"},
        {"name": "ZONES", "value-type": "array"},
    ]);
    json!({
        "apiVersion": "kudo.dev/v1beta1", "kind": "OperatorVersion", "metadata": {"name": name},
        "spec": {
            "operator": {"name": operator}, "version": version, "parameters": parameters,
            "templates": {"c.yaml": config_map("c", "{{ .Params.NODE_COUNT }} {{ .Params.TLS }} {{ .OperatorVersion }}")},
            "tasks": [{"name": "c", "kind": "Apply", "spec": {"resources": ["c.yaml"]}}],
            "plans": {"deploy": {"phases": [{"name": "p", "steps": [{"name": "s", "tasks": ["c"]}]}]}},
        },
    })
}

fn migrate(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(DAVIT);
    command.arg("migrate").args(arguments).current_dir(folder).env("KUBECONFIG", "/dev/null/none");
    command
}

#[test]
fn a_folder_is_rewritten_whole_or_not_at_all() {
    let dir = scratch();
    let (root, path) = (dir.path(), |name: &str| dir.path().join(name));
    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    fs::create_dir_all(path("apps/.old")).unwrap();
    for (name, text) in [("apps/my site.yml", SITE), ("apps/db.yaml", KUDO), ("apps/.old/db.yaml", KUDO)] {
        fs::write(path(name), text).unwrap();
    }
    fs::set_permissions(path("apps/db.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../apps", path("apps/loop")).unwrap();
    symlink("db.yaml", path("apps/link.yaml")).unwrap();

    run(&mut migrate(root, &["--write", "apps"])).fails_with("apps/db.yaml:6: Instance one: the OperatorVersion stable is not at hand; add the file that holds it, or give its folder or archive with --package");
    assert_eq!(read("apps/my site.yml"), SITE);
    fs::write(path("apps/catalog.json"), kudo_version("stable", "db", "1.0.0").to_string()).unwrap();

    // The diff does what --write does.
    let shown = run(&mut migrate(root, &["./apps", "apps/link.yaml"]));
    assert_has(
        &shown.stderr,
        "lack step 1, the annotation `davit.dev/migrate: typed`:\n  Instance one (apps/db.yaml:1)\n  Instance blog",
    );
    assert_eq!(read("apps/db.yaml"), KUDO);
    fs::write(path("diff"), shown.ok()).unwrap();
    let git =
        |flags: &[&str]| run(Command::new("git").arg("apply").args(flags).arg("diff").current_dir(root)).ok();
    git(&[]);
    let typed = [read("apps/db.yaml"), read("apps/my site.yml")];
    assert_has(&typed[0], "kind: Db\n");
    git(&["--reverse"]);
    fs::set_permissions(path("apps/db.yaml"), fs::Permissions::from_mode(0o640)).unwrap();

    assert_has(&run(&mut migrate(root, &["--step", "1", "--write", "apps"])).stderr, "step 1 of 2");
    assert_has(&read("apps/db.yaml"), "davit.dev/migrate: typed");
    let second = run(&mut migrate(root, &["--write", "apps"]));
    assert!(second.success && !second.stderr.contains("warning"), "{second:?}");
    assert_eq!([read("apps/db.yaml"), read("apps/my site.yml")], typed);
    assert_eq!(path("apps/db.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(read("apps/.old/db.yaml") == KUDO && path("apps/link.yaml").is_symlink());
    assert_has(&run(&mut migrate(root, &["--write", "apps"])).stderr, "No Instance to migrate");

    let piped = |arguments: &[&str]| {
        run(migrate(root, arguments).stdin(fs::File::open(path("apps/db.yaml")).unwrap()))
    };
    assert_eq!(piped(&["--write", "-"]).ok(), typed[0]);
    piped(&["--reverse", "-"]).fails_with("<stdin>:");
    assert_eq!(piped(&["--reverse", "--write", "-", "apps/catalog.json"]).ok(), KUDO);
    let other = piped(&["--reverse", "--form", "davit", "--write", "-", "apps/catalog.json"]).ok();
    assert_eq!(
        davit_yaml::from_str(&other).unwrap()["spec"],
        json!({"operator": "db", "version": "1.0.0", "arguments": {"NODE_COUNT": 3}})
    );
}
