//! Letter case and word boundaries. As in Go, one character always maps to one, so `ß` stays `ß`.

use unicode_general_category::get_general_category;

use super::Param::Text;
use super::{Function, function};
use crate::Value;
use crate::error::Result;
use crate::runtime::Runtime;

pub(super) const FUNCTIONS: &[Function] = &[
    function("upper", &[Text], |a, rt| each(a, rt, |_, c| Some(upper(c)))),
    function("lower", &[Text], |a, rt| each(a, rt, |_, c| Some(lower(c)))),
    function("title", &[Text], |a, rt| {
        each(a, rt, |before, c| Some(if separates(before) { upper(c) } else { c }))
    }),
    function("untitle", &[Text], |a, rt| {
        each(a, rt, |before, c| Some(if before.is_whitespace() { lower(c) } else { c }))
    }),
    function("swapcase", &[Text], |a, rt| {
        each(a, rt, |_, c| Some(if c.is_lowercase() { upper(c) } else { lower(c) }))
    }),
    function("nospace", &[Text], |a, rt| each(a, rt, |_, c| (!c.is_whitespace()).then_some(c))),
    function("initials", &[Text], |a, rt| {
        each(a, rt, |before, c| (before.is_whitespace() && !c.is_whitespace()).then_some(c))
    }),
    function("camelcase", &[Text], |a, rt| Ok(camel(&characters(&a[0], rt)?).into())),
    function("snakecase", &[Text], |a, rt| Ok(connected(&characters(&a[0], rt)?, '_').into())),
    function("kebabcase", &[Text], |a, rt| Ok(connected(&characters(&a[0], rt)?, '-').into())),
];

pub(super) const DAVIT: &[Function] =
    &[function("camelcase", &[Text], |a, rt| Ok(pascal(&characters(&a[0], rt)?).into()))];

/// Maps each character, given the one before it, which at the start is a space.
fn each(a: &[Value], rt: &mut Runtime, map: fn(char, char) -> Option<char>) -> Result<Value> {
    rt.budget.characters(a[0].bytes().len())?;
    let mut before = ' ';
    Ok(a[0]
        .text()
        .chars()
        .filter_map(|c| map(std::mem::replace(&mut before, c), c))
        .collect::<String>()
        .into())
}

fn characters(text: &Value, rt: &mut Runtime) -> Result<Vec<char>> {
    rt.budget.steps(text.bytes().len())?;
    Ok(text.text().chars().collect())
}

fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn separates(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
}

fn connects(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops the one connector before each word but the first.
fn camel(text: &[char]) -> String {
    let first = text.iter().position(|&c| !connects(c)).unwrap_or(text.len());
    let mut out = String::new();
    for (i, &c) in text.iter().enumerate() {
        if !connects(c) {
            out.push(if i == first || connects(text[i - 1]) { upper(c) } else { lower(c) });
        } else if i < first || text.get(i + 1).is_none_or(|&next| connects(next)) {
            out.push(c);
        }
    }
    out
}

/// As [`camel`], but within a word only the capitals that it starts with become small.
fn pascal(text: &[char]) -> String {
    let first = text.iter().position(|&c| !connects(c)).unwrap_or(text.len());
    let (mut out, mut in_capitals) = (String::new(), false);
    for (i, &c) in text.iter().enumerate() {
        let starts = i == first || i > 0 && connects(text[i - 1]);
        in_capitals = (in_capitals || starts) && c.is_uppercase();
        if !connects(c) {
            out.push(if starts {
                upper(c)
            } else if in_capitals {
                lower(c)
            } else {
                c
            });
        } else if i < first || text.get(i + 1).is_none_or(|&next| connects(next)) {
            out.push(c);
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Digit,
    Other,
}

fn class(c: char) -> Class {
    match c {
        _ if connects(c) => Class::Connector,
        _ if c.is_uppercase() => Class::Upper,
        // Chinese characters are letters to Unicode, but not parts of a word here.
        '\u{3400}'..='\u{4D85}' | '\u{4E00}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}' => Class::Other,
        _ if c.is_numeric() => Class::Digit,
        _ if c.is_alphabetic() => Class::Lower,
        _ if get_general_category(c).abbreviation().starts_with('P') => Class::Punctuation,
        _ => Class::Other,
    }
}

/// Runs of one class, except that a capital goes with the small letters after it.
fn words(mut text: &[char]) -> Vec<(Class, &[char])> {
    let mut words = vec![];
    while let Some(&first) = text.first() {
        let run = |from: usize, within: &dyn Fn(char) -> bool| {
            from + text[from..].iter().take_while(|&&c| within(c)).count()
        };
        let kind = class(first);
        let mut length =
            run(1, &|c| class(c) == kind || kind == Class::Punctuation && (c == '-' || c == '_'));
        if kind == Class::Upper && text.get(length).is_some_and(|&c| class(c) == Class::Lower) {
            length = if length == 1 { run(1, &|c| class(c) == Class::Lower) } else { length - 1 };
        }
        words.push((kind, &text[..length]));
        text = &text[length..];
    }
    words
}

/// Small letters with `connector` between words. A number goes with the small letters that follow it,
/// or else with the word before: `HTTP2xx` is `http_2xx`, and `Http2Server` is `http2_server`.
fn connected(text: &[char], connector: char) -> String {
    use Class::*;
    let words = words(text);
    let mut out = String::new();
    let mut in_number = false;
    for (i, &(kind, word)) in words.iter().enumerate() {
        let before = i.checked_sub(1).map_or(Connector, |i| words[i].0);
        let apart = match (before, kind) {
            (Connector | Punctuation, _) | (_, Connector | Punctuation) => false,
            (_, Lower | Digit) if in_number => false,
            (_, Digit) => words.get(i + 1).is_some_and(|next| next.0 == Lower),
            _ => true,
        };
        in_number = kind == Digit || in_number && kind == Lower;
        out.extend(apart.then_some(connector));
        out.extend(word.iter().map(|&c| if kind == Connector { connector } else { lower(c) }));
    }
    out
}
