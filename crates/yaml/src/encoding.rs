//! From the bytes that an editor saved to text with plain line feeds.

use crate::Error;

/// Reads UTF-8 or UTF-16, drops a byte order mark, and turns CRLF and a lone CR into LF.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..]
        | [0, 0, 0xFE, 0xFF, ..]
        | [1..=0xFF, 0, 0, 0, ..]
        | [0, 0, 0, 1..=0xFF, ..] => {
            return Err(error_after("", "the file is UTF-32; save it as UTF-8"));
        }
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        // Text never holds a NUL, so one beside the first character gives UTF-16 away.
        [1..=0xFF, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..=0xFF, ..] => utf16(bytes, u16::from_be_bytes)?,
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest)?,
        _ => utf8(bytes)?,
    };
    Ok(line_feeds(text))
}

fn utf8(bytes: &[u8]) -> Result<String, Error> {
    match bytes.utf8_chunks().next() {
        None => Ok(String::new()),
        Some(chunk) => match chunk.invalid().first() {
            None => Ok(chunk.valid().to_owned()),
            Some(byte) => Err(error_after(
                chunk.valid(),
                &format!("the file is not UTF-8 (byte 0x{byte:02X}); save it as UTF-8"),
            )),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    const BROKEN: &str = "the file is not valid UTF-16; save it as UTF-8";
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(c.map_err(|_| error_after(&text, BROKEN))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(error_after(&text, BROKEN)) }
}

fn line_feeds(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

fn error_after(valid: &str, message: &str) -> Error {
    let valid = line_feeds(valid.to_owned());
    Error::at(&valid, valid.len(), message)
}
