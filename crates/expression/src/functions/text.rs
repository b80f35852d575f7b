//! Strings. Positions count characters.

use super::{Failure, Function, Outcome, limit_of, method, place_of, text_of};
use crate::meter::Meter;
use crate::value::Value;

pub(super) const TABLE: &[Function] = &[
    method("contains", 2..=2, |a, _| Ok(text_of(&a[0])?.contains(text_of(&a[1])?).into())),
    method("startsWith", 2..=2, |a, _| Ok(text_of(&a[0])?.starts_with(text_of(&a[1])?).into())),
    method("endsWith", 2..=2, |a, _| Ok(text_of(&a[0])?.ends_with(text_of(&a[1])?).into())),
    method("lowerAscii", 1..=1, |a, _| Ok(Value::text(text_of(&a[0])?.to_ascii_lowercase()))),
    method("upperAscii", 1..=1, |a, _| Ok(Value::text(text_of(&a[0])?.to_ascii_uppercase()))),
    method("trim", 1..=1, |a, _| Ok(Value::text(text_of(&a[0])?.trim()))),
    method("charAt", 2..=2, |a, _| {
        let text = text_of(&a[0])?;
        let rest = &text[offset(text, &a[1])?..];
        Ok(Value::text(rest.chars().take(1).collect::<String>()))
    }),
    method("substring", 2..=3, |a, _| {
        let text = text_of(&a[0])?;
        let end = a.get(2).map_or(Ok(text.len()), |end| offset(text, end))?;
        Ok(Value::text(text.get(offset(text, &a[1])?..end).ok_or("the start is after the end")?))
    }),
    method("replace", 3..=4, |a, meter| {
        let (text, old, new) = (text_of(&a[0])?, text_of(&a[1])?, text_of(&a[2])?);
        let count = text.matches(old).take(limit_of(a.get(3))?).count();
        meter.bytes(count.saturating_mul(new.len() + 4))?;
        Ok(Value::text(text.replacen(old, new, count)))
    }),
    method("split", 2..=3, split),
    method("join", 1..=2, |a, meter| {
        let Value::List(list) = &a[0] else { return Err(Failure::Types) };
        let separator = a.get(1).map_or(Ok(""), text_of)?;
        let mut joined = String::new();
        for (index, item) in list.iter().enumerate() {
            let text = text_of(&item).map_err(|_| format!("item {index} has the type {}", item.kind()))?;
            meter.bytes(16 + text.len() + separator.len())?;
            joined.extend([if index > 0 { separator } else { "" }, text]);
        }
        Ok(Value::text(joined))
    }),
];

/// The byte at which a character starts.
fn offset(text: &str, index: &Value) -> Result<usize, Failure> {
    let place = place_of(index, text.chars().count())?;
    Ok(text.char_indices().nth(place).map_or(text.len(), |(at, _)| at))
}

fn split<'a>(a: &[Value<'a>], meter: &mut Meter) -> Outcome<'a> {
    let (mut rest, separator, limit) = (text_of(&a[0])?, text_of(&a[1])?, limit_of(a.get(2))?);
    let mut parts = Vec::new();
    let mut add = |part: &str| meter.spend(2).map(|()| parts.push(Value::text(part)));
    if separator.is_empty() {
        for left in (0..limit).rev() {
            let Some(first) = rest.chars().next() else { break };
            let (part, after) = rest.split_at(if left == 0 { rest.len() } else { first.len_utf8() });
            add(part)?;
            rest = after;
        }
    } else {
        rest.splitn(limit, separator).try_for_each(add)?;
    }
    Ok(parts.into())
}

pub(super) fn index_of(a: &[Value], last: bool) -> Result<Option<usize>, Failure> {
    let (text, wanted) = (text_of(&a[0])?, text_of(&a[1])?);
    let from = a.get(2).map(|from| offset(text, from)).transpose()?;
    let found = if last {
        text[..text.floor_char_boundary(from.unwrap_or(text.len()) + wanted.len())].rfind(wanted)
    } else {
        let from = from.unwrap_or(0);
        text[from..].find(wanted).map(|at| from + at)
    };
    Ok(found.map(|at| text[..at].chars().count()))
}
