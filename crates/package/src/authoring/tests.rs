use davit_api::catalog::Files;
use serde_json::json;

use super::*;
use crate::{Dialect, Package};

#[test]
fn an_addition_keeps_the_text_around_it() {
    let item = Addition {
        key: "list",
        name: None,
        fields: vec![("name", json!("no")), ("gone", Value::Null), ("n", json!(1048576))],
    };
    let new = "- name: \"no\"\n  \"n\": 1048576\n";
    let deep = "  - name: \"no\"\n    \"n\": 1048576\n";
    for (before, after) in [
        ("", format!("list:\n{deep}")),
        ("a: 1", format!("a: 1\nlist:\n{deep}")),
        ("---\na: 1\n# end\n...\n", format!("---\na: 1\nlist:\n{deep}# end\n...\n")),
        ("list: [] # none\nb: 2\n", format!("list: # none\n{deep}b: 2\n")),
        ("list:\nb: 2\n", format!("list:\n{deep}b: 2\n")),
        ("List:\n# é\n- name: a\n\n# b\nb: 2\n", format!("List:\n# é\n- name: a\n{new}\n# b\nb: 2\n")),
        (
            "list:\n  - &a\n    name: a\n    text: |\n      x\nb: *a\n",
            format!("list:\n  - &a\n    name: a\n    text: |\n      x\n{deep}b: *a\n"),
        ),
        ("list: [{name: a}]\n", "list: [{name: a}, {\"name\": \"no\", \"n\": 1048576}]\n".into()),
    ] {
        assert_eq!(item.apply(before), Ok(after), "{before}");
    }
    assert_eq!(item.apply("list: [{name: 'no'}]").unwrap_err(), "list has no already");
    assert!(item.apply("a: &a [1]\nlist: *a\n").unwrap_err().contains("by hand"));
    let entry = Addition { key: "map", name: Some("b".into()), fields: vec![("x", json!([1]))] };
    assert_eq!(entry.apply("map:\n    a: 1\n").unwrap(), "map:\n    a: 1\n    b:\n      x:\n        - 1\n");
}

#[test]
fn a_new_package_has_no_lint_in_either_dialect() {
    for dialect in [Dialect::Kudo, Dialect::Davit] {
        let mut files = scaffold(dialect, "shop", "1.10", "no: #1").unwrap();
        files.retain(|path, _| Package::includes(path));
        let package = Package::load(files).unwrap();
        assert_eq!(
            (package.dialect, package.version.as_str(), &*package.description),
            (dialect, "1.10", "no: #1")
        );
        let lints = package.lint(&[]);
        assert_eq!([lints.errors, lints.warnings, package.warnings].concat(), []);
    }
}

#[test]
fn the_reference_draws_what_waits_for_what_and_keeps_text_as_text() {
    let operator = r#"
name: a
operatorVersion: 1.0.0
tasks: [{name: t, kind: Dummy}]
plans:
  deploy:
    strategy: serial
    phases:
      - {name: 'say "end"', strategy: parallel, steps: [{name: x, tasks: [t]}, {name: z, tasks: [t]}]}
      - {name: q, strategy: serial, steps: [{name: '<b>', tasks: [t]}, {name: w, tasks: [t]}]}
"#;
    let params = "parameters: [{name: A_B, description: \"x | y\\n<i>\", default: 'a`|'}]";
    let files =
        Files::from([("operator.yaml".into(), operator.into()), ("params.yaml".into(), params.into())]);
    let text = Package::load(files).unwrap().reference();
    for part in [
        r"| `aB` | `A_B` | scalar | `` a`\| `` | `deploy` | x \| y \<i\> |",
        "subgraph p0[\"say #34;end#34; \"]",
        "p1s0[\"<b>#60;b#62;</b><br/>t\"]",
        "  end\n  p0s0 --> p1s0\n  p0s1 --> p1s0\n  p1s0 --> p1s1\n```",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn the_editor_schema_has_the_keys_that_the_loader_reads() {
    let schema = editor_schema(true);
    let mut keys: Vec<_> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
    let mut read = [crate::load::KEYS, crate::load::KUDO_KEYS].concat();
    keys.sort_unstable();
    read.sort_unstable();
    assert_eq!(keys, read);
    assert!(editor_schema(false)["definitions"]["parameter"].is_object());
}
