use std::sync::Arc;

use davit_api::{GroupKind, Object};
use serde_json::json;

use crate::World;
use crate::health::health;

#[test]
fn objects_are_judged_by_their_status() {
    let mut world = World::default();
    for (name, mode) in [("lazy", "WaitForFirstConsumer"), ("eager", "Immediate")] {
        let key = GroupKind::new("storage.k8s.io", "StorageClass").named("", name);
        world.put(&key, Some(Arc::new(json!({"volumeBindingMode": mode}))));
    }
    let seen = "observedGeneration: 2, replicas: 3, readyReplicas: 3, availableReplicas: 3";
    for (kind, body, expected) in [
        ("apps/v1 Deployment", format!("spec: {{replicas: 3}}, status: {{{seen}, updatedReplicas: 3}}"), "Healthy"),
        ("apps/v1 Deployment", "spec: {replicas: 0}, status: {observedGeneration: 1}".into(), "yet to see the change"),
        ("apps/v1 Deployment", format!("spec: {{replicas: 3}}, status: {{{seen}, updatedReplicas: 2}}"), "2 of 3 replicas updated"),
        ("apps/v1 Deployment", format!("spec: {{replicas: 2}}, status: {{{seen}, updatedReplicas: 2}}"), "1 old replica still"),
        (
            "apps/v1 Deployment",
            "status: {observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}".into(),
            "Blocked",
        ),
        ("apps/v1 StatefulSet", format!("spec: {{replicas: 3}}, status: {{{seen}, updatedReplicas: 1}}"), "1 of 3 replicas updated"),
        (
            "apps/v1 StatefulSet",
            format!("spec: {{replicas: 3, updateStrategy: {{rollingUpdate: {{partition: 2}}}}}}, status: {{{seen}, updatedReplicas: 1}}"),
            "Healthy",
        ),
        ("apps/v1 StatefulSet", format!("spec: {{replicas: 3, updateStrategy: {{type: OnDelete}}}}, status: {{{seen}}}"), "Healthy"),
        ("apps/v1 DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2, numberReady: 1}".into(), "1 of 2 pods ready"),
        ("batch/v1 Job", "spec: {completions: 3}, status: {succeeded: 1}".into(), "1 of 3 completed"),
        ("batch/v1 Job", "status: {succeeded: 3, conditions: [{type: Complete, status: 'True'}]}".into(), "Healthy"),
        ("batch/v1 Job", "status: {conditions: [{type: Failed, status: 'True', reason: Late}]}".into(), "Failed(\"Job/x: failed: Late"),
        ("v1 Pod", "status: {containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}".into(), "not ready: ErrImagePull"),
        ("v1 Pod", "status: {phase: Succeeded}".into(), "Healthy"),
        ("v1 Service", "spec: {type: LoadBalancer}".into(), "no address yet"),
        ("v1 PersistentVolumeClaim", "spec: {storageClassName: lazy}, status: {phase: Pending}".into(), "Healthy"),
        ("v1 PersistentVolumeClaim", "spec: {storageClassName: eager}, status: {phase: Pending}".into(), "not bound yet"),
        ("apiextensions.k8s.io/v1 CustomResourceDefinition", "status: {}".into(), "not yet established"),
        ("example.com/v1 Thing", "status: null".into(), "Healthy"),
        ("example.com/v1 Thing", "status: {conditions: [{type: Ready, status: 'False', message: cold}]}".into(), "Waiting(\"Thing/x: cold"),
        ("example.com/v1 Thing", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}".into(), "yet to see"),
        ("example.com/v1 Thing", "status: {conditions: [{type: Stalled, status: 'True'}]}".into(), "Blocked"),
    ] {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let mut object = davit_yaml::from_str(&format!("{{apiVersion: {api_version}, kind: {kind}, {body}}}")).unwrap();
        object.set(&["metadata"], json!({"name": "x", "generation": 2}));
        let judged = format!("{:?}", health(&world, &object).unwrap());
        assert!(judged.contains(expected), "{kind} {body}: {judged}");
    }
}
