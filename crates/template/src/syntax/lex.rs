//! Cuts a template into text and actions, and each action into tokens. Trim marks and comments end here.

use super::{Number, literal};
use crate::error::{Fault, Result};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(super) enum Piece<'a> {
    Text(&'a str),
    Action(Vec<Token<'a>>),
}

pub(super) struct Token<'a> {
    pub kind: Kind<'a>,
    pub text: &'a str,
    pub line: usize,
    /// Whether space comes before it, which tells `f .a` from `f.a`.
    pub spaced: bool,
}

pub(super) enum Kind<'a> {
    Word(&'a str),
    /// Without its dot.
    Field(&'a str),
    Variable,
    Dot,
    Number(Number),
    Text(Vec<u8>),
    /// One of `|`, `(`, `)`, `,`, `=` and `:=`.
    Mark(&'a str),
}

pub(super) struct Lexer<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Lexer { rest: source, line: 1 }
    }

    /// The next piece and the line on which it starts.
    pub fn next(&mut self) -> Result<Option<(usize, Piece<'a>)>> {
        while !self.rest.is_empty() {
            let line = self.line;
            let text = self.advance(self.rest.find("{{").unwrap_or(self.rest.len()));
            let trims = self.rest.strip_prefix("{{-").is_some_and(|rest| rest.starts_with(SPACE));
            if !text.is_empty() {
                return Ok(Some((
                    line,
                    Piece::Text(if trims { text.trim_end_matches(SPACE) } else { text }),
                )));
            }
            self.advance(if trims { 4 } else { 2 });
            if !self.rest.starts_with("/*") {
                return Ok(Some((line, Piece::Action(self.action(line)?))));
            }
            let length =
                self.rest[2..].find("*/").ok_or_else(|| Fault::syntax(line, "a comment is never closed"))?;
            self.advance(length + 4);
            if !self.close() {
                return Err(Fault::syntax(self.line, "a comment must end with `*/}}` or `*/ -}}`"));
            }
        }
        Ok(None)
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&b| b == b'\n').count();
        self.rest = rest;
        taken
    }

    /// Passes the end of an action, if it is next.
    fn close(&mut self) -> bool {
        let rest = match self.rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}")) {
            Some(rest) => Some(rest.trim_start_matches(SPACE)),
            None => self.rest.strip_prefix("}}"),
        };
        rest.map(|rest| self.advance(self.rest.len() - rest.len())).is_some()
    }

    fn action(&mut self, start: usize) -> Result<Vec<Token<'a>>> {
        let mut tokens = vec![];
        let mut spaced = false;
        while !self.close() {
            let Some(first) = self.rest.chars().next() else {
                return Err(Fault::syntax(start, "`{{` is never closed"));
            };
            if SPACE.contains(&first) {
                self.advance(1);
                spaced = true;
                continue;
            }
            let line = self.line;
            let (kind, length) = token(self.rest, first).map_err(|message| match line - start {
                0 => Fault::syntax(line, message),
                _ => Fault::syntax(line, format!("{message}, in the `{{{{` that opens on line {start}")),
            })?;
            tokens.push(Token { kind, text: self.advance(length), line, spaced });
            spaced = false;
        }
        Ok(tokens)
    }
}

fn is_name(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// The token that `text` starts with, and its length.
fn token(text: &str, first: char) -> Result<(Kind<'_>, usize), String> {
    let digit_follows = text.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
    Ok(match first {
        '|' | '(' | ')' | ',' | '=' => (Kind::Mark(&text[..1]), 1),
        ':' if text.starts_with(":=") => (Kind::Mark(":="), 2),
        '`' => {
            let length = text[1..].find('`').ok_or("a backquote is never closed")?;
            (Kind::Text(text[1..=length].replace('\r', "").into_bytes()), length + 2)
        }
        '"' => {
            let inside = quoted(text)?;
            let bytes = literal::string(inside)
                .ok_or("a string has an unknown escape; write `\\\\`, or use backquotes")?;
            (Kind::Text(bytes), inside.len() + 2)
        }
        '\'' => {
            let inside = quoted(text)?;
            let code = literal::character(inside)
                .ok_or("single quotes hold one character; a string needs double quotes")?;
            (Kind::Number(code), inside.len() + 2)
        }
        '+' | '-' | '0'..='9' => number(text)?,
        '.' if digit_follows => number(text)?,
        '.' => match name_end(text, 1)? {
            1 => (Kind::Dot, 1),
            end => (Kind::Field(&text[1..end]), end),
        },
        '$' => (Kind::Variable, name_end(text, 1)?),
        _ if is_name(first) => name_end(text, 0).map(|end| (Kind::Word(&text[..end]), end))?,
        _ => return Err(format!("unexpected {first:?}")),
    })
}

fn name_end(text: &str, start: usize) -> Result<usize, String> {
    let rest = text[start..].trim_start_matches(is_name);
    match rest.chars().next() {
        Some('-') if text.starts_with('.') && !rest.starts_with("-}}") => {
            Err("unexpected '-' in a name; read such a key with `index`".to_owned())
        }
        Some(c) if !SPACE.contains(&c) && !".,|:()".contains(c) && !rest.starts_with("}}") => {
            Err(format!("unexpected {c:?} after `{}`", &text[..text.len() - rest.len()]))
        }
        _ => Ok(text.len() - rest.len()),
    }
}

/// What stands between the quote that `text` starts with and its match.
fn quoted(text: &str) -> Result<&str, &'static str> {
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1).take_while(|&(_, byte)| byte != b'\n') {
        if byte == text.as_bytes()[0] && !escaped {
            return Ok(&text[1..at]);
        }
        escaped = byte == b'\\' && !escaped;
    }
    Err("a quote is not closed on its line")
}

fn number(text: &str) -> Result<(Kind<'_>, usize), String> {
    let hex = matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'x' | b'X', ..]);
    let exponent = if hex { ['p', 'P'] } else { ['e', 'E'] };
    let continues = |at: usize, c: char| {
        is_name(c) || c == '.' || matches!(c, '+' | '-') && (at == 0 || text[..at].ends_with(exponent))
    };
    let length = text.char_indices().find(|&(at, c)| !continues(at, c)).map_or(text.len(), |(at, _)| at);
    match literal::number(&text[..length]) {
        Some(number) => Ok((Kind::Number(number), length)),
        None if text.starts_with("-}}") => Err("`-}}` needs a space before it".to_owned()),
        None if text.starts_with('-') && !text[1..].starts_with(|c: char| c.is_ascii_digit()) => {
            Err("unexpected '-'; `{{-` needs a space after it".to_owned())
        }
        None => Err(format!("`{}` is not a number that fits 64 bits", &text[..length])),
    }
}
