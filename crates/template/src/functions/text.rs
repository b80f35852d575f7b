//! Cutting, joining and padding strings. Like Go, these count bytes, not characters.

use bstr::ByteSlice;

use super::Param::{Any, Int, Text};
use super::{Function, function, list};
use crate::error::Result;
use crate::format::{quote, stringify};
use crate::runtime::Runtime;
use crate::value::{Element, slot};
use crate::{Budget, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("toString", &[Any], |a, rt| stringify(&a[0], rt.budget)),
    function("quote", &[], |a, rt| spaced(a, rt.budget, |text| quote(text, '"', false).into())).variadic(Any),
    function("squote", &[], |a, rt| spaced(a, rt.budget, |text| [b"'", text, b"'"].concat())).variadic(Any),
    function("cat", &[], |a, rt| spaced(a, rt.budget, <[u8]>::to_vec)).variadic(Any),
    function("indent", &[Int, Text], |a, rt| Ok(indented(a, rt.budget)?[1..].into())),
    function("nindent", &[Int, Text], |a, rt| Ok(indented(a, rt.budget)?.into())),
    function("trim", &[Text], |a, rt| trim(&a[0], rt.budget, char::is_whitespace)),
    function("trimAll", &[Text, Text], trim_all),
    function("trimall", &[Text, Text], trim_all),
    function("trimPrefix", &[Text, Text], |a, _| {
        Ok(a[1].bytes().strip_prefix(a[0].bytes()).unwrap_or(a[1].bytes()).into())
    }),
    function("trimSuffix", &[Text, Text], |a, _| {
        Ok(a[1].bytes().strip_suffix(a[0].bytes()).unwrap_or(a[1].bytes()).into())
    }),
    function("contains", &[Text, Text], |a, _| Ok(a[1].bytes().contains_str(a[0].bytes()).into())),
    function("hasPrefix", &[Text, Text], |a, _| Ok(a[1].bytes().starts_with(a[0].bytes()).into())),
    function("hasSuffix", &[Text, Text], |a, _| Ok(a[1].bytes().ends_with(a[0].bytes()).into())),
    function("replace", &[Text, Text, Text], replace),
    function("repeat", &[Int, Text], |a, rt| Ok(repeated(a[1].bytes(), &a[0], rt.budget)?.into())),
    function("trunc", &[Int, Text], |a, _| cut(&a[1], 0, a[0].integer().min(a[1].bytes().len() as i64))),
    function("substr", &[Int, Int, Text], substr),
    function("abbrev", &[Int, Text], |a, _| Ok(abbreviated(a[1].bytes(), 0, a[0].integer()).into())),
    function("abbrevboth", &[Int, Int, Text], |a, _| {
        Ok(abbreviated(a[2].bytes(), a[0].integer(), a[1].integer()).into())
    }),
    function("wrap", &[Int, Text], |a, rt| wrap(a[1].bytes(), a[0].integer(), b"\n", false, rt.budget)),
    function("wrapWith", &[Int, Text, Text], |a, rt| {
        let separator = if a[1].is_true() { a[1].bytes() } else { b"\n" };
        wrap(a[2].bytes(), a[0].integer(), separator, true, rt.budget)
    }),
    function("plural", &[Text, Text, Int], |a, _| Ok(a[usize::from(a[2].integer() != 1)].clone())),
    function("join", &[Text, Any], |a, rt| {
        let parts = list::strings(&a[1], rt.budget)?;
        joined(&parts.iter().map(Value::bytes).collect::<Vec<_>>(), a[0].bytes(), rt.budget)
    }),
    function("splitList", &[Text, Text], |a, rt| {
        let parts = split(a[1].bytes(), a[0].bytes(), usize::MAX, rt.budget)?;
        Ok(Value::list_of(Element::Text, parts.into_iter().map(Value::from).collect()))
    }),
    function("split", &[Text, Text], |a, rt| numbered(a[1].bytes(), a[0].bytes(), usize::MAX, rt.budget)),
    function("splitn", &[Text, Int, Text], |a, rt| {
        numbered(a[2].bytes(), a[0].bytes(), a[1].integer().try_into().unwrap_or(usize::MAX), rt.budget)
    }),
    function("hello", &[], |_, _| Ok("Hello!".into())),
];

pub(super) const DAVIT: &[Function] = &[function("trunc", &[Int, Text], |a, _| {
    let (count, length) = (a[0].integer(), a[1].bytes().len() as i64);
    if count < 0 { cut(&a[1], (length + count).max(0), length) } else { cut(&a[1], 0, count.min(length)) }
})];

/// The values that are not nil, each as a dressed string, with spaces between.
fn spaced(values: &[Value], budget: &mut Budget, dress: fn(&[u8]) -> Vec<u8>) -> Result<Value> {
    let mut parts = vec![];
    for value in values.iter().filter(|value| !value.is_nil()) {
        let text = stringify(value, budget)?;
        budget.characters(text.bytes().len())?;
        parts.push(dress(text.bytes()));
    }
    Ok(parts.join(&b' ').into())
}

fn joined(parts: &[&[u8]], separator: &[u8], budget: &mut Budget) -> Result<Value> {
    budget.bytes(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(separator).into())
}

fn repeated(text: &[u8], count: &Value, budget: &mut Budget) -> Result<Vec<u8>> {
    let count = usize::try_from(count.integer()).map_err(|_| "the count is negative")?;
    budget.bytes(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

/// Starts with a newline.
fn indented(a: &[Value], budget: &mut Budget) -> Result<Vec<u8>> {
    let margin = [b"\n", &repeated(b" ", &a[0], budget)?[..]].concat();
    let mut out = vec![];
    for line in a[1].bytes().split_str("\n") {
        budget.bytes(margin.len() + 16)?;
        out.extend_from_slice(&margin);
        out.extend_from_slice(line);
    }
    Ok(out)
}

fn trim(text: &Value, budget: &mut Budget, unwanted: impl Fn(char) -> bool) -> Result<Value> {
    budget.characters(text.bytes().len())?;
    Ok(text.bytes().trim_with(unwanted).into())
}

fn trim_all(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    rt.budget.steps(a[0].bytes().len())?;
    rt.budget.characters(a[1].bytes().len())?;
    let mut unwanted: Vec<char> = a[0].bytes().chars().collect();
    unwanted.sort_unstable();
    trim(&a[1], rt.budget, |c| unwanted.binary_search(&c).is_ok())
}

fn replace(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut parts = split(a[2].bytes(), a[0].bytes(), usize::MAX, rt.budget)?;
    if a[0].bytes().is_empty() {
        parts.insert(0, b"");
        parts.push(b"");
    }
    joined(&parts, a[1].bytes(), rt.budget)
}

/// At most `most` parts, of which the last holds the rest. An empty separator gives the characters.
fn split<'a>(text: &'a [u8], separator: &[u8], most: usize, budget: &mut Budget) -> Result<Vec<&'a [u8]>> {
    let mut paid = |part| budget.steps(1).map(|()| part);
    if !separator.is_empty() {
        return text.splitn_str(most, separator).map(paid).collect();
    }
    let characters = text.char_indices().take(most).enumerate();
    characters
        .map(|(i, (start, end, _))| paid(&text[start..if i + 1 == most { text.len() } else { end }]))
        .collect()
}

fn numbered(text: &[u8], separator: &[u8], most: usize, budget: &mut Budget) -> Result<Value> {
    let parts = split(text, separator, most, budget)?;
    budget.steps(parts.len() * 4)?;
    let slots = parts.into_iter().enumerate().map(|(i, part)| slot(&format!("_{i}").into(), part.into()));
    Ok(Value::dict(Element::Text, slots.collect()))
}

fn cut(text: &Value, start: i64, end: i64) -> Result<Value> {
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    Ok(range
        .and_then(|(start, end)| text.bytes().get(start..end))
        .ok_or("a position is out of range")?
        .into())
}

fn substr(a: &[Value], _: &mut Runtime) -> Result<Value> {
    let (start, end, length) = (a[0].integer(), a[1].integer(), a[2].bytes().len() as i64);
    cut(&a[2], start.max(0), if start < 0 || (0..=length).contains(&end) { end } else { length })
}

/// At most `width` bytes that include the one at `from`, with dots for what is left out.
fn abbreviated(text: &[u8], from: i64, width: i64) -> Vec<u8> {
    if width < if from > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - 3;
    let last = text.len() - room;
    match usize::try_from(from).unwrap_or(0).min(last) {
        ..=4 => [&text[..room], b"..."].concat(),
        from if from == last => [b"...", &text[from..]].concat(),
        from => [b"...", &text[from..from + room - 3], b"..."].concat(),
    }
}

fn wrap(
    mut text: &[u8],
    width: i64,
    separator: &[u8],
    cut_words: bool,
    budget: &mut Budget,
) -> Result<Value> {
    let width = width.max(1) as usize;
    budget.steps(text.len() / width.min(8))?;
    let mut lines = vec![];
    while text.len() > width {
        if let [b' ', rest @ ..] = text {
            text = rest;
            continue;
        }
        let (end, next) = match text[..=width].rfind_byte(b' ') {
            Some(space) => (space, space + 1),
            None if cut_words => (width, width),
            None => match text.find_byte(b' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        lines.push(&text[..end]);
        text = &text[next..];
    }
    lines.push(text);
    joined(&lines, separator, budget)
}
