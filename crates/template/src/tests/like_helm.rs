//! Each expected text is what Helm 4.2 with Sprig 3.3.0 writes.

use super::davit::render;

pub(super) const CASES: &[(&str, &str)] = &[
    (
        r#"{{define "a"}}<{{.}}>{{end}}{{include "a" 1 | upper}} {{include (print "a") (include "a" nil | len)}}"#,
        "<1> <12>",
    ),
    (
        r#"{{define "a"}}x: 1{{"\n"}}y: {{.}}{{"\n"}}{{end}}{{include "a" "b\nc" | nindent 2}}|{{include "a" 1 | indent 1}}"#,
        "\n  x: 1\n  y: b\n  c\n  | x: 1\n y: 1\n ",
    ),
    (
        r#"{{define "e"}}{{end}}[{{include "e" . | nindent 2}}|{{include "e" . | indent 2}}|{{tpl "" .}}]"#,
        "[\n  |  |]",
    ),
    (r#"{{define "a"}}1{{end}}{{tpl `{{.x}}{{include "a" .}}{{template "a"}}` (dict "x" "y")}}"#, "y11"),
    (r#"{{define "a"}}1{{end}}{{tpl `{{define "a"}}2{{end}}{{include "a" .}}` .}}{{include "a" .}}"#, "21"),
    (r#"{{$v := 1}}{{tpl `{{$v := 2}}{{tpl "{{$}}" $v}}` .}}{{$v}} {{tpl "{{.}}" "{{1}}"}}"#, "21 {{1}}"),
    (r#"{{required "m" 0}} {{required "m" false}} {{required "m" (list)}}"#, "0 false []"),
    (
        r#"{{toYaml (dict "a" (list 1 "y") "b" (concat) "c" 1e7 "d" (semver "1") "e" 1e-7)}}|{{mustToYaml nil}}|{{toYaml "a\nb"}}"#,
        "a:\n- 1\n- \"y\"\nb: null\nc: 10000000\nd: 1.0.0\ne: 1e-07|null||-\n  a\n  b",
    ),
    (
        r#"{{toYamlPretty (dict "a" (list 1 (list 2 3) (dict "x" (list "a\nb" "y"))) "c" 1e7 "n" (concat))}}"#,
        "a:\n  - 1\n  - - 2\n    - 3\n  - x:\n      - |-\n        a\n        b\n      - \"y\"\nc: 1e+07\n\"n\": []",
    ),
    (
        r#"{{fromYaml "a: [1, yes, 010]\nb: &b {c: 1e7}\nd: *b"}} {{fromYaml ""}} {{keys (fromYaml "[1]")}} {{keys (fromYaml "a: [")}}"#,
        "map[a:[1 true 8] b:map[c:1e+07] d:map[c:1e+07]] map[] [Error] [Error]",
    ),
    (
        r#"{{fromYamlArray "- a\n- 2"}} {{fromYamlArray "" | toJson}} {{len (fromYamlArray "a: 1")}}"#,
        "[a 2] [] 1",
    ),
    (
        r#"{{fromJson `{"a":[1,null]}`}} {{keys (fromJson "{")}} {{fromJsonArray "[1.5]"}} {{len (fromJsonArray "{}")}} {{mustFromJson "1e7"}}"#,
        "map[a:[1 <nil>]] [Error] [1.5] 1 1e+07",
    ),
    (
        r#"{{toJson "<"}} {{toRawJson (list "<&\u2028")}} {{mustToJson 1}} {{mustToPrettyJson (list 1)}} {{mustToRawJson nil}}"#,
        "\"\\u003c\" [\"<&\\u2028\"] 1 [\n  1\n] null",
    ),
    (
        r#"{{toToml (dict "b" 1 "a b" 2.0 "f" 1e21 "n" nil "s" "é\"\n\x01" "e" (list) "d" (toDate "2006" "2020"))}}"#,
        "\"a b\" = 2.0\nb = 1\nd = 2020-01-01T00:00:00Z\ne = []\nf = 1e+21\ns = \"é\\\"\\n\\u0001\"\n",
    ),
    (
        r#"{{toToml (dict "l" (list (dict "a" 1) (dict)) "t" (dict "e" (dict) "l" (list (dict "a" (dict "b" true)))) "z" 1)}}"#,
        "z = 1\n\n[[l]]\n  a = 1\n\n[[l]]\n\n[t]\n  [t.e]\n\n  [[t.l]]\n    [t.l.a]\n      b = true\n",
    ),
    (
        r#"{{toToml (dict "v" (list 1 "x" (dict "k" 1 "j" (dict "z" 1) "l" (list (dict "q" 1)))))}}{{mustToToml (list 1 2)}}"#,
        "v = [1, \"x\", {k = 1, j = {z = 1}, l = [{q = 1}]}]\n[1, 2]",
    ),
    (
        r#"{{fromToml "a = 10_000_000\nb.c = [1.5, true]\n[[d]]\ne = 'x'"}} {{keys (fromToml "a =")}}"#,
        "map[a:10000000 b:map[c:[1.5 true]] d:[map[e:x]]] [Error]",
    ),
    (r#"{{all}} {{all 1 ""}} {{any}} {{any 0 "a"}}"#, "true false false true"),
    (
        r#"{{$d := dict "a" (dict "b" nil)}}{{dig "a" "b" 1 $d | toJson}} {{dig "a" "c" 1 $d}} [{{get $d "x"}}] {{get $d "a"}}"#,
        "null 1 [] map[b:<nil>]",
    ),
    (
        r#"{{merge (dict "a" (dict)) (dict "a" (dict "b" nil "c" 0))}} {{mustMergeOverwrite (dict "a" 1) (dict "a" (dict "b" 2))}}"#,
        "map[a:map[c:0]] map[a:map[b:2]]",
    ),
    (
        "{{chunk 2 (list 1 2 3)}} {{mustChunk 2 (list)}} {{mustAppend (list 1) 2 | mustReverse | mustFirst}} {{mustHas 1 (list 1)}}",
        "[[1 2] [3]] [] 2 true",
    ),
    (
        r#"{{int "010"}} {{int "0x1F"}} {{int "2.00"}} {{int "2.5"}} {{int64 "1_000"}} {{add "08" "-0b11"}}"#,
        "8 31 2 0 1000 -3",
    ),
    (
        r#"{{addf 0.1 0.2}} {{addf}} {{add1f "1.5"}} {{subf 1 0.9}} {{mulf 1.1 1.1 -3}} {{divf -2 3}} {{divf 1 1e20}} {{maxf 1 2.5}} {{minf 1 "0.5"}}"#,
        "0.3 0 2.5 0.1 -3.63 -0.6666666666666667 0 2.5 0.5",
    ),
    (
        "{{seq 3}}|{{seq 0}}|{{seq 2 -1}}|{{seq 0 2 5}}|{{seq 5 2 0}}|{{seq 5 -2 0}}|{{seq}}",
        "1 2 3|1 0|2 1 0 -1|0 2 4||5 3 1|",
    ),
    (
        r#"{{trunc -2 "abc"}} {{trunc -9 "abc"}} {{trunc 2 "abc"}} {{camelcase "aB_c"}} {{camelcase "HTTP_serVer"}}"#,
        "bc abc ab ABC HttpSerVer",
    ),
    (
        r#"{{base "a/b.c/"}} {{base ""}} {{osBase "//"}} {{dir "a/b/../c"}} {{clean "/../a//./b/"}} {{clean "a/../../b"}} {{ext "a.b/c.d.e"}} {{isAbs "/"}}"#,
        "b.c . / a /a/b ../b .e true",
    ),
    (
        r#"{{regexQuoteMeta "a.b-[c]$"}} {{mustRegexMatch "^a" "ab"}} {{mustRegexFindAll "." "ab" -1}} {{sha512sum "a" | trunc 16}}"#,
        r#"a\.b-\[c\]\$ true [a b] 1f40fc92da241694"#,
    ),
    (
        r#"{{duration "95"}} {{duration 95}} {{duration (int64 3600)}} {{durationRound "2h10m"}} {{durationRound "1h"}} {{durationRound "-9000h"}}"#,
        "1m35s 0s 1h0m0s 2h 60m 1y",
    ),
    (
        r#"{{mustToDate "2006" "2020" | mustDateModify "-1.5h" | must_date_modify "0" | unixEpoch}}"#,
        "1577831400",
    ),
    (
        r#"{{range list ">=1.2 <2" ">1" ">1.1" "<=1.2" "1.2" "!=1.x" "~1" "^0.1" "1 - 1.2" "<1 || *"}}{{semverCompare . "v1.2.3"}} {{end}}"#,
        "true false true true true false true false true true ",
    ),
    (
        r#"{{range list "^0.1" "^0" "^0.2.1" ">=0.1.0-0 <1" ">=0.1"}}{{semverCompare . "0.2.5"}}/{{semverCompare . "0.2.5-rc.1"}} {{end}}"#,
        "false/false true/false true/false true/true true/false ",
    ),
    (
        r#"{{htpasswd "a:b" "c"}} {{htpasswd "u" "p" | trunc 9}} {{bcrypt "p" | len}} {{bcrypt (repeat 73 "a")}} {{randBytes 4 | len}} {{randInt 3 4}}"#,
        "invalid username: a:b u:$2a$10$ 60 failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes 8 3",
    ),
];

#[test]
fn templates_render_as_in_helm() {
    for (source, expected) in CASES {
        assert_eq!(render(source).map(|rendered| rendered.text).as_deref(), Ok(*expected), "{source}");
    }
}
