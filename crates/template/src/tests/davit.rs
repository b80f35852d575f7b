//! What is particular to [`Functions::Davit`].

use std::sync::Arc;

use serde_json::json;

use super::origins::spelled;
use super::{SECRET, data, environment};
use crate::{Budget, Error, ErrorKind, Functions, Rendered, Template, Value};

fn parse(name: &str, source: &str) -> Result<Template, Error> {
    Template::parse(name, source, Functions::Davit)
}

fn helped(source: &str, helpers: &[&str]) -> Template {
    let helper = |(i, source): (usize, &&str)| Arc::new(parse(&format!("_{i}.tpl"), source).unwrap());
    parse("t", source).unwrap().with_helpers(&helpers.iter().enumerate().map(helper).collect::<Vec<_>>())
}

fn run(template: &Template) -> Result<Rendered, Error> {
    template.render(&data(), &environment(), &mut Budget::default())
}

pub(super) fn render(source: &str) -> Result<Rendered, Error> {
    run(&parse("t", source)?)
}

#[test]
fn whole_numbers_print_as_digits_and_mix_with_floats() {
    let data = Value::from_typed_json(
        &json!({"n": 3, "big": [1e7], "x": 1.0, "half": 0.5, "odd": 9007199254740993u64}),
    );
    for (source, expected) in [
        (
            "{{.big}} {{.odd}} {{.half}} {{toYaml .big}} {{typeOf .x}}",
            "[10000000] 9007199254740993 0.5 - 10000000 int64",
        ),
        ("{{eq .n 3}} {{gt .x 0.5}} {{lt .half 1}} {{eq .x 1.0}} {{ne .n 3.5}}", "true true true true true"),
        ("{{gt .odd 9007199254740992.0}} {{has .n (list 3)}} {{without (list 1 3) .n}}", "true true [1]"),
        (
            r#"{{until .n}} {{repeat .n "a"}} {{printf "%.1f %d" .x .n}} {{round 1.7 0 .x}}"#,
            "[0 1 2] aaa 1.0 3 1",
        ),
    ] {
        let rendered = parse("t", source).unwrap().render(&data, &environment(), &mut Budget::default());
        assert_eq!(rendered.unwrap().text, expected);
    }
}

#[test]
fn the_kudo_set_gains_nothing() {
    for source in
        ["{{gt 1 0.5}}", "{{until (add 1 2)}}", "{{trunc -1 \"ab\"}}", "{{tpl \"\" .}}", "{{base \"\"}}"]
    {
        assert!(super::render(source).is_err() && render(source).is_ok(), "{source}");
    }
    let source = r#"{{int "010"}} {{has 1 (list 1.0)}} {{printf "%.0f" (add 1 1)}} {{genPrivateKey "ed25519"}} {{toYaml 1}}"#;
    assert_eq!(super::text(source), "10 false %!f(int64=2) Unknown type ed25519 1\n");
}

#[test]
fn the_nearest_definition_wins() {
    let helpers = [
        r#"unused{{define "a"}}0{{end}}{{define "b"}}0{{end}}{{define "c"}}{{$v := .}}{{template "a"}}{{$v}}{{end}}"#,
        r#"{{define "a"}}1{{end}}{{define "b"}}1{{end}}"#,
    ];
    let source = r#"{{define "a"}}t{{end}}{{template "a"}} {{include "b" .}} {{tpl `{{template "c" 2}}` .}}"#;
    assert_eq!(run(&helped(source, &helpers)).unwrap().text, "t 1 t2");
}

#[test]
fn an_error_names_the_file_that_holds_it() {
    let helper = "{{define \"bad\"}}\n\n{{.zebra}}{{end}}\n{{define \"back\"}}{{include \"own\" .}}{{end}}";
    for (source, file, line, message) in [
        (r#"{{include "bad" .}}"#, "_0.tpl", 3, "map has no entry for key \"zebra\""),
        (r#"{{tpl `{{template "bad" .}}` .}}"#, "_0.tpl", 3, "map has no entry for key \"zebra\""),
        ("{{include \"back\" .}}{{define \"own\"}}\n{{required \"set x\" .blank}}{{end}}", "t", 2, "set x"),
        ("\n{{include \"bach\" .}}", "t", 2, "template \"bach\" is not defined; did you mean \"back\"?"),
        (r#"{{tpl "\n\n{{nil}}" .}}"#, "t", 1, "tpl: line 3 of the text: nil is not a command"),
        (r#"{{tpl "\n{{end}}" .}}"#, "t", 1, "tpl: line 2 of the text: `end` has nothing to close"),
    ] {
        let error = run(&helped(source, &[helper])).unwrap_err();
        assert_eq!((&*error.file, error.line, &*error.message), (file, line, message), "{source}");
        assert_eq!(Some(&*error.text), if file == "t" { source } else { helper }.lines().nth(line - 1));
    }
}

#[test]
fn what_a_helper_writes_belongs_to_the_line_of_the_call() {
    let template = helped(
        "a\n{{template \"h\"}}\n{{include \"h\" .}}\nd",
        &["\n\n\n\n{{define \"h\"}}b\n{{\"c\"}}{{end}}"],
    );
    let rendered = run(&template).unwrap();
    let letters = rendered.text.match_indices(char::is_alphabetic);
    let lines: String = letters.map(|(at, letter)| format!("{letter}{}", rendered.source_line(at))).collect();
    assert_eq!(lines, "a1b2c2b3c3d4");
}

#[test]
fn bad_calls_say_why() {
    for (source, message) in [
        (r#"env "HOME""#, "cannot read the environment"),
        (r#"expandenv "$HOME""#, "cannot read the environment"),
        (r#"getHostByName "db""#, "cannot read the network"),
        (r#"lookup "v1" "Secret" "" """#, "cannot read the cluster"),
        (r#"required "x is needed" .none"#, "x is needed"),
        (r#"mustFromJson "{""#, "invalid JSON"),
        (r#"mustToJson (float64 "nan")"#, "no infinity or NaN"),
        (r#"mustRegexMatch "(" """#, "mustRegexMatch: "),
        (r#"mustToDate "2006" "x""#, "\"x\" is not a time"),
        (r#"mustDateModify "" now"#, "is not a duration"),
        (r#"semver "1.0.0-01""#, "is not a version"),
        (r#"dig "word" "x" 1 ."#, "expected a map, got string"),
        (r#"genCAWithKey "a" 1 "x""#, "the key is not RSA"),
        ("toToml (list nil)", "TOML has no nil"),
        ("mustFirst 1", "mustFirst: expected a list"),
        ("divf 1 0", "division by zero"),
        ("chunk 0 .items", "not positive"),
        ("randInt 1 1", "must be greater"),
    ] {
        let error = render(&format!("{{{{{source}}}}}")).unwrap_err();
        assert!(error.message.contains(message), "{source}: {error}");
    }
}

#[test]
fn origins_follow_the_data() {
    for (source, expected) in [
        (r#"include "word" ."#, ""),
        (r#"include "dot" .S | b64enc"#, "S!"),
        (r#"include .A ."#, "A"),
        (r#"tpl "{{.B}}{{randInt 0 9}}" . | quote"#, "B?"),
        (r#"tpl .S ."#, "S!"),
        (r#"$_ := tpl (printf `{{$_ := set . "x" %q}}` .S) .}}{{.x"#, "S!"),
        (r#"required .A .B"#, "B"),
        (r#"get . "A""#, "A"),
        (r#"dig "M" "k" 1 ."#, "M"),
        (r#"dig "none of them" .S ."#, "S!"),
        (r#"list .A .S | chunk 1 | first"#, "A"),
        (r#"(dict "a" .S | toYaml | fromYaml).a"#, "S!"),
        (r#"dict .S 1 | toToml | fromToml | keys"#, "S!"),
        (r#"list .A | toRawJson | fromJsonArray | first"#, "A"),
        (r#"htpasswd .A .S"#, "AS!?"),
        (r#"addf .B 1"#, "B"),
        (r#"until (int64 .B)"#, "B"),
    ] {
        let helper = r#"{{define "word"}}{{.word}}{{end}}{{define "dot"}}{{.}}{{end}}{{define "a"}}x{{end}}"#;
        let rendered = run(&helped(&format!("{{{{{source}}}}}"), &[helper])).unwrap();
        assert_eq!(spelled(&rendered.origin(0..rendered.text.len())), expected, "{source}");
    }
}

#[test]
fn an_included_text_keeps_its_spans_when_it_is_only_indented() {
    let spans = |call: &str| {
        let rendered = run(&helped(call, &["{{define \"h\"}}a: {{.A}}\ns: {{.S}}{{end}}"])).unwrap();
        rendered
            .spans()
            .map(|(bytes, origin)| format!("{}={}", &rendered.text[bytes], spelled(origin)))
            .collect::<Vec<_>>()
    };
    assert_eq!(spans(r#"{{include "h" .}}"#), ["a=A", "hunter2=S!"]);
    assert_eq!(spans(r#"{{include "h" . | nindent 2}}"#), ["a=A", "hunter2=S!"]);
    assert_eq!(spans(r#"{{include "h" . | trim}}"#), ["a: a\ns: hunter2=AS!"]);
}

#[test]
fn only_tpl_makes_text_a_template() {
    let helper = r#"{{define "dot"}}{{.}}{{end}}"#;
    let source = r#"{{$t := "{{1}}"}}{{include "dot" $t}} {{tpl "{{.}}" $t}} {{tpl $t .}}"#;
    assert_eq!(run(&helped(source, &[helper])).unwrap().text, "{{1}} {{1}} 1");
}

#[test]
fn no_error_in_a_secret_text_shows_it() {
    for text in ["{{%s}}", "{{.%s}}", "{{template %q}}", "{{include \"own\" %q}}", "{{fail %q}}", "{{$%s}}"] {
        let source =
            format!("{{{{define \"own\"}}}}{{{{semver .}}}}{{{{end}}}}{{{{tpl (printf `{text}` .S) .}}}}");
        let error = render(&source).unwrap_err();
        assert!(error.message.contains("hidden") && !format!("{error:?}").contains(SECRET), "{error}");
    }
}

#[test]
fn runaway_templates_hit_a_limit() {
    let check = || {
        for source in [
            r#"{{define "r"}}{{include "r" .}}{{end}}{{include "r" .}}"#,
            r#"{{$t := "{{tpl . .}}"}}{{tpl $t $t}}"#,
            r#"{{$t := print "{{" (repeat 99 "not (") 1 (repeat 99 ")") "}}"}}{{$t = print "{{tpl . .}}" $t}}{{tpl $t $t}}"#,
            r#"{{define "r"}}{{if .}}{{include "r" (sub . 1)}}{{include "r" (sub . 1)}}{{end}}{{end}}{{include "r" 60}}"#,
            r#"{{define "d"}}{{.}}{{.}}{{end}}{{$s := "a"}}{{range 64}}{{$s = include "d" $s}}{{end}}"#,
            r#"{{range 999999}}{{tpl "" .}}{{end}}"#,
            r#"{{$y := "a0: &a0 [1]"}}{{range 30}}{{$y = printf "%s\na%d: &a%[2]d [*a%d, *a%[3]d]" $y (add1 .) .}}{{end}}{{range 999}}{{$_ := fromYaml $y}}{{end}}"#,
            r#"{{fromJson (print "[" (repeat 999999 "{\"\":1},") "1]")}}"#,
            r#"{{$d := dict}}{{$_ := set $d "d" $d}}{{toToml $d}}"#,
            r#"{{range 999999}}{{$_ := addf 1e308 1e-308}}{{end}}"#,
            "{{seq 999999999999}}",
            "{{randBytes 999999999999}}",
        ] {
            let error = render(source).unwrap_err();
            assert!(error.kind == ErrorKind::Limit && error.message.len() < 200, "{source}: {error}");
        }
        for (function, text) in
            [("fromJson", "["), ("fromYaml", "["), ("fromToml", "a."), ("fromToml", "a={")]
        {
            let source = format!(r#"{{{{keys ({function} (print (repeat 9999 "{text}") "a=1"))}}}}"#);
            assert_eq!(render(&source).unwrap().text, "[Error]");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn randomness_is_seen_in_helpers_and_tpl() {
    assert!(helped("", &[r#"{{define "p"}}{{bcrypt "a"}}{{end}}"#]).uses_randomness());
    assert!(helped(r#"{{tpl "" .}}"#, &[]).uses_randomness());
    assert!(!helped(r#"{{include "p" .}}"#, &[r#"{{define "p"}}1{{end}}"#]).uses_randomness());
}

#[test]
fn what_is_drawn_is_pinned() {
    let digest =
        |source: &str| render(&format!("{{{{{source} | toString | sha1sum | trunc 16}}}}")).unwrap().text;
    let sources = [
        "list (randBytes 5) (randInt -5 1000000)",
        r#"bcrypt "p""#,
        r#"genSelfSignedCertWithKey "a" nil nil 1 (genPrivateKey "ed25519")"#,
        r#"genSignedCertWithKey "a" nil nil 1 (genCAWithKey "ca" 1 (genPrivateKey "ecdsa")) (genPrivateKey "ed25519")"#,
    ];
    assert_eq!(
        sources.map(digest),
        ["b1b06daecce78fc1", "cae7f54955ab3a2a", "f9df9c12d0e05023", "fca919df5a4ed631"]
    );
}
