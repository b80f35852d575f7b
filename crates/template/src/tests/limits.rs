use super::like_go::{FUNCTIONS, LANGUAGE};
use super::{SECRET, data, environment, parse, render, text};
use crate::functions::Stream;
use crate::{Budget, ErrorKind, Functions, Template};

#[test]
fn runaway_templates_hit_a_limit() {
    let doubled = "{{$d := list 1}}{{range 64}}{{$d = list $d $d}}{{end}}";
    let cycle = r#"{{$d := dict}}{{$_ := set $d "d" $d}}"#;
    for (source, limit) in [
        (r#"{{define "r"}}{{range 1}}{{template "r"}}{{end}}{{end}}{{template "r"}}"#.to_owned(), "300 deep"),
        (format!(r#"{{{{{}1{}}}}}{{{{template "t"}}}}"#, "not (".repeat(99), ")".repeat(99)), "300 deep"),
        ("{{range 999999999999}}{{end}}".to_owned(), "steps"),
        ("{{until 999999999999}}".to_owned(), "MiB of data"),
        ("{{repeat 9223372036854775807 \"ab\"}}".to_owned(), "MiB of data"),
        ("{{indent 99999 (repeat 99999 \"\\n\")}}".to_owned(), "MiB of data"),
        ("{{printf \"%999999d\" (until 999)}}".to_owned(), "MiB of data"),
        ("{{$s := \"a\"}}{{range 64}}{{$s = print $s $s}}{{end}}".to_owned(), "MiB of data"),
        ("{{$s := repeat 999999 \"a\"}}{{range 99}}{{$s}}{{end}}".to_owned(), "output"),
        ("{{randAlpha 999999999}}".to_owned(), "steps"),
        ("{{regexMatch \"((a{999}){999}){999}\" \"\"}}".to_owned(), "too large"),
        ("{{regexMatch (print (repeat 999 \"(\") (repeat 999 \")\")) \"\"}}".to_owned(), "too large"),
        (format!("{doubled}{{{{toJson $d}}}}"), "steps"),
        (format!("{cycle}{{{{$d}}}}"), "holds itself"),
        (format!("{cycle}{{{{deepCopy $d}}}}"), "holds itself"),
        (format!("{cycle}{{{{merge $d $d}}}}"), "holds itself"),
        (format!("{cycle}{{{{uniq (list $d $d)}}}}"), "holds itself"),
        (format!("{{{{{}", "(".repeat(9999) + "}}"), "100 deep"),
        ("{{if 1}}".repeat(9999), "100 deep"),
    ] {
        let error = render(&source).unwrap_err();
        assert!(error.kind == ErrorKind::Limit && error.message.contains(limit), "{source:.80}: {error}");
    }
}

#[test]
fn long_chains_need_no_stack() {
    for source in [
        "{{$d := 1}}{{range 50000}}{{$d = list (dict 1 $d)}}{{end}}ok".to_owned(),
        format!("{{{{if 0}}}}{}{{{{else}}}}ok{{{{end}}}}", "{{else if 0}}".repeat(20_000)),
        format!("{{{{\"ok\"{}}}}}", "|trim".repeat(20_000)),
    ] {
        assert_eq!(text(&source), "ok");
    }
}

#[test]
fn the_deepest_work_fits_the_stack_of_the_deepest_call() {
    let source = r#"{{define "r"}}{{if .}}{{template "r" (sub . 1)}}{{else}}
        {{- $d := 1}}{{range 100}}{{$d = dict "k" $d}}{{end}}{{$_ := list (toYaml $d) (toJson $d) (print $d)}}
        {{- regexMatch (print (repeat 49 "(") "a" (repeat 49 ")*")) "a"}}{{end}}{{end}}{{template "r" 147}}"#;
    assert_eq!(text(source), "true");
}

#[test]
fn one_budget_serves_many_large_templates_but_not_any_number() {
    let template = parse(&("{{.word | quote}}: a line of some forty bytes\n".repeat(10_000))).unwrap();
    let mut budget = Budget::default();
    let rendered =
        (0..1000).take_while(|_| template.render(&data(), &environment(), &mut budget).is_ok()).count();
    assert!((20..100).contains(&rendered), "{rendered}");
}

#[test]
fn keys_are_refused_once_their_allowance_is_spent() {
    let mut budget = Budget::default();
    budget.key_points(32).unwrap();
    for call in ["genCA \"a\" 1", "genPrivateKey \"rsa\"", "derivePassword 1 \"pin\" \"\" \"\" \"\""] {
        let result = parse(&format!("{{{{{call}}}}}")).unwrap().render(&data(), &environment(), &mut budget);
        assert_eq!(result.unwrap_err().kind, ErrorKind::Limit);
    }
}

fn below(dice: &mut Stream, bound: usize) -> usize {
    usize::from(u16::from_be_bytes(dice.bytes())) % bound
}

/// Too small for keys or much else, so that thousands of runaway cases stay quick.
fn small_budget() -> Budget {
    let mut budget = Budget::default();
    budget.key_points(32).unwrap();
    budget.steps(4_980_000).unwrap();
    budget.bytes(127 << 20).unwrap();
    budget
}

#[test]
fn damaged_templates_give_text_or_an_error_on_one_of_their_lines() {
    const PIECES: &[&str] = &[
        "", "{{", "}}", "(", ")", "\"", "`", "'", "\\", "-", ".", "$", "|", " ", "\n", "é", "9", "%", "[",
        "{{end}}",
    ];
    let kudo: Vec<_> = LANGUAGE.iter().chain(FUNCTIONS).map(|case| case.0).collect();
    let davit: Vec<_> = super::like_helm::CASES.iter().map(|case| case.0).collect();
    let mut dice = Stream::new(&[1; 32], "");
    for round in 0..30_000 {
        let (functions, samples) =
            if round < 20_000 { (Functions::Kudo, &kudo) } else { (Functions::Davit, &davit) };
        let mut source = samples[below(&mut dice, samples.len())].to_owned();
        for _ in 0..=below(&mut dice, 2) {
            let start = source.floor_char_boundary(below(&mut dice, source.len() + 1));
            let end = source.floor_char_boundary(start + [0, 0, 1, 3, 999][below(&mut dice, 5)]);
            source.replace_range(start..end, PIECES[below(&mut dice, PIECES.len())]);
        }
        if let Err(error) = Template::parse("t", &source, functions)
            .and_then(|t| t.render(&data(), &environment(), &mut small_budget()))
        {
            assert!((1..=source.lines().count()).contains(&error.line), "{source:?}: {error}");
        }
    }
}

#[test]
fn no_function_panics_or_lets_a_secret_out_unmarked() {
    use crate::functions::Param;
    const INTS: &[&str] = &["0", "1", "-1", "7", "9223372036854775807", "-9223372036854775808"];
    const TEXTS: &[&str] =
        &[".S", ".S", "\"\"", "\"é\\xff\"", "\"%[1]v %.*f\"", "\"2006 _2 .0\"", "\"1.2\"", "\"t\""];
    const MAPS: &[&str] = &[".", ".map", "(dict .S 1)", "(dict \"path\" .S)", "nil"];
    const OTHERS: &[&str] =
        &["(list .S nil)", "(list)", "(list (dict 1 .S))", "now", "true", "1e308", "(float64 \"nan\")"];
    let mut dice = Stream::new(&[2; 32], "");
    let sets = [Functions::Kudo, Functions::Davit];
    for (set, function) in sets.into_iter().flat_map(|set| set.all().map(move |function| (set, function))) {
        for _ in 0..200 {
            let count = (0..)
                .map(|_| below(&mut dice, 7))
                .find(|&count| function.check_count(count).is_ok())
                .unwrap();
            let mut argument = |position| {
                let choices = match function.param(position) {
                    Param::Int => INTS,
                    Param::Text => TEXTS,
                    Param::Map => MAPS,
                    _ => [INTS, TEXTS, MAPS, OTHERS, OTHERS][below(&mut dice, 5)],
                };
                choices[below(&mut dice, choices.len())]
            };
            let source = format!(
                "{{{{{} {}}}}}",
                function.name,
                (0..count).map(&mut argument).collect::<Vec<_>>().join(" ")
            );
            match Template::parse("t", &source, set).unwrap().render(
                &data(),
                &environment(),
                &mut small_budget(),
            ) {
                Ok(out) => assert!(!out.text.contains(SECRET) || out.origin(0..1).is_secret(), "{source}"),
                Err(error) => assert!(!error.message.contains(SECRET), "{source}: {error}"),
            }
        }
    }
}
