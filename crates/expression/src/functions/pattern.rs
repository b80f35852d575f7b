//! Regular expressions. A search costs at most the pattern's states times the text's length.

use std::ops::Range;
use std::rc::Rc;

use regex_automata::Input;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Config, WhichCaptures};

use super::{Failure, Function, either, limit_of, method, text_of};
use crate::meter::Meter;
use crate::value::Value;

const MAX_PATTERN: usize = 2 << 10;
const MAX_COMPILED: usize = 1 << 20;
const STATES_PER_STEP: usize = 32;

pub(super) const TABLE: &[Function] = &[
    either("matches", 2..=2, |a, meter| Ok((!search(a, 1, meter)?.is_empty()).into())),
    method("find", 2..=2, |a, meter| {
        Ok(Value::text(&text_of(&a[0])?[search(a, 1, meter)?.pop().unwrap_or_default()]))
    }),
    method("findAll", 2..=3, |a, meter| {
        let (text, found) = (text_of(&a[0])?, search(a, limit_of(a.get(2))?, meter)?);
        Ok(found.into_iter().map(|range| Value::text(&text[range])).collect::<Vec<_>>().into())
    }),
];

fn search(a: &[Value], limit: usize, meter: &mut Meter) -> Result<Vec<Range<usize>>, Failure> {
    let (text, pattern) = (text_of(&a[0])?, compile(text_of(&a[1])?, meter)?);
    // Even the smallest pattern takes some time over each byte.
    let states = pattern.get_nfa().states().len() + 4;
    meter.spend(states / 8)?;
    let mut cache = pattern.create_cache();
    let (mut found, mut from) = (Vec::<Range<usize>>::new(), 0);
    while found.len() < limit && from <= text.len() {
        meter.spend(2 + states.saturating_mul(text.len() - from + 1) / STATES_PER_STEP)?;
        let Some(next) = pattern.find(&mut cache, Input::new(text).range(from..)) else { break };
        from = next.end() + usize::from(next.is_empty());
        if !next.is_empty() || found.last().is_none_or(|last| last.end < next.start()) {
            found.push(next.range());
        }
    }
    Ok(found)
}

pub(crate) fn compile(pattern: &str, meter: &mut Meter) -> crate::Result<Rc<PikeVM>> {
    if let Some(compiled) = meter.patterns.get(pattern) {
        return Ok(compiled.clone());
    }
    if pattern.len() > MAX_PATTERN {
        return Err(format!("the regular expression is longer than {MAX_PATTERN} bytes"));
    }
    let source = like_re2(pattern);
    // Folding the case of a class may go through all of Unicode.
    let flags = |rest: &str| rest.chars().take_while(|c| c.is_ascii_alphabetic()).any(|c| c == 'i');
    let folds = source.split("(?").skip(1).any(flags);
    let classes = source.matches("\\p").count() + source.matches("\\P").count();
    let class_steps = if folds { 40_000 * (classes + source.matches('[').count()) } else { 1_000 * classes };
    meter.spend(200 + 10 * source.len() + class_steps)?;

    let config = Config::new().nfa_size_limit(Some(MAX_COMPILED)).which_captures(WhichCaptures::Implicit);
    let syntax = regex_automata::util::syntax::Config::new().nest_limit(50);
    let compiled = PikeVM::builder().syntax(syntax).thompson(config).build(&source);
    meter.bytes(compiled.as_ref().map_or(MAX_COMPILED, |compiled| compiled.get_nfa().memory_usage()))?;
    let compiled = Rc::new(compiled.map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("bad regular expression: {cause}")
        }
        None => "the regular expression is too large".into(),
    })?);
    meter.patterns.insert(pattern.into(), compiled.clone());
    Ok(compiled)
}

/// In RE2, which Kubernetes uses, `\d`, `\s`, `\w` and `\b` know only ASCII.
fn like_re2(pattern: &str) -> String {
    let (mut out, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        if c != '\\' {
            out.push(c);
            continue;
        }
        match chars.next() {
            Some('d') => out += "[0-9]",
            Some('D') => out += "[^0-9]",
            Some('s') => out += r"[\t\n\f\r ]",
            Some('S') => out += r"[^\t\n\f\r ]",
            Some('w') => out += "[0-9A-Za-z_]",
            Some('W') => out += "[^0-9A-Za-z_]",
            Some('b') => out += r"(?-u:\b)",
            Some('B') => out += r"(?-u:\B)",
            Some(plain @ ('<' | '>')) => out.push(plain),
            other => out.extend(['\\'].into_iter().chain(other)),
        }
    }
    out
}
