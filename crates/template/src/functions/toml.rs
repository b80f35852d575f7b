//! TOML, written in the layout that Helm gives it.

use std::fmt::Write;

use super::Param::{Any, Text};
use super::{Function, decode, function};
use crate::budget::deeper;
use crate::error::Result;
use crate::value::{Data, Slots};
use crate::{Budget, Value};

pub(super) const DAVIT: &[Function] = &[
    function("toToml", &[Any], |a, rt| {
        let mut writer = Writer { out: String::new(), budget: rt.budget };
        match &a[0].data {
            Data::Dict(dict) => writer.table(&dict.slots.borrow(), "", 0)?,
            _ if is_table(&a[0]) => return Err("a list of maps needs a key".into()),
            _ => writer.inline(&a[0])?,
        }
        Ok(writer.out.into())
    }),
    function("fromToml", &[Text], |a, rt| {
        rt.budget.steps(a[0].bytes().len())?;
        decode::pay(a[0].bytes(), b"{[.", b",=", rt.budget)?;
        match a[0].text().parse::<::toml::Table>() {
            Ok(table) => read(table.into(), 0),
            Err(error) => Ok(decode::error_map(format!("invalid TOML: {}", error.message()))),
        }
    }),
];

fn read(value: ::toml::Value, depth: usize) -> Result<Value> {
    use ::toml::Value as Toml;
    Ok(match value {
        Toml::String(text) => text.into(),
        Toml::Integer(n) => Value::int64(n),
        Toml::Float(f) => f.into(),
        Toml::Boolean(b) => b.into(),
        Toml::Datetime(time) => time.to_string().into(),
        Toml::Array(items) => {
            Value::list(items.into_iter().map(|item| read(item, deeper(depth)?)).collect::<Result<_>>()?)
        }
        Toml::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| Ok((key, read(value, deeper(depth)?)?)));
            Value::map(entries.collect::<Result<Vec<_>>>()?)
        }
    })
}

/// A map, or a list of nothing but maps.
fn is_table(value: &Value) -> bool {
    let is_map = |value: &Value| matches!(value.data, Data::Dict(_));
    is_map(value) || value.as_list().is_ok_and(|list| !list.items.is_empty() && list.items.iter().all(is_map))
}

/// Without the nils, and with tables last.
fn ordered(slots: &Slots) -> Vec<(&[u8], &Value)> {
    let nil = |value: &Value| value.is_nil() || matches!(&value.data, Data::List(list) if list.nil);
    let mut entries: Vec<_> =
        slots.iter().map(|(key, slot)| (&**key, &slot.value)).filter(|e| !nil(e.1)).collect();
    entries.sort_by_cached_key(|(_, value)| is_table(value));
    entries
}

fn quoted(text: &[u8], budget: &mut Budget) -> Result<String> {
    budget.characters(text.len())?;
    let mut out = String::from('"');
    for c in str::from_utf8(text).map_err(|_| "a string is not UTF-8; binary data needs b64enc")?.chars() {
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            '\x08' => out.write_str("\\b"),
            '\x0C' => out.write_str("\\f"),
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            ..' ' | '\x7F' => write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.write_char(c),
        };
    }
    Ok(out + "\"")
}

struct Writer<'a> {
    out: String,
    budget: &'a mut Budget,
}

impl Writer<'_> {
    fn push(&mut self, parts: &[&str]) -> Result<()> {
        self.budget.steps(1)?;
        self.budget.bytes(parts.iter().map(|part| part.len()).sum())?;
        self.out.extend(parts.iter().copied());
        Ok(())
    }

    fn key(&mut self, key: &[u8]) -> Result<String> {
        let bare = !key.is_empty() && key.iter().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(b));
        if bare { Ok(String::from_utf8_lossy(key).into_owned()) } else { quoted(key, self.budget) }
    }

    /// `path` is empty or ends in a dot.
    fn table(&mut self, slots: &Slots, path: &str, depth: usize) -> Result<()> {
        let margin = "  ".repeat(depth);
        for (key, value) in ordered(slots) {
            let key = self.key(key)?;
            if !is_table(value) {
                self.push(&[&margin, &key, " = "])?;
                self.inline(value)?;
                self.push(&["\n"])?;
                continue;
            }
            let (tables, open, close) = match &value.data {
                Data::List(list) => (&list.items[..], "[[", "]]\n"),
                _ => (std::slice::from_ref(value), "[", "]\n"),
            };
            for table in tables {
                let gap = if !self.out.is_empty() && (depth == 0 || open == "[[") { "\n" } else { "" };
                self.push(&[gap, &margin, open, path, &key, close])?;
                self.table(&table.as_dict()?.slots.borrow(), &format!("{path}{key}."), depth + 1)?;
            }
        }
        Ok(())
    }

    fn inline(&mut self, value: &Value) -> Result<()> {
        let text = match &value.data {
            Data::Nil => return Err("TOML has no nil".into()),
            Data::Bool(b) => b.to_string(),
            Data::Int(n, _) => n.to_string(),
            Data::Float(f) if !f.is_finite() => f.to_string().to_lowercase(),
            Data::Float(f) => {
                let text = davit_yaml::format_float(*f);
                if text.contains(['.', 'e']) { text } else { text + ".0" }
            }
            Data::Text(text) => quoted(text, self.budget)?,
            Data::Object(object) if object.type_name() == "time.Time" => object.plain().text().into_owned(),
            Data::Object(object) => return self.inline(&object.plain()),
            Data::List(list) => {
                self.push(&["["])?;
                for (i, item) in list.items.iter().enumerate() {
                    self.push(&[if i > 0 { ", " } else { "" }])?;
                    self.inline(item)?;
                }
                "]".to_owned()
            }
            Data::Dict(dict) => {
                self.push(&["{"])?;
                for (i, (key, value)) in ordered(&dict.slots.borrow()).into_iter().enumerate() {
                    let key = self.key(key)?;
                    self.push(&[if i > 0 { ", " } else { "" }, &key, " = "])?;
                    self.inline(value)?;
                }
                "}".to_owned()
            }
        };
        self.push(&[&text])
    }
}
