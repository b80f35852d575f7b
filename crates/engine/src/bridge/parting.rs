//! The ways in which an Instance and its twin part while all objects stay: a cut-over in either direction, and the
//! deletion of a twin whose Instance still wants it.

use davit_api::condition::Verdict;
use davit_api::generic::{self, Form, Link, Stage, TO_GENERIC};
use davit_api::{FIELD_MANAGER, GroupKind, Object, ObjectKey, marks};
use serde_json::{Value, json};

use super::safety;
use crate::{Action, Need, World, adopt};

pub(super) fn is_namespace_going(world: &World, object: &Value) -> Result<bool, Need> {
    let namespace = world.direct(&GroupKind::new("", "Namespace").named("", object.namespace()))?;
    Ok(namespace.is_none_or(Object::is_terminating))
}

/// Whether an Instance is to let go of its twin. Whoever removes KUDO's CRDs, or Davit's, means no database by that.
pub(super) fn is_leaving(world: &World, instance: &Value) -> Result<bool, Need> {
    let crd = GroupKind::crd().named("", &format!("instances.{}", instance.group_version().0));
    Ok(generic::is_leaving(instance)
        || instance.is_terminating() && world.direct(&crd)?.is_some_and(Object::is_terminating))
}

/// Whether a typed instance has been offered to an Instance of its name.
pub(super) fn is_offered(typed: &Value) -> bool {
    typed.annotation(marks::MIGRATE) == Some(TO_GENERIC)
}

/// Whether an Instance that has let go of a typed one wants it back, as that is being deleted. That is what reverting
/// the second step of a cut-over looks like.
pub(super) fn recalls(instance: &Value, typed: &Value) -> bool {
    typed.is_terminating()
        && typed.has_finalizer(marks::CLEANUP_FINALIZER)
        && Link::read(typed).is_none()
        && generic::is_leaving(instance)
        && !instance.is_terminating()
        && generic::named_twin(instance).is_none_or(|named| named == typed.key())
}

fn recalled_by<'w>(world: &'w World, typed: &Value) -> Result<Option<&'w Value>, Need> {
    for key in Form::ALL.map(|form| form.beside(&typed.key())) {
        world.source(&key)?;
        // A revert applies the Instance a moment before it prunes.
        let was_twin = typed.annotation(marks::RELEASED_BY).is_some();
        let instance = if was_twin { world.direct(&key)? } else { world.object(&key)? };
        if instance.is_some_and(|instance| recalls(instance, typed)) {
            return Ok(instance);
        }
    }
    Ok(None)
}

/// The ledger that an Instance keeps while its twin is made anew.
pub(super) fn kept_ledger(instance: &Value) -> Option<&str> {
    instance.annotation(marks::LEDGER).filter(|_| Stage::read(instance) == Some(Stage::Linked))
}

/// Why a typed instance that is being deleted must remove nothing, if so. The bridge then lets it go, and makes another.
pub(crate) fn held(world: &World, typed: &Value) -> Result<Option<Verdict>, Need> {
    let message = match Link::read(typed) {
        _ if typed.namespace().is_empty() => return Ok(None),
        Some(link) => match world.confirmed(&link.source(typed))? {
            Some(source) if link.group == Form::Kudo && adopt::is_released(source) => return Ok(None),
            Some(source) if !source.is_terminating() => {
                format!("it is made anew, and nothing is removed; to remove it, delete {}", link.title(typed))
            }
            Some(source) if let Some(doubt) = safety::doubt(link.group, source, typed) => doubt,
            _ => return Ok(None),
        },
        None if is_offered(typed) => format!(
            "nothing is removed, as it waits for an Instance of its name; without the annotation {} it is deleted",
            marks::MIGRATE
        ),
        None => match recalled_by(world, typed)? {
            Some(instance) => format!(
                "it is made anew, and nothing is removed, while the {} of its name exists",
                instance.group_kind()
            ),
            None => return Ok(None),
        },
    };
    Ok((!is_namespace_going(world, typed)?).then(|| Verdict::waiting("AwaitingInstance", message)))
}

/// Whether an Instance is about to make this typed one anew, which needs its runs.
pub(crate) fn awaits_twin(world: &World, key: &ObjectKey) -> Result<bool, Need> {
    for form in Form::ALL.into_iter().filter(|_| !key.namespace.is_empty()) {
        let awaits = |instance: &Value| {
            Stage::read(instance) == Some(Stage::Linked)
                && generic::named_twin(instance).as_ref() == Some(key)
        };
        // A cache may not have seen that it was linked just now.
        world.source(&form.beside(key))?;
        if world.direct(&form.beside(key))?.is_some_and(awaits) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The write that leaves a twin standing alone. Its spec is then no manager's, so whoever applies it next is its only
/// owner, and can remove a field. An empty apply would remove them all instead.
pub(super) fn let_go(world: &World, instance: &Value, twin: &Value) -> Result<Action, Need> {
    let whole = world.whole(&twin.key())?;
    let mut entries = whole.items(&["metadata", "managedFields"]).to_vec();
    for entry in entries.iter_mut().filter(|entry| entry["manager"] == FIELD_MANAGER) {
        entry.unset(&["fieldsV1", "f:spec"]);
        for name in [marks::SPELLINGS, marks::TRIGGER, marks::SKIP_CLEANUP, marks::APPROVE] {
            entry.unset(&["fieldsV1", "f:metadata", "f:annotations", &format!("f:{name}")]);
        }
    }
    let mut patch = json!({"metadata": {"managedFields": entries}});
    patch.annotate(marks::SOURCE, Value::Null);
    patch.annotate(marks::RELEASED_BY, instance.uid());
    Ok(Action::patch(twin, patch))
}
