//! Pods roll when configuration that they consume changes, and at no other time.

use std::collections::BTreeMap;

use crate::support::*;

const CONFIG: &str = "\"{{ .Name }}-config\"";

fn templates(lab: &Lab) -> BTreeMap<String, Value> {
    lab.list("Deployment", "")
        .into_iter()
        .map(|d| (d.name().trim_start_matches("x-").into(), d["spec"]["template"].clone()))
        .collect()
}

/// The Deployments whose pod templates `change` changes.
fn rolled_by(lab: &Lab, change: impl FnOnce()) -> Vec<String> {
    let before = templates(lab);
    change();
    lab.ready("x");
    templates(lab)
        .into_iter()
        .filter(|(name, template)| before[name] != *template)
        .map(|(name, _)| name)
        .collect()
}

#[test]
fn a_workload_rolls_for_what_it_consumes_and_for_nothing_else() {
    let lab = Lab::new("consumers");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: secret}\nstringData: {s: \"{{ .Params.SECRET }}\", p: \"{{ randAlpha 9 }}\"}\n";
    let skipped = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: skipped, annotations: {kudo.dev/skip-hash-calculation: \"\"}}\n\
                   data: {v: \"{{ .Params.V }}\"}\n";
    let key = |key: &str| {
        format!("env: [{{name: E, valueFrom: {{configMapKeyRef: {{name: {CONFIG}, key: {key}}}}}}}]")
    };
    let workloads = [
        deployment("volume", "", "", &format!("volumes: [{{name: v, configMap: {{name: {CONFIG}}}}}]")),
        deployment(
            "projected",
            "",
            "",
            &format!("volumes: [{{name: v, projected: {{sources: [{{configMap: {{name: {CONFIG}}}}}]}}}}]"),
        ),
        deployment("env-from", "", &format!("envFrom: [{{configMapRef: {{name: {CONFIG}}}}}]"), ""),
        deployment("key-v", "", &key("v"), ""),
        deployment("key-w", "", &key("w"), ""),
        deployment("secret", "", "", "volumes: [{name: v, secret: {secretName: secret}}]"),
        deployment("opted-out", "", "", "volumes: [{name: v, configMap: {name: skipped}}]"),
    ];
    let version = |number| {
        let package = ["V", "SECRET", "REPLICAS"]
            .iter()
            .fold(lab.package(number), |p, name| p.parameter(&format!("name: {name}, default: 1")));
        let config =
            format!("{}  w: fixed\n---\n{secret}---\n{skipped}", config_map("config", "{{ .Params.V }}"));
        // The workloads come first in their step, and are still stamped for the new configuration at once.
        package
            .template("apps", &workloads.join("---\n"))
            .template("config", &config)
            .plan("deploy", &["apps+config"])
    };
    lab.install(&version("1.0.0"));
    lab.install(&version("2.0.0"));
    lab.put("x", json!({}));
    lab.ready("x");

    let edit = |spec| rolled_by(&lab, || lab.put("x", spec));
    assert!(edit(json!({"replicas": 2})).is_empty());
    assert_eq!(edit(json!({"replicas": 2, "v": 2})), ["env-from", "key-v", "projected", "volume"]);
    assert_eq!(lab.get("Deployment", "x-volume").generation(), 3);
    assert_eq!(edit(json!({"v": 2, "secret": 2})), ["secret"]);
    assert!(edit(json!({"v": 2, "secret": 2, "davit": {"version": "2.0.0"}})).is_empty());
}

#[test]
fn a_workload_rolls_for_configuration_that_another_plan_or_person_changes() {
    let lab = Lab::new("outside");
    let set_secret = |value: &str| {
        lab.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "stringData": {"k": value}}).to_string()).ok()
    };
    set_secret("one");
    let app = deployment(
        "app",
        "",
        &format!("envFrom: [{{secretRef: {{name: theirs}}}}, {{configMapRef: {{name: {CONFIG}}}}}]"),
        "",
    );
    let package = lab.package("1.0.0").parameter("name: V, default: 1, trigger: configure");
    let package = package.template("app", &app).template("config", &config_map("config", "{{ .Params.V }}"));
    lab.install(&package.plan("deploy", &["config", "app"]).plan("configure", &["config"]));
    lab.put("x", json!({}));
    lab.ready("x");
    assert_eq!(rolled_by(&lab, || lab.put("x", json!({"v": 2}))), ["app"]);

    let changed = || {
        set_secret("two");
        lab.event("ConfigurationChanged", "Deployment/x-app restarts, as Secret/theirs changed");
    };
    assert_eq!(rolled_by(&lab, changed), ["app"]);

    // New pods could not start without the Secret, so the old ones must stay, and stay when it is back.
    let redeploy =
        || drop(lab.davit(&["plan", "trigger", "--instance", "x", "--name", "deploy", "--wait"]).ok());
    let lost_and_found = || {
        lab.kubectl(&["delete", "secret", "theirs"]).ok();
        redeploy();
        set_secret("two");
        redeploy();
    };
    assert!(rolled_by(&lab, lost_and_found).is_empty());
}

#[test]
fn a_random_password_outlives_new_templates_and_the_instance() {
    let lab = Lab::new("passwords");
    let version = |number, preamble: &str| {
        let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: \"{{ .Name }}\"}\ndata: {p: \"{{ randAlphaNum 20 | b64enc }}\"}\n";
        lab.package(number).template("secret", &format!("{preamble}{secret}")).plan("deploy", &["secret"])
    };
    lab.install(&version("1.0.0", ""));
    lab.install(&version("2.0.0", "# {{ randAlpha 7 }}\n"));
    let password = |name: &str, version: &str| {
        lab.put(name, json!({"davit": {"version": version}}));
        lab.ready(name);
        lab.get("Secret", name)["data"]["p"].clone()
    };
    let first = password("x", "1.0.0");
    assert_ne!(password("y", "1.0.0"), first);
    assert_eq!(password("x", "2.0.0"), first);
    lab.davit(&["uninstall", "--instance", "x", "--wait"]).ok();
    assert_eq!(password("x", "2.0.0"), first);
}
