use super::render;
use crate::Origin;

/// The arguments, then `!` if secret and `?` if random.
pub(super) fn spelled(origin: &Origin) -> String {
    let marks = [(origin.is_secret(), "!"), (origin.is_random(), "?")];
    origin.arguments().chain(marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1)).collect()
}

#[test]
fn origins_follow_the_data() {
    for (source, expected) in [
        ("{{.word}}{{if .S}}text{{end}}", ""),
        ("{{.S | b64enc | sha256sum}}", "S!"),
        ("{{printf \"%s%s%s\" .B .A (randAlpha 1)}}", "AB?"),
        ("{{default .A .B}}", "AB"),
        ("{{or .A .S}}", "A"),
        ("{{list .A .S}}", "AS!"),
        ("{{first (list .A .S)}}", "A"),
        ("{{len (list .A .S)}}", ""),
        ("{{list .S .A | reverse | uniq | sortAlpha | first}}", "A"),
        ("{{last (append .M.k.l .word)}}", ""),
        ("{{index . \"A\"}}{{hasKey . \"S\"}}", "A"),
        ("{{index .items (int .B)}}", "B"),
        ("{{range splitList \"t\" .S}}{{.}}{{end}}", "S!"),
        ("{{range until (int .B)}}{{.}}{{end}}", "B"),
        ("{{range $key, $_ := .M}}{{$key}}{{end}}", "M"),
        ("{{index .M.k.l 0}}", "M"),
        ("{{keys (dict .S 1)}}", "S!"),
        ("{{toYaml (dict .S 1)}}", "S!"),
        ("{{(dict \"a\" .A \"s\" .S).a}}", "A"),
        ("{{$d := dict}}{{$e := list $d}}{{$_ := set $d \"s\" .S}}{{toJson $e}}", "S!"),
        ("{{$d := dict}}{{$_ := merge $d .M}}{{$d.k.l}}", "M"),
        ("{{(deepCopy .M).k}}", "M"),
        ("{{pick . \"A\" | values}}", "A"),
        ("{{(semver .B).Major}}", "B"),
        ("{{define \"u\"}}{{.}}{{end}}{{template \"u\" .S}}", "S!"),
    ] {
        let rendered = render(source).unwrap();
        assert_eq!(spelled(&rendered.origin(0..rendered.text.len())), expected, "{source}");
    }
}

#[test]
fn spans_cover_exactly_what_actions_wrote() {
    let rendered = render("é {{.A}}{{.S}} {{.word}}").unwrap();
    let spans: Vec<_> = rendered.spans().map(|(bytes, origin)| (bytes, spelled(origin))).collect();
    assert_eq!(spans, [(3..4, "A".to_owned()), (4..11, "S!".to_owned())]);
    for (bytes, expected) in
        [(0..3, ""), (2..4, "A"), (3..5, "AS!"), (5..5, ""), (10..99, "S!"), (11..99, "")]
    {
        assert_eq!(spelled(&rendered.origin(bytes)), expected);
    }
}

#[test]
fn each_byte_knows_its_line() {
    let rendered = render("a\nb{{/* \n */ -}}\n\nc{{range 2}}\n{{\"x\\ny\"}}{{end}}\nd").unwrap();
    let letters = rendered.text.match_indices(char::is_alphabetic);
    let lines: String = letters.map(|(at, letter)| format!("{letter}{}", rendered.source_line(at))).collect();
    assert_eq!(lines, "a1b2c5x6y6x6y6d7");
    assert_eq!((rendered.source_line(999), render("").unwrap().source_line(0)), (7, 1));
}

#[test]
fn union_ignores_order_and_repetition() {
    let (a, s) = (Origin::argument("A"), Origin::secret("S"));
    assert_eq!(a.union(&s).union(&a), s.union(&Origin::default()).union(&a));
}
