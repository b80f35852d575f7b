//! Names of objects that cannot collide: `<kind>-<role>-<name>`.

use sha2::{Digest, Sha256};

const HASH_DIGITS: usize = 12;

/// The name of the object that has this role for the instance `name` of `kind`. Distinct triples give distinct
/// names, and each is a valid name for a Service, or for `object_kind` if that takes less.
///
/// Clusters hold these names, so what this gives must never change.
pub fn object_name(kind: &str, role: &str, name: &str, object_kind: &str) -> Result<String, String> {
    let kind = kind.to_ascii_lowercase();
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(is_plain);
    if !is_word(&kind) || kind.starts_with(|c: char| c.is_ascii_digit()) {
        return Err("the kind must be letters and digits without dashes, a letter first".into());
    }
    if !is_word(role) {
        return Err("the role must be lower-case letters and digits without dashes".into());
    }
    if name.is_empty() {
        return Err("the name is empty".into());
    }
    // Their controllers add 11 characters, and put the result in a label.
    let is_tight = ["StatefulSet", "CronJob"].iter().any(|tight| tight.eq_ignore_ascii_case(object_kind));
    let limit = if is_tight { 52 } else { 63 };

    let whole = format!("{kind}-{role}-{name}");
    let fits = whole.len() <= limit && name.bytes().all(|b| is_plain(b) || b == b'-') && !name.ends_with('-');
    if fits && !ends_like_a_hash(&whole) {
        return Ok(whole);
    }
    let stem: String = (whole.bytes().take(limit - HASH_DIGITS - 1).map(|b| b.to_ascii_lowercase()))
        .map(|b| if is_plain(b) { char::from(b) } else { '-' })
        .collect();
    let hash = data_encoding::HEXLOWER.encode(&Sha256::digest(&whole)[..HASH_DIGITS / 2]);
    Ok(format!("{}-{hash}", stem.trim_end_matches('-')))
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether [`object_name`] may have shortened a name to this.
pub fn ends_like_a_hash(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, end)| {
        end.len() == HASH_DIGITS && end.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
    })
}
