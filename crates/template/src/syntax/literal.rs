//! Go's spelling of numbers and strings.

use bstr::ByteVec;

use super::Number;

pub(crate) fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x', ..] => (16, &unsigned[2..]),
        [b'0', b'o', ..] => (8, &unsigned[2..]),
        [b'0', b'b', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, &unsigned[..]),
        _ => (10, &unsigned[..]),
    };
    if digits.contains(if radix == 16 { ['.', 'p'] } else { ['.', 'e'] }) {
        let float = float(text).filter(|f| f.is_finite())?;
        let int = (float.fract() == 0.0 && float.abs() < 2f64.powi(63)).then_some(float as i64);
        return Some(Number { int, float, written_as_float: true });
    }
    if digits.ends_with('_') || digits.contains("__") || unsigned.starts_with('_') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(&digits.replace('_', ""), radix).ok()?);
    let n = if text.starts_with('-') { -size } else { size };
    Some(Number { int: n.try_into().ok(), float: n as f64, written_as_float: false })
}

/// Go's `strconv.ParseFloat`.
pub(crate) fn float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let hex = unsigned.starts_with("0x");
    let digit = |at: usize| match unsigned.as_bytes().get(at) {
        Some(b) => b.is_ascii_digit() || hex && (b.is_ascii_hexdigit() || at == 1),
        None => false,
    };
    if !unsigned.match_indices('_').all(|(at, _)| at > 0 && digit(at - 1) && digit(at + 1)) {
        return None;
    }
    let plain = unsigned.replace('_', "");
    let size = match plain.as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" if text.len() == 3 => f64::NAN,
        _ if plain.starts_with(['+', '-']) => return None,
        _ if hex => hex_float(&plain[2..]).filter(|f| f.is_finite())?,
        _ => plain.parse().ok().filter(|f: &f64| f.is_finite())?,
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(i32::try_from(fraction.len() * 4).ok()?)?;
    Some(digits as f64 * 2f64.powi(exponent))
}

/// The bytes that the text between double quotes stands for.
pub(super) fn string(mut text: &str) -> Option<Vec<u8>> {
    let mut bytes = vec![];
    while !text.is_empty() {
        match unit(&mut text, '"')? {
            Unit::Byte(byte) => bytes.push(byte),
            Unit::Char(c) => bytes.push_char(c),
        }
    }
    Some(bytes)
}

/// The number that the text between single quotes stands for.
pub(super) fn character(mut text: &str) -> Option<Number> {
    let code = match unit(&mut text, '\'')? {
        Unit::Byte(byte) => u32::from(byte),
        Unit::Char(c) => u32::from(c),
    };
    text.is_empty().then_some(Number { int: Some(code.into()), float: code.into(), written_as_float: false })
}

enum Unit {
    Byte(u8),
    Char(char),
}

fn unit(text: &mut &str, quote: char) -> Option<Unit> {
    let mut chars = text.chars();
    let unit = match chars.next()? {
        '\\' => {
            let letter = chars.next()?;
            let mut code = |length: usize, radix: u32, first: u32| {
                (0..length).try_fold(first, |code, _| Some(code * radix + chars.next()?.to_digit(radix)?))
            };
            match letter {
                'x' => Unit::Byte(code(2, 16, 0)? as u8),
                '0'..='7' => Unit::Byte(code(2, 8, letter.to_digit(8)?)?.try_into().ok()?),
                'u' => Unit::Char(char::from_u32(code(4, 16, 0)?)?),
                'U' => Unit::Char(char::from_u32(code(8, 16, 0)?)?),
                _ if letter == quote || letter == '\\' => Unit::Char(letter),
                // These letters stand for the codes from 7 to 13.
                _ => Unit::Byte(7 + "abtnvfr".find(letter)? as u8),
            }
        }
        c => Unit::Char(c),
    };
    *text = chars.as_str();
    Some(unit)
}
