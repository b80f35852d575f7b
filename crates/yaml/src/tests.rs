use serde_json::{Value, json};

use super::*;

struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }

    fn text(&mut self, most: usize) -> String {
        #[rustfmt::skip]
        const PIECES: &[&str] = &[
            "a", "no", "0", "1", "9", "e", "x", "_", ".", " ", "  ", "\n", "\n", "\t", "\r", "-", "- ", ":", ": ",
            "#", "'", "\"", "\\", "[", "]", "{", "}", ",", "&a", "*a", "!", "|", ">", "?", "%", "~", "<<", "---",
            "...", "é", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "😀", "2020-01-02",
        ];
        (0..self.below(most)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    fn value(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 => [json!(null), json!(true), json!(-7), json!(u64::MAX), json!(2.5e-9), json!(1e300)]
                [self.below(6)]
            .clone(),
            1..6 => self.text(6).into(),
            6 | 7 => (0..self.below(4)).map(|_| self.value(depth - 1)).collect(),
            _ => (0..self.below(4))
                .map(|_| (self.text(4).repeat(1 + self.below(9) / 8 * 400), self.value(depth - 1)))
                .collect(),
        }
    }
}

#[test]
fn values_resolve_as_in_kubernetes() {
    for (text, expected) in [
        ("[0644, 0o17, -0x1f, 0b11, 1_0, 098, +4]", json!([420, 15, -31, 3, 10, 98, 4])),
        ("[2.0, 2e2, .25, 1e999, 1.2.3, 12:30, 0x]", json!([2, 200, 0.25, "1e999", "1.2.3", "12:30", "0x"])),
        ("[Off, y, oN, 'no', ~, NULL, -inf]", json!([false, true, "oN", "no", null, null, "-inf"])),
        ("[!!str 7, !!float '7', !!binary b2s=, !own 7]", json!(["7", 7, "ok", "7"])),
        ("18446744073709551615", json!(u64::MAX)),
        ("{off: 1, 0x10: 2, 1.50: 3, '<<': 4}", json!({"false": 1, "16": 2, "1.5": 3, "<<": 4})),
        ("k: {p: 1}\nk: {q: 2}", json!({"k": {"q": 2}})),
        ("- &m {p: 1}\n- {p: 2, <<: *m}\n- {<<: *m, p: 2}", json!([{"p": 1}, {"p": 1}, {"p": 2}])),
        ("<<: [{p: 1}, {p: 2, q: 2}]", json!({"p": 1, "q": 2})),
        ("p: 'é'#ü\nq: [-, -]#\nr: {s: -}", json!({"p": "é", "q": ["-", "-"], "r": {"s": "-"}})),
        ("k: !!str\nl:", json!({"k": "", "l": null})),
        ("k: >\n  one\n  two", json!({"k": "one two"})),
        ("first\n---\n[", json!("first")),
        ("# nothing", json!(null)),
    ] {
        assert_eq!(from_str(text), Ok(expected), "{text}");
    }
}

#[test]
fn every_document_is_kept() {
    let documents = parse("a\n---\n---\nb\n").unwrap();
    assert_eq!(documents.iter().map(Node::to_json).collect::<Value>(), json!(["a", null, "b"]));
    assert!(parse("").unwrap().is_empty());
}

#[test]
fn nodes_know_their_place_and_spelling() {
    let text = "é: 'x'#c\nlist:\n- 1.10\n- [a, b] # c\n\n# c\nlast: \"q\"\n";
    let Kind::Map(entries) = &parse(text).unwrap()[0].kind else { panic!() };
    let places: Vec<_> = entries
        .iter()
        .map(|e| (e.line, &text[e.key_span.clone()], e.value.line, &text[e.value.span.clone()]))
        .collect();
    assert_eq!(places, [(1, "é", 1, "'x'"), (2, "list", 3, "- 1.10\n- [a, b]"), (7, "last", 7, "\"q\"")]);
    let Kind::List(items) = &entries[1].value.kind else { panic!() };
    assert!(matches!(&items[0].kind, Kind::Scalar { value, text } if *value == 1.1 && text == "1.10"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, line, cause) in [
        ("a:\n\tb: 1", 2, "tab"),
        ("a: 1\nb: c: d", 2, "quote the value"),
        ("a: 1\nb: \"open\n", 2, "never closed"),
        ("a: 1\nb: [1\n", 2, "never closed"),
        ("a: 1\nb: *c", 2, "anchor"),
        ("a: &a\n  b: *a", 2, "holds it"),
        ("a: 1\nb: {{ c }}", 2, "key cannot be"),
        ("a: 1\n~: 2", 2, "null"),
        ("a: 1\nb: .nan", 2, "NaN"),
        ("a: 1\nb: \0", 2, "U+0000"),
        ("<<: 1", 1, "needs a map"),
        ("!!int x", 1, "!!int"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn expansion_and_depth_are_bounded() {
    let chain = |first: &str, next: &str, length: usize| {
        let rest: String = (1..length)
            .map(|i| format!("- &a{i} {}\n", next.replace('@', &format!("*a{}", i - 1))))
            .collect();
        format!("- &a0 {first}\n{rest}")
    };
    for (text, cause) in [
        (chain("x", "[@, @, @, @]", 30), "values"),
        (chain(&"x".repeat(100_000), "[@, @]", 30), "MiB"),
        (chain("x", "[@]", 200), "nested"),
        (format!("{}{{k: [{}]}}{}", "{<<: ".repeat(90), "1,".repeat(20_000), "}".repeat(90)), "values"),
        ("[".repeat(100_000), "nested"),
        ("- ".repeat(100_000), "nested"),
        ("- 'a'#c\n".repeat(100_000), "comment"),
    ] {
        let error = parse(&text).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn files_decode_as_editors_save_them() {
    let text = "a: é😀\r\nb: 1\rc: 2\n";
    let marked = format!("\u{feff}{text}");
    for text in [text, &marked] {
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "a: é😀\nb: 1\nc: 2\n");
        }
    }
    for (bytes, expected) in [
        (&b"a: 1\r\nb: caf\xE9\n"[..], "line 2, column 7: the file is not UTF-8"),
        (b"\xFF\xFEa\0\n\0\x00\xD8", "line 2, column 1: the file is not valid UTF-16"),
        (b"\xFF\xFE\0\0a\0\0\0", "line 1, column 1: the file is UTF-32"),
    ] {
        assert!(decode(bytes).unwrap_err().to_string().starts_with(expected), "{expected}");
    }
}

#[test]
fn output_has_kubectls_layout() {
    for (value, expected) in [
        (
            json!({"a10": [1, {"x": [], "z": {}}], "a2": {"b": [[1, 2]]}}),
            "a2:\n  b:\n  - - 1\n    - 2\na10:\n- 1\n- x: []\n  z: {}\n",
        ),
        (
            json!(["", "no", "1:30", "2020-01-02", "a: b", "a\tb"]),
            "- \"\"\n- \"no\"\n- \"1:30\"\n- \"2020-01-02\"\n- 'a: b'\n- \"a\\tb\"\n",
        ),
        (json!(["a\n\nb", "a\n", " a\n\n"]), "- |-\n  a\n\n  b\n- |\n  a\n- |2+\n   a\n\n"),
        (json!([2097152.0, 0.5]), "- 2097152\n- 0.5\n"),
    ] {
        assert_eq!(to_string(&value), expected);
    }
    assert_eq!(to_go_string(&json!([2097152.0, 2097152])), "- 2.097152e+06\n- 2097152\n");
}

#[test]
fn floats_print_as_in_go() {
    for (f, expected) in [
        (0.0, "0"),
        (999999.0, "999999"),
        (1e6, "1e+06"),
        (0.0001, "0.0001"),
        (-1.5e-5, "-1.5e-05"),
        (1e100, "1e+100"),
        (f64::INFINITY, "+Inf"),
    ] {
        assert_eq!(format_float(f), expected);
    }
}

#[test]
fn whatever_is_written_reads_back() {
    let mut dice = Dice(1);
    for _ in 0..10_000 {
        let value = dice.value(3);
        let text = to_string(&value);
        assert_eq!(from_str(&text), Ok(value), "{text}");
    }
}

#[test]
fn any_text_gives_a_tree_or_an_error_within_it() {
    let mut dice = Dice(2);
    for _ in 0..20_000 {
        let text = dice.text(14);
        match parse(&text) {
            Ok(documents) => {
                assert!(documents.iter().all(|d| text.get(d.span.clone()).is_some()), "{text:?}")
            }
            Err(error) => {
                assert!((1..=text.split(['\n', '\r']).count() + 1).contains(&error.line), "{text:?}")
            }
        }
    }
}

#[test]
fn invisible_causes_are_named() {
    for (text, line, cause) in [
        ("a: 1\nb:\u{a0}2\nc: 3\n", 2, "no-break space"),
        ("```yaml\na: 1\n```\n", 1, "code fence"),
        ("a: |\n    \n  x\n", 2, "blank line"),
    ] {
        let error = crate::from_str(text).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{text:?}: {error}");
    }
}
