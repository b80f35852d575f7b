//! The Certificate task, and the operation that comes with it.

use serde_json::Value;

use crate::{Package, Task, Text};

pub const ROTATE_CA: &str = "rotate-ca";
/// That operation's parameter.
pub const AUTHORITY: &str = "authority";

/// A certificate that is written in operator.yaml.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineCertificate {
    pub name: Text,
    pub spec: Value,
    /// Each text of `spec`, by its JSON pointer.
    pub texts: Vec<(String, Text)>,
}

/// One step of a CA's rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    Trust,
    Reissue,
    Retire,
    /// Waits until all that depends on the CA has followed it.
    Spread,
}

impl Package {
    pub fn has_certificates(&self) -> bool {
        self.tasks.values().any(Task::is_certificate)
    }
}

impl Task {
    pub fn is_certificate(&self) -> bool {
        matches!(self, Self::Certificate(_) | Self::Certificates { .. })
    }
}
