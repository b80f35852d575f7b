//! The schema of a parameter that every version declares in KUDO's form.

use davit_api::Object;
use serde_json::{Value, json};

use crate::{Parameter, ParameterType, text_of};

/// The schema that says only this of a value, or nothing.
pub(super) fn outline(kind: Option<ParameterType>) -> Value {
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    match kind {
        None => any,
        // No list or map can meet these bounds, and Kubernetes has no other way to say "any scalar".
        Some(ParameterType::Scalar) => json!({
            "x-kubernetes-preserve-unknown-fields": true,
            "minProperties": 1, "maxProperties": 0, "minItems": 1, "maxItems": 0,
        }),
        Some(ParameterType::String) => json!({"type": "string"}),
        Some(ParameterType::Integer) => json!({"type": "integer", "format": "int64"}),
        Some(ParameterType::Number) => json!({"type": "number"}),
        Some(ParameterType::Boolean) => json!({"type": "boolean"}),
        Some(ParameterType::Array) => json!({"type": "array", "items": any}),
        Some(ParameterType::Map) => {
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"})
        }
    }
}

/// The schema, and notes for its description.
pub(super) fn field(declared: &[&Parameter], secret: bool) -> (Value, Vec<String>) {
    let all = |test: &dyn Fn(&Parameter) -> bool| declared.iter().all(|parameter| test(parameter));
    let kind = (declared.first().map(|latest| latest.kind).filter(|kind| all(&|p| p.kind == *kind)))
        .or_else(|| all(&|p| p.kind.is_scalar()).then_some(ParameterType::Scalar));
    let mut schema = outline(kind);
    if let Some(kind) = kind.filter(|kind| !secret && kind.is_scalar() && all(&|p| !p.choices.is_empty())) {
        // A parameter that may be empty must be able to go back to that.
        let empty = declared.iter().any(|p| p.may_be_empty()).then(String::new);
        schema.set(&["enum"], choices(kind, declared.iter().flat_map(|p| &p.choices).chain(&empty)));
    }
    let note = (kind == Some(ParameterType::Scalar)).then(|| "a scalar (string, number or boolean)".into());
    (schema, note.into_iter().collect())
}

/// An untyped field takes each choice as text and as the number or boolean with that text.
fn choices<'a>(kind: ParameterType, texts: impl Iterator<Item = &'a String>) -> Vec<Value> {
    let mut values = Vec::new();
    for text in texts {
        let forms = match kind {
            ParameterType::Scalar => {
                &[ParameterType::String, ParameterType::Number, ParameterType::Boolean][..]
            }
            _ => &[kind][..],
        };
        for value in forms.iter().filter_map(|form| form.parse(text)) {
            if (kind != ParameterType::Scalar || text_of(&value) == *text) && !values.contains(&value) {
                values.push(value);
            }
        }
    }
    values
}
