//! Wait, Restart, repeated steps, health rules, outputs, and kinds with a scale or without a namespace.

use crate::support::*;

#[test]
fn a_wait_follows_an_object_that_davit_did_not_make() {
    let lab = Lab::new("waits");
    let spec = json!({
        "object": {"apiVersion": "v1", "kind": "ConfigMap", "name": "{{ .Name }}-signal"},
        "until": "object.data.state == params.wanted",
        "failWhen": "object.data.state == 'broken'",
    });
    let package =
        lab.package("1.0.0").typed().parameter("name: wanted, default: go").task("signal", "Wait", spec);
    lab.install(&package.plan("deploy", &["signal"]));
    lab.put("a", json!({}));
    lab.waiting("a", "ConfigMap/a-signal: does not exist yet");
    lab.kubectl(&["create", "configmap", "a-signal"]).ok();
    lab.waiting("a", "waits until object.data.state == params.wanted");
    lab.patch("ConfigMap", "a-signal", json!({"data": {"state": "go"}}));
    lab.ready("a");
    lab.patch("ConfigMap", "a-signal", json!({"data": {"state": "broken"}}));
    lab.put("a", json!({"wanted": "stop"}));
    lab.stalled("a", "failed, as object.data.state == 'broken'");
}

#[test]
fn a_rolling_restart_takes_one_pod_at_a_time_with_a_check_between() {
    let lab = Lab::new("rolling");
    let check = json!({
        "object": {"apiVersion": "v1", "kind": "Pod", "name": "{{ .Item }}"},
        "until": "object.metadata.labels.checked == string(index)",
    });
    let package = lab
        .package("1.0.0")
        .typed()
        .template("set", &stateful_set("db", "1Gi", ""))
        .task("restart", "Restart", json!({"pod": "{{ .Item }}"}))
        .task("check", "Wait", check)
        .plan("deploy", &["set"])
        .plan("roll", &["restart+check"])
        .step("roll", 0, "name: roll, forEach: {statefulSet: '{{ .Name }}-db'}");
    lab.install(&package);
    lab.put("a", json!({}));
    lab.ready("a");
    let uids = || ["a-db-0", "a-db-1"].map(|name| lab.get("Pod", name).uid().to_owned());
    let before = uids();

    lab.mark("instance", "a", "trigger", "roll@1");
    lab.waiting("a", "step main/roll[a-db-1].check");
    lab.kill();
    let between = uids();
    assert!(between[0] == before[0] && between[1] != before[1]);
    lab.kubectl(&["label", "pod", "a-db-1", "checked=1"]).ok();
    lab.start();
    lab.waiting("a", "step main/roll[a-db-0].check");
    assert!(uids()[0] != before[0] && uids()[1] == between[1]);
    lab.kubectl(&["label", "pod", "a-db-0", "checked=0"]).ok();
    eventually(|| (lab.history("a") == ["deploy", "roll"]).then_some(()).ok_or(String::new()));
}

#[test]
fn a_step_repeats_over_a_list_and_what_leaves_the_list_is_pruned() {
    let lab = Lab::new("lists");
    let package = lab
        .package("1.0.0")
        .typed()
        .parameter("name: users, type: array, items: {type: object, properties: {name: {}, quota: {type: integer, default: 1048576}}}")
        .template("user", &config_map("{{ .Item.name }}", "{{ .Index }} {{ .Item.quota }}"))
        .plan("deploy", &["user"])
        .step("deploy", 0, "forEach: {items: params.users}");
    lab.install(&package);
    lab.put("a", json!({"users": [{"name": "ann"}, {"name": "bob", "quota": 5}]}));
    lab.ready("a");
    assert_eq!(lab.get("ConfigMap", "a-ann")["data"]["v"], "0 1048576");
    assert_eq!(lab.get("ConfigMap", "a-bob")["data"]["v"], "1 5");
    lab.put("a", json!({"users": [{"name": "bob"}]}));
    lab.ready("a");
    assert!(lab.find("ConfigMap", "a-ann").is_none());
}

#[test]
fn health_rules_and_outputs_follow_live_objects() {
    let lab = Lab::new("judged");
    let package = lab.package("1.0.0").typed().template("map", &config_map("map", "x")).plan("deploy", &["map"]).with(
        "health:
           - {apiVersion: v1, kind: ConfigMap, ready: object.data.phase == 'Up', failed: object.data.phase == 'Dead',
              message: \"'it is ' + object.data.phase\"}
outputs:
           port: {type: integer, object: {apiVersion: v1, kind: ConfigMap, name: '{{ .Name }}-map'}, value: int(object.data.port)}
           host: {value: instance.name + '.' + instance.namespace}",
    );
    lab.install(&package);
    lab.put("a", json!({}));
    lab.waiting("a", "waits until object.data.phase == 'Up'");
    let set = |key: &str, value: &str| lab.patch("ConfigMap", "a-map", json!({"data": {key: value}}));
    set("phase", "Starting");
    lab.waiting("a", "it is Starting");
    set("phase", "Up");
    let ready = lab.condition("instance", "a", "Ready", "the output port is missing");
    assert_eq!(ready["status"]["outputs"], json!({"host": "a.judged"}));
    set("port", "3306");
    lab.until("instance", "a", |instance| instance["status"]["outputs"]["port"] == 3306);
    set("phase", "Dead");
    lab.stalled("a", "failed: it is Dead");
}

#[test]
fn kubectl_scales_a_cluster_scoped_instance_that_has_an_operation() {
    let lab = Lab::new("singleton");
    let here = |template: String| template.replacen("metadata:\n", "metadata:\n  namespace: singleton\n", 1);
    let package = lab
        .package("1.0.0")
        .typed()
        .parameter("name: REPLICAS, type: integer, default: 1")
        .template("app", &here(deployment("app", "ok", "", "")))
        .template("home", &config_map("home", "{{ .Namespace }}"))
        .template("job", &here(job("job", "ok")))
        .plan("deploy", &["app", "home"])
        .plan("backup", &["job"])
        .with(
            "{operations: {backup: {}}, api: {scope: Cluster, scale: {parameter: REPLICAS,
              workload: {apiVersion: apps/v1, kind: Deployment, name: '{{ .Name }}-app'}}}}",
        );
    lab.install(&package);
    let header = "apiVersion: singleton.davit.dev/v1\nmetadata: {name: only}";
    lab.apply(&format!("{header}\nkind: Singleton\nspec: {{replicas: 1}}\n---\n{header}\nkind: SingletonBackup\nspec: {{instance: only}}")).ok();
    lab.kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", "singletonbackup/only"]).ok();
    lab.kubectl(&["scale", "singleton/only", "--replicas=3"]).ok();
    lab.kubectl(&["wait", "--for=jsonpath={.status.replicas}=3", "--timeout=120s", "singleton/only"]).ok();
    let scale = lab.kubectl(&["get", "singleton/only", "--subresource=scale", "-o", "json"]).json();
    assert_eq!(scale["status"]["selector"], "app=only-app");
    let home = lab
        .kubectl(&["-n", "davit-system", "get", "configmap/only-home", "pe/only.singleton.1", "-o", "json"])
        .json();
    assert_eq!(home["items"][0]["data"]["v"], "davit-system");

    lab.kubectl(&["delete", "singleton/only"]).ok();
    assert!(lab.find("Deployment", "only-app").is_none());
}

#[test]
fn each_item_gets_a_job_of_its_own_even_under_one_name() {
    let lab = Lab::new("each-job");
    let package = lab.package("1.0.0").typed().template("job", &job("job", "ok")).plan("deploy", &["job"]);
    lab.install(&package.step("deploy", 0, "forEach: {items: '[1, 2, 3]'}"));
    lab.put("a", json!({}));
    lab.ready("a");
    assert_eq!(lab.applies("jobs/a-job"), 3);
}
