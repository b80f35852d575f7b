//! The text of new keys and values.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Block,
    Flow,
    Json,
}

/// Moves all lines but the first from one column to another.
pub fn shift(text: &str, from: usize, to: usize) -> String {
    let moved = text.split('\n').enumerate().map(|(index, line)| match line {
        _ if index == 0 || line.is_empty() => line.into(),
        _ if to >= from => " ".repeat(to - from) + line,
        _ => line[(line.len() - line.trim_start_matches(' ').len()).min(from - to)..].into(),
    });
    moved.collect::<Vec<String>>().join("\n")
}

/// A scalar on one line, with the quotes of the one that it replaces if it can have them.
pub fn scalar(value: &Value, style: Style, replaced: &str) -> String {
    let Some(text) = value.as_str().filter(|_| style != Style::Json) else { return value.to_string() };
    let (double, single) = (value.to_string(), format!("'{}'", text.replace('\'', "''")));
    let usual = davit_yaml::to_string(value).trim_end().to_owned();
    let candidates = match replaced.chars().next() {
        Some('"') => [&double, &usual],
        Some('\'') => [&single, &usual],
        _ => [&usual, &single],
    };
    let reads_back = |candidate: &&String| {
        let trial = if style == Style::Block { format!("- {candidate}") } else { format!("[{candidate}]") };
        !candidate.contains('\n') && davit_yaml::from_str(&trial).is_ok_and(|read| read == json!([value]))
    };
    candidates.into_iter().find(reads_back).unwrap_or(&double).clone()
}

/// Any value on one line.
pub fn inline(value: &Value, style: Style) -> String {
    let inner = if style == Style::Json { style } else { Style::Flow };
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, inner)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(map) => {
            let entry =
                |(key, value)| format!("{}: {}", scalar(&json!(key), inner, ""), inline(value, inner));
            format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => scalar(value, style, ""),
    }
}

/// What follows the colon of a key that stands in this column.
pub fn after_colon(value: &Value, style: Style, column: usize) -> String {
    if style != Style::Block {
        return format!(" {}", inline(value, style));
    }
    let entry = davit_yaml::to_string(&json!({"k": value}));
    let rest = entry.strip_prefix("k:").unwrap_or_default();
    shift(rest.strip_suffix('\n').unwrap_or(rest), 0, column)
}
