//! Field paths as the API server writes them in its warnings.

use serde_json::Value;

/// Removes the field at a path such as `spec.containers[0].colour`, and says whether it was there.
/// The server does not escape dots within a key, so the path is matched against the keys that exist.
pub fn remove_field(value: &mut Value, path: &str) -> bool {
    match value {
        Value::Object(map) => {
            let path = path.strip_prefix('.').unwrap_or(path);
            map.iter_mut().any(|(key, child)| {
                path.strip_prefix(key.as_str())
                    .is_some_and(|rest| rest.starts_with(['.', '[']) && remove_field(child, rest))
            }) || map.remove(path).is_some()
        }
        Value::Array(items) => (path.strip_prefix('[').and_then(|rest| rest.split_once(']')))
            .and_then(|(index, rest)| Some(remove_field(items.get_mut(index.parse::<usize>().ok()?)?, rest)))
            .unwrap_or(false),
        _ => false,
    }
}
