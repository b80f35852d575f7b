//! Files as people save them.

use crate::support::*;

const FILES: [(&str, &str); 5] = [
    (
        "p/operator.yaml",
        "name: shop\noperatorVersion: 1.0.0\ndescription: 店 متجر\ntasks:\n  - {name: &t app, kind: Apply, spec: {resources: [app.yml]}}\n\
         plans:\n  deploy:\n    phases:\n      - name: main\n        steps:\n          - {name: app, tasks: [*t]}\n",
    ),
    ("p/params.yaml", "parameters:\n  - &base {name: TEXT, default: a}\n  - {<<: *base, name: SIZE}\n"),
    (
        "p/templates/app.yml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: page\ndata:\n  text: {{ .Params.TEXT | quote }}\n  size: \"{{ .Params.SIZE }}\"\n",
    ),
    ("values.yaml", "TEXT: |-\n  привет\n  😀\nSIZE: 1048576\n"),
    (
        "instance.yaml",
        "apiVersion: davit.dev/v1\nkind: Instance\nmetadata:\n  name: a\nspec:\n  operator: shop\n  arguments:\n    TEXT: 店\n    SIZE: 1048576\n",
    ),
];

type Saving = fn(&str) -> Vec<u8>;

fn windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

/// What is rendered, and what the manifest becomes.
fn results(save: Saving, ending: &str) -> (Value, Value) {
    let tree = Tree::new();
    for (path, text) in FILES {
        tree.write(&path.replace(".yaml", ending), save(text));
    }
    let rendered = tree.davit(&format!("render p -P values{ending} -o json")).json();
    tree.davit(&format!("migrate --write --package p instance{ending}")).ok();
    (
        rendered,
        davit_yaml::from_str(&davit_yaml::decode(&tree.read(&format!("instance{ending}"))).unwrap()).unwrap(),
    )
}

#[test]
fn every_kind_of_file_gives_the_same_result_however_it_was_saved() {
    let expected = results(|text| text.into(), ".yaml");
    assert_eq!(expected.0[0]["data"], json!({"text": "привет\n😀", "size": "1048576"}));
    assert_eq!(expected.1["spec"], json!({"text": "店", "size": 1048576}));
    let savings: [Saving; 7] = [
        |text| windows(text).into(),
        |text| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| windows(text).encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| format!("# Über\n---\n{text}# end").into(),
        |text| format!("%YAML 1.1\n--- # first\n{text}...\n").into(),
        |text| text.trim_end().into(),
        |text| text.replace('\n', "\r").into(),
    ];
    for (number, save) in savings.into_iter().enumerate() {
        assert_eq!(results(save, [".yaml", ".yml"][number % 2]), expected, "saving {number}");
    }
}

#[test]
fn an_ambiguous_form_is_named_with_its_cause() {
    let (render, migrate) = ("render p -P values.yaml", "migrate --package p instance.yaml");
    for (file, from, to, command, cause) in [
        (0, "\n  - {name: &t", "\n\t- {name: &t", render, "tab"),
        (0, "1.0.0", "1.10", render, "1.10"),
        (1, "default: a", "default: 010", render, "010"),
        (2, "\n  name", "\n\tname", render, "tab"),
        (3, "1048576", "010", render, "010"),
        (3, "1048576", "1.10", render, "1.10"),
        (4, "\n  operator", "\n\toperator", migrate, "tab"),
        (4, "shop", "shop\n  version: 1.10", migrate, "quotes"),
        (4, "1048576", "010", migrate, "010"),
        (4, "1048576", "1.10", migrate, "1.10"),
    ] {
        let tree = Tree::new();
        for (at, (path, text)) in FILES.into_iter().enumerate() {
            tree.write(path, if at == file { text.replace(from, to) } else { text.into() });
        }
        let said = tree.davit(command).stderr;
        let place = FILES[file].0.trim_start_matches("p/");
        assert!(said.contains(&format!("{place}:")) && said.contains(cause), "{to:?} in {place}: {said}");
    }
}
