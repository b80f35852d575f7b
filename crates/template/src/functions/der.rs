//! The little of DER and PEM that keys and certificates need.

use data_encoding::BASE64;
use num_bigint::BigUint;

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const NULL: u8 = 0x05;
pub(super) const OID: u8 = 0x06;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;

pub(super) fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: Vec<u8> = content.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    match content.len() {
        short @ ..0x80 => [&[tag, short as u8], content].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], &length[..], content].concat(),
    }
}

pub(super) fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    element(SEQUENCE, &elements.concat())
}

pub(super) fn integer(n: &BigUint) -> Vec<u8> {
    let bytes = n.to_bytes_be();
    let sign: &[u8] = if bytes[0] < 0x80 { &[] } else { &[0] };
    element(INTEGER, &[sign, &bytes].concat())
}

pub(super) fn bits(bytes: &[u8]) -> Vec<u8> {
    element(BIT_STRING, &[&[0], bytes].concat())
}

/// The tag and content of each element in turn, as far as they are well formed.
pub(super) fn elements(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7F => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 3))?;
                (digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        bytes = rest;
        Some((tag, content))
    })
}

/// The content of the first element, if it has this tag.
pub(super) fn inside(tag: u8, bytes: &[u8]) -> Option<&[u8]> {
    elements(bytes).next().filter(|first| first.0 == tag).map(|(_, content)| content)
}

pub(super) fn to_pem(label: &str, bytes: &[u8]) -> String {
    let lines: String = bytes.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// The first block, whatever its label.
pub(super) fn from_pem(text: &str) -> Option<Vec<u8>> {
    let (_, rest) = text.split_once("-----BEGIN ")?.1.split_once('\n')?;
    let body: String = rest.split_once("-----END ")?.0.split_whitespace().collect();
    BASE64.decode(body.as_bytes()).ok()
}
