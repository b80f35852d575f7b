//! Tasks that reach beyond an instance's own objects: another API server, and what a predecessor left.

use crate::support::*;

/// The other server is this one, through a kubeconfig, and in a namespace that the instance could not write in.
#[test]
fn objects_on_another_server_are_applied_pruned_and_deleted() {
    let (lab, far) = (Lab::new("remote-near"), Lab::idle("remote-far"));
    let maps = "{{ range .Params.names }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}, namespace: remote-far}}\n{{ end }}";
    let package = lab
        .package("1.0.0")
        .typed()
        .parameter("name: names, type: array, items: {type: string}")
        .file("templates/maps.yaml", maps)
        .task("maps", "Apply", json!({"resources": ["maps.yaml"], "target": {"secret": "{{ .Name }}-way"}}))
        .plan("deploy", &["maps"]);
    lab.install(&package);
    let good = lab.kubectl(&["config", "view", "--raw", "--flatten", "-o", "json"]).json();
    let put = |name: &str, config: &Value| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"kubeconfig": config.to_string()}});
        lab.apply(&secret.to_string()).ok();
    };
    lab.put("a", json!({"names": ["one", "two"]}));
    lab.waiting("a", "waits for Secret/a-way");
    let (mut bad, witness) = (good.clone(), lab.file("witness", ""));
    bad["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "rm", "args": [witness]}});
    put("a-way", &bad);
    lab.stalled("a", "the kubeconfig in Secret/a-way is refused: its user has exec");
    assert!(std::path::Path::new(&witness).exists());

    far.kubectl(&["create", "configmap", "two"]).ok();
    put("a-way", &good);
    lab.stalled("a", "ConfigMap/two at the server of Secret/a-way: it exists and Davit did not make it");
    lab.put("a", json!({"names": ["one", "three"]}));
    lab.ready("a");
    lab.put("a", json!({"names": ["three"]}));
    far.gone("ConfigMap", "one");
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    assert!(far.find("ConfigMap", "three").is_none() && far.find("ConfigMap", "two").is_some());

    put("b-way", &good);
    lab.put("b", json!({"names": ["four"]}));
    lab.ready("b");
    lab.kubectl(&["delete", "secret", "b-way"]).ok();
    lab.delete("instance", "b");
    lab.gone("instance", "b");
    lab.event("LeftBehind", "ConfigMap/four stays at the server of Secret/b-way");
}

#[test]
fn objects_on_another_server_outlive_a_change_of_route_and_its_data_the_instance() {
    let (lab, far) = (Lab::new("route-near"), Lab::idle("route-far"));
    let package = |version: &str, before: &str| {
        let objects = format!(
            "{before}{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map, namespace: route-far}}}}\n---
{{apiVersion: v1, kind: Secret, metadata: {{name: login, namespace: route-far}}, stringData: {{password: '{{{{ randAlpha 20 }}}}'}}}}"
        );
        let spec = json!({"resources": ["objects.yaml"], "target": {"secret": "{{ .Params.way }}"}});
        lab.package(version)
            .typed()
            .parameter("name: way, default: one")
            .file("templates/objects.yaml", &objects)
            .task("make", "Apply", spec.clone())
            .task("clear", "Delete", spec)
            .plan("deploy", &["make"])
            .plan("cleanup", &["clear"])
    };
    lab.install(&package("1.0.0", ""));
    lab.install(&package("1.1.0", "# {{ randAlpha 5 }}\n"));
    let config = lab.file("config", &lab.kubectl(&["config", "view", "--raw", "--flatten"]).ok());
    for name in ["one", "two"] {
        lab.kubectl(&["create", "secret", "generic", name, &format!("--from-file=kubeconfig={config}")]).ok();
    }
    lab.put("a", json!({}));
    lab.ready("a");
    let (uid, password) = (far.get("ConfigMap", "map").uid().to_owned(), far.secret("login", "password"));

    lab.put("a", json!({"way": "two", "davit": {"version": "1.1.0"}}));
    lab.ready("a");
    lab.sync("a");
    assert_eq!((far.get("ConfigMap", "map").uid(), &far.secret("login", "password")), (&*uid, &password));
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    assert!(far.find("ConfigMap", "map").is_none() && far.secret("login", "password") == password);
}

#[test]
fn a_predecessors_objects_and_finalizer_are_cleared_only_as_declared() {
    let lab = Lab::new("retiring");
    let old =
        ["old", "unmarked"].map(|suffix| config_map(suffix, "")).join("---\n") + "---\n" + &claim("data");
    let rule = "object.metadata.?labels.by.orValue('') == 'old'";
    let package = lab
        .package("1.0.0")
        .typed()
        .parameter("name: go, type: boolean, default: true")
        .file("templates/old.yaml", &old)
        .task("retire", "Delete", json!({"resources": ["old.yaml"], "predecessor": rule, "orphan": true}))
        .template("named", &config_map("named", "new"))
        .template("farewell", &annotated(&config_map("farewell", "x"), "davit.dev/keep: 'true'"))
        .plan("deploy", &["retire", "named"])
        .plan("cleanup", &["farewell"])
        .with("{adopt: [{match: {names: ['{{ .Name }}-named']}}], api: {finalizers: [old.example.com/cleanup]}}")
        .append("references: {gate: {fault: \"params.go ? '' : 'not yet'\"}}\n");
    lab.install(&package);
    let objects =
        old.replace("{{ .Name }}", "a").replace("  name: a-old", "  labels: {by: old}\n  name: a-old");
    lab.apply(&objects.replace("  name: a-data", "  labels: {by: old}\n  name: a-data")).ok();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a-old", "uid": lab.get("ConfigMap", "a-old").uid()});
    let metadata = json!({"name": "owned", "namespace": lab.name, "ownerReferences": [owner]});
    lab.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    lab.kubectl(&["create", "configmap", "a-named"]).ok();
    let uid = lab.get("ConfigMap", "a-named").uid().to_owned();

    lab.put("a", json!({}));
    lab.ready("a");
    assert!(lab.find("ConfigMap", "a-old").is_none() && lab.find("ConfigMap", "a-unmarked").is_some());
    assert!(!lab.get("PersistentVolumeClaim", "a-data").is_terminating());
    assert!(lab.get("Secret", "owned")["metadata"]["ownerReferences"].is_null());
    let named = lab.get("ConfigMap", "a-named");
    assert_eq!((named.uid(), named.text(&["data", "v"])), (uid.as_str(), "new"));

    // No plan has ever run for this one.
    let mut inherited = lab.manifest("b", json!({"go": false}));
    inherited["metadata"]["finalizers"] = json!(["old.example.com/cleanup"]);
    lab.create(&inherited);
    lab.stalled("b", "not yet");
    lab.delete("instance", "b");
    lab.gone("instance", "b");
    assert!(lab.find("ConfigMap", "b-farewell").is_some());
}
