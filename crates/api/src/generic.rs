//! The generic forms of an instance, and what ties one to its typed twin.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{GroupKind, Object, ObjectKey, kudo, marks, short_digest};

pub const KIND: &str = "Instance";
/// The condition of an Instance whose twin stands alone.
pub const RELEASED: &str = "Released";
/// The value of [`marks::MIGRATE`] on a generic Instance.
pub const TO_TYPED: &str = "typed";
/// The value of [`marks::MIGRATE`] on a typed instance.
pub const TO_GENERIC: &str = "generic";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    #[serde(rename = "davit.dev")]
    Davit,
    #[serde(rename = "kudo.dev")]
    Kudo,
}

impl Form {
    pub const ALL: [Self; 2] = [Self::Davit, Self::Kudo];

    pub fn of(type_name: (&str, &str)) -> Option<Self> {
        Self::ALL.into_iter().find(|form| type_name == (form.group(), KIND))
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Davit => crate::GROUP,
            Self::Kudo => kudo::GROUP,
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::Davit => crate::API_VERSION,
            Self::Kudo => kudo::API_VERSION,
        }
    }

    pub fn kind(self) -> GroupKind {
        GroupKind::new(self.group(), KIND)
    }

    /// The key of `spec` that holds the arguments.
    pub fn arguments_key(self) -> &'static str {
        match self {
            Self::Davit => "arguments",
            Self::Kudo => "parameters",
        }
    }

    /// The Instance of this form that has the name of a typed one.
    pub fn beside(self, typed: &ObjectKey) -> ObjectKey {
        self.kind().named(&typed.namespace, &typed.name)
    }
}

/// The value of [`marks::TWIN`] for this typed instance. kubectl takes it as it is.
pub fn twin_mark(twin: &ObjectKey) -> String {
    format!("{}/{}", twin.group_kind(), twin.name)
}

/// The twin that an Instance names. Only that one's [`Link`] proves it.
pub fn named_twin(instance: &Value) -> Option<ObjectKey> {
    let (kind, group) = instance.annotation(marks::TWIN)?.split_once('/')?.0.split_once('.')?;
    Some(GroupKind::new(group, kind).named(instance.namespace(), instance.name()))
}

/// Whether the first step of a cut-over to the typed form has been asked for.
pub fn is_leaving(instance: &Value) -> bool {
    instance.annotation(marks::MIGRATE) == Some(TO_TYPED)
}

/// By parameter: the text that templates see, where its typed value would be spelt otherwise.
pub fn spellings(typed: &Value) -> Result<BTreeMap<String, String>, crate::DecodeError> {
    serde_json::from_str(typed.annotation(marks::SPELLINGS).unwrap_or("{}"))
        .map_err(|e| crate::DecodeError(format!("the annotation {}: {e}", marks::SPELLINGS)))
}

/// How far the bridge has come with an Instance. It is an annotation, so that a restore keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It has had a twin.
    Linked,
    /// It has let go of its twin, and gets no other.
    Released,
}

impl Stage {
    pub fn read(instance: &Value) -> Option<Self> {
        [Self::Linked, Self::Released]
            .into_iter()
            .find(|s| instance.annotation(marks::STAGE) == Some(s.as_str()))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linked => "Linked",
            Self::Released => "Released",
        }
    }
}

/// What a twin says of the Instance that it follows, which has its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub group: Form,
    /// The [digest](spec_digest) of what the bridge wrote. Any other spec is a direct edit.
    #[serde(default)]
    pub spec: String,
    /// For each request that was passed on: a digest of how the Instance put it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, String>,
}

impl Link {
    pub fn read(twin: &Value) -> Option<Self> {
        serde_json::from_str(twin.annotation(marks::SOURCE)?).ok()
    }

    pub fn source(&self, twin: &Value) -> ObjectKey {
        self.group.beside(&twin.key())
    }

    pub fn is_edited(&self, twin: &Value) -> bool {
        self.spec != spec_digest(twin)
    }

    /// `the Instance.kudo.dev team/zk`.
    pub fn title(&self, twin: &Value) -> String {
        format!("the {} {}/{}", self.group.kind(), twin.namespace(), twin.name())
    }
}

/// A digest of a typed instance's arguments and settings, which storing them does not change.
pub fn spec_digest(typed: &Value) -> String {
    fn plain(value: &Value) -> Value {
        match value {
            Value::Object(map) => {
                map.iter().filter(|(_, v)| !v.is_null()).map(|(key, v)| (key.clone(), plain(v))).collect()
            }
            Value::Array(items) => items.iter().map(plain).collect(),
            // The API server writes 1.0 as 1.
            Value::Number(number) if number.is_f64() => match number.as_f64() {
                Some(float) if float.fract() == 0.0 && float.abs() < 9e18 => json!(float as i64),
                _ => value.clone(),
            },
            other => other.clone(),
        }
    }
    let spec = typed.get("spec").filter(|spec| spec.is_object()).map_or_else(|| json!({}), plain);
    short_digest(&json!([spec, typed.annotation(marks::SPELLINGS)]))
}
