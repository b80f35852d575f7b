//! examples/node-metadata, with its server running and the scheduler's own requests.

use crate::support::node::{BUSYBOX, Site, debs};
use crate::support::*;

const PYTHON: &str = "lab.invalid/python:3";
const ZONE: &str = "topology.kubernetes.io/zone";
const RACK: &str = "example.com/rack";

/// Runs a pod, and returns it with what it saw of its zone and rack.
fn witness(site: &Site, namespace: &str, name: &str, node: Option<&str>) -> (Value, String) {
    let variable = |name: &str, key: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": format!("metadata.annotations['{key}']")}}});
    let container = json!({
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo $ZONE/$RACK"],
        "env": [variable("ZONE", ZONE), variable("RACK", RACK)],
    });
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": {"own": "kept"}},
        "spec": {"restartPolicy": "Never", "nodeName": node, "containers": [container]},
    });
    let path = site.path("pod.json");
    std::fs::write(&path, pod.to_string()).unwrap();
    let kubectl = |arguments: &[&str]| {
        eventually(|| match site.kubectl(&[arguments, &["-n", namespace]].concat()) {
            ran if ran.success && !ran.stdout.is_empty() => Ok(ran),
            ran => Err(ran.stderr),
        })
    };
    kubectl(&["create", "-f", path.to_str().unwrap()]);
    let seen = kubectl(&["logs", name]).ok();
    (kubectl(&["get", "pod", name, "-o", "json"]).json(), seen.trim().into())
}

#[test]
fn a_pod_gets_its_nodes_metadata() {
    let Some(python) = debs("python") else { return };
    let Some(site) = Site::new("node-metadata") else { return };
    site.image(PYTHON, &python);
    site.kubectl(&["label", "node", "node", &format!("{ZONE}=north"), &format!("{RACK}=r7"), "other=x"]).ok();
    for namespace in ["placed", "unplaced"] {
        site.kubectl(&["create", "namespace", namespace]).ok();
    }
    site.kubectl(&["label", "namespace", "placed", &site.name, "example.com/node-metadata=enabled"]).ok();
    let (package, image) = (example("node-metadata"), format!("image={PYTHON}"));
    site.davit(&["install", &package, "--skip-instance", "-p", &image, "-p", "replicas=1", "--wait"]).ok();

    // The API server takes a moment to use a new webhook.
    eventually(|| {
        let line = r#"run probe -n placed --image=none --dry-run=server -o json --overrides={"spec":{"nodeName":"node"}}"#;
        let ran = site.kubectl(&line.split(' ').collect::<Vec<_>>());
        ran.stdout.contains(RACK).then_some(()).ok_or(format!("{ran:?}"))
    });
    for (name, node) in [("scheduled", None), ("pinned", Some("node"))] {
        let (pod, seen) = witness(&site, "placed", name, node);
        assert_eq!(seen, "north/r7");
        assert_eq!(pod["metadata"]["annotations"], json!({"own": "kept", ZONE: "north", RACK: "r7"}));
    }
    for namespace in ["unplaced", &site.name] {
        assert_eq!(witness(&site, namespace, "spared", None).1, "/", "{namespace}");
    }
}
