//! A map whose entries can be moved, renamed and set. What is not touched stays as it was written.
//!
//! A method returns `None` where the text is beyond it. The caller reads the result back in any case.

use serde_json::{Value, json};

use super::emit::{self, Style, shift};
use super::syntax::{Document, Shape, Syntax, indentation, line_end, line_start};

pub struct Map<'d> {
    document: &'d Document<'d>,
    pub entries: Vec<Entry<'d>>,
    /// Of the keys that begin a line.
    column: usize,
    /// How much deeper a nested block is.
    step: usize,
    flow: Option<Flow>,
}

#[derive(Clone)]
struct Flow {
    /// Before the closing brace: nothing, a space, or a new line.
    closing: String,
    /// Between entries on one line.
    gap: &'static str,
}

pub struct Entry<'d> {
    /// `None` once it is removed. Its comments stay.
    pub key: Option<String>,
    /// The comments and blank lines before it, as whole lines.
    above: Vec<String>,
    /// The key, as it is written.
    head: String,
    body: Body<'d>,
    /// What follows the value: a comment on its line, and deeper ones below.
    trail: String,
    /// The column that its text is laid out for.
    column: usize,
    starts_line: bool,
    /// Whether its text is fit for a block alone.
    in_block: bool,
}

/// What follows the colon.
enum Body<'d> {
    /// From `start` to the end of `syntax`.
    Kept {
        start: usize,
        syntax: &'d Syntax,
        value: &'d Value,
    },
    New(String),
    Open {
        opener: String,
        map: Map<'d>,
    },
}

fn comment_lines<'t>(comments: impl Iterator<Item = &'t str>, column: usize) -> Vec<String> {
    comments.map(|comment| format!("{:column$}{comment}", "")).collect()
}

/// The whole lines in text that runs from the end of one line to somewhere in a later one.
fn lines_between(gap: &str) -> Vec<String> {
    let lines: Vec<_> = gap.split('\n').map(String::from).collect();
    lines.get(1..lines.len() - 1).unwrap_or_default().to_vec()
}

/// The end of this line, or of the comments below it that are deeper than `column`.
fn extent(text: &str, at: usize, column: usize) -> usize {
    let (mut end, mut next) = (line_end(text, at), line_end(text, at));
    for line in text[end..].split('\n').skip(1) {
        next += line.len() + 1;
        if line.trim_start().starts_with('#') && indentation(line) > column {
            end = next;
        } else if !line.trim().is_empty() {
            break;
        }
    }
    end
}

impl<'d> Entry<'d> {
    fn comments(above: Vec<String>, column: usize) -> Self {
        let (head, trail, body) = (String::new(), String::new(), Body::New(String::new()));
        Self { key: None, above, head, body, trail, column, starts_line: false, in_block: false }
    }

    pub fn is(&self, key: &str) -> bool {
        self.key.as_deref() == Some(key)
    }

    /// Moves the comments that are in its value, but for those of an open map's entries, to the lines above.
    fn lift_comments(&mut self, document: &Document) {
        let lines = match &self.body {
            Body::Kept { start, syntax, .. } => {
                comment_lines(document.comments(*start..syntax.span.end), self.column)
            }
            Body::Open { opener, .. } => comment_lines(comments_in(opener), self.column),
            Body::New(_) => Vec::new(),
        };
        self.above.extend(lines);
    }

    /// Leaves its comments alone in its place.
    fn remove(&mut self, document: &Document) {
        self.lift_comments(document);
        self.above.extend(comment_lines(comments_in(&self.trail), self.column));
        *self = Self::comments(std::mem::take(&mut self.above), self.column);
    }
}

/// In text that holds no scalar.
fn comments_in(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.get(line.find('#')?..))
}

impl<'d> Map<'d> {
    /// The map of a whole object, and the text that [`Map::print`] replaces.
    pub fn root(
        document: &'d Document,
        syntax: &'d Syntax,
        value: &'d Value,
    ) -> Option<(Self, std::ops::Range<usize>)> {
        let column = indentation(&document.text[line_start(document.text, syntax.span.start)..]);
        let mut map = Self::read(document, syntax, value, column, 2)?;
        let nested = syntax.pairs().iter().filter_map(|[_, value]| value.pairs().first());
        let depths = nested.filter_map(|[key, _]| {
            let depth = indentation(&document.text[line_start(document.text, key.span.start)..]);
            depth.checked_sub(map.column).filter(|step| *step > 0)
        });
        map.step = depths.min().unwrap_or(2);
        let span = match syntax.pairs().first().filter(|_| map.flow.is_none()) {
            Some([key, _]) => key.span.start..extent(document.text, syntax.span.end, map.column),
            None => syntax.span.clone(),
        };
        Some((map, span))
    }

    /// `outer` is the indentation of the line that a flow map opens in.
    fn read(
        document: &'d Document,
        syntax: &'d Syntax,
        value: &'d Value,
        outer: usize,
        step: usize,
    ) -> Option<Self> {
        let (text, pairs) = (document.text, syntax.pairs());
        let Shape::Map { flow, .. } = syntax.shape else { return None };
        let starts_line = |at: usize| text[line_start(text, at)..at].trim().is_empty();
        let first = pairs.iter().map(|[key, _]| key.span.start).find(|at| !flow || starts_line(*at));
        let column = first.map_or(outer, |at| document.column(at));
        let mut map = Self { document, entries: Vec::new(), column, step, flow: None };
        let mut end = if flow { syntax.span.start + 1 } else { first? };
        for [key, given] in pairs {
            let name = document.key(key).filter(|name| name != "<<")?;
            let start = text.len() - text.get(key.span.end..)?.trim_start().strip_prefix(':')?.len();
            let above = match flow {
                true => map.part_comments(end..key.span.start),
                false => lines_between(text.get(end..key.span.start)?),
            };
            end = if flow { given.span.end } else { extent(text, given.span.end, column) };
            map.entries.push(Entry {
                above,
                head: text.get(key.span.start..start - 1)?.into(),
                body: Body::Kept { start, syntax: given, value: &value[&name] },
                key: Some(name),
                trail: text.get(given.span.end..end)?.into(),
                column,
                starts_line: !flow || starts_line(key.span.start),
                in_block: !flow,
            });
        }
        if flow {
            let brace = syntax.span.end.checked_sub(1)?;
            let below = map.part_comments(end..brace);
            map.entries.push(Entry::comments(below, column));
            let before = text.get(end..brace)?;
            let closing = match before.rfind('\n') {
                Some(at) => &before[at..],
                None if before.ends_with(' ') => " ",
                None => "",
            };
            let is_tight = pairs.get(1).is_some_and(|[key, _]| text[..key.span.start].ends_with(','));
            map.flow = Some(Flow { closing: closing.replace(',', ""), gap: if is_tight { "" } else { " " } });
        }
        Some(map)
    }

    /// In a flow map: gives the last entry the comment on its line, and returns the later lines.
    fn part_comments(&mut self, gap: std::ops::Range<usize>) -> Vec<String> {
        let text = self.document.text.get(gap).unwrap_or_default();
        let mut lines: Vec<_> = lines_between(text).into_iter().filter(|line| line.trim() != ",").collect();
        let first = text.lines().next().and_then(|line| Some((line, line.find('#')?)));
        match (first, self.entries.last_mut()) {
            (Some((line, at)), Some(last)) => last.trail = line[line[..at].trim_end().len()..].into(),
            (Some((line, at)), None) => lines.insert(0, format!("{:1$}{2}", "", self.column, &line[at..])),
            (None, _) => {}
        }
        lines
    }

    fn style(&self) -> Style {
        match self.flow {
            None => Style::Block,
            Some(_) if self.document.is_json => Style::Json,
            Some(_) => Style::Flow,
        }
    }

    fn is_tall(&self) -> bool {
        self.flow.as_ref().is_none_or(|flow| flow.closing.contains('\n'))
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.is(key))
    }

    /// The place after the last entry, and before any comments below it.
    fn end(&self) -> usize {
        self.entries.iter().rposition(|entry| entry.key.is_some()).map_or(0, |last| last + 1)
    }

    fn new_entry(&self, key: &str, body: Body<'d>) -> Entry<'d> {
        Entry {
            key: Some(key.into()),
            head: emit::scalar(&json!(key), self.style(), ""),
            body,
            starts_line: self.is_tall(),
            in_block: self.flow.is_none(),
            ..Entry::comments(Vec::new(), self.column)
        }
    }

    /// An empty map in this one's style, for a key in this column.
    fn new_child(&self, column: usize) -> Body<'d> {
        let flow = self.flow.clone().map(|flow| match flow.closing.contains('\n') {
            true => Flow { closing: format!("\n{:column$}", ""), ..flow },
            false => flow,
        });
        let opener = if flow.is_some() { " " } else { "" }.into();
        let (document, step) = (self.document, self.step);
        let column = if self.is_tall() { column + step } else { column };
        Body::Open { opener, map: Self { document, entries: Vec::new(), column, step, flow } }
    }

    /// The map that is the value of this entry.
    pub fn open(&mut self, index: usize) -> Option<&mut Self> {
        let (document, step) = (self.document, self.step);
        let blank = self.new_child(self.entries.get(index)?.column);
        let entry = self.entries.get_mut(index)?;
        if let Body::Kept { start, syntax, value } = entry.body {
            let text = document.text;
            if syntax.pairs().is_empty() && value.as_object().is_none_or(|map| map.is_empty()) {
                entry.lift_comments(document);
                entry
                    .above
                    .extend(comment_lines(comments_in(&std::mem::take(&mut entry.trail)), entry.column));
                entry.body = blank;
            } else {
                let mut map = Self::read(document, syntax, value, entry.column, step)?;
                let mut opener = text.get(start..syntax.span.start)?;
                if map.flow.is_none() {
                    map.entries.first_mut()?.above = lines_between(opener);
                    opener = opener.lines().next().unwrap_or_default();
                    let below = std::mem::take(&mut entry.trail);
                    let below = below.get(map.entries.last()?.trail.len()..)?;
                    map.entries.push(Entry::comments(lines_between(&format!("{below}\n")), map.column));
                }
                entry.body = Body::Open { opener: opener.into(), map };
            }
        }
        match &mut entry.body {
            Body::Open { map, .. } => Some(map),
            _ => None,
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let style = self.style();
        for entry in self.entries.iter_mut().filter(|entry| entry.is(from) && from != to) {
            entry.head = emit::scalar(&json!(to), style, &entry.head);
            entry.key = Some(to.into());
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.entries.iter_mut().filter(|entry| entry.is(key)).for_each(|entry| entry.remove(self.document));
    }

    pub fn insert(&mut self, index: usize, key: &str, value: &Value) {
        let body = Body::New(emit::after_colon(value, self.style(), self.column));
        self.entries.insert(index.min(self.entries.len()), self.new_entry(key, body));
    }

    /// Puts the entries that are `chosen` in a new map under `key`, where the first of them stood.
    pub fn nest(&mut self, key: &str, chosen: impl Fn(&str) -> bool) -> Option<&mut Self> {
        let is_chosen = |entry: &Entry| entry.key.as_deref().is_some_and(&chosen);
        let index = self.entries.iter().position(is_chosen)?;
        // Comments after the last entry are most likely entries that were commented out.
        let ends_map = self.entries.get(self.end().checked_sub(1)?).is_some_and(is_chosen);
        let below = self.entries.split_off(if ends_map { self.end() } else { self.entries.len() });
        let moved: Vec<_> = self.entries.extract_if(.., |entry| is_chosen(entry)).chain(below).collect();
        self.entries.insert(index, self.new_entry(key, self.new_child(self.column)));
        let map = self.open(index)?;
        map.entries = moved;
        Some(map)
    }

    /// Puts the entries of the map under `key` in its place.
    pub fn hoist(&mut self, key: &str) -> Option<()> {
        let Some(index) = self.position(key) else { return Some(()) };
        let mut inner = std::mem::take(&mut self.open(index)?.entries);
        for entry in &mut inner {
            entry.starts_line = self.is_tall();
        }
        self.remove(key);
        self.entries.splice(index + 1..index + 1, inner);
        Some(())
    }

    /// Makes it hold `wanted`, and nothing else.
    pub fn settle(&mut self, wanted: &serde_json::Map<String, Value>) -> Option<()> {
        for index in 0..self.entries.len() {
            let Some(key) = self.entries[index].key.clone() else { continue };
            match wanted.get(&key).filter(|_| self.position(&key) == Some(index)) {
                Some(value) => self.set(index, value)?,
                None => self.entries[index].remove(self.document),
            }
        }
        for (key, value) in wanted {
            if self.position(key).is_some() {
                continue;
            }
            let index = self.end();
            match value.as_object().filter(|map| !map.is_empty()) {
                Some(inner) => {
                    self.entries.insert(index, self.new_entry(key, self.new_child(self.column)));
                    self.open(index)?.settle(inner)?;
                }
                None => self.insert(index, key, value),
            }
        }
        Some(())
    }

    fn set(&mut self, index: usize, wanted: &Value) -> Option<()> {
        let (document, style, step) = (self.document, self.style(), self.step);
        let entry = self.entries.get_mut(index)?;
        let Body::Kept { start, syntax, value } = entry.body else {
            return match (&mut entry.body, wanted) {
                (Body::Open { map, .. }, Value::Object(wanted)) => map.settle(wanted),
                _ => Some(()),
            };
        };
        if value == wanted {
            return Some(());
        }
        if let Some(wanted) = wanted.as_object().filter(|_| value.is_object() || value.is_null()) {
            return self.open(index)?.settle(wanted);
        }
        let written = document.text.get(syntax.span.clone())?;
        let before = document.text.get(start..syntax.span.start).unwrap_or_default();
        let space = if before.trim_matches(' ').is_empty() { before } else { " " };
        let remark = document.comments(start..line_end(document.text, start).min(syntax.span.end)).next();
        let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
        let holds = |text: &str, value: &Value| davit_yaml::from_str(text).is_ok_and(|read| read == *value);
        let is_structure = |value: &Value| value.is_array() || value.is_object();
        let block = |header: &str, text: &str| {
            let depth = entry.column + step;
            format!("{header}{remark}{}", shift(&format!("\n{}", text.trim_end()), 0, depth))
        };
        let fits = |body: &String, value: &Value| {
            holds(&format!("{:1$}k:{body}\n", "", entry.column), &json!({"k": value}))
        };

        // YAML in text and the structure that it stands for keep their layout and comments, where they can.
        let recast = match (value, wanted) {
            (Value::String(text), _) if is_structure(wanted) => {
                let is_line = !text.trim().contains(['\n', '#']) && text.trim().starts_with(['[', '{']);
                match style {
                    Style::Json => None,
                    _ if is_line => Some(format!(" {}{remark}", text.trim())),
                    Style::Block => Some(block("", text)),
                    Style::Flow => None,
                }
                .filter(|body| fits(body, wanted))
            }
            (_, Value::String(text)) if is_structure(value) && holds(text, value) => {
                let lines =
                    document.text.get(line_end(document.text, start)..syntax.span.end + entry.trail.len());
                match lines.filter(|_| style == Style::Block && before.contains('\n')) {
                    Some(lines) => {
                        let depths = lines.lines().filter(|line| !line.trim().is_empty()).map(indentation);
                        let text = shift(lines, depths.min().unwrap_or(0), 0);
                        let text = text.trim_start_matches('\n');
                        let body = block(" |", text);
                        (holds(text, value) && fits(&body, &json!(format!("{}\n", text.trim_end()))))
                            .then_some(body)
                            .inspect(|_| entry.trail.clear())
                    }
                    None => (!written.contains('\n') && holds(written, value))
                        .then(|| format!("{space}{}", emit::scalar(&json!(written), style, ""))),
                }
            }
            _ => None,
        };
        let body = recast.unwrap_or_else(|| {
            entry.lift_comments(document);
            match wanted {
                _ if is_structure(wanted) || wanted.as_str().is_some_and(|text| text.contains('\n')) => {
                    emit::after_colon(wanted, style, entry.column)
                }
                _ => format!("{space}{}", emit::scalar(wanted, style, written)),
            }
        });
        // After a block, a comment would become part of it.
        if body.contains('\n') {
            let trail = std::mem::take(&mut entry.trail);
            entry.above.extend(comment_lines(comments_in(&trail), entry.column));
        }
        entry.body = Body::New(body);
        Some(())
    }

    fn print_body(&self, entry: &Entry) -> String {
        let body = match &entry.body {
            Body::Kept { start, syntax, .. } => {
                self.document.text.get(*start..syntax.span.end).unwrap_or_default().into()
            }
            Body::New(text) => text.clone(),
            Body::Open { opener, map } if map.flow.is_some() => format!("{opener}{}", map.print()),
            Body::Open { opener, map } => {
                let lines = map.print_lines();
                match (map.end(), opener.find('#')) {
                    (0, Some(at)) => format!("{}{{}} {}{lines}", &opener[..at], &opener[at..]),
                    (0, None) => format!("{opener} {{}}{lines}"),
                    _ => format!("{opener}{lines}"),
                }
            }
        };
        // JSON needs no space after a colon.
        let needs_space = self.flow.is_none() && !entry.in_block && !body.starts_with([' ', '\n']);
        if needs_space { format!(" {body}") } else { body }
    }

    /// A block, each of whose lines begins with a line feed.
    fn print_lines(&self) -> String {
        let mut out = String::new();
        for entry in &self.entries {
            let mut text: String = entry.above.iter().flat_map(|line| ["\n", line]).collect();
            if entry.key.is_some() {
                let (head, body, trail) = (&entry.head, self.print_body(entry), &entry.trail);
                text += &format!("\n{:1$}{head}:{body}{trail}", "", entry.column);
            }
            out += &shift(&text, entry.column, self.column);
        }
        out
    }

    /// From its first character to its last.
    pub fn print(&self) -> String {
        let Some(Flow { closing, gap }) = &self.flow else { return self.print_lines().trim_start().into() };
        let (mut out, mut in_comment, last) = (String::from("{"), false, self.end());
        for (index, entry) in self.entries.iter().enumerate() {
            let mut text: String = entry.above.iter().flat_map(|line| ["\n", line]).collect();
            in_comment |= !entry.above.is_empty();
            if entry.key.is_some() {
                text += &match out.as_str() {
                    _ if in_comment || entry.starts_line => format!("\n{:1$}", "", entry.column),
                    "{" if closing == " " => closing.clone(),
                    "{" => String::new(),
                    _ => (*gap).into(),
                };
                let comma = if index + 1 < last { "," } else { "" };
                text += &format!("{}:{}{comma}{}", entry.head, self.print_body(entry), entry.trail);
                in_comment = !entry.trail.is_empty();
            }
            out += &shift(&text, entry.column, self.column);
        }
        match out.as_str() {
            "{" => "{}".into(),
            _ if in_comment && !closing.contains('\n') => format!("{out}\n{:1$}}}", "", self.column),
            _ => format!("{out}{closing}}}"),
        }
    }
}
