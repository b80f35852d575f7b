//! Quantities and semantic versions, as Kubernetes' CEL libraries have them.

use std::cmp::Ordering;

use super::{Failure, Function, Outcome, either, global, method, text_of};
use crate::operators::Operator;
use crate::units::{self, BILLION};
use crate::value::Value::{self, Bool, Double, Int, Quantity, Text, Version};

pub(super) const TABLE: &[Function] = &[
    global("quantity", 1..=1, |a, _| Ok(Quantity(quantity(&a[0])?.ok_or("the text is not a quantity")?))),
    global("isQuantity", 1..=1, |a, _| Ok(Bool(quantity(&a[0])?.is_some()))),
    either("sign", 1..=1, |a, _| Ok(Int(billionths(&a[0])?.signum() as i64))),
    method("isInteger", 1..=1, |a, _| Ok(Bool(integer(&a[0])?.is_some()))),
    method("asInteger", 1..=1, |a, _| Ok(Int(integer(&a[0])?.ok_or("the quantity does not fit an int")?))),
    method("asApproximateFloat", 1..=1, |a, _| Ok(Double(billionths(&a[0])? as f64 / 1e9))),
    method("add", 2..=2, |a, _| combine(a, Operator::Add)),
    method("sub", 2..=2, |a, _| combine(a, Operator::Subtract)),
    global("semver", 1..=2, |a, _| {
        Ok(Version(version(a)?.ok_or("the text is not a semantic version")?.into()))
    }),
    global("isSemver", 1..=2, |a, _| Ok(Bool(version(a)?.is_some()))),
    method("major", 1..=1, |a, _| part(&a[0], |version| version.major)),
    method("minor", 1..=1, |a, _| part(&a[0], |version| version.minor)),
    method("patch", 1..=1, |a, _| part(&a[0], |version| version.patch)),
    method("compareTo", 2..=2, |a, _| Ok(Int(compare(a)? as i64))),
    method("isGreaterThan", 2..=2, |a, _| Ok(Bool(compare(a)?.is_gt()))),
    method("isLessThan", 2..=2, |a, _| Ok(Bool(compare(a)?.is_lt()))),
];

/// Takes a number too, since a field that holds a quantity may be either.
fn quantity(value: &Value) -> Result<Option<i128>, Failure> {
    match value {
        Text(_) | Int(_) | Double(_) => Ok(value.spelled().and_then(|text| units::quantity(&text))),
        _ => Err(Failure::Types),
    }
}

fn billionths(value: &Value) -> Result<i128, Failure> {
    if let Quantity(billionths) = value { Ok(*billionths) } else { Err(Failure::Types) }
}

fn integer(value: &Value) -> Result<Option<i64>, Failure> {
    let billionths = billionths(value)?;
    Ok((billionths / BILLION).try_into().ok().filter(|_| billionths % BILLION == 0))
}

fn combine<'a>(a: &[Value], operator: Operator) -> Outcome<'a> {
    let other = if let Int(int) = a[1] { i128::from(int) * BILLION } else { billionths(&a[1])? };
    Ok(Quantity(operator.on_whole(billionths(&a[0])?, other)?))
}

/// A second argument of true allows a `v`, leading zeros and missing parts.
fn version(a: &[Value]) -> Result<Option<semver::Version>, Failure> {
    let text = text_of(&a[0])?;
    match a.get(1) {
        None | Some(Bool(false)) => Ok(text.parse().ok()),
        Some(Bool(true)) => {
            let text = text.strip_prefix('v').unwrap_or(text);
            let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
            let mut numbers = numbers.splitn(3, '.').map(|number| number.parse::<u64>().ok());
            let mut next = || numbers.next().unwrap_or(Some(0));
            let (Some(major), Some(minor), Some(patch)) = (next(), next(), next()) else { return Ok(None) };
            Ok(format!("{major}.{minor}.{patch}{rest}").parse().ok())
        }
        Some(_) => Err(Failure::Types),
    }
}

fn part<'a>(value: &Value, pick: fn(&semver::Version) -> u64) -> Outcome<'a> {
    let Version(version) = value else { return Err(Failure::Types) };
    Ok(Int(pick(version).try_into().map_err(|_| "the number is out of range")?))
}

fn compare(a: &[Value]) -> Result<Ordering, Failure> {
    match a {
        [Quantity(a), Quantity(b)] => Ok(a.cmp(b)),
        [Version(a), Version(b)] => Ok(a.cmp_precedence(b)),
        _ => Err(Failure::Types),
    }
}
