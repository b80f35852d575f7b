//! What an object says of an earlier owner. It is on the object itself, so that one write both claims and records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Object, marks};

/// In a [`Signature`], any value.
pub const ANY: &str = "*";

/// How a predecessor's objects are recognised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    pub name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The kind and the name in an owner reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<(String, String)>,
}

impl Signature {
    pub fn matches(&self, object: &Value) -> bool {
        let is =
            |found: Option<&str>, wanted: &str| found.is_some_and(|found| wanted == ANY || found == wanted);
        let owners = object.items(&["metadata", "ownerReferences"]);
        let is_empty = self.labels.is_empty() && self.annotations.is_empty() && self.owner.is_none();
        !is_empty
            && self.labels.iter().all(|(key, value)| is(object.label(key), value))
            && self.annotations.iter().all(|(key, value)| is(object.annotation(key), value))
            && self.owner.as_ref().is_none_or(|(kind, name)| {
                owners.iter().any(|owner| owner["kind"] == *kind && is(owner["name"].as_str(), name))
            })
    }

    /// The predecessor that has put its marks on an object of Davit's.
    pub fn taker(object: &Value) -> Option<Self> {
        let all: Vec<Self> = serde_json::from_str(object.annotation(marks::PREDECESSORS)?).ok()?;
        all.into_iter().find(|signature| signature.matches(object))
    }
}

/// What an adopted object gets back when it is released.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Saved {
    /// The predecessor's name.
    pub from: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Its field manager, and whether that wrote by `Apply` or `Update`.
    pub manager: String,
    pub operation: String,
}

impl Saved {
    /// `None` unless the object was adopted. A garbled record still says that it was.
    pub fn read(object: &Value) -> Option<Self> {
        Some(serde_json::from_str(object.annotation(marks::ADOPTED)?).unwrap_or_default())
    }
}
