//! Whether an object has all that an assertion says.

use serde_json::Value;

/// The first place at which it does not. A map may have more keys, but a list no more items.
pub(crate) fn difference(expected: &Value, actual: &Value, path: &str) -> Option<String> {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(_)) => expected.iter().find_map(|(key, inner)| {
            difference(inner, &actual[key], &format!("{path}{}{key}", if path.is_empty() { "" } else { "." }))
        }),
        (Value::Array(expected), Value::Array(actual)) if expected.len() == actual.len() => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            pairs.find_map(|(at, (expected, actual))| difference(expected, actual, &format!("{path}[{at}]")))
        }
        (Value::Array(expected), Value::Array(actual)) => {
            Some(format!("{path} has {} items, not {}", actual.len(), expected.len()))
        }
        _ if expected == actual => None,
        (_, Value::Null) => Some(format!("{path} is not set, and should be {expected}")),
        _ => Some(format!("{path} is {actual}, not {expected}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_match_in_part_and_lists_whole() {
        let actual = json!({"a": {"n": 1, "list": [{"x": "1", "y": 2}, {"x": "2"}]}});
        for (expected, fault) in [
            (json!({"a": {"list": [{"y": 2}, {}]}, "b": null}), ""),
            (json!({"a": {"list": [{"y": 2}]}}), "a.list has 2 items, not 1"),
            (json!({"a": {"list": [{"x": 1}, {}]}}), "a.list[0].x is \"1\", not 1"),
            (json!({"status": {"ready": true}}), "status is not set, and should be {\"ready\":true}"),
        ] {
            assert_eq!(difference(&expected, &actual, "").unwrap_or_default(), fault);
        }
    }
}
