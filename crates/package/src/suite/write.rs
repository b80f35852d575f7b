//! An expanded file as text. Flow style lets any value stand on any line, so a member's own values keep theirs,
//! and a message from a cluster points into the author's file.
//!
//! An OperatorVersion holds this text. After a change to it, an installed version would differ from its source.

use serde_json::Value;

use super::expand::{Line, Shape, Tree};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A definition stands on the line that uses it.
    SameLines,
    /// Each key and value starts a line.
    Spread,
}

/// For each line of a spread text, the line of suite.yaml that it came from.
pub type Places = Vec<Option<usize>>;

pub fn document(tree: &Tree, layout: Layout) -> (String, Places) {
    let mut writer = Writer { layout, text: String::new(), places: vec![None] };
    writer.value(tree, 0);
    (writer.text + "\n", writer.places)
}

struct Writer {
    layout: Layout,
    text: String,
    places: Places,
}

impl Writer {
    fn go_to(&mut self, line: Line, depth: usize) {
        let (breaks, place) = match (self.layout, line) {
            (Layout::SameLines, Line::Own(line)) => (line.saturating_sub(self.places.len()), None),
            (Layout::SameLines, Line::Shared(_)) => (0, None),
            (Layout::Spread, Line::Own(_)) => (1, None),
            (Layout::Spread, Line::Shared(line)) => (1, Some(line)),
        };
        if breaks > 0 {
            self.places.resize(self.places.len() + breaks, place);
            self.text += &"\n".repeat(breaks);
            self.text += &" ".repeat(depth);
        } else if self.text.ends_with([',', ':']) {
            self.text.push(' ');
        }
    }

    fn value(&mut self, tree: &Tree, depth: usize) {
        self.go_to(tree.line, depth);
        match &tree.shape {
            Shape::Scalar(Value::String(text), _) => self.quoted(text),
            Shape::Scalar(Value::Null, _) => self.text += "null",
            // As written, so that the loader still sees `1.10` or `no` as doubtful.
            Shape::Scalar(_, written) => self.text += written,
            Shape::List(items) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.text.extend((index > 0).then_some(','));
                    self.value(item, depth + 1);
                }
                self.text.push(']');
            }
            Shape::Map(fields) => {
                self.text.push('{');
                for (index, (key, line, value)) in fields.iter().enumerate() {
                    self.text.extend((index > 0).then_some(','));
                    self.go_to(*line, depth + 1);
                    self.quoted(key);
                    self.text.push(':');
                    self.value(value, depth + 1);
                }
                self.text.push('}');
            }
        }
    }

    fn quoted(&mut self, text: &str) {
        self.text.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => self.text.extend(['\\', c]),
                '\n' => self.text += "\\n",
                _ if c.is_control()
                    || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
                {
                    self.text += &format!("\\u{:04x}", u32::from(c));
                }
                _ => self.text.push(c),
            }
        }
        self.text.push('"');
    }
}
