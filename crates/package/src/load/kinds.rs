//! The kinds that a template makes, as far as its source tells.

/// Stands for a kind that only rendering would tell.
pub(super) const UNKNOWN: &str = "";

/// The value of `kind` if this text starts with that key.
fn kind_at(text: &str) -> Option<&str> {
    let quotes = ['"', '\''];
    let value = text.trim_start_matches(quotes).strip_prefix("kind")?.trim_start_matches(quotes);
    let value = value.trim_start().strip_prefix(':')?.trim_start().trim_start_matches(quotes);
    let (kind, rest) =
        value.split_at(value.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(value.len()));
    Some(if rest.starts_with("{{") { UNKNOWN } else { kind })
}

/// The `kind` of a map in flow style, without those of the maps inside it.
fn flow_kind(text: &str) -> Option<&str> {
    let mut depth = 0;
    text.char_indices().find_map(|(at, c)| {
        depth += i64::from(matches!(c, '{' | '[')) - i64::from(matches!(c, '}' | ']'));
        (depth == 1 && matches!(c, '{' | ',')).then(|| kind_at(text[at + 1..].trim_start()))?
    })
}

/// A line without the actions that lead it.
fn after_actions(mut line: &str) -> &str {
    while let Some((_, rest)) = line.trim_start().strip_prefix("{{").and_then(|rest| rest.split_once("}}")) {
        line = rest;
    }
    line
}

pub(super) fn of(source: &str) -> Vec<&str> {
    let lines: Vec<&str> = source.lines().map(after_actions).collect();
    let mut kinds = Vec::new();
    for document in lines.split(|line| line.starts_with("---")) {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_key = |line: &&&str| {
            line.trim_start().starts_with(|c: char| c.is_ascii_alphabetic() || c == '"') && line.contains(':')
        };
        let flows = document.iter().filter(|line| line.starts_with('{')).filter_map(|line| flow_kind(line));
        let top = document.iter().filter(is_key).map(|line| indent(line)).min();
        let blocks = document
            .iter()
            .filter(|line| Some(indent(line)) == top)
            .filter_map(|line| kind_at(line.trim_start()));
        let found: Vec<&str> = flows.chain(blocks).collect();
        if found.contains(&"List") {
            let items = document.iter().map(|line| line.trim_start_matches([' ', '-']));
            kinds.extend(items.filter_map(|item| kind_at(item).or_else(|| flow_kind(item))));
        }
        kinds.extend(found);
    }
    kinds
}
