//! What an Instance says about its pause and its deletion. That counts even while its package or arguments do not fit.

use davit_api::generic::{Form, TO_GENERIC, TO_TYPED};
use davit_api::{Instance, Object, RESERVED_KEY, marks};
use serde_json::{Value, json};

const KEYS: [&str; 2] = ["paused", "deletionPolicy"];

/// A typed instance with nothing but the Instance's settings. The error says what keeps its wishes from being known.
pub(super) fn read(form: Form, instance: &Value) -> Result<Value, String> {
    if let Some(other) = instance.annotation(marks::MIGRATE).filter(|to| ![TO_TYPED, TO_GENERIC].contains(to))
    {
        return Err(format!("the annotation {} must be {TO_TYPED}, not {other:?}", marks::MIGRATE));
    }
    let settings = davit_package::generic_settings(form, instance).map_err(|e| e.message)?;
    Ok(json!({"spec": {RESERVED_KEY: settings}}))
}

/// Gives `twin` these settings, if they can be read.
pub(super) fn pass_on(form: Form, instance: &Value, twin: &mut Value) {
    let Ok(asked) = read(form, instance) else { return };
    let mut settings = twin["spec"][RESERVED_KEY].as_object().cloned().unwrap_or_default();
    for key in KEYS {
        match &asked["spec"][RESERVED_KEY][key] {
            Value::Null => settings.remove(key),
            value => settings.insert(key.into(), value.clone()),
        };
    }
    if settings.is_empty() {
        twin.unset(&["spec", RESERVED_KEY]);
    } else {
        twin.set(&["spec", RESERVED_KEY], settings);
    }
}

/// Why deleting `twin` now might remove what its Instance means to keep, if so.
pub(super) fn doubt(form: Form, instance: &Value, twin: &Value) -> Option<String> {
    let policy = |typed: &Value| Instance::read(typed).map(|it| it.settings.deletion_policy).map_err(|e| e.0);
    let why = match read(form, instance).and_then(|asked| policy(&asked)) {
        Ok(asked) if policy(twin) == Ok(asked) => return None,
        Ok(asked) => format!("{} has yet to get the deletionPolicy {asked:?}", twin.key()),
        Err(fault) => fault,
    };
    Some(format!("nothing is removed yet: {why}"))
}
