//! URLs, taken apart and put together as Go's `net/url` does.

use std::fmt::Write;

use super::Param::{Map, Text};
use super::{Function, function};
use crate::Value;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::value::Data;

pub(super) const FUNCTIONS: &[Function] = &[
    function("urlParse", &[Text], |a, rt| {
        rt.budget.steps(40 + a[0].bytes().len())?;
        parse(&a[0].text()).ok_or_else(|| format!("{} is not a URL", a[0].shown()).into())
    }),
    function("urlJoin", &[Map], join),
    function("getHostByName", &[Text], |_, _| Err("templates cannot use the network".into())),
];

/// The punctuation that each part may hold unescaped, besides `-_.~`.
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_USER: &str = "$&+,;=";
const IN_PATH: &str = "$&+,/:;=@";
const IN_FRAGMENT: &str = "$&+,/:;=?@!()*";

fn is_allowed(byte: u8, allowed: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || allowed.as_bytes().contains(&byte)
}

fn escape(text: &[u8], allowed: &str) -> String {
    let mut out = String::new();
    for &byte in text {
        let _ =
            if is_allowed(byte, allowed) { out.write_char(byte.into()) } else { write!(out, "%{byte:02X}") };
    }
    out
}

pub(super) fn escape_query(text: &[u8]) -> String {
    escape(text, " ").replace(' ', "+")
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut out = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).filter(|_| !part.starts_with('+'))?;
        out.push(u8::from_str_radix(digits, 16).ok()?);
        out.extend_from_slice(rest.as_bytes());
    }
    Some(out)
}

/// `name:password` with each half escaped in the usual way.
fn user(text: &str) -> Option<String> {
    text.bytes().all(|b| is_allowed(b, "!$&'()*+,;=:%@")).then_some(())?;
    let halves = text.splitn(2, ':').map(|half| Some(escape(&unescape(half)?, IN_USER)));
    Some(halves.collect::<Option<Vec<_>>>()?.join(":"))
}

/// A host without its port and brackets.
fn host_name(host: &str) -> Option<&str> {
    host.bytes().all(|b| !b.is_ascii() || b == b'%' || is_allowed(b, IN_HOST)).then_some(())?;
    // Only what is not ASCII may be escaped, and the percent sign itself.
    host.split('%').skip(1).all(|code| code.starts_with("25") || code >= "8").then_some(())?;
    let (name, port) = match host.strip_prefix('[') {
        Some(rest) => rest.rsplit_once(']')?,
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    (port.is_empty() || port.strip_prefix(':')?.bytes().all(|b| b.is_ascii_digit())).then_some(name)
}

fn parse(text: &str) -> Option<Value> {
    let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
    if rest.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b))
    };
    let (scheme, rest) = match rest.split_once(':') {
        Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
        Some((before, _)) if !before.contains('/') => return None,
        _ => ("", rest),
    };
    let (opaque, rest) = if scheme.is_empty() || rest.starts_with('/') { ("", rest) } else { (rest, "") };
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            rest.split_at(rest.find('/').unwrap_or(rest.len()))
        }
        _ => ("", rest),
    };
    let (userinfo, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts: [(&str, Value); 8] = [
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("opaque", opaque.into()),
        ("userinfo", user(userinfo)?.into()),
        ("host", unescape(host)?.into()),
        ("hostname", unescape(host_name(host)?)?.into()),
        ("path", unescape(path)?.into()),
        ("query", query.into()),
        ("fragment", unescape(fragment)?.into()),
    ];
    Some(Value::map(parts.map(|(key, value)| (key.to_owned(), value))))
}

fn join(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let mut part = |key: &str| -> Result<Value> {
        let value = a[0].get(key.as_bytes(), rt.budget)?.unwrap_or_else(|| "".into());
        rt.budget.characters(value.bytes().len())?;
        match value.data {
            Data::Text(_) => Ok(value),
            _ => Err(format!("{key} must be a string, not {}", value.type_name()).into()),
        }
    };
    let (scheme, opaque, host, userinfo) =
        (part("scheme")?, part("opaque")?, part("host")?, part("userinfo")?);
    let (path, query, fragment) = (part("path")?, part("query")?, part("fragment")?);
    let [scheme, opaque, query] = [scheme, opaque, query].map(|part| part.text().into_owned());
    let (host, path) = (host.bytes(), path.bytes());
    let userinfo = user(&userinfo.text()).ok_or("userinfo holds a character that must be escaped")?;
    let around = |before: &str, text: &str, after: &str| {
        if text.is_empty() { String::new() } else { [before, text, after].concat() }
    };
    let mut url = around("", &scheme, ":") + &opaque;
    if opaque.is_empty() {
        let authority = around("", &userinfo, "@") + &escape(host, IN_HOST);
        if !authority.is_empty() || !scheme.is_empty() && !path.is_empty() {
            url = url + "//" + &authority;
        }
        if !host.is_empty() && !path.is_empty() && !path.starts_with(b"/") {
            url.push('/');
        } else if url.is_empty() && path.iter().take_while(|&&b| b != b'/').any(|&b| b == b':') {
            url.push_str("./");
        }
        url += &escape(path, if path == b"*" { "*" } else { IN_PATH });
    }
    Ok((url + &around("?", &query, "") + &around("#", &escape(fragment.bytes(), IN_FRAGMENT), "")).into())
}
