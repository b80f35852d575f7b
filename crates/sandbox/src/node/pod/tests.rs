use super::*;

const EARLIER: &str = "2030-01-01T00:00:00Z";
const LATER: &str = "2030-01-02T00:00:00Z";

fn pod(owner: Option<&str>, restart: &str, simulate: Option<&str>) -> Value {
    let owners = owner.map(
        |kind| json!([{"apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind}]),
    );
    json!({
        "metadata": {"ownerReferences": owners, "annotations": {SIMULATE_ANNOTATION: simulate}},
        "spec": {
            "nodeName": "sandbox",
            "restartPolicy": restart,
            "initContainers": [{"name": "init", "image": "i"}, {"name": "side", "image": "s", "restartPolicy": "Always"}],
            "containers": [{"name": "main", "image": "m"}],
        },
        "status": {"phase": "Pending", "conditions": [{"type": "example.com/other", "status": "True"}]},
    })
}

fn writes(pod: &Value, now: &str) -> Vec<Write> {
    decide(pod, now, &|| Ipv4Addr::new(10, 244, 0, if now == EARLIER { 2 } else { 3 }))
}

fn settle(pod: &mut Value, now: &str) {
    match writes(pod, now).as_slice() {
        [Write::Status(status)] => pod["status"] = status.clone(),
        other => panic!("{other:?} for {pod}"),
    }
}

fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    items(&pod["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap()
}

#[test]
fn a_pod_meets_its_fate_in_one_write() {
    let running = ("/running/startedAt", json!(EARLIER));
    let exited = |code: u8| ("/terminated/exitCode", json!(code));
    let crashing = ("/waiting/reason", json!("CrashLoopBackOff"));
    for (owner, restart, simulate, phase, ready, (field, value)) in [
        (Some("ReplicaSet"), "Always", None, "Running", "True", running.clone()),
        (Some("ReplicaSet"), "Always", Some("anything"), "Running", "True", running.clone()),
        (Some("ReplicaSet"), "Always", Some("hold"), "Running", "False", running.clone()),
        (Some("ReplicaSet"), "Always", Some("fail"), "Running", "False", crashing.clone()),
        (Some("Job"), "OnFailure", None, "Succeeded", "False", exited(0)),
        (Some("Job"), "Never", Some("hold"), "Running", "False", running.clone()),
        (Some("Job"), "OnFailure", Some("fail"), "Failed", "False", exited(1)),
        (None, "Never", None, "Succeeded", "False", exited(0)),
        (None, "Never", Some("fail"), "Failed", "False", exited(1)),
        (None, "Always", None, "Running", "True", running.clone()),
        (None, "Always", Some("fail"), "Running", "False", crashing.clone()),
    ] {
        let mut pod = pod(owner, restart, simulate);
        settle(&mut pod, EARLIER);
        assert_eq!(pod["status"]["phase"], phase, "{pod}");
        assert_eq!(condition(&pod, "Ready")["status"], ready, "{pod}");
        assert_eq!(pod["status"]["containerStatuses"][0]["state"].pointer(field), Some(&value), "{pod}");
        assert_eq!(writes(&pod, LATER), [], "{pod}");
    }
}

#[test]
fn a_released_pod_keeps_its_address_its_start_and_foreign_conditions() {
    let mut pod = pod(None, "Always", Some("hold"));
    settle(&mut pod, EARLIER);
    pod["metadata"]["annotations"] = Value::Null;
    settle(&mut pod, LATER);
    assert_eq!(pod["status"]["podIP"], "10.244.0.2");
    assert_eq!(pod["status"]["startTime"], EARLIER);
    assert_eq!(condition(&pod, "Initialized")["lastTransitionTime"], EARLIER);
    assert_eq!(
        condition(&pod, "Ready"),
        &json!({"type": "Ready", "status": "True", "lastTransitionTime": LATER})
    );
    assert_eq!(condition(&pod, "example.com/other")["status"], "True");
}

#[test]
fn pods_are_bound_unless_gated_and_removed_when_terminating() {
    let terminating = |grace: u8| json!({"deletionTimestamp": EARLIER, "deletionGracePeriodSeconds": grace});
    for (pod, expected) in [
        (json!({}), vec![Write::Bind]),
        (json!({"spec": {"schedulingGates": [{"name": "g"}]}}), vec![]),
        (json!({"metadata": terminating(30), "spec": {"nodeName": "sandbox"}}), vec![Write::Delete]),
        (json!({"metadata": terminating(0)}), vec![]),
    ] {
        assert_eq!(writes(&pod, EARLIER), expected, "{pod}");
    }
}

#[test]
fn a_terminating_pod_with_a_finalizer_ends_before_it_is_removed() {
    let mut pod = pod(Some("Job"), "Never", Some("hold"));
    pod["metadata"]["deletionTimestamp"] = json!(EARLIER);
    pod["metadata"]["finalizers"] = json!(["batch.kubernetes.io/job-tracking"]);
    settle(&mut pod, EARLIER);
    assert_eq!(pod["status"]["phase"], "Failed");
    assert_eq!(writes(&pod, LATER), [Write::Delete]);
}
