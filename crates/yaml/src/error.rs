//! Errors, in the words of someone who is looking at the file rather than at the grammar.

use granit_parser::{ErrorKind, ScanError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// Holds no position and quotes no value, as the text may be secret.
    pub message: String,
}

impl Error {
    pub(crate) fn at(text: &str, byte: usize, message: impl Into<String>) -> Error {
        let before = &text[..text.floor_char_boundary(byte)];
        Error {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            message: message.into(),
        }
    }

    pub(crate) fn from_parser(text: &str, error: &ScanError) -> Error {
        let (line, column) = (error.marker().line().max(1), error.marker().col() + 1);
        if matches!(error.kind(), ErrorKind::InvalidBlockScalarIndent)
            && let Some(blank) = padded_blank_line(text, line, column)
        {
            let message = "this blank line has more spaces than the text block after it is indented by";
            return Error { line: blank, column: 1, message: message.into() };
        }
        pasted(text, line).unwrap_or_else(|| Error { line, column, message: explain(error) }.within(text))
    }

    /// The parser places the end of the input on a line of its own, which no editor shows.
    fn within(self, text: &str) -> Error {
        let lines = text.lines().count().max(1);
        if self.line <= lines || text.contains('\r') {
            return self;
        }
        Error::at(text, text.strip_suffix('\n').unwrap_or(text).len(), self.message)
    }
}

/// What copying from a web page leaves at or just before a line that the parser refuses.
fn pasted(text: &str, line: usize) -> Option<Error> {
    text.lines().enumerate().take(line).skip(line.saturating_sub(2)).find_map(|(index, text)| {
        let indented_oddly = text.trim_start_matches(' ').starts_with('\u{a0}');
        let message = if text.starts_with("```") {
            "this is a Markdown code fence, not YAML; remove it"
        } else if indented_oddly || text.contains(":\u{a0}") || text.contains("-\u{a0}") {
            "a no-break space (U+00A0) stands where YAML needs a plain space"
        } else {
            return None;
        };
        Some(Error { line: index + 1, column: 1, message: message.into() })
    })
}

/// A text block takes its indentation from its first lines, even blank ones. The parser blames the text
/// that follows, which looks fine.
fn padded_blank_line(text: &str, line: usize, column: usize) -> Option<usize> {
    let before: Vec<_> = text.lines().take(line - 1).collect();
    let mut blanks = before.iter().enumerate().rev().take_while(|(_, line)| line.trim().is_empty());
    blanks.find(|(_, line)| line.len() >= column).map(|(index, _)| index + 1)
}

pub(crate) fn too_deep() -> String {
    format!("lists and maps are nested more than {} deep", crate::MAX_DEPTH)
}

fn explain(error: &ScanError) -> String {
    use ErrorKind::*;
    let words = match error.kind() {
        TabNotAllowed
        | TabInBlockIndentation
        | TabAtBlockScalarStart
        | TabInIndentation
        | TabInPlainScalar => "a tab is used for indentation; YAML allows only spaces",
        MappingValueNotAllowed | InvalidColonPlacement | InvalidSimpleKey => {
            "unexpected `:`; check the indentation, or quote the value if it holds `: `"
        }
        SimpleKeyExpected => "expected `key: value`; check the indentation and the space after the colon",
        ExpectedBlockMappingKey => "expected a key in line with the keys above; check the indentation",
        ExpectedBlockSequenceEntry => "expected a `-` in line with the items above; check the indentation",
        BlockSequenceEntryNotAllowed => "a list cannot start here; put `-` on a new line, or quote the value",
        InvalidIndentation => "the indentation matches no enclosing level",
        InvalidBlockScalarIndent => "this line is indented less than the start of its text block",
        InvalidBlockScalarHeader => "text after `|` or `>` must start on the next line; or quote the value",
        UnclosedQuotedScalar | DocumentIndicatorInQuotedScalar => "a quote is never closed",
        InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar => {
            "text follows a closing quote; quote the whole value and escape the quotes inside it"
        }
        UnknownQuotedScalarEscape => "unknown escape in double quotes; write `\\\\`, or use single quotes",
        UnknownAnchor => "`*` names no earlier anchor; quote the value if it is text",
        MissingAnchorOrAliasName => "a value that starts with `*` or `&` must be quoted",
        ExpectedFlowMappingSeparator => "expected `,` or `}`",
        ExpectedFlowSequenceSeparator => "expected `,` or `]`",
        ExpectedDocumentStart => "text follows the end of the document; check the indentation, or add `---`",
        UnclosedFlowCollection { open } => return format!("`{open}` is never closed"),
        UnexpectedCharacter { .. } => "a value cannot start with this character; quote it",
        RecursionLimitExceeded => return too_deep(),
        _ => return error.info(),
    };
    words.to_owned()
}
