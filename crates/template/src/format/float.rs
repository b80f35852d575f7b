//! The digits of a float under `%e`, `%f` and `%g`.

use super::Spec;

/// No float has more digits than this that are not zero, and Rust refuses a very large precision.
const MOST_DIGITS: usize = 1100;

/// `f` is finite and not negative.
pub(super) fn digits(f: f64, verb: char, spec: Spec) -> String {
    let (mut mantissa, exponent) = match verb {
        'e' | 'E' => scientific(f, Some(spec.precision.unwrap_or(6))),
        'f' | 'F' => (fixed(f, spec.precision.unwrap_or(6)), None),
        _ => general(f, spec),
    };
    if spec.sharp && !mantissa.contains('.') {
        mantissa.push('.');
    }
    let letter = if verb.is_ascii_uppercase() { 'E' } else { 'e' };
    exponent.map(|exponent| format!("{mantissa}{letter}{exponent:+03}")).unwrap_or(mantissa)
}

fn fixed(f: f64, decimals: usize) -> String {
    let exact = decimals.min(MOST_DIGITS);
    format!("{f:.exact$}") + &"0".repeat(decimals - exact)
}

/// With no `decimals`, as few as read back.
fn scientific(f: f64, decimals: Option<usize>) -> (String, Option<i64>) {
    let text = match decimals.map(|decimals| decimals.min(MOST_DIGITS)) {
        Some(exact) => format!("{f:.exact$e}"),
        None => format!("{f:e}"),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (
        mantissa.to_owned() + &"0".repeat(decimals.unwrap_or(0).saturating_sub(MOST_DIGITS)),
        exponent.parse().ok(),
    )
}

fn general(f: f64, spec: Spec) -> (String, Option<i64>) {
    let significant = spec.precision.map(|precision| precision.max(1));
    let (mut mantissa, mut exponent) = scientific(f, significant.map(|count| count - 1));
    let wanted = significant.unwrap_or(6);
    if let Some(power) = exponent.take_if(|power| (-4..wanted as i64).contains(power)) {
        mantissa =
            significant.map_or_else(|| f.to_string(), |count| fixed(f, (count as i64 - 1 - power) as usize));
    }
    if spec.sharp {
        let present =
            mantissa.trim_start_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count().max(1);
        if significant.is_none() && present < wanted {
            mantissa += if mantissa.contains('.') { "" } else { "." };
            mantissa += &"0".repeat(wanted - present);
        }
    } else if mantissa.contains('.') {
        mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
    }
    (mantissa, exponent)
}
