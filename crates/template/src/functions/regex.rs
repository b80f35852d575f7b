//! Sprig's functions over regular expressions.

use std::rc::Rc;

use bstr::ByteSlice;

use super::Param::{Int, Text};
use super::pattern::{Match, Pattern};
use super::{Function, function};
use crate::Value;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::value::Element;

pub(super) const FUNCTIONS: &[Function] = &[
    // Alone of these, it takes a bad pattern for one that does not match.
    function("regexMatch", &[Text, Text], |a, rt| match compiled(&a[0], rt)? {
        Ok(pattern) => Ok((!pattern.find(a[1].bytes(), 1, rt.budget)?.is_empty()).into()),
        Err(_) => Ok(false.into()),
    }),
    function("regexFind", &[Text, Text], |a, rt| Ok(matched(a, 1, rt)?.pop().unwrap_or_else(|| "".into()))),
    function("regexFindAll", &[Text, Text, Int], |a, rt| Ok(strings(matched(a, most(&a[2]), rt)?))),
    function("regexReplaceAll", &[Text, Text, Text], |a, rt| replace(a, true, rt)),
    function("regexReplaceAllLiteral", &[Text, Text, Text], |a, rt| replace(a, false, rt)),
    function("regexSplit", &[Text, Text, Int], split),
];

pub(super) const DAVIT: &[Function] = &[
    function("mustRegexMatch", &[Text, Text], |a, rt| Ok((!matched(a, 1, rt)?.is_empty()).into())),
    function("regexQuoteMeta", &[Text], |a, rt| {
        rt.budget.characters(a[0].bytes().len())?;
        let escape = |byte| br"\.+*?()|[]{}^$".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        Ok(a[0].bytes().iter().copied().flat_map(escape).collect::<Vec<_>>().into())
    }),
];

fn compiled(text: &Value, rt: &mut Runtime) -> Result<Result<Rc<Pattern>, &'static str>> {
    if let Some(known) = rt.patterns.get(text.bytes()) {
        return Ok(known.clone());
    }
    let pattern = Pattern::compile(&text.text(), rt.budget)?.map(Rc::new);
    rt.patterns.insert(text.bytes().to_vec(), pattern.clone());
    Ok(pattern)
}

fn most(count: &Value) -> usize {
    count.integer().try_into().unwrap_or(usize::MAX)
}

fn strings(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::nil_list(Element::Text) } else { Value::list_of(Element::Text, items) }
}

fn matched(a: &[Value], most: usize, rt: &mut Runtime) -> Result<Vec<Value>> {
    let matches = compiled(&a[0], rt)??.find(a[1].bytes(), most, rt.budget)?;
    Ok(matches.iter().map(|found| a[1].bytes()[found.range()].into()).collect())
}

fn replace(a: &[Value], expand: bool, rt: &mut Runtime) -> Result<Value> {
    let (pattern, text) = (compiled(&a[0], rt)??, a[1].bytes());
    let mut out = vec![];
    let mut copied = 0;
    for found in pattern.find(text, usize::MAX, rt.budget)? {
        out.extend_from_slice(&text[copied..found.range().start]);
        copied = found.range().end;
        let mut rest = a[2].bytes();
        rt.budget.bytes(rest.len())?;
        while let Some((before, after)) = rest.split_once_str("$").filter(|_| expand) {
            let (value, after) = reference(after, &pattern, &found, text);
            rt.budget.steps(1)?;
            rt.budget.bytes(value.len())?;
            out.extend_from_slice(before);
            out.extend_from_slice(value);
            rest = after;
        }
        out.extend_from_slice(rest);
    }
    out.extend_from_slice(&text[copied..]);
    Ok(out.into())
}

/// What `$1`, `${name}` or `$$` stands for, given all after the dollar sign, and what follows it.
fn reference<'a>(after: &'a [u8], pattern: &Pattern, found: &Match, text: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let braced = after.strip_prefix(b"{");
    let inside = braced.unwrap_or(after);
    let (name, rest) =
        inside.split_at(inside.iter().take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count());
    let rest = if braced.is_some() { rest.strip_prefix(b"}") } else { Some(rest) };
    let Some(rest) = rest.filter(|_| !name.is_empty()) else {
        return (b"$", after.strip_prefix(b"$").unwrap_or(after));
    };
    let name = name.to_str_lossy();
    let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
    let group = number.or_else(|| pattern.group_number(&name)).and_then(|number| found.group(number));
    (group.and_then(|range| text.get(range)).unwrap_or_default(), rest)
}

fn split(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let (pattern, text, most) = (compiled(&a[0], rt)??, a[1].bytes(), most(&a[2]));
    if most == 0 {
        return Ok(strings(vec![]));
    }
    let mut parts: Vec<Value> = vec![];
    let (mut from, mut last_start) = (0, 0);
    for found in pattern.find(text, most, rt.budget)?.iter().map(Match::range) {
        if parts.len() + 1 == most {
            break;
        }
        // An empty match at either end of the text separates nothing.
        if found.end > 0 {
            parts.push(text[from..found.start].into());
        }
        (from, last_start) = (found.end, found.start);
    }
    if last_start < text.len() || text.is_empty() && a[0].is_true() {
        parts.push(text[from..].into());
    }
    Ok(Value::list_of(Element::Text, parts))
}
