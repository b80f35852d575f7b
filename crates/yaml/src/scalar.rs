//! What a scalar means: the YAML 1.1 rules that Go applies.

use base64::Engine;

use crate::number::{float_to_json, format_float};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    /// Fits an `i64` or a `u64`.
    Int(i128),
    Float(f64),
    /// The text itself.
    Text,
    /// Decoded from `!!binary`.
    Decoded(String),
}

impl Scalar {
    /// The meaning of text that has neither quotes nor a tag.
    pub(crate) fn plain(text: &str) -> Scalar {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Scalar::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Scalar::Bool(false)
            }
            ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
            _ if text.starts_with('.') && underscores_are_between_digits(text) => {
                float(&text.replace('_', "")).unwrap_or(Scalar::Text)
            }
            _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
                let digits = text.replace('_', "");
                integer(&digits).or_else(|| float(&digits)).unwrap_or(Scalar::Text)
            }
            _ => Scalar::Text,
        }
    }

    /// The meaning of text tagged `!!tag`. A tag that Go does not know leaves it text.
    pub(crate) fn tagged(tag: &str, text: &str) -> Result<Scalar, String> {
        match (tag, Scalar::plain(text)) {
            ("null", found @ Scalar::Null)
            | ("bool", found @ Scalar::Bool(_))
            | ("int", found @ Scalar::Int(_))
            | ("float", found @ Scalar::Float(_)) => Ok(found),
            ("float", Scalar::Int(n)) => Ok(Scalar::Float(n as f64)),
            ("null" | "bool" | "int" | "float", _) => Err(format!("the value does not fit its tag !!{tag}")),
            ("binary", _) => base64::engine::general_purpose::STANDARD
                .decode(text.replace(['\r', '\n'], ""))
                .map(|bytes| Scalar::Decoded(String::from_utf8_lossy(&bytes).into_owned()))
                .map_err(|_| "a !!binary value must be base64".to_owned()),
            _ => Ok(Scalar::Text),
        }
    }

    pub(crate) fn into_json(self, text: &str) -> Result<serde_json::Value, &'static str> {
        Ok(match self {
            Scalar::Null => serde_json::Value::Null,
            Scalar::Bool(b) => b.into(),
            Scalar::Int(n) => i64::try_from(n).map_or_else(|_| (n as u64).into(), Into::into),
            Scalar::Float(f) => float_to_json(f)
                .ok_or("Kubernetes has no infinity or NaN; quote the value if it is text")?
                .into(),
            Scalar::Text => text.into(),
            Scalar::Decoded(text) => text.into(),
        })
    }

    pub(crate) fn into_key(self, text: &str) -> Result<String, &'static str> {
        Ok(match self {
            Scalar::Null => return Err("a key is empty or null; quote it if it is text"),
            Scalar::Bool(b) => b.to_string(),
            Scalar::Int(n) => n.to_string(),
            // Go rounds a key to 32 bits.
            Scalar::Float(f) => match (f as f32).to_string().parse().unwrap_or(f) {
                f64::INFINITY => ".inf".to_owned(),
                f64::NEG_INFINITY => "-.inf".to_owned(),
                f if f.is_nan() => ".nan".to_owned(),
                f => format_float(f),
            },
            Scalar::Text => text.to_owned(),
            Scalar::Decoded(text) => text,
        })
    }
}

fn underscores_are_between_digits(text: &str) -> bool {
    let digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(at, _)| at > 0 && digit(at - 1) && digit(at + 1))
}

fn integer(text: &str) -> Option<Scalar> {
    // Go also takes a sign after the prefix, for binary alone.
    if let Some(n) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(Scalar::Int(n.into()));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let n = if text.starts_with('-') { -size } else { size };
    (unsigned.len() == text.len() || i64::try_from(n).is_ok()).then_some(Scalar::Int(n))
}

/// Rust's grammar for floats is YAML's, plus the words for infinity and NaN.
fn float(text: &str) -> Option<Scalar> {
    text.parse::<f64>().ok().filter(|f| f.is_finite()).map(Scalar::Float)
}

/// Whether some YAML 1.1 reader takes this text, unquoted, for anything but a string.
pub(crate) fn is_ambiguous(text: &str) -> bool {
    Scalar::plain(text) != Scalar::Text || text == "<<" || is_base_60(text) || is_timestamp(text)
}

fn is_base_60(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    let sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    text.starts_with(|c: char| c.is_ascii_digit())
        && digits(fraction)
        && whole.split_once(':').is_some_and(|(first, rest)| digits(first) && rest.split(':').all(sixtieth))
}

fn is_timestamp(text: &str) -> bool {
    let within =
        |part: &str, most: u8| part.len() <= 2 && part.parse().is_ok_and(|n: u8| (1..=most).contains(&n));
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|b| b.is_ascii_digit());
    let (date, time) = text.split_once(['T', 't', ' ']).map_or((text, None), |(d, t)| (d, Some(t)));
    let parts: Vec<&str> = date.splitn(3, '-').collect();
    matches!(parts[..], [year, month, day]
        if is_year(year) && within(month, 12) && within(day, 31))
        && time.is_none_or(|time| {
            time.matches(':').count() >= 2
                && time.bytes().all(|b| b.is_ascii_digit() || b":.,+-Z".contains(&b))
        })
}
