//! Pipe tasks in the sandbox, where their results are empty. `real_node::http` has one with real files.

use crate::support::*;

const POD: &str = "apiVersion: v1\nkind: Pod\nspec:\n  volumes: [{name: out, emptyDir: {}}]\n  initContainers:\n    \
    - {name: make, image: '{{ .Params.IMAGE }}', args: ['{{ .Params.HOST }}'], volumeMounts: [{name: out, mountPath: /out}]}\n";
const KEY: &str = "a.deploy.main.make.make.key";

#[test]
fn a_pipe_runs_again_only_for_what_its_results_follow_from_and_never_replaces_a_lost_key() {
    let lab = Lab::idle("piper");
    lab.start_with(&["--operator", "piper", "--pipe-image", "mirror.test/busybox:1"]);
    let files = json!([{"file": "/out/tls.key", "kind": "Secret", "key": "key"}, {"envFile": "/out/env", "kind": "ConfigMap", "key": "env"}]);
    let package =
        (lab.package("1.0.0").parameter("name: IMAGE, default: one").parameter("name: HOST, default: a"))
            .file("templates/pod.yaml", POD)
            .task("make", "Pipe", json!({"pod": "pod.yaml", "pipe": files}))
            .template("use", &config_map("use", "{{ .Pipes.key }}"))
            .plan("deploy", &["make", "use"]);
    let watched = || {
        lab.writes()
            .iter()
            .filter(|it| it.contains("pipepod") && !it.starts_with("delete") && !it.contains("dryRun"))
            .count()
    };

    lab.davit(&["install", package.path(), "--instance", "a", "--wait"]).ok();
    assert_eq!(lab.get("ConfigMap", "a-use")["data"]["v"], KEY);
    assert_eq!(lab.get("Secret", KEY)["data"], json!({"tls.key": ""}));
    assert_eq!(lab.list("Pod", ""), [] as [Value; 0]);
    let (first, runs) = (lab.get("Secret", KEY), watched());

    lab.davit(&["update", "--instance", "a", "-p", "IMAGE=two", "--wait"]).ok();
    assert_eq!((lab.get("Secret", KEY), watched()), (first.clone(), runs));
    lab.davit(&["update", "--instance", "a", "-p", "HOST=b", "--wait"]).ok();
    assert_ne!(lab.get("Secret", KEY).annotation("davit.dev/pipe"), first.annotation("davit.dev/pipe"));

    lab.delete("Secret", KEY);
    lab.davit(&["plan", "trigger", "--instance", "a", "--name", "deploy"]).ok();
    lab.stalled("a", KEY);
    assert_eq!(lab.find("Secret", KEY), None);
    // Nor does it replace the others beside one that is not its own.
    let sibling = lab.get("ConfigMap", "a.deploy.main.make.make.env");
    lab.kubectl(&["create", "secret", "generic", KEY]).ok();
    lab.stalled("a", "is not this instance's");
    assert_eq!(lab.get("ConfigMap", sibling.name()), sibling);

    let stuck = annotated(
        &POD.replace("spec:", "metadata:\n  labels: {}\nspec:"),
        "sandbox.davit.dev/simulate: hold",
    );
    let package = package.key("operatorVersion", json!("1.1.0")).file("templates/pod.yaml", &stuck);
    lab.davit(&["install", package.path(), "--instance", "b"]).ok();
    let pod = lab.until("Pod", "b.deploy.main.make.make.pipepod", |_| true);
    assert_eq!(pod["spec"]["containers"][0]["image"], "mirror.test/busybox:1");
}

#[test]
fn a_faulty_pipe_is_refused_before_anything_is_installed() {
    let pipe =
        |file: &str| json!({"pod": "pod.yaml", "pipe": [{"file": file, "kind": "Secret", "key": "key"}]});
    for (pod, file, fault) in [
        (POD.to_owned(), "/elsewhere/key", "/elsewhere/key"),
        (POD.replace("emptyDir: {}", "configMap: {name: c}"), "/out/key", "emptyDir"),
        (format!("{POD}  containers: [{{name: c}}]\n"), "/out/key", "containers"),
    ] {
        let package = (Package::new("piper", "1.0.0")
            .parameter("name: IMAGE, default: i")
            .parameter("name: HOST, default: a"))
        .file("templates/pod.yaml", &pod)
        .task("make", "Pipe", pipe(file))
        .template("use", &config_map("use", "{{ .Pipes.key }}"))
        .plan("deploy", &["make", "use"]);
        assert_has(
            &offline(&["render", package.path()]).fails_with("templates/pod.yaml:1: the pod of task make"),
            fault,
        );
    }
}

#[test]
fn a_pipe_is_skipped_only_if_its_results_are_optional() {
    let files = json!([{"file": "/out/data", "kind": "Secret", "key": "data"}]);
    let package = (Package::new("piper", "1.0.0")
        .parameter("name: IMAGE, default: i")
        .parameter("name: HOST, default: a"))
    .file("templates/pod.yaml", POD)
    .task("make", "Pipe", json!({"pod": "pod.yaml", "pipe": files}))
    .template("use", &config_map("use", "{{ if false }}{{ .Pipes.database }}{{ end }}"))
    .plan("deploy", &["make", "use"])
    .plan("backup", &["make"]);
    assert_eq!(offline(&["render", package.path()]).stderr, "");
    let package = package.template("other", &config_map("other", "{{ if false }}{{ .Pipes.data }}{{ end }}"));
    assert_has(&offline(&["render", package.path()]).stderr, "the Pipe task make is skipped");
    let package =
        package.file("templates/other.yaml", "").file("templates/pod.yaml", "{{ fail \"no bucket\" }}");
    offline(&["render", package.path(), "--plan", "backup"]).fails_with("no bucket");
}
