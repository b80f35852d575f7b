//! Kubernetes' quantities and Go's durations, in billionths.

use std::time::Duration;

pub(crate) const BILLION: i128 = 1_000_000_000;

/// A Kubernetes quantity in thousandths, rounded up (away from zero, as Kubernetes does).
pub fn parse_quantity(text: &str) -> Option<i128> {
    let billionths = quantity(text)?;
    Some(billionths.signum() * i128::try_from(billionths.unsigned_abs().div_ceil(1_000_000)).ok()?)
}

/// A Go duration, such as `1h30m`, that is not negative.
pub fn parse_duration(text: &str) -> Option<Duration> {
    Some(Duration::from_nanos(duration(text)?.try_into().ok()?))
}

fn signed(text: &str) -> (i128, &str) {
    (if text.starts_with('-') { -1 } else { 1 }, text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// Takes a decimal number from the front: its digits, how many of them follow the point, and the rest.
fn decimal(text: &str) -> Option<(String, usize, &str)> {
    let (number, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    (!fraction.contains('.') && whole.len() + fraction.len() > 0)
        .then(|| (format!("{whole}{fraction}"), fraction.len(), rest))
}

/// The whole part of `digits * factor * 10^exponent`, and whether a fraction is left.
fn scale(digits: &str, factor: i128, exponent: i64) -> Option<(i128, bool)> {
    let dropped = usize::try_from(-exponent).unwrap_or(0);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(dropped));
    // No factor has 20 digits, so further zeros after the point change nothing.
    let zeros = std::iter::repeat_n(b'0', (dropped - fraction.len()).min(20));
    let (mut carry, mut inexact) = (0, false);
    for digit in fraction.bytes().rev().chain(zeros) {
        let product = i128::from(digit - b'0') * factor + carry;
        (carry, inexact) = (product / 10, inexact || product % 10 != 0);
    }
    let mut whole = if whole.is_empty() { 0 } else { whole.parse::<i128>().ok()? };
    if whole != 0 && exponent > 0 {
        whole = whole.checked_mul(10i128.checked_pow(exponent.try_into().ok()?)?)?;
    }
    Some((whole.checked_mul(factor)?.checked_add(carry)?, inexact))
}

pub(crate) fn quantity(text: &str) -> Option<i128> {
    let (sign, text) = signed(text);
    let (digits, places, suffix) = decimal(text)?;
    let place = |list: &[&str]| (0..).zip(list).find(|(_, name)| **name == suffix).map(|(at, _)| at);
    let (factor, exponent) = if let Some(at) = place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (1 << (10 * at), 0)
    } else if let Some(at) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (1, 3 * at - 9)
    } else {
        (1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?)
    };
    let (whole, inexact) = scale(&digits, factor, i64::from(exponent) + 9 - i64::try_from(places).ok()?)?;
    Some(sign * whole.checked_add(inexact.into())?)
}

pub(crate) fn duration(text: &str) -> Option<i64> {
    let (sign, mut rest) = signed(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0i128;
    loop {
        let (digits, places, after) = decimal(rest)?;
        let (unit, after) =
            after.split_at(after.find(|c: char| c.is_ascii_digit() || c == '.').unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{B5}s" | "\u{3BC}s" => 1_000,
            "ms" => 1_000_000,
            "s" => BILLION,
            "m" => 60 * BILLION,
            "h" => 3600 * BILLION,
            _ => return None,
        };
        total = total.checked_add(scale(&digits, unit, -i64::try_from(places).ok()?)?.0)?;
        rest = after;
        if rest.is_empty() {
            return (sign * total).try_into().ok();
        }
    }
}

/// Billionths as a decimal number, without needless zeros.
pub(crate) fn show(billionths: i128) -> String {
    let (size, unit) = (billionths.unsigned_abs(), BILLION.unsigned_abs());
    let text = format!("{}{}.{:09}", if billionths < 0 { "-" } else { "" }, size / unit, size % unit);
    text.trim_end_matches('0').trim_end_matches('.').into()
}
