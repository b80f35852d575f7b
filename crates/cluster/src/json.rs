//! Reads the server's JSON. Kubernetes stores nesting far deeper than serde_json reads, and one tenant's
//! object must not break the list that all share, so what lies deeper than [`MAX_DEPTH`] is cut off.

use serde_json::Value;

const MAX_DEPTH: usize = 120;

pub(crate) fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_slice(&flatten(bytes)))
}

/// Replaces each list or map that starts below the limit with null.
fn flatten(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(bytes.len());
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for &byte in bytes {
        if !quoted && matches!(byte, b'[' | b'{') {
            depth += 1;
            if depth == MAX_DEPTH + 1 {
                kept.extend(b"null");
            }
        }
        if depth <= MAX_DEPTH {
            kept.push(byte);
        }
        match byte {
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            b'"' if !escaped => quoted = !quoted,
            _ => {}
        }
        escaped = quoted && !escaped && byte == b'\\';
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_deep_object_does_not_spoil_its_neighbours() {
        let deep = format!(r#"{}"]\"\\"{}"#, "[".repeat(5000), "]".repeat(5000));
        let list = super::parse(format!(r#"{{"a": "{{[", "deep": {deep}, "z": [1]}}"#).as_bytes()).unwrap();
        assert_eq!((&list["a"], &list["z"][0]), (&"{[".into(), &1.into()));
    }
}
