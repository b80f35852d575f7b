//! Where applying a workload is not enough to make it roll as its author means.

use davit_api::run::StepStatus;
use davit_api::{GroupKind, Object};
use serde_json::{Value, json};

use crate::books::Books;
use crate::health::{self, Health};
use crate::ownership::{Claim, classify};
use crate::{Action, Need, Query, World};

/// More pods than any StatefulSet has, so that a wild `replicas` costs nothing.
const MAX_PODS: i64 = 5000;

pub(crate) fn pod_names(set: &Value) -> impl DoubleEndedIterator<Item = String> {
    let (first, count) =
        (set.int(&["spec", "ordinals", "start"]), set.int(&["spec", "replicas"]).min(MAX_PODS));
    (first..first.saturating_add(count)).map(|ordinal| format!("{}-{ordinal}", set.name()))
}

fn own_set<'w>(books: &Books<'w>, name: &str) -> Result<Option<&'w Value>, Need> {
    let mut keys = books.ledger.inventory.iter().map(|entry| &entry.key);
    let Some(key) = keys.find(|key| key.type_name() == ("apps", "StatefulSet") && key.name == name) else {
        return Ok(None);
    };
    Ok(if let Claim::Ours(set) = classify(books.world.object(key)?, books.owner) { Some(set) } else { None })
}

/// The names of the pods of one of the instance's StatefulSets.
pub(crate) fn members(books: &Books, name: &str, descending: bool) -> Result<Option<Vec<String>>, Need> {
    Ok(own_set(books, name)?
        .map(|set| if descending { pod_names(set).rev().collect() } else { pod_names(set).collect() }))
}

/// What ails a pod of one of these workloads, to append to a message. It costs a request for each.
pub(crate) fn ailment(books: &Books, applied: &[String]) -> Result<String, Need> {
    for entry in books.ledger.inventory.iter().filter(|entry| applied.contains(&entry.key.id())) {
        let labels = books.world.object(&entry.key)?.map(crate::volumes::selector).unwrap_or_default();
        if labels.is_empty() || davit_render::kinds::pod_template(entry.key.type_name()).is_none() {
            continue;
        }
        let (kind, namespace) = (GroupKind::new("", "Pod"), entry.key.namespace.clone());
        for pod in books.world.list(&Query { namespace, labels, fresh: true, ..Query::all(kind) })? {
            if let health @ (Health::Waiting(_) | Health::Failed(_)) = health::health(books.world, pod)? {
                return Ok(format!(" ({})", health.message()));
            }
        }
    }
    Ok(String::new())
}

/// The Restart task. The pod's UID is recorded before it is deleted, so that its successor is not deleted too.
pub(crate) fn restart(
    books: &mut Books,
    status: &mut StepStatus,
    purpose: &str,
    name: &str,
) -> Result<Health, Need> {
    let set = name.rsplit_once('-').map(|(set, _)| own_set(books, set)).transpose()?.flatten();
    let Some(set) = set else {
        return Ok(Health::Failed(format!("Pod/{name} is not of one of the instance's StatefulSets")));
    };
    let key = GroupKind::new("", "Pod").named(set.namespace(), name);
    let prefix = format!("{} was ", key.id());
    let doomed = status.applied.iter().find_map(|note| note.strip_prefix(&prefix));
    let is_its = |pod: &Value| {
        pod.items(&["metadata", "ownerReferences"]).iter().any(|owner| owner["uid"] == set.uid())
    };
    let health = match (books.world.source(&key)?, doomed) {
        // The set has been scaled down since.
        (None, _) if pod_names(set).all(|pod| pod != name) => Health::Healthy,
        (None, _) => Health::Waiting("it has yet to be made".into()),
        (Some(pod), _) if !is_its(pod) => Health::Waiting(format!("it does not belong to {}", set.key())),
        (Some(pod), None) => {
            status.applied.push(prefix + pod.uid());
            books.milestone = true;
            Health::Waiting("stopping".into())
        }
        (Some(pod), _) if pod.is_terminating() => Health::Waiting("stopping".into()),
        (Some(pod), Some(uid)) if pod.uid() == uid => {
            return Ok(crate::remove::Remover { books, purpose }.propose(Action::delete(pod)));
        }
        (Some(pod), Some(_)) => return health::health(books.world, pod),
    };
    Ok(health.about(key))
}

/// The server fills in `rollingUpdate`, keeps it through an apply, and then refuses another type beside it.
/// This is the patch that makes way, if `wanted` has another.
pub(crate) fn leave_rolling_update(wanted: &Value, live: &Value) -> Option<Action> {
    let field = ["strategy", "updateStrategy"]
        .into_iter()
        .find(|field| live["spec"][field]["rollingUpdate"].is_object())?;
    let strategy = &wanted["spec"][field];
    let kind = strategy["type"].as_str().filter(|kind| live["spec"][field]["type"] != *kind)?;
    (kind != "RollingUpdate" && strategy["rollingUpdate"].is_null())
        .then(|| Action::patch(live, json!({"spec": {field: {"type": kind, "rollingUpdate": null}}})))
}

/// A StatefulSet that rolls in order waits for a broken pod even after its template is mended, so the fix
/// would never land. This deletes its pods that are not ready and whose revision never worked.
pub(crate) fn unstick(
    world: &World,
    set: &Value,
    has_worked: bool,
    purpose: &str,
) -> Result<Vec<Action>, Need> {
    let (spec, status) = (&set["spec"], &set["status"]);
    let pods = status.int(&["replicas"]);
    if set.type_name() != ("apps", "StatefulSet")
        || spec["podManagementPolicy"] != "OrderedReady"
        || spec["updateStrategy"]["type"] != "RollingUpdate"
        || status.int(&["observedGeneration"]) != set.generation()
        || status.int(&["updatedReplicas"]).max(status.int(&["readyReplicas"])) >= pods
    {
        return Ok(Vec::new());
    }
    let first = spec.int(&["ordinals", "start"]);
    let ordinals = first + spec.int(&["updateStrategy", "rollingUpdate", "partition"])..first + pods;
    let kind = GroupKind::new("", "Pod");
    let keys: Vec<_> =
        ordinals.map(|n| kind.named(set.namespace(), &format!("{}-{n}", set.name()))).collect();
    world.require(&keys, Need::Objects)?;

    let mut deletions = Vec::new();
    for key in keys.iter().filter(|key| world.outcome(purpose, key).is_none()) {
        let Some(pod) = world.object(key)? else { continue };
        let revision = pod.label("controller-revision-hash").unwrap_or_default();
        let abandoned =
            status["updateRevision"] != revision && !(has_worked && status["currentRevision"] == revision);
        let its_own =
            pod.items(&["metadata", "ownerReferences"]).iter().any(|owner| owner["uid"] == set.uid());
        if abandoned && its_own && !pod.is_terminating() && pod.holds("Ready").is_none() {
            deletions.push(Action::delete(pod).purpose(purpose));
        }
    }
    Ok(deletions)
}
