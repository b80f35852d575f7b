//! Finds an operation by what a user calls it.

use crate::{Operation, Package};

impl Package {
    /// The operation with this name or kind, or a message that names the ones there are.
    pub fn find_operation(&self, name: &str) -> Result<&Operation, String> {
        let by_kind = || self.operations.values().find(|operation| operation.api.kind == name);
        self.operations.get(name).or_else(by_kind).ok_or_else(|| {
            let known = self.operations.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let known =
                if known.is_empty() { "it has none".into() } else { format!("its operations are {known}") };
            format!("{} {} has no operation {name:?}; {known}", self.name, self.version)
        })
    }
}
