//! Strings in Go's own syntax, as `%q` and `quote` write them.

use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

pub(crate) fn is_printable(c: char) -> bool {
    use GeneralCategory::*;
    matches!(c, ' '..='~')
        || !matches!(
            get_general_category(c),
            Control
                | Format
                | Surrogate
                | PrivateUse
                | Unassigned
                | SpaceSeparator
                | LineSeparator
                | ParagraphSeparator
        )
}

pub(super) fn fits_backquotes(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| {
        !text.contains(|c: char| c.is_ascii_control() && c != '\t' || c == '`' || c == '\u{FEFF}')
    })
}

pub(crate) fn quote(text: &[u8], mark: char, ascii_only: bool) -> String {
    let mut out = String::from(mark);
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = match u32::from(c) {
                _ if c == mark || c == '\\' => write!(out, "\\{c}"),
                _ if is_printable(c) && (c.is_ascii() || !ascii_only) => out.write_char(c),
                code @ 7..=13 => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
                code @ ..0x80 => write!(out, "\\x{code:02x}"),
                code @ ..0x10000 => write!(out, "\\u{code:04x}"),
                code => write!(out, "\\U{code:08x}"),
            };
        }
        for byte in chunk.invalid() {
            let _ = write!(out, "\\x{byte:02x}");
        }
    }
    out.push(mark);
    out
}
