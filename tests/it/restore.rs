//! Promise 9: a restored cluster carries on.

use crate::support::*;

const AUTH: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Name }}-auth
stringData: {password: '{{ .Params.password }}', salt: '{{ randAlphaNum 12 }}'}";

fn database(lab: &Lab, version: &str) -> Package {
    let consumer =
        "envFrom: [{configMapRef: {name: '{{ .Name }}-config'}}, {secretRef: {name: '{{ .Name }}-auth'}}]";
    lab.package(version)
        .typed()
        .parameter("name: colour, default: red")
        .parameter("name: password, generate: true")
        .template("auth", AUTH)
        .template(
            "config",
            &(config_map("config", "{{ .OperatorVersion }} {{ now | unixEpoch }}")
                + "  {{ .Params.colour }}: x"),
        )
        .template("data", &claim("data"))
        .template("app", &deployment("app", "ok", consumer, ""))
        .template("set", &stateful_set("db", "1Gi", consumer))
        .template("init", &job("init", "ok"))
        .template("restore", &job("restore", "ok"))
        .template("first", &job("first", "ok"))
        .template("second", &job("second", "hold"))
        .plan("deploy", &["auth+config+data", "app+set", "init"])
        .plan("restore", &["restore"])
        .plan("backup", &["first", "no-first", "second"])
        .with("operations: {restore: {destructive: true}, backup: {}}")
}

/// All that was made, but for what Kubernetes' own controllers make again from it.
fn export(lab: &Lab) -> Vec<Value> {
    let get = |arguments: &[&str]| {
        lab.kubectl(&[&["get", "-o", "json"], arguments].concat()).json().items(&["items"]).to_vec()
    };
    let mut all = get(&["crd,operatorversions.davit.dev", "-l", "davit.dev/operator=restored"]);
    all.push(lab.get("Operator", "restored"));
    all.extend(
        get(&["pv"]).into_iter().filter(|volume| volume["spec"]["claimRef"]["namespace"] == "restored"),
    );
    all.extend(get(&[
        "restoredrestores,restoredbackups,restoreds,pe,secrets,configmaps,pvc,deployments,statefulsets,jobs",
    ]));
    all.retain(|object| object.name() != "kube-root-ca.crt");
    for object in &mut all {
        object.unset(&["status"]);
        // As a backup tool does, so that Kubernetes binds the claim to its volume again.
        object.unset(&["spec", "claimRef", "uid"]);
        object.unset(&["metadata", "annotations", "pv.kubernetes.io/bind-completed"]);
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp"] {
            object.unset(&["metadata", field]);
        }
        if object["kind"] == "Job" {
            object.unset(&["spec", "selector"]);
            object
                .map_mut(&["spec", "template", "metadata", "labels"])
                .retain(|key, _| !key.contains("controller-uid"));
        }
    }
    all
}

#[test]
fn promise_9_a_restored_cluster_carries_on() {
    let old = Lab::new("restored");
    old.install(&database(&old, "1.0.0"));
    old.install(&database(&old, "2.0.0"));
    for name in ["a", "busy"] {
        old.put(name, json!({}));
        old.ready(name);
    }
    old.patch("Operator", "restored", json!({"spec": {"defaultVersion": "2.0.0"}}));
    old.put("a", json!({"colour": "blue"}));
    old.ask("Restore", "done", json!({"instance": "a"}));
    let waiting = old.state("Restore", "done", "Pending", "destructive");
    old.mark("Restore", "done", "approve", waiting.text(&["status", "approval"]));
    old.state("Restore", "done", "Succeeded", "");
    old.ready("a");
    old.ask("Backup", "midway", json!({"instance": "busy"}));
    old.state("Backup", "midway", "Running", "Job/busy-second: 0 of 1");
    old.kill();

    let new = Lab::apart("restored");
    for object in export(&old) {
        eventually(|| runtime().block_on(new.client().create(&object)).map_err(|e| e.to_string()));
    }
    new.start();
    new.ready("a");
    new.state("Restore", "done", "Succeeded", "");
    new.state("Backup", "midway", "Running", "Job/busy-second");
    new.release("busy-second");
    new.state("Backup", "midway", "Succeeded", "");
    new.ready("busy");

    assert_eq!(new.history("a"), ["deploy", "deploy", "restore"]);
    assert_eq!(new.history("busy"), ["deploy", "backup"]);
    assert!(new.writes().iter().all(|write| !write.contains("/jobs/") || !write.contains("force=true")));
    assert!(new.list("Pod", "a-restore").is_empty() && new.list("Pod", "a-init").is_empty());
    assert_eq!(new.get("instance", "a")["status"]["version"], "1.0.0");
    for (kind, name, path) in [
        ("Secret", "a-auth", &["data"][..]),
        ("Secret", "a.restored.davit", &["data"]),
        ("ConfigMap", "a-config", &["data"]),
        ("Deployment", "a-app", &["spec"]),
        ("StatefulSet", "a-db", &["spec"]),
    ] {
        assert_eq!(new.get(kind, name).at(path), old.get(kind, name).at(path), "{kind} {name}");
    }

    new.delete("Job", "a-init");
    new.gone("Job", "a-init");
    new.delete("PersistentVolumeClaim", "a-data");
    new.gone("PersistentVolumeClaim", "a-data");
    new.stalled("a", "PersistentVolumeClaim/a-data held data and is missing");
    assert!(new.find("Job", "a-init").is_none() && new.find("PersistentVolumeClaim", "a-data").is_none());
    new.mark("instance", "a", "recreate", "PersistentVolumeClaim/a-data@1");
    new.until("PersistentVolumeClaim", "a-data", |_| true);
    new.ready("a");

    // Whoever restored an object does not keep a field that the package drops.
    new.patch("instance", "a", json!({"spec": {"colour": "green"}}));
    let config = new.until("ConfigMap", "a-config", |map| map["data"]["green"] == "x");
    assert!(config["data"]["blue"].is_null());
}
