//! Waits while the controller takes Instances over, or gives them back.

use std::time::Duration;

use davit_api::condition::{READY, STALLED, some_of};
use davit_api::generic::{Link, Stage, named_twin};
use davit_api::{Ledger, Object, ObjectKey, Owner, marks};
use davit_cluster::Client;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::title;
use crate::follow::{REFRESH, UNSEEN};
use crate::{Error, refuse};

/// How long a controller gets to react before its silence is worth a word.
const SILENCE: Duration = Duration::from_secs(5);
/// An Instance may stall in passing, as until its package is imported. One that stays so for this long needs help.
const PASSING: Duration = Duration::from_secs(30);
const NO_CONTROLLER: &str =
    "no controller seems to run; start `davit controller`, for all operators, and the work goes on";

pub enum Progress<'a> {
    /// The controller is done with this Instance.
    Done(&'a Value),
    Warning(&'a str),
}

pub(super) fn trouble(instance: &Value) -> Option<&str> {
    Some(instance.holds(STALLED)?.text(&["message"]))
}

/// The ledger of a typed instance that is, or was, a KUDO Instance's twin.
pub(super) fn heir_ledger(typed: &Value) -> Option<Ledger> {
    // A ledger names its owner by the key alone.
    let owner = Owner { operator: String::new(), key: typed.key() };
    Ledger::read(typed, &owner).ok()?.filter(|ledger| ledger.succession.is_some())
}

pub(super) async fn is_taken_over(client: &Client, instance: &Value) -> Result<bool, Error> {
    if Stage::read(instance) == Some(Stage::Released) {
        return Ok(true);
    }
    let Some(key) = named_twin(instance) else { return Ok(false) };
    let twin = client.get(&key).await?.filter(|twin| Link::read(twin).is_some());
    Ok(twin.as_ref().and_then(heir_ledger).and_then(|ledger| ledger.succession).is_some_and(|it| it.done))
}

/// Whether the controller has anything to give back.
pub(super) fn is_held(instance: &Value) -> bool {
    instance.has_finalizer(marks::TWIN_FINALIZER) || Stage::read(instance).is_some()
}

pub async fn await_taken_over(
    client: &Client,
    keys: Vec<ObjectKey>,
    patience: Duration,
    show: impl FnMut(Progress),
) -> Result<(), Error> {
    let list = async || super::instances(client).await;
    follow(keys, "taken over", patience, list, async |it| is_taken_over(client, it).await, show).await
}

/// `keys` are of one namespace, or of any if `namespace` is empty.
pub(super) async fn await_given_back(
    client: &Client,
    namespace: &str,
    keys: Vec<ObjectKey>,
    patience: Duration,
    show: impl FnMut(Progress),
) -> Result<(), Error> {
    let list = async || super::give_back::instances_in(client, namespace).await;
    follow(keys, "given back", patience, list, async |it| Ok(!is_held(it)), show).await
}

async fn follow(
    mut keys: Vec<ObjectKey>,
    goal: &str,
    patience: Duration,
    list: impl AsyncFn() -> Result<Vec<Value>, Error>,
    is_done: impl AsyncFn(&Value) -> Result<bool, Error>,
    mut show: impl FnMut(Progress),
) -> Result<(), Error> {
    let started = Instant::now();
    let (mut seen, mut changed, mut has_said) = (None, None, false);
    loop {
        let mut awaited = Vec::new();
        for instance in list().await?.into_iter().filter(|instance| keys.contains(&instance.key())) {
            if is_done(&instance).await? { show(Progress::Done(&instance)) } else { awaited.push(instance) }
        }
        if awaited.is_empty() {
            return Ok(());
        }
        keys = awaited.iter().map(Object::key).collect();
        let versions: Vec<_> =
            awaited.iter().map(|instance| instance.resource_version().to_owned()).collect();
        if seen.replace(versions.clone()).is_some_and(|before| before != versions) {
            changed = Some(Instant::now());
        }

        let are_stalled = awaited.iter().all(|instance| trouble(instance).is_some());
        if started.elapsed() >= patience || are_stalled && changed.unwrap_or(started).elapsed() > PASSING {
            let late = format!("not all are {goal} after {} s", started.elapsed().as_secs());
            if changed.is_none() && awaited.iter().all(|instance| reason(instance).is_none()) {
                let names: Vec<_> = keys.iter().map(title).collect();
                return refuse(format!("{late}, such as {}: {NO_CONTROLLER}", some_of(&names, 3)));
            }
            let line = |it: &Value| format!("\n  {}: {}", title(&it.key()), reason(it).unwrap_or(UNSEEN));
            return refuse(format!("{late}:{}", awaited.iter().map(line).collect::<String>()));
        }
        if changed.is_none() && started.elapsed() > SILENCE && !std::mem::replace(&mut has_said, true) {
            show(Progress::Warning(NO_CONTROLLER));
        }
        sleep(REFRESH).await;
    }
}

fn reason(instance: &Value) -> Option<&str> {
    let unready = instance.condition(READY).filter(|ready| ready["status"] != "True" && is_held(instance));
    trouble(instance).or(unready.map(|ready| ready.text(&["message"])))
}
