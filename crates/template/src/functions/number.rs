//! Arithmetic. Sprig reads any value as a number, and what it cannot read as 0; integers wrap around.

use super::Param::{Any, Float, Int, Text};
use super::{Function, function};
use crate::error::Result;
use crate::format::stringify;
use crate::runtime::Runtime;
use crate::syntax::literal;
use crate::value::{Data, Element};
use crate::{Budget, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("int", &[Any], |a, _| Ok(Value::int(to_int(&a[0])))),
    function("int64", &[Any], |a, _| Ok(Value::int64(to_int(&a[0])))),
    function("float64", &[Any], |a, rt| Ok(to_float(&a[0], rt.budget)?.into())),
    function("atoi", &[Text], atoi),
    function("toDecimal", &[Any], |a, rt| {
        Ok(Value::int64(i64::from_str_radix(&stringify(&a[0], rt.budget)?.text(), 8).unwrap_or(0)))
    }),
    function("add", &[], |a, _| fold(a, i64::wrapping_add)).variadic(Any),
    function("add1", &[Any], |a, _| Ok(Value::int64(to_int(&a[0]).wrapping_add(1)))),
    function("sub", &[Any, Any], |a, _| fold(a, i64::wrapping_sub)),
    function("mul", &[Any], |a, _| fold(a, i64::wrapping_mul)).variadic(Any),
    function("div", &[Any, Any], |a, _| divide(a, i64::wrapping_div)),
    function("mod", &[Any, Any], |a, _| divide(a, i64::wrapping_rem)),
    function("max", &[Any], |a, _| fold(a, i64::max)).variadic(Any),
    function("biggest", &[Any], |a, _| fold(a, i64::max)).variadic(Any),
    function("min", &[Any], |a, _| fold(a, i64::min)).variadic(Any),
    function("floor", &[Any], |a, rt| Ok(to_float(&a[0], rt.budget)?.floor().into())),
    function("ceil", &[Any], |a, rt| Ok(to_float(&a[0], rt.budget)?.ceil().into())),
    function("round", &[Any, Int], round).variadic(Float),
    function("until", &[Int], |a, rt| steps(0, a[0].integer(), a[0].integer().signum(), rt.budget)),
    function("untilStep", &[Int, Int, Int], |a, rt| {
        steps(a[0].integer(), a[1].integer(), a[2].integer(), rt.budget)
    }),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value.data {
        Data::Bool(b) => b.into(),
        Data::Int(n, _) => n,
        // Go leaves a float that does not fit to the processor; this is what x86-64 makes of it.
        Data::Float(f) if f.is_nan() || f.abs() >= 2f64.powi(63) => i64::MIN,
        Data::Float(f) => f as i64,
        _ => str::from_utf8(value.bytes()).ok().and_then(|text| text.parse().ok()).unwrap_or(0),
    }
}

fn to_float(value: &Value, budget: &mut Budget) -> Result<f64> {
    budget.characters(value.bytes().len())?;
    Ok(match value.data {
        Data::Float(f) => f,
        Data::Text(_) => literal::float(&value.text()).unwrap_or(0.0),
        _ => to_int(value) as f64,
    })
}

/// Unlike `int`, this clamps a number that is too large.
fn atoi(a: &[Value], _: &mut Runtime) -> Result<Value> {
    Ok(Value::int(a[0].text().parse::<i64>().unwrap_or_else(|error| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })))
}

fn fold(values: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::int64(values.iter().map(to_int).reduce(operation).unwrap_or(0)))
}

fn divide(a: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(&a[1]) == 0 { Err("division by zero".into()) } else { fold(a, operation) }
}

fn round(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let threshold = a.get(2).map_or(Ok(0.5), |value| to_float(value, rt.budget))?;
    // Parsing gives the same power of ten on every platform, which `powf` does not promise.
    let scale: f64 = format!("1e{}", a[1].integer()).parse().unwrap_or(1.0);
    let scaled = scale * to_float(&a[0], rt.budget)?;
    Ok((if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale).into())
}

fn steps(start: i64, stop: i64, step: i64, budget: &mut Budget) -> Result<Value> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    budget.elements(count.try_into().unwrap_or(usize::MAX))?;
    let items = (0..count as i64).map(|i| Value::int(start.wrapping_add(i.wrapping_mul(step))));
    Ok(Value::list_of(Element::Int, items.collect()))
}
