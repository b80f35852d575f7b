//! Where each part of a YAML document stands. Unlike [`davit_yaml::Node`], it shows aliases and merges as written.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

#[derive(Debug)]
pub struct Syntax {
    /// Without its anchor and tag. A block ends with its last value.
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    Scalar,
    Alias,
    List(Vec<Syntax>),
    /// Keys and values alternate.
    Map {
        flow: bool,
        children: Vec<Syntax>,
    },
}

pub struct Document<'t> {
    pub text: &'t str,
    pub root: Syntax,
    /// Whether what is written into it must be JSON too.
    pub is_json: bool,
    comments: Vec<Range<usize>>,
}

impl Syntax {
    pub fn pairs(&self) -> &[[Syntax; 2]] {
        match &self.shape {
            Shape::Map { children, .. } => children.as_chunks().0,
            _ => &[],
        }
    }
}

pub fn line_start(text: &str, at: usize) -> usize {
    text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1)
}

pub fn line_end(text: &str, at: usize) -> usize {
    text.get(at..).and_then(|rest| rest.find('\n')).map_or(text.len(), |length| at + length)
}

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// What lies between two scalars holds none, so each `#` in it opens a comment.
fn comments_between(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = range.start;
    std::iter::from_fn(move || {
        let start = at + text.get(at..range.end)?.find('#')?;
        at = line_end(text, start);
        Some(start..at)
    })
}

/// The `|` or `>` of the block scalar that comes next.
fn block_indicator(text: &str, mut at: usize) -> Option<usize> {
    loop {
        at += text.get(at..)?.find(['|', '>', '#'])?;
        if !text[at..].starts_with('#') {
            return Some(at);
        }
        at = line_end(text, at);
    }
}

impl<'t> Document<'t> {
    /// `text` is one document, which [`davit_yaml::parse`] has taken, and so is not too deep.
    pub fn parse(text: &'t str) -> Option<Self> {
        let options = granit_parser::options! { block_scalar_indent_at_least_one: true };
        let mut open: Vec<(usize, bool, Vec<Syntax>)> = Vec::new();
        let (mut comments, mut last, mut root) = (Vec::new(), 0, None);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.ok()?;
            let mut span = span.byte_range()?;
            // Comments are looked for up to here.
            let mut clear = span.start;
            let shape = match event {
                Event::Scalar { style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. } => {
                    let start = block_indicator(text, last)?;
                    clear = line_end(text, start);
                    span = start..line_end(text, text.get(..span.end)?.trim_end().len().max(start));
                    // With `+`, the blank lines after it are its own.
                    if text[start..].chars().take(3).take_while(|c| !c.is_whitespace()).any(|c| c == '+') {
                        let blank = text.len() - text[span.end..].trim_start().len();
                        span.end = line_start(text, blank).saturating_sub(1).max(span.end);
                    }
                    Shape::Scalar
                }
                Event::Scalar { style: ScalarStyle::Plain { .. }, .. } if span.is_empty() => {
                    let rest = text.get(last..)?;
                    let end =
                        rest.trim_start().strip_prefix([':', '-']).map_or(last, |r| text.len() - r.len());
                    (span, clear) = (end..end, end);
                    Shape::Scalar
                }
                Event::Scalar { .. } => Shape::Scalar,
                Event::Alias { .. } => Shape::Alias,
                Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                    open.push((span.start, !matches!(style, StructureStyle::Block), Vec::new()));
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    let (start, flow, children) = open.pop()?;
                    let closed = flow && text.get(span.start..)?.starts_with([']', '}']);
                    span = start..if closed { span.start + 1 } else { last };
                    clear = span.end;
                    match event {
                        Event::MappingEnd { .. } => Shape::Map { flow, children },
                        _ => Shape::List(children),
                    }
                }
                _ => continue,
            };
            comments.extend(comments_between(text, last..clear));
            last = span.end;
            let node = Syntax { span, shape };
            match open.last_mut() {
                Some((.., siblings)) => siblings.push(node),
                None => root = Some(node),
            }
        }
        comments.extend(comments_between(text, last..text.len()));
        let root = root?;
        let is_json = serde_json::from_str::<serde_json::Value>(text.get(root.span.clone())?).is_ok();
        Some(Self { text, root, is_json, comments })
    }

    /// The comments that start in this range.
    pub fn comments(&self, range: Range<usize>) -> impl Iterator<Item = &'t str> {
        let first = self.comments.partition_point(|comment| comment.start < range.start);
        let within = self.comments[first..].iter().take_while(move |comment| comment.start < range.end);
        within.filter_map(|comment| self.text.get(comment.clone()))
    }

    pub fn column(&self, at: usize) -> usize {
        self.text.get(line_start(self.text, at)..at).map_or(0, |before| before.chars().count())
    }

    /// A key as Kubernetes reads it. A merge is `<<`.
    pub fn key(&self, key: &Syntax) -> Option<String> {
        let written = self.text.get(key.span.clone())?;
        if written == "<<" {
            return Some(written.into());
        }
        davit_yaml::from_str(&format!("{written}: 0")).ok()?.as_object()?.keys().next().cloned()
    }
}
