//! What Kubernetes takes as a name.

/// The longest label value, and so the longest name of an operator or an instance.
pub const MAX_LABEL: usize = 63;

fn is_word(word: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    word.starts_with(plain) && word.ends_with(plain) && word.chars().all(|c| plain(c) || c == '-')
}

/// Lower-case letters, digits and inner dashes.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= MAX_LABEL && is_word(name)
}

/// Such words, of any length, joined by dots.
pub(crate) fn is_dotted(name: &str) -> bool {
    name.split('.').all(is_word)
}

pub fn is_instance_name(name: &str) -> bool {
    name.len() <= MAX_LABEL && is_dotted(name)
}
