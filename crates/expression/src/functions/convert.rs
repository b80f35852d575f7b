//! Conversions, optionals, and functions of one number. A message never shows the text, which may be secret.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use super::{Failure, Function, Outcome, global, method, text_of};
use crate::operators::Operator;
use crate::value::Value::{self, *};

pub(super) const TABLE: &[Function] = &[
    global("!_", 1..=1, |a, _| match a[0] {
        Bool(truth) => Ok(Bool(!truth)),
        _ => Err(Failure::Types),
    }),
    global("-_", 1..=1, |a, _| negate(&a[0])),
    global("dyn", 1..=1, |a, _| Ok(a[0].clone())),
    global("type", 1..=1, |a, _| Ok(Type(a[0].kind()))),
    global("int", 1..=1, |a, _| whole(&a[0]).map(Int)),
    global("uint", 1..=1, |a, _| whole(&a[0]).map(Uint)),
    global("double", 1..=1, |a, _| match &a[0] {
        Text(text) => Ok(Double(text.parse().map_err(|_| "the text is not a number")?)),
        other => other.double().map(Double).ok_or(Failure::Types),
    }),
    global("bool", 1..=1, |a, _| match &a[0] {
        Bool(truth) => Ok(Bool(*truth)),
        other => match text_of(other)? {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Bool(false)),
            _ => Err("the text is neither true nor false".into()),
        },
    }),
    global("string", 1..=1, |a, _| match &a[0] {
        Bytes(bytes) => Ok(Value::text(str::from_utf8(bytes).map_err(|_| "the bytes are not UTF-8")?)),
        other => other.spelled().map(Value::text).ok_or(Failure::Types),
    }),
    global("bytes", 1..=1, |a, _| match &a[0] {
        Bytes(_) => Ok(a[0].clone()),
        other => Ok(Bytes(text_of(other)?.as_bytes().into())),
    }),
    global("base64.encode", 1..=1, |a, _| match &a[0] {
        Bytes(bytes) => Ok(Value::text(BASE64_STANDARD.encode(bytes))),
        _ => Err(Failure::Types),
    }),
    global("base64.decode", 1..=1, |a, _| {
        let bytes = BASE64_STANDARD_NO_PAD.decode(text_of(&a[0])?.trim_end_matches('='));
        Ok(Bytes(bytes.map_err(|_| "the text is not base64")?.into()))
    }),
    global("optional.of", 1..=1, |a, _| Ok(Some(a[0].clone()).into())),
    global("optional.none", 0..=0, |_, _| Ok(Optional(None))),
    global("optional.ofNonZeroValue", 1..=1, |a, _| Ok((!is_zero(&a[0])).then(|| a[0].clone()).into())),
    method("hasValue", 1..=1, |a, _| match &a[0] {
        Optional(inner) => Ok(Bool(inner.is_some())),
        _ => Err(Failure::Types),
    }),
    method("value", 1..=1, |a, _| match &a[0] {
        Optional(inner) => Ok(inner.as_deref().ok_or("the optional is empty")?.clone()),
        _ => Err(Failure::Types),
    }),
    global("math.abs", 1..=1, |a, _| match a[0].double().ok_or(Failure::Types)? < 0.0 {
        true => negate(&a[0]),
        false => Ok(a[0].clone()),
    }),
    global("math.ceil", 1..=1, |a, _| rounded(&a[0], f64::ceil)),
    global("math.floor", 1..=1, |a, _| rounded(&a[0], f64::floor)),
    global("math.round", 1..=1, |a, _| rounded(&a[0], f64::round)),
];

fn negate<'a>(value: &Value) -> Outcome<'a> {
    match *value {
        Int(int) => Ok(Int(Operator::Subtract.on_whole(0, int.into())?)),
        Duration(span) => Ok(Duration(Operator::Subtract.on_whole(0, span.into())?)),
        Double(x) => Ok(Double(-x)),
        _ => Err(Failure::Types),
    }
}

fn rounded<'a>(value: &Value, round: fn(f64) -> f64) -> Outcome<'a> {
    value.double().map(round).map(Double).ok_or(Failure::Types)
}

fn whole<T: TryFrom<i128>>(value: &Value) -> Result<T, Failure> {
    let whole = match value {
        Text(text) => Some(text.parse().map_err(|_| "the text is not a whole number")?),
        Double(x) => Double(x.trunc()).whole(),
        Int(_) | Uint(_) => value.whole(),
        Timestamp(time) => Some(time.as_nanosecond().div_euclid(crate::units::BILLION)),
        Duration(nanoseconds) => Some((*nanoseconds).into()),
        _ => return Err(Failure::Types),
    };
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(|| "the number is out of range".into())
}

fn is_zero(value: &Value) -> bool {
    match value {
        Null | Bool(false) | Duration(0) => true,
        Text(_) | Bytes(_) => value.weight() == 0,
        List(list) => list.len() == 0,
        Map(map) => map.len() == 0,
        _ => value.whole() == Some(0),
    }
}
