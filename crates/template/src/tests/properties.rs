//! Seeded random templates.

use super::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{{ ", "{{ ", "{{- ", " }}", " }}", " -}}", "if ", "else", "end", "range ", "with ", "define \"d\"", "template \"d\" ",
    "{{ end }}", "{{ else }}", "{{ if .word }}", "{{ range .items }}", "{{ . }}", "{{ break }}", "{{ $x := 1 }}", "$x", " := ",
    ".", ".map.a", ".count ", ".items ", ".none ", "(", ")", " | ", "\"é\\n\" ", "`", "\"", "'a'", "-1 ", "0x1p-2 ", "nil", "/*", "*/",
    "printf \"%5.2v%[3]d\" ", "index ", "slice ", "substr ", "toYaml ", "indent ", "dict ", "add ", "trunc ", "\n", "\r\n", "😀",
];

#[test]
fn any_text_renders_the_same_each_time_or_fails_at_one_of_its_lines() {
    let mut state = 1u64;
    let mut below = |n: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % n
    };
    let (data, mut rendered) = (data(), 0);
    for round in 0..40_000 {
        let inner: String = (0..below(7)).map(|_| PIECES[below(PIECES.len())]).collect();
        let text = if round % 2 == 0 { format!("a\n{{{{ {inner} }}}}") } else { inner };
        let run = || {
            let template = Template::parse("t", &text, [Functions::Kudo, Functions::Davit][round / 2 % 2])?;
            template.render(&data, &environment(), &mut Budget::default()).map(|it| it.text)
        };
        match run() {
            Ok(output) => {
                assert!(text.contains("{{") || output == text, "{text:?}");
                assert_eq!(run().ok(), Some(output), "{text:?}");
                rendered += usize::from(text.contains("{{"));
            }
            Err(error) => {
                assert!((1..=text.split('\n').count()).contains(&error.line), "{text:?}: {error:?}")
            }
        }
    }
    assert!(rendered > 1000, "{rendered}");
}
