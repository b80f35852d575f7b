//! What a scheduler and a kubelet would make of a pod, had its containers run at once.
//!
//! A pod is bound, then given the status of its [`Fate`]. That status reuses the times and the
//! address already recorded, so deciding again about a settled pod yields nothing.

#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{SIMULATE_ANNOTATION, Write, is_terminating, items};

/// From a range reserved for documentation.
const HOST_ADDRESS: &str = "192.0.2.1";
/// The exit code of a container that was killed.
const KILLED: u8 = 137;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Ready,
    Held,
    CrashLooping,
    Exited(u8),
}

pub(super) fn decide(pod: &Value, now: &str, next_address: &dyn Fn() -> Ipv4Addr) -> Vec<Write> {
    let bound = pod["spec"]["nodeName"].is_string();
    let ended = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    let fate = if is_terminating(pod) {
        // A pod that a finalizer keeps must be seen to end: a Job may wait for that to replace it.
        if bound && !ended && !items(&pod["metadata"]["finalizers"]).is_empty() {
            Fate::Exited(KILLED)
        } else if pod["metadata"]["deletionGracePeriodSeconds"] == 0 {
            return vec![];
        } else {
            return vec![Write::Delete];
        }
    } else if ended || !items(&pod["spec"]["schedulingGates"]).is_empty() {
        return vec![];
    } else if !bound {
        return vec![Write::Bind];
    } else {
        fate(pod)
    };

    let status = status(pod, fate, now, next_address);
    let settled = status.as_object().into_iter().flatten().all(|(key, value)| pod["status"][key] == *value);
    if settled { vec![] } else { vec![Write::Status(status)] }
}

fn fate(pod: &Value) -> Fate {
    let of_a_job = |owner: &Value| owner["apiVersion"] == "batch/v1" && owner["kind"] == "Job";
    let finishes = pod["spec"]["restartPolicy"] == "Never"
        || items(&pod["metadata"]["ownerReferences"]).iter().any(of_a_job);
    match (pod["metadata"]["annotations"][SIMULATE_ANNOTATION].as_str(), finishes) {
        (Some("hold"), _) => Fate::Held,
        (Some("fail"), true) => Fate::Exited(1),
        (Some("fail"), false) => Fate::CrashLooping,
        (_, true) => Fate::Exited(0),
        (_, false) => Fate::Ready,
    }
}

/// The fields of the status that a kubelet owns, in the form that the API server returns them.
fn status(pod: &Value, fate: Fate, now: &str, next_address: &dyn Fn() -> Ipv4Addr) -> Value {
    let (spec, current) = (&pod["spec"], &pod["status"]);
    let started = current["startTime"].as_str().unwrap_or(now);
    let address = match current["podIP"].as_str() {
        Some(address) => address.to_owned(),
        None if spec["hostNetwork"] == true => HOST_ADDRESS.to_owned(),
        None => next_address().to_string(),
    };
    let containers = items(&spec["containers"])
        .iter()
        .map(|container| container_status(container, fate, &current["containerStatuses"], started, now));
    let init_containers = items(&spec["initContainers"]).iter().map(|container| {
        let is_sidecar = container["restartPolicy"] == "Always";
        let runs = is_sidecar && !matches!(fate, Fate::Exited(_));
        let fate = if runs { Fate::Ready } else { Fate::Exited(0) };
        let finished = if is_sidecar { now } else { started };
        let mut status =
            container_status(container, fate, &current["initContainerStatuses"], started, finished);
        // A kubelet reports an init container that has done its work as ready.
        status["ready"] = json!(runs || !is_sidecar);
        status
    });
    let init_containers: Vec<_> = init_containers.collect();
    json!({
        "phase": match fate {
            Fate::Ready | Fate::Held | Fate::CrashLooping => "Running",
            Fate::Exited(0) => "Succeeded",
            Fate::Exited(_) => "Failed",
        },
        "message": davit_api::marks::SIMULATED,
        "startTime": started,
        "hostIP": HOST_ADDRESS,
        "hostIPs": [{"ip": HOST_ADDRESS}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": conditions(items(&current["conditions"]), fate, now),
        "containerStatuses": containers.collect::<Vec<_>>(),
        "initContainerStatuses": (!init_containers.is_empty()).then_some(init_containers),
    })
}

fn container_status(container: &Value, fate: Fate, current: &Value, started: &str, finished: &str) -> Value {
    let exit = |code: u8, finished: &str| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": finished}})
    };
    let current = items(current).iter().find(|status| status["name"] == container["name"]);
    let restarts = current.and_then(|status| status["restartCount"].as_u64()).unwrap_or(0);
    let (state, last_state, restarts) = match fate {
        Fate::Ready | Fate::Held => (json!({"running": {"startedAt": started}}), json!({}), restarts),
        Fate::Exited(code) => (exit(code, finished), json!({}), restarts),
        Fate::CrashLooping => {
            let message = format!("simulated by the annotation {SIMULATE_ANNOTATION}");
            let state = json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}});
            (state, exit(1, started), restarts.max(1))
        }
    };
    json!({
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": fate == Fate::Ready,
        "started": matches!(fate, Fate::Ready | Fate::Held),
        "restartCount": restarts,
        "state": state,
        "lastState": last_state,
    })
}

/// Sets a kubelet's conditions. Those of others, and those that still hold, stay as they are.
fn conditions(current: &[Value], fate: Fate, now: &str) -> Vec<Value> {
    let unready = match fate {
        Fate::Ready => None,
        Fate::Held | Fate::CrashLooping => Some("ContainersNotReady"),
        Fate::Exited(0) => Some("PodCompleted"),
        Fate::Exited(_) => Some("PodFailed"),
    };
    let mut conditions = current.to_vec();
    for (kind, objection) in
        [("PodScheduled", None), ("Initialized", None), ("ContainersReady", unready), ("Ready", unready)]
    {
        let status = if objection.is_none() { "True" } else { "False" };
        let mut wanted = json!({"type": kind, "status": status, "lastTransitionTime": now});
        if let Some(reason) = objection {
            wanted["reason"] = json!(reason);
        }
        match conditions.iter_mut().find(|condition| condition["type"] == kind) {
            Some(found) if found["status"] == status && found["reason"] == wanted["reason"] => {}
            Some(found) => *found = wanted,
            None => conditions.push(wanted),
        }
    }
    conditions
}
