//! How the cases ended, for programs.

use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use serde_json::{Value, json};

use crate::Fault;

pub struct Outcome {
    /// The folder that holds the case.
    pub suite: String,
    pub name: String,
    pub time: Duration,
    pub failure: Option<Fault>,
    pub log: String,
}

/// XML has no way to write most control characters.
fn legal(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}'),
        "\u{fffd}",
    )
}

fn totals(outcomes: &[Outcome]) -> [(&'static str, String); 3] {
    let failures = outcomes.iter().filter(|it| it.failure.is_some()).count();
    let time = outcomes.iter().map(|it| it.time).sum::<Duration>().as_secs_f64();
    [
        ("tests", outcomes.len().to_string()),
        ("failures", failures.to_string()),
        ("time", format!("{time:.3}")),
    ]
}

fn borrowed<'a>(pairs: &'a [(&'a str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    pairs.iter().map(|(key, text)| (*key, text.as_str()))
}

fn case(
    writer: &mut Writer<Vec<u8>>,
    Outcome { suite, name, time, failure, log }: &Outcome,
) -> std::io::Result<()> {
    let about =
        [("classname", legal(suite)), ("name", legal(name)), ("time", format!("{:.3}", time.as_secs_f64()))];
    writer.create_element("testcase").with_attributes(borrowed(&about)).write_inner_content(|writer| {
        if let Some(failure) = failure.as_deref().map(legal) {
            let element = writer
                .create_element("failure")
                .with_attribute(("message", failure.lines().next().unwrap_or_default()));
            element.write_text_content(BytesText::new(&failure))?;
        }
        writer.create_element("system-out").write_text_content(BytesText::new(&legal(log))).map(drop)
    })?;
    Ok(())
}

pub fn junit(outcomes: &[Outcome]) -> std::io::Result<Vec<u8>> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attributes(borrowed(&totals(outcomes))).write_inner_content(
        |writer| {
            for suite in outcomes.chunk_by(|a, b| a.suite == b.suite) {
                let name = legal(suite.first().map_or("", |first| &first.suite));
                let element = writer.create_element("testsuite").with_attribute(("name", name.as_str()));
                let cases =
                    |writer: &mut Writer<Vec<u8>>| suite.iter().try_for_each(|outcome| case(writer, outcome));
                element.with_attributes(borrowed(&totals(suite))).write_inner_content(cases)?;
            }
            Ok(())
        },
    )?;
    Ok([writer.into_inner(), b"\n".into()].concat())
}

pub fn json(outcomes: &[Outcome]) -> Value {
    let cases = outcomes.iter().map(|Outcome { suite, name, time, failure, log }| {
        json!({"suite": suite, "name": name, "seconds": time.as_secs_f64(), "failure": failure, "log": log})
    });
    let failures = outcomes.iter().filter(|it| it.failure.is_some()).count();
    json!({"tests": outcomes.len(), "failures": failures, "cases": cases.collect::<Value>()})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_any_text_as_text() {
        let outcome = |name: &str, failure: Option<&str>| Outcome {
            suite: "tests".into(),
            name: name.into(),
            time: Duration::from_millis(1500),
            failure: failure.map(Into::into),
            log: "\x1b[1m]]>".into(),
        };
        let xml =
            String::from_utf8(junit(&[outcome("a\"<", Some("x & y\nmore")), outcome("b", None)]).unwrap())
                .unwrap();
        for part in [
            r#"<testsuite name="tests" tests="2" failures="1" time="3.000">"#,
            r#"name="a&quot;&lt;""#,
            "<failure message=\"x &amp; y\">x &amp; y\nmore</failure>",
            "<system-out>\u{fffd}[1m]]&gt;</system-out>",
        ] {
            assert!(xml.contains(part), "{xml}");
        }
    }
}
