//! Walks two structural schemas side by side.

use std::sync::LazyLock;

use davit_api::Object;
use serde_json::{Value, json};

use super::{dropped, rules};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// The schema of a field that is kept though none describes it.
static ANYTHING: LazyLock<Value> = LazyLock::new(|| json!({PRESERVE: true, "nullable": true}));

#[derive(Default)]
pub(super) struct Comparison {
    /// The paths whose values the new schema prunes. `.*` stands for any key.
    pub removed: Vec<String>,
    pub breaking: Vec<String>,
    pub unclassified: Vec<String>,
}

impl Comparison {
    pub fn of(old: &Value, new: &Value) -> Self {
        let mut comparison = Self::default();
        let free = json!({"type": "object", PRESERVE: true});
        let [old, new] = [old, new].map(|schema| if schema.is_object() { schema } else { &free });
        comparison.node("", old, new);
        comparison
    }

    fn node(&mut self, path: &str, old: &Value, new: &Value) {
        let place = if path.is_empty() { "the object" } else { path };
        let (from, to) = (type_of(old), type_of(new));
        let wider = matches!(
            (from, to),
            (_, "any") | ("integer", "number") | ("integer" | "string", "int-or-string")
        );
        // The root is an object, whether or not it says so.
        if from != to && !wider && !path.is_empty() {
            self.breaking.push(format!("{place} changes its type from {from} to {to}"));
            if !matches!((from, to), ("any", "object")) {
                return;
            }
        }
        self.breaking.extend(rules::breaking(old, new).iter().map(|change| format!("{place} {change}")));
        self.unclassified
            .extend(rules::unclassified(old, new).iter().map(|change| format!("{place} {change}")));
        match from {
            "array" => {
                let [old, new] = [old, new].map(|array| array.get("items").unwrap_or(&ANYTHING));
                self.node(&format!("{path}[*]"), old, new);
            }
            "object" | "any" => self.fields(path, old, new),
            _ => {}
        }
    }

    fn fields(&mut self, path: &str, old: &Value, new: &Value) {
        for name in dropped(new, old, &["required"]).into_iter().filter_map(Value::as_str) {
            self.breaking.push(format!("{path}.{name} is newly required"));
        }
        let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
        let implied = |name: &str| is_resource && matches!(name, "apiVersion" | "kind" | "metadata");
        for (name, field) in properties(old) {
            let path = format!("{path}.{name}");
            match new["properties"].get(name).or(other_fields(new)) {
                // The server keeps metadata whole, whatever the schema lists.
                _ if implied(name) && name == "metadata" => {}
                Some(successor) => self.node(&path, field, successor),
                None if implied(name) => {}
                None => self.removed.push(path),
            }
        }
        for (name, field) in properties(new) {
            let (path, known) = (format!("{path}.{name}"), old["properties"].get(name));
            if implied(name) && name == "metadata" {
                self.metadata(&path, known.unwrap_or(&Value::Null), field);
            } else if known.is_some() || implied(name) {
                continue;
            } else if old["additionalProperties"].is_object() {
                self.node(&path, &old["additionalProperties"], field);
            } else if other_fields(old).is_some() && type_of(field) != "any" {
                self.unclassified.push(format!("{path} gains a schema, and could hold anything before"));
            }
        }
        match (other_fields(old), other_fields(new)) {
            (Some(_), None) => self.removed.push(format!("{path}.*")),
            (Some(old), Some(new)) if old != new => self.node(&format!("{path}.*"), old, new),
            _ => {}
        }
    }

    /// A schema can restrict an object's name, and prunes none of its metadata.
    fn metadata(&mut self, path: &str, old: &Value, new: &Value) {
        for (name, field) in properties(new) {
            let free = json!({"type": field["type"]});
            let mut inner = Self::default();
            inner.node(&format!("{path}.{name}"), old["properties"].get(name).unwrap_or(&free), field);
            self.breaking.extend(inner.breaking);
            self.unclassified.extend(inner.unclassified);
        }
    }
}

fn type_of(schema: &Value) -> &str {
    match schema.text(&["type"]) {
        _ if schema["x-kubernetes-int-or-string"] == true => "int-or-string",
        "" => "any",
        name => name,
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The schema of the fields that `properties` does not name, unless they are pruned.
fn other_fields(schema: &Value) -> Option<&Value> {
    match &schema["additionalProperties"] {
        map @ Value::Object(_) => Some(map),
        other => (*other == true || schema[PRESERVE] == true).then_some(&*ANYTHING),
    }
}
