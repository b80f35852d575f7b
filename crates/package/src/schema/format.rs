//! The `format`s of OpenAPI that Davit checks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use davit_api::names::is_dns_label;
use davit_expression::{parse_duration, parse_quantity};
use regex::Regex;
use serde_json::Value;

use super::{MAX_MEASURE, Type, whole};

pub(crate) const QUANTITY: &str =
    r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";
pub(crate) const DURATION: &str = r"^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$";

/// Whether the text matches a constant pattern, which is compiled once.
macro_rules! like {
    ($text:expr, $pattern:expr) => {{
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
        REGEX.as_ref().is_some_and(|regex| regex.is_match($text))
    }};
}

pub(super) fn is_quantity(text: &str) -> bool {
    text.len() <= MAX_MEASURE && like!(text, QUANTITY) && parse_quantity(text).is_some()
}

pub(super) fn is_duration(text: &str) -> bool {
    text.len() <= MAX_MEASURE && like!(text, DURATION) && parse_duration(text).is_some()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub name: &'static str,
    kind: Type,
    /// Whether the API server takes all that Davit does, so that a CRD may name it.
    pub served: bool,
    /// A value that has it.
    pub example: &'static str,
}

const fn format(name: &'static str, kind: Type, served: bool, example: &'static str) -> Format {
    Format { name, kind, served, example }
}

const FORMATS: &[Format] = &[
    format("int32", Type::Integer, true, "1"),
    format("int64", Type::Integer, true, "1"),
    format("float", Type::Number, false, "1.5"),
    format("double", Type::Number, false, "1.5"),
    format("byte", Type::String, true, "YQ=="),
    format("cidr", Type::String, true, "192.0.2.0/24"),
    format("date", Type::String, true, "2030-01-31"),
    format("date-time", Type::String, true, "2030-01-31T12:00:00Z"),
    format("duration", Type::String, true, "1h30m"),
    format("email", Type::String, false, "name@example.com"),
    format("hostname", Type::String, false, "db.example.com"),
    format("ipv4", Type::String, true, "192.0.2.1"),
    format("ipv6", Type::String, true, "2001:db8::1"),
    format("password", Type::String, false, "text"),
    format("uri", Type::String, false, "https://example.com/a"),
    format("uuid", Type::String, true, "123e4567-e89b-42d3-a456-426614174000"),
];

impl Format {
    pub fn all(kind: Type) -> impl Iterator<Item = Format> {
        FORMATS.iter().copied().filter(move |format| format.kind == kind)
    }

    pub fn fits(self, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        match self.name {
            "int32" => whole(value).is_some_and(|number| i32::try_from(number).is_ok()),
            "byte" => like!(text, "^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(==|[A-Za-z0-9+/][A-Za-z0-9+/=])$"),
            "cidr" => text.split_once('/').is_some_and(|(address, prefix)| {
                let most = address.parse().map(|ip: IpAddr| if ip.is_ipv4() { 32 } else { 128 });
                most.is_ok_and(|most| (0..=most).any(|bits: u8| bits.to_string() == prefix))
            }),
            "date" => {
                like!(text, "^[0-9]{4}-[0-9]{2}-[0-9]{2}$") && text.parse::<jiff::civil::Date>().is_ok()
            }
            "date-time" => {
                like!(text, r"^[0-9]{4}-[0-9-]{5}T[0-9:]{6}[0-5][0-9](\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$")
                    && text.parse::<jiff::Timestamp>().is_ok()
            }
            "duration" => is_duration(text),
            "email" => like!(text, r"^[^@\s]+@[^@\s]+$"),
            "hostname" => text.len() <= 253 && text.to_ascii_lowercase().split('.').all(is_dns_label),
            "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
            "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
            "uri" => like!(text, r"^([A-Za-z][A-Za-z0-9+.-]*:|/)\S*$"),
            "uuid" => like!(text, "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"),
            _ => true,
        }
    }
}
