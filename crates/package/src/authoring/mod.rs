//! What helps authors: a first package, additions to one, its reference, and schemas for their editors.

mod addition;
mod reference;
mod scaffold;

pub use addition::Addition;
pub use scaffold::scaffold;

use serde_json::Value;

/// The JSON Schema of `operator.yaml`, or else of `params.yaml`. Each covers both dialects.
pub fn editor_schema(of_operator: bool) -> Value {
    let read = |text| davit_yaml::from_str(text).unwrap_or_default();
    let mut schema = read(if of_operator {
        include_str!("operator.schema.yaml")
    } else {
        include_str!("params.schema.yaml")
    });
    if let (Some(own), Value::Object(common)) =
        (schema["definitions"].as_object_mut(), read(include_str!("common.schema.yaml")))
    {
        own.extend(common);
    }
    schema
}

#[cfg(test)]
mod tests;
