use super::{SECRET, render};
use crate::ErrorKind::{self, Execution, Failed, Syntax};

fn check(kind: ErrorKind, cases: &[(&str, usize, &str)]) {
    for &(source, line, message) in cases {
        let error = render(source).unwrap_err();
        assert!(error.message.contains(message), "{source}: {error}");
        assert_eq!((error.kind, &*error.file, error.line), (kind, "t", line), "{source}");
        assert_eq!(error.text, source.lines().nth(line - 1).unwrap());
    }
}

#[test]
fn bad_syntax_is_found_without_running() {
    check(
        Syntax,
        &[
            ("\n{{if 1}}\n{{with 1}}\n{{end}}", 2, "`if` has no `end`"),
            ("a\n{{end}}", 2, "nothing to close"),
            ("{{else}}", 1, "outside"),
            ("{{if 1}}\n{{else}}\n{{else}}{{end}}", 3, "`if` on line 1"),
            ("{{if 1}}{{else with 1}}{{end}}", 1, "unexpected `with`"),
            ("{{range 1}}{{else}}{{break}}{{end}}", 1, "outside `range`"),
            ("{{if 1}}{{define \"a\"}}{{end}}{{end}}", 1, "top level"),
            ("{{define \"a\"}}1{{end}}\n{{define \"a\"}}2{{end}}", 2, "twice"),
            ("a\n{{ .word\n", 2, "never closed"),
            ("{{ .word\nkey: 1", 2, "opens on line 1"),
            ("{{/* a", 1, "never closed"),
            ("{{/* a */ }}", 1, "must end with"),
            ("{{(1}}", 1, "never closed"),
            ("{{1)}}", 1, "unexpected `)`"),
            ("{{\"a\n\"}}", 1, "not closed"),
            ("{{'ab'}}", 1, "double quotes"),
            ("{{\"\\d\"}}", 1, "unknown escape"),
            ("{{.my-key}}", 1, "`index`"),
            ("{{08}}", 1, "not a number"),
            ("{{}}", 1, "missing"),
            ("{{1 | 2}}", 1, "expected a function"),
            ("{{$a, $b := 1}}", 1, "`range`"),
            ("{{if 0}}{{$v := 1}}{{end}}\n{{$v}}", 2, "undefined variable $v"),
            ("{{$v := 1}}{{define \"a\"}}{{$v}}{{end}}", 1, "undefined variable $v"),
            ("{{if 0}}{{toYAML 1}}{{end}}", 1, "did you mean \"toYaml\"?"),
            ("{{env \"HOME\"}}", 1, "\"env\" is not defined"),
        ],
    );
}

#[test]
fn a_failure_names_the_line_and_the_cause() {
    check(
        Execution,
        &[
            ("a\r\n{{.wrod | default 1}}\r\n", 2, "no entry for key \"wrod\"; did you mean \"word\"?"),
            ("{{print 1\n  .map.zebra}}", 2, "no entry for key \"zebra\""),
            ("{{define \"a\"}}\n{{.x}}{{end}}\n{{template \"a\"}}", 2, "cannot read .x of nil"),
            ("{{template \"b\"}}", 1, "not defined"),
            ("{{.word.x}}", 1, "string has no field x"),
            ("{{.word 1}}", 1, "has arguments"),
            ("{{nil}}", 1, "not a command"),
            ("{{$v = 1}}", 1, "undefined variable $v"),
            ("{{range .word}}{{end}}", 1, "cannot iterate"),
            ("{{upper}}", 1, "takes 1 argument, not 0"),
            ("{{until (add 1 2)}}", 1, "must be int, not int64; convert it with `int`"),
            ("{{hasKey .none \"a\"}}", 1, "not <nil>"),
            ("{{eq .count 4}}", 1, "cannot compare float64 with int"),
            ("{{index .items 3}}", 1, "index 3 is out of range"),
            ("{{call .word}}", 1, "not a function"),
            ("{{div 1 0}}", 1, "div: division by zero"),
            ("{{trunc -1 .word}}", 1, "out of range"),
            ("{{regexFind \"(\" \"\"}}", 1, "not valid"),
            ("{{semver \"one\"}}", 1, "\"one\" is not a version"),
            ("{{getHostByName \"a\"}}", 1, "network"),
            ("{{buildCustomCert \"YQ==\" \"YQ==\"}}", 1, "not X.509"),
            ("{{genSelfSignedCert \"a\" (list \"b\") nil 1}}", 1, "not an IP address"),
            ("a\n{{trunc 1 \"é\"}}", 2, "not UTF-8"),
        ],
    );
    check(Failed, &[("\n{{fail (print \"bad \" .A)}}", 2, "bad a")]);
}

#[test]
fn messages_withhold_what_is_secret_or_random() {
    for (source, withheld) in [
        ("{{fail (printf \"bad %v\" (list .S))}}", SECRET),
        ("{{semver .S}}", SECRET),
        ("{{semverCompare .S \"1\"}}", SECRET),
        ("{{urlParse (print \":\" .S)}}", SECRET),
        ("{{regexFind (print \"(\" .S) \"\"}}", SECRET),
        ("{{genSelfSignedCert \"a\" (list .S) nil 1}}", SECRET),
        ("{{(dict .S 1).hunter3}}", SECRET),
        ("{{index .items (len .S)}}", "7"),
        ("{{fail (print \"pin\" (randNumeric 4))}}", "pin"),
    ] {
        let error = render(source).unwrap_err();
        assert!(!error.message.contains(withheld), "{error}");
    }
}
