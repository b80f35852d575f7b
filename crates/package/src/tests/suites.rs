use davit_api::catalog::Files;
use serde_json::json;

use crate::{Package, Problem, Suite};

const HEAD: &str = "apiVersion: davit.dev/v1\nname: shop\npackages: [web, db]\ndefinitions:\n";
const DEFINITIONS: &str = r#"  version: 1.0.0
  size:
    name: size
    type: integer
    default: 1
  common:
    - {$use: size, default: 2}
    - name: note
      description: "a \"b\" \\ \u0085\u007f\t{{ é }}\n# c"
  apply: {kind: Apply, spec: {resources: [app.yaml]}}
  deploy: {phases: [{name: main, steps: [{name: app, tasks: [app]}]}]}
  dialect: davit.dev/v1
"#;
const OPERATOR: &str = "apiVersion: {$use: dialect}
name: web
operatorVersion: {$use: version}
# A comment.
tasks:
  - $use: apply
    name: app
plans:
  deploy: {$use: deploy}
";
const PARAMS: &str = "parameters:\n  - $use: common\n  - {$use: size, name: other}\n";

fn files<const N: usize>(pairs: [(&str, &str); N]) -> Files {
    pairs.into_iter().map(|(path, text)| (path.into(), text.into())).collect()
}

fn suite(definitions: &str) -> Result<Suite, Problem> {
    let shared = files([("templates/app.yaml", "shared"), ("templates/_a.tpl", "shared")]);
    Suite::load(format!("{HEAD}{definitions}"), shared)
}

fn member(definitions: &str, operator: &str) -> Result<Package, Problem> {
    let own = files([("operator.yaml", operator), ("params.yaml", PARAMS), ("templates/_a.tpl", "own")]);
    suite(definitions)?.member("web", &own)
}

#[test]
fn a_member_becomes_a_package_that_stands_alone() {
    let package = member(DEFINITIONS, OPERATOR).unwrap();
    let package = Package::from_object(&package.version_object().unwrap()).unwrap();
    assert_eq!(
        davit_yaml::from_str(&package.files["params.yaml"]).unwrap()["parameters"],
        json!([
            {"name": "size", "type": "integer", "default": 2},
            {"name": "note", "description": "a \"b\" \\ \u{85}\u{7f}\t{{ é }}\n# c"},
            {"name": "other", "type": "integer", "default": 1},
        ])
    );
    assert_eq!(
        (&*package.files["templates/app.yaml"], &*package.files["templates/_a.tpl"]),
        ("shared", "own")
    );
    assert!(package.files["operator.yaml"].lines().nth(6).unwrap().contains(r#""name": "app""#));
    // A version is immutable, so what it does not use must not show in it.
    let moved = member(&format!("  unused: 1\n{DEFINITIONS}"), OPERATOR).unwrap();
    assert_eq!(moved.files, package.files);
}

#[test]
fn a_fault_is_reported_where_it_was_written() {
    let edit = |text: &str, from, to| text.replacen(from, to, 1);
    let in_suite = |from, to| member(&edit(DEFINITIONS, from, to), OPERATOR);
    let in_member = |from, to| member(DEFINITIONS, &edit(OPERATOR, from, to));
    let bomb: String =
        (0..30).map(|n| format!("  b{n}: [{{$use: b{0}}}, {{$use: b{0}}}]\n", n + 1)).collect();
    for (result, start, cause) in [
        (in_suite("type:", "typ:"), "suite.yaml:8: unknown key typ", "used at web/params.yaml:2"),
        (in_suite("default: 1", "default: {$use: common}"), "suite.yaml:11:", "size -> common -> size"),
        (in_suite("$use: size", "$use: sise"), "suite.yaml:11:", "did you mean size?"),
        (in_suite("1.0.0", "1.10"), "web/operator.yaml:3:", "put it in quotes"),
        (in_member("name: app", "nam: app"), "web/operator.yaml:7: unknown key nam", "7 |     nam: app"),
        (in_member("$use: apply", "$use: none"), "web/operator.yaml:6:", "no definition \"none\""),
        (in_member("$use: apply", "$use: common"), "web/operator.yaml:6:", "common is not a map"),
        (in_member("name: app", "name: app\n    name: b"), "web/operator.yaml:8:", "on line 7 too"),
        (member(&format!("{bomb}  b30: x\n"), OPERATOR), "suite.yaml:", "passes the limit"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(start) && message.contains(cause), "{start} {cause}: {message}");
    }
}

#[test]
fn members_must_be_distinct_folders_operators_and_kinds() {
    for (packages, cause) in [("[../a]", "beside suite.yaml"), ("[a, a]", "twice"), ("[]", "needs packages")]
    {
        let fault = Suite::load(HEAD.replace("[web, db]", packages), Files::new()).unwrap_err();
        assert!(fault.message.contains(cause), "{fault}");
    }
    let with_kind = |name| {
        let top = format!("name: {name}\napi: {{group: shop.example, kind: Part}}");
        member(DEFINITIONS, &OPERATOR.replace("name: web", &top)).unwrap()
    };
    let check = |members: &[Package]| suite(DEFINITIONS).unwrap().check_members(members).unwrap_err().message;
    assert_eq!(check(&[with_kind("a"), with_kind("a")]), "web and db both have the name a");
    assert_eq!(
        check(&[with_kind("a"), with_kind("b")]),
        "web and db both have the resource parts.shop.example"
    );
}
