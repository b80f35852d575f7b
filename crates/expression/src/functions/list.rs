//! Lists and sets, and the functions that they share with strings.

use std::cmp::Ordering;

use super::{Failure, Function, Outcome, either, global, method, place_of, text};
use crate::meter::Meter;
use crate::operators::{Operator, comparable, order, position};
use crate::value::{List, Value};

pub(super) const TABLE: &[Function] = &[
    either("size", 1..=1, |a, _| match &a[0] {
        Value::Text(text) => Ok(text.chars().count().into()),
        Value::Bytes(bytes) => Ok(bytes.len().into()),
        Value::Map(map) => Ok(map.len().into()),
        other => Ok(list_of(other)?.len().into()),
    }),
    method("indexOf", 2..=3, |a, meter| index_of(a, false, meter)),
    method("lastIndexOf", 2..=3, |a, meter| index_of(a, true, meter)),
    method("first", 1..=1, |a, _| Ok(list_of(&a[0])?.get(0).into())),
    method("last", 1..=1, |a, _| Ok(list_of(&a[0])?.iter().next_back().into())),
    method("min", 1..=1, |a, meter| extreme(items(&a[0], meter)?, Ordering::Less, meter)),
    method("max", 1..=1, |a, meter| extreme(items(&a[0], meter)?, Ordering::Greater, meter)),
    global("math.least", 1..=64, |a, meter| extreme(numbers(a, meter)?, Ordering::Less, meter)),
    global("math.greatest", 1..=64, |a, meter| extreme(numbers(a, meter)?, Ordering::Greater, meter)),
    method("sum", 1..=1, |a, meter| {
        let mut total = None;
        for item in items(&a[0], meter)? {
            total = Some(match (total, item) {
                (Some(Value::Quantity(a)), Value::Quantity(b)) => {
                    Value::Quantity(Operator::Add.on_whole(a, b)?)
                }
                (Some(total), item) => Operator::Add.apply(&total, &item, meter)?,
                (None, item @ (Value::Duration(_) | Value::Quantity(_))) => item,
                (None, item) if item.double().is_some() => item,
                (None, item) => return Err(format!("an item has the type {}", item.kind()).into()),
            });
        }
        Ok(total.unwrap_or(Value::Int(0)))
    }),
    method("isSorted", 1..=1, |a, meter| {
        for pair in items(&a[0], meter)?.windows(2) {
            if order(&pair[0], &pair[1], meter)? == Some(Ordering::Greater) {
                return Ok(false.into());
            }
        }
        Ok(true.into())
    }),
    method("sort", 1..=1, |a, meter| {
        Ok(sort(items(&a[0], meter)?.into_iter().map(|item| (item.clone(), item)).collect(), meter)?)
    }),
    method("reverse", 1..=1, |a, meter| match &a[0] {
        Value::Text(text) => Ok(Value::text(text.chars().rev().collect::<String>())),
        other => Ok(items(other, meter)?.into_iter().rev().collect::<Vec<_>>().into()),
    }),
    method("slice", 3..=3, |a, meter| {
        let items = items(&a[0], meter)?;
        let range = place_of(&a[1], items.len())?..place_of(&a[2], items.len())?;
        Ok(items.get(range).ok_or("the start is after the end")?.to_vec().into())
    }),
    method("flatten", 1..=1, |a, meter| {
        let mut flat = Vec::new();
        for item in items(&a[0], meter)? {
            match item {
                Value::List(_) => flat.extend(items(&item, meter)?),
                _ => flat.push(item),
            }
        }
        Ok(flat.into())
    }),
    method("distinct", 1..=1, |a, meter| {
        let mut kept = Vec::new();
        for item in items(&a[0], meter)? {
            if position(kept.iter().cloned().enumerate(), &item, meter)?.is_none() {
                kept.push(item);
            }
        }
        Ok(kept.into())
    }),
    global("sets.contains", 2..=2, |a, meter| Ok((!any(&a[1], false, &a[0], meter)?).into())),
    global("sets.intersects", 2..=2, |a, meter| Ok(any(&a[1], true, &a[0], meter)?.into())),
    global("sets.equivalent", 2..=2, |a, meter| {
        Ok((!any(&a[1], false, &a[0], meter)? && !any(&a[0], false, &a[1], meter)?).into())
    }),
];

fn list_of<'v, 'a>(value: &'v Value<'a>) -> Result<&'v List<'a>, Failure> {
    match value {
        Value::List(list) => Ok(list),
        _ => Err(Failure::Types),
    }
}

fn items<'a>(value: &Value<'a>, meter: &mut Meter) -> Result<Vec<Value<'a>>, Failure> {
    let list = list_of(value)?;
    meter.spend(list.len())?;
    Ok(list.iter().collect())
}

fn numbers<'a>(a: &[Value<'a>], meter: &mut Meter) -> Result<Vec<Value<'a>>, Failure> {
    let numbers = if let [list @ Value::List(_)] = a { items(list, meter)? } else { a.to_vec() };
    if numbers.iter().all(|number| number.double().is_some()) { Ok(numbers) } else { Err(Failure::Types) }
}

/// Whether any of `these` is, or is not, among `those`.
fn any(these: &Value, is_among: bool, those: &Value, meter: &mut Meter) -> Result<bool, Failure> {
    let those = list_of(those)?;
    for item in items(these, meter)? {
        if position(those.iter().enumerate(), &item, meter)?.is_some() == is_among {
            return Ok(true);
        }
    }
    Ok(false)
}

fn index_of<'a>(a: &[Value<'a>], last: bool, meter: &mut Meter) -> Outcome<'a> {
    let found = match a {
        [Value::List(list), wanted] if last => {
            position((0..list.len()).rev().zip(list.iter().rev()), wanted, meter)?
        }
        [Value::List(list), wanted] => position(list.iter().enumerate(), wanted, meter)?,
        _ => text::index_of(a, last)?,
    };
    Ok(found.map_or(Value::Int(-1), Value::from))
}

fn extreme<'a>(items: Vec<Value<'a>>, better: Ordering, meter: &mut Meter) -> Outcome<'a> {
    let mut best = items.first().ok_or("the list is empty")?;
    for item in &items {
        if order(item, best, meter)? == Some(better) {
            best = item;
        }
    }
    Ok(best.clone())
}

/// The second of each pair, in the order of the first.
pub(crate) fn sort<'a>(
    mut pairs: Vec<(Value<'a>, Value<'a>)>,
    meter: &mut Meter,
) -> crate::Result<Value<'a>> {
    let rounds = pairs.len().max(1).ilog2() as usize;
    for (key, _) in &pairs {
        // After this check the order is total, as the sort needs it to be.
        order(key, &pairs[0].0, meter)?.ok_or("NaN cannot be sorted")?;
        meter.bytes((16 + key.weight()).saturating_mul(rounds))?;
    }
    pairs.sort_by(|a, b| comparable(&a.0, &b.0).flatten().unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, item)| item).collect::<Vec<_>>().into())
}
