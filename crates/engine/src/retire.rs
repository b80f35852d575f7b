//! A Delete task that may reach a predecessor's objects, or leave what an object owns.

use davit_api::{Object, ObjectKey, marks};
use davit_render::{Retirement, kinds};
use serde_json::Value;

use crate::books::Books;
use crate::health::{self, Health};
use crate::remove::{Data, Remover};
use crate::{Action, Event, Need, Verb, observe, progress};

/// The objects that the task names, of the kinds that are served.
pub(crate) fn keys(books: &Books, task: &Retirement) -> Result<Vec<ObjectKey>, Need> {
    let located = task.manifests.iter().map(|manifest| progress::locate(books.world, books.owner, manifest));
    let keys = located.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
    books.world.require(&keys, Need::Sources)?;
    Ok(keys)
}

/// Whether it is nobody's in Davit, and the task declares it a predecessor's.
pub(crate) fn reaches(task: &Retirement, live: &Value) -> bool {
    let is_declared = || {
        let mut variables = task.variables.clone();
        variables.set(&["object"], observe::shown(live));
        task.predecessor.as_ref().is_some_and(|rule| rule.expression.test(&variables) == Ok(true))
    };
    live.annotation(marks::OWNER).or(live.annotation(marks::HOLDERS)).is_none()
        && !kinds::holds_data(live.type_name())
        && is_declared()
}

pub(crate) fn run(books: &mut Books, purpose: &str, task: &Retirement, data: Data) -> Result<Health, Need> {
    let (mut all, before) = (Vec::new(), books.writes.len());
    for key in keys(books, task)? {
        all.push(match books.world.object(&key)?.filter(|live| reaches(task, live)) {
            Some(live) if live.is_terminating() => health::terminating(live).about(key),
            Some(live) => {
                let mut action = Action::delete(live);
                action.events.push(Event::normal("Retired", format!("{key}, a predecessor's, is deleted")));
                Remover { books, purpose }.propose(action)
            }
            None => Remover { books, purpose }.remove(&key, data)?,
        });
    }
    for action in books.writes.iter_mut().skip(before).filter(|_| task.orphan) {
        if let Verb::Delete { uid, resource_version, .. } = action.verb.clone() {
            action.verb = Verb::Orphan { uid, resource_version };
        }
    }
    Ok(Health::worst(all))
}
