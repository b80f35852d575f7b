//! Comparison, arithmetic and indexing.

use std::cmp::Ordering;

use jiff::SignedDuration;

use crate::Result;
use crate::meter::Meter;
use crate::value::Value::{self, *};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

const SYMBOLS: &[(&str, Operator)] = &[
    ("+", Operator::Add),
    ("-", Operator::Subtract),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Remainder),
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    (">", Operator::Greater),
    (">=", Operator::AtLeast),
    ("in", Operator::In),
];

impl Operator {
    /// By the parser's name for it: `_+_`, `@in`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let symbol = name.strip_prefix('@').or_else(|| name.strip_prefix('_')?.strip_suffix('_'))?;
        SYMBOLS.iter().find(|(known, _)| *known == symbol).map(|(_, operator)| *operator)
    }

    fn symbol(self) -> &'static str {
        SYMBOLS.iter().find(|(_, operator)| *operator == self).map_or("", |(symbol, _)| symbol)
    }

    fn mismatch(self, a: &Value, b: &Value) -> String {
        format!("there is no {} {} {}", a.kind(), self.symbol(), b.kind())
    }

    fn overflow(self) -> String {
        format!("{} overflows", self.symbol())
    }

    pub(crate) fn apply<'a>(self, a: &Value<'a>, b: &Value<'a>, meter: &mut Meter) -> Result<Value<'a>> {
        Ok(Bool(match (self, b) {
            (Self::Equal, _) => equal(a, b, meter, 0)?,
            (Self::Unequal, _) => !equal(a, b, meter, 0)?,
            (Self::Less, _) => order(a, b, meter)?.is_some_and(Ordering::is_lt),
            (Self::AtMost, _) => order(a, b, meter)?.is_some_and(Ordering::is_le),
            (Self::Greater, _) => order(a, b, meter)?.is_some_and(Ordering::is_gt),
            (Self::AtLeast, _) => order(a, b, meter)?.is_some_and(Ordering::is_ge),
            (Self::In, List(list)) => position(list.iter().enumerate(), a, meter)?.is_some(),
            (Self::In, Map(map)) => map.get(a, meter)?.is_some(),
            (Self::In, _) => return Err(self.mismatch(a, b)),
            _ => return self.calculate(a, b, meter),
        }))
    }

    fn calculate<'a>(self, a: &Value<'a>, b: &Value<'a>, meter: &mut Meter) -> Result<Value<'a>> {
        meter.bytes(a.weight() + b.weight())?;
        let nanoseconds = SignedDuration::from_nanos;
        match (a, self, b) {
            (Int(a), _, Int(b)) => self.on_whole((*a).into(), (*b).into()).map(Int),
            (Uint(a), _, Uint(b)) => self.on_whole((*a).into(), (*b).into()).map(Uint),
            (Text(a), Self::Add, Text(b)) => Ok(Value::text([&**a, &**b].concat())),
            (Bytes(a), Self::Add, Bytes(b)) => Ok(Bytes([&**a, &**b].concat().into())),
            (List(a), Self::Add, List(b)) => {
                meter.spend(a.len() + b.len())?;
                Ok(a.iter().chain(b.iter()).collect::<Vec<_>>().into())
            }
            (Duration(a), Self::Add | Self::Subtract, Duration(b)) => {
                self.on_whole((*a).into(), (*b).into()).map(Duration)
            }
            (Timestamp(time), Self::Add, Duration(span)) | (Duration(span), Self::Add, Timestamp(time)) => {
                time.checked_add(nanoseconds(*span)).map(Timestamp).map_err(|_| self.overflow())
            }
            (Timestamp(time), Self::Subtract, Duration(span)) => {
                time.checked_sub(nanoseconds(*span)).map(Timestamp).map_err(|_| self.overflow())
            }
            (Timestamp(a), Self::Subtract, Timestamp(b)) => {
                self.on_whole(a.as_nanosecond(), b.as_nanosecond()).map(Duration)
            }
            // CEL proper does not mix the two, but JSON cannot say that a whole number is a double.
            (Double(_), ..) | (.., Double(_)) => match (a.double(), self, b.double()) {
                (Some(a), Self::Add, Some(b)) => Ok(Double(a + b)),
                (Some(a), Self::Subtract, Some(b)) => Ok(Double(a - b)),
                (Some(a), Self::Multiply, Some(b)) => Ok(Double(a * b)),
                (Some(a), Self::Divide, Some(b)) => Ok(Double(a / b)),
                _ => Err(self.mismatch(a, b)),
            },
            _ => Err(self.mismatch(a, b)),
        }
    }

    pub(crate) fn on_whole<T: TryFrom<i128>>(self, a: i128, b: i128) -> Result<T> {
        let result = match self {
            Self::Divide | Self::Remainder if b == 0 => return Err("division by zero".into()),
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            _ => a.checked_rem(b),
        };
        result.and_then(|whole| whole.try_into().ok()).ok_or_else(|| self.overflow())
    }
}

/// Gives nothing for NaN.
pub(crate) fn order(a: &Value, b: &Value, meter: &mut Meter) -> Result<Option<Ordering>> {
    meter.bytes(a.weight().min(b.weight()))?;
    comparable(a, b).ok_or_else(|| format!("cannot compare {} with {}", a.kind(), b.kind()))
}

pub(crate) fn comparable(a: &Value, b: &Value) -> Option<Option<Ordering>> {
    Some(Some(match (a, b) {
        (Bool(a), Bool(b)) => a.cmp(b),
        (Text(a), Text(b)) => (**a).cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Duration(a), Duration(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) => a.cmp(b),
        (Quantity(a), Quantity(b)) => a.cmp(b),
        (Version(a), Version(b)) => a.cmp_precedence(b),
        _ => match (a.whole(), b.whole()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => return Some(a.double()?.partial_cmp(&b.double()?)),
        },
    }))
}

/// Values of different types are unequal, numbers apart.
pub(crate) fn equal(a: &Value, b: &Value, meter: &mut Meter, depth: usize) -> Result<bool> {
    meter.descend(depth)?;
    meter.bytes(a.weight().min(b.weight()))?;
    match (a, b) {
        (Null, Null) | (Optional(None), Optional(None)) => Ok(true),
        (Optional(Some(a)), Optional(Some(b))) => equal(a, b, meter, depth + 1),
        (Type(a), Type(b)) => Ok(a == b),
        (List(a), List(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b.iter()) {
                if !equal(&a, &b, meter, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Map(a), Map(b)) if a.len() == b.len() => {
            for (key, a) in a.entries(meter)? {
                match b.get(&key, meter)? {
                    Some(b) if equal(&a, &b, meter, depth + 1)? => {}
                    _ => return Ok(false),
                }
            }
            Ok(true)
        }
        _ => Ok(comparable(a, b) == Some(Some(Ordering::Equal))),
    }
}

pub(crate) fn position<'a>(
    items: impl Iterator<Item = (usize, Value<'a>)>,
    wanted: &Value,
    meter: &mut Meter,
) -> Result<Option<usize>> {
    for (index, item) in items {
        if equal(&item, wanted, meter, 0)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// The item or field, if there is one.
pub(crate) fn find<'a>(within: &Value<'a>, key: &Value, meter: &mut Meter) -> Result<Option<Value<'a>>> {
    match (within, key.whole()) {
        (Map(map), _) => map.get(key, meter),
        (List(list), Some(index)) => Ok(index.try_into().ok().and_then(|index| list.get(index))),
        (Null, _) => Ok(None),
        _ => Err(format!("a value of type {} has no key {}", within.kind(), key.as_key())),
    }
}
