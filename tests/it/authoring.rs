//! `package new`, `add`, `list`, `docs` and `schema`.

use crate::support::*;

#[test]
fn a_new_package_grows_by_commands_and_stays_as_it_was_saved() {
    let tree = Tree::new();
    tree.davit("package new Shop").fails_with("lower-case");
    tree.davit("package new shop").ok();
    tree.davit("package new shop").fails_with("--overwrite");
    let utf16 = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let params = String::from_utf8(tree.read("operator/params.yaml")).unwrap() + "  # Mine.\n";
    tree.write("operator/params.yaml", utf16(&params));

    tree.davit("package add parameter size --trigger resize").fails_with("Nothing was changed");
    for line in [
        "maintainer Platform platform@example.com",
        "task page",
        "task keys --kind Pipe",
        "plan resize --task page,keys",
        "parameter size --type integer --default 1048576 --trigger resize",
    ] {
        tree.davit(&format!("package add {line}")).ok();
    }
    tree.davit("package add task page").fails_with("tasks has page already");
    tree.write("answers", "motto\n\n1.10\nWhat it says: a | b\nresize\n");
    run(tree
        .command(DAVIT, "package add parameter")
        .stdin(std::fs::File::open(tree.path("answers")).unwrap()))
    .ok();
    assert!(tree.read("operator/params.yaml").starts_with(&utf16(&params)));
    assert_has(&tree.davit("package verify operator").stderr, "has 0 errors");

    let parameters = tree.davit("package list parameters operator -o json").json();
    let defaults: Vec<_> = parameters.as_array().unwrap().iter().map(|it| it["default"].clone()).collect();
    assert_eq!(json!(defaults), json!(["busybox:1.37", "1.10", 1, 1048576]));
    assert_eq!(tree.davit("package list parameters operator --names").ok(), "image\nmotto\nreplicas\nsize\n");
    assert_eq!(tree.davit("package list parameters operator --names -r").ok(), "");
    assert_has(
        &tree.davit("package list plans operator -t").ok(),
        "└── [step] keys\n            └── keys (Pipe)\n                └── keys.yaml\n",
    );
    assert_has(&tree.davit("package list tasks operator").ok(), "└── page (Apply)\n    └── page.yaml\n");
    let docs = tree.davit("package docs operator").ok();
    assert_has(&docs, r"| `motto` | string | `1.10` | `resize` | What it says: a \| b |");
    assert_eq!(docs.matches("```mermaid").count(), 2);
    assert_has(&tree.davit("package docs mysql").ok(), "| `storage.size` | quantity |");
}

/// By another's validator. A suite's members are left out, as their definitions are not part of the schemas.
#[test]
fn the_schemas_take_real_packages_and_refuse_typos() {
    let Some(corpus) = shared("corpus/packages") else { return };
    if !std::path::Path::new("/usr/bin/jsonschema").exists() {
        return skip("Debian's python3-jsonschema is missing");
    }
    let (tree, root) = (Tree::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let folders =
        [root.join("packages"), root.join("examples"), corpus].map(|dir| std::fs::read_dir(dir).unwrap());
    let folders: Vec<_> = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    for (file, typo, complaint) in [
        (
            "operator",
            "{name: a, operatorVersion: '1', tasks: [{name: t, kind: Apply, spec: {resources: [], pod: p}}]}",
            "'pod'",
        ),
        ("params", "parameters: [{name: a, properties: {b: {tpye: string}}}]", "'tpye'"),
    ] {
        tree.write("schema.json", tree.davit(&format!("package schema {file}")).ok());
        let mut command = tree.command("/usr/bin/jsonschema", "schema.json");
        // Keys that KUDO ignores are what an editor should point at.
        let is_clean = |folder: &&std::path::PathBuf| {
            davit_repository::open(folder)
                .is_ok_and(|it| it.warnings.iter().all(|it| !it.message.contains("key")))
        };
        let texts = folders
            .iter()
            .filter(is_clean)
            .filter_map(|folder| std::fs::read_to_string(folder.join(format!("{file}.yaml"))).ok());
        let mut count = 0;
        for text in texts {
            count += 1;
            tree.write(&format!("{count}.json"), davit_yaml::from_str(&text).unwrap().to_string());
            command.args(["-i", &format!("{count}.json")]);
        }
        assert!(count >= 6, "{count}");
        run(command.args(["--error-format", "{file_name} {error.json_path}: {error.message}\n"])).ok();
        tree.write("typo.json", davit_yaml::from_str(typo).unwrap().to_string());
        run(&mut tree.command("/usr/bin/jsonschema", "-i typo.json schema.json")).fails_with(complaint);
    }
}
