//! A bundle's objects, and their one written form.
//!
//! That form is part of an immutable version, so a change to it makes installed versions differ from their source.

use std::collections::BTreeMap;

use davit_api::{Object, ObjectKey};
use davit_package::{Problem, read_manifests};
use serde_json::Value;

/// What a server adds to metadata. A manifest that was saved from a cluster has it, and could not be applied.
const SERVERS_OWN: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// Each with the place that it came from.
#[derive(Clone, Default)]
pub(super) struct Objects(BTreeMap<ObjectKey, (String, Value)>);

impl Objects {
    pub fn add(&mut self, file: &str, text: &str) -> Result<(), Problem> {
        for (line, mut object) in read_manifests(file, text)? {
            let key = object.key();
            if let Some((first, _)) = self.0.get(&key) {
                return Err(Problem::at(file, text, line, format!("{key} is at {first} too")));
            }
            object.map_mut(&["metadata"]).retain(|field, _| !SERVERS_OWN.contains(&field.as_str()));
            self.0.insert(key, (format!("{file}:{line}"), object));
        }
        Ok(())
    }

    /// In the order of their keys, each with those of the labels that it lacks.
    pub fn text(self, labels: &BTreeMap<String, String>) -> String {
        let documents = self.0.into_values().map(|(_, mut object)| {
            for (key, value) in labels {
                object.map_mut(&["metadata", "labels"]).entry(key).or_insert_with(|| value.as_str().into());
            }
            format!("---\n{}", davit_yaml::to_string(&object))
        });
        documents.collect()
    }
}
