//! What is costly to work out from an object, kept for one pass. A pass decides many times over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use davit_api::Object;
use davit_pki::Pair;
use serde_json::Value;

#[derive(Default)]
pub struct Memo {
    pub(crate) views: Table<Value>,
    pub(crate) instances: Table<Value>,
    pub(crate) resolver: Mutex<Option<crate::references::Kept>>,
    pub(crate) pairs: Table<Result<Pair, String>>,
}

impl std::fmt::Debug for Memo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Memo")
    }
}

pub(crate) struct Table<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Table<T> {
    pub fn of(&self, object: &Value, work: impl FnOnce() -> T) -> Arc<T> {
        let version = format!("{}@{}", object.key().id(), object.resource_version());
        let mut table = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        table.entry(version).or_insert_with(|| Arc::new(work())).clone()
    }
}
