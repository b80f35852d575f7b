mod arguments;
mod definitions;
mod loading;
mod operations;
mod properties;
mod shared;
mod suites;

use std::collections::BTreeMap;

use davit_api::Object;
use davit_api::catalog::Files;
use serde_json::{Value, json};

use crate::names::{fields_of, kind_of, plural_of};
use crate::*;

const OPERATOR: &str = "\
name: db
operatorVersion: 1.0.0
tasks:
  - name: app
    kind: Apply
    spec:
      resources: [app.yaml]
plans:
  deploy:
    phases:
      - name: main
        steps:
          - name: app
            tasks: [app]
";

fn load(operator: &str, parameters: &str) -> Result<Package, Problem> {
    Package::load(Files::from([
        ("operator.yaml".into(), operator.into()),
        ("params.yaml".into(), format!("parameters: [{parameters}]")),
        ("templates/app.yaml".into(), String::new()),
        ("templates/broken.yaml".into(), "a: 1\nb: {{ nope }}".into()),
    ]))
}

fn version(version: &str, parameters: &str) -> Package {
    load(&OPERATOR.replace("1.0.0", version), parameters).unwrap()
}

/// A `davit.dev/v1` package with this params.yaml.
fn typed(version: &str, params: &str) -> Result<Package, Problem> {
    let operator =
        format!("apiVersion: davit.dev/v1\nname: db\noperatorVersion: {version}\nplans: {{deploy: {{}}}}");
    Package::load(Files::from([("operator.yaml".into(), operator), ("params.yaml".into(), params.into())]))
}

fn yaml(text: &str) -> Value {
    davit_yaml::from_str(text).unwrap()
}

fn fields(spec: &str) -> BTreeMap<String, Value> {
    serde_json::from_value(yaml(spec)).unwrap()
}

fn spec_of(crd: &Value) -> Value {
    crd["spec"]["versions"][0].at(&["schema", "openAPIV3Schema", "properties", "spec"]).clone()
}

/// Reports every row whose text lacks what is expected.
#[track_caller]
fn assert_rows<'a>(rows: impl IntoIterator<Item = (String, &'a str)>) {
    let wrong: Vec<_> = rows.into_iter().filter(|(text, expected)| !text.contains(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn outcome<T>(result: Result<T, impl ToString>) -> String {
    result.map_or_else(|error| error.to_string(), |_| "accepted".into())
}

#[test]
fn faults_in_operator_yaml_name_their_place() {
    for (from, to, expected) in [
        (
            "tasks: [app]",
            "tasks: [ap]",
            "operator.yaml:14: step app names the unknown task ap; did you mean app?",
        ),
        ("kind: Apply", "kind: Aply", "operator.yaml:5: task app has the unknown kind Aply"),
        ("[app.yaml]", "[gone.yaml]", "operator.yaml:7: task app uses templates/gone.yaml, which is missing"),
        ("[app.yaml]", "[broken.yaml]", "templates/broken.yaml:2: "),
        ("[app.yaml]", "[]", "operator.yaml:7: task app needs spec.resources"),
        ("[app.yaml]", "app.yaml", "operator.yaml:7: resources must be a list"),
        ("  deploy:", "  start:", "operator.yaml:9: the package has no deploy plan"),
        ("1.0.0", "one", "operator.yaml:2: operatorVersion \"one\" is not a version"),
        ("name: db", "name: My.Db", "operator.yaml:1: the name \"My.Db\" must be"),
        ("name: db", "name: 3scale", "operator.yaml:1: \"3scale\" cannot be a kind; set api.kind"),
        (
            "name: db",
            "name: db\napi: {group: apps.k8s.io}",
            "operator.yaml:2: api.group apps.k8s.io is reserved",
        ),
        ("name: db", "name: db\napiVersion: v9", "operator.yaml:2: apiVersion v9 is not one"),
        ("  - name: app\n    kind", "\t- name: app\n    kind", "operator.yaml:4: "),
    ] {
        let error = load(&OPERATOR.replacen(from, to, 1), "").unwrap_err().to_string();
        assert!(error.starts_with(expected), "{to}: {error}");
    }
}

#[test]
fn faults_in_params_yaml_that_kudo_installs_are_warnings() {
    for (parameters, expected) in [
        ("{name: A}, {name: A}", "parameter A is declared twice"),
        ("{name: A, trigger: deplo}", "so it cannot be changed; did you mean deploy?"),
        (
            "{name: A, type: integer, default: x}",
            "the default of parameter A (spec.a) must be a whole number",
        ),
        ("{name: A, enum: [a, b], default: c}", "must be one of a, b"),
        ("{name: A, type: array, default: x}", "must be a list"),
    ] {
        let package = version("1.0.0", parameters);
        let warning = package.warnings[0].headline();
        assert!(warning.starts_with("params.yaml:1: ") && warning.contains(expected), "{warning}");
        assert_eq!(package.parameters.len(), 1);
    }
    assert_eq!(
        load(OPERATOR, "{default: 1}").unwrap_err().headline(),
        "params.yaml:1: a parameter needs name"
    );
}

#[test]
fn choices_are_compared_as_values_of_their_type() {
    for (declared, text, allowed) in [
        ("type: number, enum: ['0.5', '1.0']", "1.0", true),
        ("type: boolean, enum: ['False']", "false", true),
        ("enum: ['1.0']", "1", false),
        ("enum: [a], default: a", "", false),
        ("enum: [a], required: false", "", true),
    ] {
        let package = version("1.0.0", &format!("{{name: A, {declared}}}"));
        assert_eq!(package.parameters[0].parse(text).is_ok(), allowed, "{declared}");
    }
    assert_eq!(
        [2500000.5, 0.00001, 3.0].map(|number| text_of(&json!(number))),
        ["2500000.5", "0.00001", "3"]
    );
}

#[test]
fn keys_match_in_any_case_and_doubts_are_warned_of() {
    let operator = OPERATOR.replace("operatorVersion: 1.0.0", "OPERATORVERSION: 1.10\ndescripton: x");
    let package = load(&operator, "").unwrap();
    assert_eq!(package.version.as_str(), "1.1");
    assert_eq!(package.plans[DEPLOY].strategy, Strategy::Parallel);
    let warnings: Vec<_> = package.warnings.iter().map(Problem::headline).collect();
    assert_eq!(
        warnings,
        [
            "operator.yaml:3: unknown key descripton in the package is ignored; did you mean description?",
            "operator.yaml:2: 1.10 is a number to YAML, and is read as 1.1; put it in quotes to keep it as written",
        ]
    );
}

#[test]
fn defaults_are_converted_as_kudo_converts_them() {
    for (declared, expected) in [
        ("default: 1.0", Some(json!("1"))),
        ("default: 999999", Some(json!("999999"))),
        ("default: 1048576", Some(json!("1.048576e+06"))),
        ("default: 1048576, type: integer", Some(json!("1048576"))),
        ("default: yes", Some(json!("true"))),
        ("default: 010", Some(json!("8"))),
        ("default: ''", Some(json!(""))),
        ("default: null", None),
        ("default: [a]", Some(json!("- a\n"))),
        ("default: [a], type: array", Some(json!(["a"]))),
        ("default: '{a: 1}', type: map", Some(json!({"a": 1}))),
        ("default: '', type: map", None),
    ] {
        assert_eq!(
            version("1.0.0", &format!("{{name: A, {declared}}}")).parameters[0].default,
            expected,
            "{declared}"
        );
    }
}

#[test]
fn arguments_are_checked_against_their_version() {
    let package = version(
        "1.0.0",
        "{name: NODE_COUNT}, {name: TLS, type: boolean, required: false}, {name: L, type: array}",
    );
    let check = |spec: Value| package.arguments(&serde_json::from_value(spec).unwrap()).map_err(|e| e.0);
    assert_eq!(check(json!({"nodeCount": 3})).unwrap()["NODE_COUNT"], 3);
    for (spec, expected) in [
        (json!({}), "parameter NODE_COUNT (spec.nodeCount) is required"),
        (json!({"nodeCount": ""}), "parameter NODE_COUNT (spec.nodeCount) is required"),
        (json!({"nodeCont": 1}), "db 1.0.0 has no parameter nodeCont; did you mean nodeCount?"),
        (json!({"nodeCount": [1]}), "parameter NODE_COUNT (spec.nodeCount) must be a scalar, not [1]"),
        (json!({"nodeCount": 1, "tls": "on"}), "parameter TLS (spec.tls) must be true or false, not \"on\""),
    ] {
        assert_eq!(check(spec).unwrap_err(), expected);
    }
}

#[test]
fn text_from_a_command_line_reaches_templates_unchanged() {
    let package = version("1.0.0", "{name: A}");
    for text in
        ["3", "007", "1.10", "+1", "true", "True", "t", "1e3", "1048576", "9007199254740993", "a: b", ""]
    {
        assert_eq!(text_of(&package.parameters[0].parse(text).unwrap()), text);
    }
    assert_eq!(package.parameters[0].parse("3").unwrap(), 3);
}

#[test]
fn argument_files_keep_digits_and_refuse_null() {
    let package = version("1.0.0", "{name: A_B}, {name: M, type: map}");
    let mut fields = BTreeMap::new();
    assert_eq!(package.read_argument_file("p.yaml", "A_B: 1048576\nm: {k: v}", &mut fields), Ok(vec![]));
    assert_eq!(json!(fields), json!({"aB": 1048576, "m": {"k": "v"}}));
    let warnings = package.read_argument_file("p.yaml", "A_B: 010", &mut fields).unwrap();
    assert!(warnings[0].message.starts_with("010 is a number to YAML, and is read as 8"));
    let error = package.read_argument_file("p.yaml", "\nA_B:", &mut fields).unwrap_err();
    assert!(error.headline().starts_with("p.yaml:2: parameter A_B (spec.aB) has no value"));
}

#[test]
fn names_become_kinds_and_fields() {
    assert_eq!(kind_of("first-operator"), "FirstOperator");
    assert_eq!(
        ["Redis", "Proxy", "Gateway", "Kafka"].map(plural_of),
        ["redises", "proxies", "gateways", "kafkas"]
    );
    assert_eq!(
        fields_of(&["NODE_COUNT", "client_port", "createRBAC", "JVMHeap", "log.dirs", "größe", "X_1"]),
        ["nodeCount", "clientPort", "createRBAC", "jvmHeap", "logDirs", "größe", "x1"]
    );
    assert_eq!(fields_of(&["A_B", "aB", "DAVIT", "davit", "_"]), ["A_B", "aB", "DAVIT", "davit_", "_"]);
}

#[test]
fn versions_are_loose_and_ordered() {
    let ordered = ["0.9", "1.0.0-rc.1", "v1.0.0", "1.2", "1.10.0"].map(|text| Version::parse(text).unwrap());
    assert!(ordered.is_sorted());
    assert!(["", "1.2.3.4", "x", "1..2"].iter().all(|text| Version::parse(text).is_none()));
}

#[test]
fn the_schema_keeps_only_rules_that_all_versions_have() {
    let shared = "{name: ID, type: string, immutable: true}, {name: MODE, type: string, default: a";
    let old =
        version("1.0.0", &format!("{shared}, enum: [a, b]}}, {{name: SIZE, type: integer}}, {{name: OLD}}"));
    let new =
        version("2.0.0", &format!("{shared}, enum: [a, c]}}, {{name: SIZE, type: string, default: 1Gi}}"));
    let crd = definition(&[&old, &new]).unwrap();
    assert_eq!(crd, definition(&[&new, &old]).unwrap());
    assert_eq!(crd.name(), "dbs.db.davit.dev");
    let spec = crd["spec"]["versions"][0].at(&["schema", "openAPIV3Schema", "properties", "spec"]);
    let field = |name: &str| &spec["properties"][name];
    let required: Vec<_> = spec.items(&["allOf"]).iter().map(|rule| &rule["anyOf"][0]["required"]).collect();
    assert_eq!(json!(required), json!([["id"]]));
    assert_eq!(field("id")["type"], "string");
    assert_eq!(field("mode")["enum"], json!(["a", "c", "b"]));
    assert!(field("mode")["default"].is_null() && field("size")["type"].is_null());
    assert!(field("size").text(&["description"]).contains("default 1Gi in 2.0.0"));
    assert!(field("old").text(&["description"]).contains("only in 1.0.0"));
}

#[test]
fn a_stored_version_must_be_what_it_says() {
    let package = version("1.0.0", "");
    let mut object = package.version_object().unwrap();
    assert_eq!(Package::from_object(&object).unwrap().files, package.files);
    object.set(&["spec", "version"], "2.0.0");
    assert!(Package::from_object(&object).unwrap_err().contains("must be named db-1.0.0"));
}
