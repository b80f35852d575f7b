//! Sprig's arithmetic on floats, which is done in decimal: `addf 0.1 0.2` is 0.3.

use num_bigint::BigInt;

use super::Param::Any;
use super::number::to_float;
use super::{Function, function};
use crate::Value;
use crate::error::Result;
use crate::runtime::Runtime;

pub(super) const DAVIT: &[Function] = &[
    function("addf", &[], |a, rt| fold(a, rt, add)).variadic(Any),
    function("add1f", &[Any], |a, rt| fold(&[a[0].clone(), Value::int(1)], rt, add)),
    function("subf", &[Any], |a, rt| fold(a, rt, |x, (digits, power)| add(x, (-digits, power))))
        .variadic(Any),
    function("mulf", &[Any], |a, rt| fold(a, rt, |x, y| Ok((x.0 * y.0, x.1 + y.1)))).variadic(Any),
    function("divf", &[Any], |a, rt| fold(a, rt, divide)).variadic(Any),
];

/// Digits, and the power of ten that they are multiplied by.
type Decimal = (BigInt, i64);

/// A quotient is rounded to this many places after the point.
const PLACES: i64 = 16;

fn decimal(f: f64) -> Option<Decimal> {
    let text = format!("{f:e}");
    let (mantissa, power) = text.split_once('e')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    Some((format!("{whole}{fraction}").parse().ok()?, power.parse::<i64>().ok()? - fraction.len() as i64))
}

fn fold(a: &[Value], rt: &mut Runtime, operation: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<Value> {
    let mut total: Option<Decimal> = None;
    for value in a {
        let next = decimal(to_float(value, rt)?).ok_or("a number is infinite or NaN")?;
        let size = |x: &Decimal| (x.0.bits() / 3 + x.1.unsigned_abs()) as usize;
        let digits = size(&next) + total.as_ref().map_or(0, size);
        rt.budget.steps(20 + digits.saturating_mul(digits) / 1000)?;
        total = Some(match total {
            Some(total) => operation(total, next)?,
            None => next,
        });
    }
    let (digits, power) = total.unwrap_or_default();
    Ok(format!("{digits}e{power}").parse::<f64>().map_err(|error| error.to_string())?.into())
}

/// The digits of both at the lower of their powers, and that power.
fn aligned(x: Decimal, y: Decimal) -> (BigInt, BigInt, i64) {
    let low = x.1.min(y.1);
    let widen = |(digits, power): Decimal| digits * BigInt::from(10).pow((power - low) as u32);
    (widen(x), widen(y), low)
}

fn add(x: Decimal, y: Decimal) -> Result<Decimal> {
    let (x, y, power) = aligned(x, y);
    Ok((x + y, power))
}

fn divide(x: Decimal, y: Decimal) -> Result<Decimal> {
    let (x, y, _) = aligned((x.0, x.1 + PLACES), y);
    if y == BigInt::ZERO {
        return Err("division by zero".into());
    }
    // A half rounds away from zero.
    let size = (x.magnitude() * 2u8 + y.magnitude()) / (y.magnitude() * 2u8);
    Ok((BigInt::from_biguint(x.sign() * y.sign(), size), -PLACES))
}
