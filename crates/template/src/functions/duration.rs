//! Go's durations: nanoseconds, written like `1h2m3.5s`.

use super::{Function, function};
use crate::Value;
use crate::value::{Data, IntType};

pub(super) const SECOND: i64 = 1_000_000_000;

pub(super) const MEMBERS: &[Function] = &[
    function("Hours", &[], |a, _| Ok(in_units(&a[0], 3600 * SECOND))),
    function("Minutes", &[], |a, _| Ok(in_units(&a[0], 60 * SECOND))),
    function("Seconds", &[], |a, _| Ok(in_units(&a[0], SECOND))),
    function("Milliseconds", &[], |a, _| Ok(Value::int64(a[0].integer() / 1_000_000))),
    function("Nanoseconds", &[], |a, _| Ok(Value::int64(a[0].integer()))),
    function("String", &[], |a, _| Ok(format(a[0].integer()).into())),
];

/// Like Go, this saturates at some 292 years.
pub(super) fn value(nanoseconds: i128) -> Value {
    Data::Int(nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64, IntType::Duration).into()
}

fn in_units(duration: &Value, unit: i64) -> Value {
    ((duration.integer() / unit) as f64 + (duration.integer() % unit) as f64 / unit as f64).into()
}

pub(super) fn format(nanoseconds: i64) -> String {
    let size = nanoseconds.unsigned_abs();
    let decimal = |n: u64, places: u32| {
        let text = format!("{}.{:02$}", n / 10u64.pow(places), n % 10u64.pow(places), places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let minute = 60 * SECOND as u64;
    let (minutes, seconds) = (size / minute, decimal(size % minute, 9));
    let text = match size {
        1..1_000 => format!("{size}ns"),
        1_000..1_000_000 => decimal(size, 3) + "µs",
        1_000_000..1_000_000_000 => decimal(size, 6) + "ms",
        _ if minutes == 0 => format!("{seconds}s"),
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    };
    if nanoseconds < 0 { format!("-{text}") } else { text }
}

pub(super) fn parse(text: &str) -> Option<i64> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0i64;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{B5}s" | "\u{3BC}s" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(unit.into())?;
        total = total.checked_add((scaled / 10i128.pow(fraction.len() as u32)).try_into().ok()?)?;
        rest = after;
    }
    Some(if text.starts_with('-') { -total } else { total })
}
