mod davit;
mod errors;
mod generated;
mod like_go;
mod like_helm;
mod limits;
mod names;
mod origins;
mod properties;

use serde_json::json;

use crate::{Budget, Environment, Error, Functions, Origin, Rendered, Template, Value};

const SECRET: &str = "hunter2";

fn environment() -> Environment {
    Environment { now: "2026-03-04T05:06:07Z".parse().unwrap(), seed: [7; 32] }
}

fn data() -> Value {
    let plain = json!({
        "word": "kite", "blank": "", "count": 4, "huge": 2097152, "none": null,
        "items": ["p", "q", "r"], "map": {"b": 2, "a": {"c": "deep"}},
    });
    let plain = plain.as_object().unwrap().iter().map(|(key, value)| (key.clone(), Value::from_json(value)));
    let arguments = [
        ("A", Value::string("a").with_origin(&Origin::argument("A"))),
        ("B", Value::string("2").with_origin(&Origin::argument("B"))),
        ("M", Value::from_json(&json!({"k": {"l": [1]}})).with_origin(&Origin::argument("M"))),
        ("S", Value::string(SECRET).with_origin(&Origin::secret("S"))),
        ("pipes", Value::string_map([])),
    ];
    Value::map(plain.chain(arguments.map(|(key, value)| (key.to_owned(), value))))
}

fn parse(source: &str) -> Result<Template, Error> {
    Template::parse("t", source, Functions::Kudo)
}

fn render(source: &str) -> Result<Rendered, Error> {
    parse(source)?.render(&data(), &environment(), &mut Budget::default())
}

fn text(source: &str) -> String {
    render(source).unwrap().text
}

#[test]
fn a_template_can_be_shared_between_threads() {
    let template = parse("{{.word}}").unwrap();
    let run = || template.render(&data(), &environment(), &mut Budget::default()).unwrap();
    assert_eq!(std::thread::scope(|scope| scope.spawn(run).join().unwrap()).text, "kite");
}

#[test]
fn rendering_leaves_the_data_as_it_was() {
    let data = data();
    let run = |source| parse(source).unwrap().render(&data, &environment(), &mut Budget::default());
    assert_eq!(
        run(r#"{{$_ := set .map.a "c" 1}}{{$_ := unset .map "b"}}{{.map}}"#).unwrap().text,
        "map[a:map[c:1]]"
    );
    assert!(run(r#"{{$_ := set .map "self" .}}{{fail "stop"}}"#).is_err());
    assert_eq!(run("{{.map}}").unwrap().text, "map[a:map[c:deep] b:2]");
}

#[test]
fn a_map_of_strings_has_an_empty_string_under_a_missing_key() {
    assert_eq!(text(r#"[{{index .pipes "x"}}]"#), "[]");
}

#[test]
fn documented_differences_from_go_hold() {
    for (source, expected) in [
        (r#"{{keys (dict "b" 1 "a" 2 "c" 3)}}{{values (dict "b" 1 "a" 2)}}"#, "[a b c][2 1]"),
        (r#"{{nospace "é a"}} {{initials "é a"}} {{snakecase "1_a"}}"#, "éa éa 1_a"),
        (
            r#"{{mergeOverwrite (dict "a" 1) (dict "a" .map.a)}} {{deepCopy nil}}"#,
            "map[a:map[c:deep]] <no value>",
        ),
        (r#"{{printf "%x" 1.5}}"#, "%!x(float64=1.5)"),
    ] {
        assert_eq!(text(source), expected);
    }
}
