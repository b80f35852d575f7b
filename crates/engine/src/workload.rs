//! Two places where applying a workload is not enough to make it roll as its author means.

use davit_api::{GroupKind, Object};
use serde_json::{Value, json};

use crate::{Action, Need, World};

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
