//! Adds an item to a list or a map at the top of a YAML file. All other text stays as it is.

use davit_yaml::{Entry, Kind, Node};
use serde_json::{Map, Value, json};

pub struct Addition {
    /// The list's or the map's.
    pub key: &'static str,
    /// The item's, in a map.
    pub name: Option<String>,
    /// In the order in which they are written. Those that are null are left out.
    pub fields: Vec<(&'static str, Value)>,
}

fn indented(text: &str, first: &str, rest: &str) -> String {
    text.lines()
        .enumerate()
        .map(|(at, line)| format!("{}{line}\n", if at == 0 { first } else { rest }))
        .collect()
}

fn line_start(text: &str, at: usize) -> usize {
    text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1)
}

/// Where the lines between these two places end, without the comments on what follows and any later document.
fn block_end(text: &str, from: usize, limit: usize) -> usize {
    let (mut at, mut end) = (from, from);
    for line in text.get(from..limit).unwrap_or_default().split_inclusive('\n') {
        if at > from && (line.starts_with("---") || line.starts_with("...")) {
            break;
        }
        at += line.len();
        if !line.trim().is_empty() && !line.starts_with('#') {
            end = at;
        }
    }
    end
}

impl Addition {
    fn value(&self) -> Value {
        Value::from_iter(self.fields.iter().filter(|(_, value)| !value.is_null()).cloned())
    }

    fn block(&self, margin: &str) -> String {
        let fields =
            self.fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| match value {
                Value::Number(_) => davit_yaml::to_string(&json!({*key: value})),
                _ => davit_yaml::to_indented_string(&json!({*key: value})),
            });
        let (fields, inner) = (fields.collect::<String>(), format!("{margin}  "));
        match &self.name {
            Some(name) => format!(
                "{margin}{}:\n{}",
                davit_yaml::to_string(&json!(name)).trim_end(),
                indented(&fields, &inner, &inner)
            ),
            None => indented(&fields, &format!("{margin}- "), &inner),
        }
    }

    fn flow(&self) -> String {
        let fields = self.fields.iter().filter(|(_, value)| !value.is_null());
        let fields: Vec<_> = fields.map(|(key, value)| format!("{}: {value}", json!(key))).collect();
        let name = self.name.as_ref().map(|name| format!("{}: ", json!(name))).unwrap_or_default();
        format!("{name}{{{}}}", fields.join(", "))
    }

    /// The text with the item in it. An error says why that cannot be done.
    pub fn apply(&self, text: &str) -> Result<String, String> {
        let text =
            if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
        let root = davit_yaml::parse(&text).map_err(|error| error.to_string())?.into_iter().next();
        let entries =
            if let Some(Node { kind: Kind::Map(entries), .. }) = &root { entries.as_slice() } else { &[] };
        let entry = entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(self.key));

        let mut expected =
            root.as_ref().and_then(|root| root.to_json().as_object().cloned()).unwrap_or_default();
        let holder = expected.entry(entry.map_or(self.key, |entry| &entry.key)).or_insert(Value::Null);
        match (&self.name, holder) {
            (Some(name), Value::Object(map)) if map.contains_key(name) => {
                return Err(format!("{} has {name} already", self.key));
            }
            (Some(name), Value::Object(map)) => drop(map.insert(name.clone(), self.value())),
            (Some(name), other) => *other = Value::Object(Map::from_iter([(name.clone(), self.value())])),
            (None, Value::Array(items)) => {
                let name = &self.value()["name"];
                if items.iter().any(|item| item["name"] == *name) {
                    return Err(format!("{} has {} already", self.key, crate::text_of(name)));
                }
                items.push(self.value());
            }
            (None, other) => *other = json!([self.value()]),
        }
        let expected = Value::Object(expected);
        let edited = self
            .edit(text, entries, entry)
            .filter(|edited| davit_yaml::from_str(edited).is_ok_and(|it| it == expected));
        edited.ok_or_else(|| {
            format!(
                "its layout is beyond this command; add this under {} by hand:\n{}",
                self.key,
                self.block("  ")
            )
        })
    }

    fn edit(&self, mut text: String, entries: &[Entry], entry: Option<&Entry>) -> Option<String> {
        let Some(entry) = entry else {
            let last = entries.iter().map(|entry| line_start(&text, entry.key_span.start)).max();
            let end = last.map_or(text.len(), |last| block_end(&text, last, text.len()));
            text.insert_str(end, &format!("{}:\n{}", self.key, self.block("  ")));
            return Some(text);
        };
        let starts = entries.iter().map(|other| line_start(&text, other.key_span.start));
        let limit = starts.filter(|start| *start > entry.key_span.start).min().unwrap_or(text.len());
        let end = block_end(&text, line_start(&text, entry.key_span.start), limit);
        let (span, first) = match &entry.value.kind {
            Kind::List(items) => (entry.value.span.clone(), items.first().map(|item| item.span.start)),
            Kind::Map(inner) => (entry.value.span.clone(), inner.first().map(|entry| entry.key_span.start)),
            Kind::Scalar { .. } => (entry.value.span.clone(), None),
        };
        let written = text.get(span.clone())?;
        match first {
            Some(_) if written.starts_with(['[', '{']) => {
                let inside = written.trim_end().strip_suffix([']', '}'])?.trim_end();
                let (at, comma) = (span.start + inside.len(), if inside.ends_with(',') { "" } else { "," });
                text.insert_str(at, &format!("{comma} {}", self.flow()));
            }
            Some(_) => {
                let below = text.get(entry.key_span.end..end)?.lines().skip(1);
                let line = below
                    .into_iter()
                    .find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))?;
                let block = self.block(&line[..line.len() - line.trim_start().len()]);
                text.insert_str(end, &block);
            }
            None => {
                let is_written = matches!(written, "null" | "~") || written.starts_with(['[', '{']);
                let start = text.get(..span.start)?.trim_end_matches(' ').len();
                text.insert_str(end, &self.block("  "));
                if is_written && span.end <= end {
                    text.replace_range(start..span.end, "");
                }
            }
        }
        Some(text)
    }
}
