//! Generated and secret arguments.

use crate::support::*;

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Name }}-auth\n  annotations: {davit.dev/keep: 'true'}
stringData:\n  password: {{ .Params.password | quote }}\n  token: {{ .Params.token | quote }}
  before: {{ with .Previous }}{{ .Params.password | quote }}{{ else }}''{{ end }}";

fn application(lab: &Lab) -> Package {
    lab.package("1.0.0")
        .typed()
        .parameter("name: colour, default: red, trigger: paint")
        .parameter("name: password, generate: {length: 24}, trigger: rotate")
        .parameter("name: token, default: none")
        .template("auth", SECRET)
        .template("paint", &config_map("paint", "{{ .Params.colour }}"))
        .template("job", &job("job", "hold"))
        .template("data", &claim("data"))
        .plan("deploy", &["auth", "data", "paint"])
        .plan("paint", &["paint"])
        .plan("rotate", &["job", "auth"])
        .with("operations: {rotate: {rotates: [password]}}")
}

fn finish_job(lab: &Lab, how: &str) {
    lab.waiting("a", "0 of 1 completed");
    lab.until("Job", "a-job", |job| job["status"]["active"] == 1);
    lab.kubectl(&[
        "annotate",
        "--overwrite",
        "pods",
        "-l",
        "app=a-job",
        &format!("sandbox.davit.dev/simulate={how}"),
    ])
    .ok();
}

#[track_caller]
fn assert_hidden(lab: &Lab, secrets: &[&str]) {
    let mut instance = lab.get("instance", "a");
    instance.unset(&["spec"]);
    let all = json!([
        instance,
        lab.list("PlanExecution", ""),
        lab.list("Event", ""),
        lab.list("Rotate", ""),
        lab.log()
    ]);
    for secret in secrets {
        assert!(!all.to_string().contains(secret), "{secret} shows in {all:#}");
    }
}

#[test]
fn a_generated_value_is_made_once_and_changes_only_by_rotation() {
    let lab = Lab::new("generated");
    lab.install(&application(&lab));
    lab.put("a", json!({}));
    lab.put("other", json!({}));
    lab.ready("a");
    lab.ready("other");
    let password = || lab.secret("a-auth", "password");
    let first = password();
    assert!(first.len() == 24 && first != lab.secret("other-auth", "password"));
    lab.put("a", json!({"token": "x"}));
    lab.ready("a");
    lab.delete("Secret", "a-auth");
    lab.event("DriftRepaired", "Secret/a-auth");
    assert_eq!(password(), first);

    // A rotation that fails is finished by the next, from the same old value to the same new one.
    lab.ask("Rotate", "fails", json!({"instance": "a"}));
    finish_job(&lab, "fail");
    lab.state("Rotate", "fails", "Failed", "");
    lab.stalled("a", "plan rotate failed");
    let pending = lab.secret("a.generated.davit", "generated.password");
    assert_eq!(password(), first);
    lab.ask("Rotate", "again", json!({"instance": "a"}));
    finish_job(&lab, "ok");
    lab.state("Rotate", "again", "Succeeded", "");
    assert_eq!((password(), lab.secret("a-auth", "before")), (pending.clone(), first.clone()));

    lab.mark("instance", "a", "rotate", "password@1");
    finish_job(&lab, "ok");
    lab.ready("a");
    let third = password();
    assert!(third != pending && third != first);
    assert_eq!(lab.history("a"), ["deploy", "deploy", "rotate Failed", "rotate", "rotate"]);
    assert_hidden(&lab, &[&first, &pending, &third]);

    // Promise 5. The annotation comes back from Git too, and must not rotate under the data.
    let volume = lab.get("PersistentVolumeClaim", "a-data");
    lab.delete("instance", "a");
    lab.gone("instance", "a");
    assert_eq!(password(), third);
    let mut manifest = lab.manifest("a", json!({}));
    manifest.annotate("davit.dev/rotate", "password@1");
    lab.create(&manifest);
    lab.ready("a");
    assert_eq!((password(), lab.get("PersistentVolumeClaim", "a-data").uid()), (third.clone(), volume.uid()));

    lab.patch("Secret", "a.generated.davit", json!({"data": {"generated.password": null}}));
    lab.stalled("a", "the key generated.password of Secret/a.generated.davit held data and is missing");
    assert_eq!(password(), third);
}

#[test]
fn arguments_from_other_objects_are_watched_and_stay_hidden() {
    let lab = Lab::new("sourced");
    lab.install(&application(&lab));
    let from = json!({"argumentsFrom": [
        {"name": "password", "secretKeyRef": {"name": "mine", "key": "password"}},
        {"name": "colour", "configMapKeyRef": {"name": "mine", "key": "colour"}},
    ]});
    lab.put("a", json!({"davit": from}));
    lab.waiting("a", "the key password of Secret/mine");
    lab.kubectl(&["create", "secret", "generic", "mine", "--from-literal=password=first-s3cret"]).ok();
    lab.kubectl(&["create", "configmap", "mine", "--from-literal=colour=blue"]).ok();
    lab.ready("a");
    assert_eq!(lab.secret("a-auth", "password"), "first-s3cret");

    // Two changes at once: the second plan must still see the password that stands as the previous one.
    lab.kill();
    lab.patch("Secret", "mine", json!({"stringData": {"password": "second-s3cret"}}));
    lab.patch("ConfigMap", "mine", json!({"data": {"colour": "green"}}));
    lab.start();
    finish_job(&lab, "ok");
    lab.ready("a");
    assert_eq!(lab.history("a"), ["deploy", "paint", "rotate"]);
    assert_eq!(lab.secret("a-auth", "before"), "first-s3cret");
    lab.patch("ConfigMap", "mine", json!({"data": {"colour": "black"}}));
    lab.until("ConfigMap", "a-paint", |map| map["data"]["v"] == "black");

    lab.ask("Rotate", "r", json!({"instance": "a"}));
    lab.state("Rotate", "r", "Failed", "the instance gives password a value of its own");
    assert_hidden(&lab, &["first-s3cret", "second-s3cret"]);
    lab.put("a", json!({"colour": "x", "davit": from}));
    lab.stalled("a", "is given twice");
}

#[test]
fn moving_a_value_into_a_secret_runs_no_plan_and_a_refusal_does_not_quote_it() {
    let lab = Lab::new("moved");
    let labelled =
        config_map("map", "x").replace("\ndata:", "\n  labels: {token: \"{{ .Params.TOKEN }}\"}\ndata:");
    let package = lab.package("1.0.0").parameter("name: TOKEN").parameter("name: FIXED, immutable: true");
    lab.install(&package.template("map", &labelled).plan("deploy", &["map"]));
    lab.put("a", json!({"token": "plain", "fixed": "always"}));
    lab.ready("a");
    lab.kubectl(&[
        "create",
        "secret",
        "generic",
        "mine",
        "--from-literal=token=plain",
        "--from-literal=fixed=always",
    ])
    .ok();
    let from =
        ["token", "fixed"].map(|key| json!({"name": key, "secretKeyRef": {"name": "mine", "key": key}}));
    lab.put("a", json!({"davit": {"argumentsFrom": from}}));
    lab.ready("a");
    assert_eq!(lab.history("a"), ["deploy"]);

    lab.patch("Secret", "mine", json!({"stringData": {"token": "not a label!"}}));
    lab.stalled("a", "Invalid value: \"***\"");
    lab.event("PlanFailed", "***");
    assert_hidden(&lab, &["not a label!"]);
    lab.patch("Secret", "mine", json!({"stringData": {"fixed": "another"}}));
    lab.stalled("a", "is immutable; set it back to its first value");
}

#[test]
fn an_output_is_left_out_only_if_it_reads_a_secret() {
    let lab = Lab::new("telling");
    let object = "object: {apiVersion: v1, kind: ConfigMap, name: '{{ .Name }}-postgres'}";
    let package = |version| {
        let outputs = format!(
            "outputs: {{name: {{{object}, value: object.metadata.name}}, leak: {{{object}, value: object.data.v}}}}"
        );
        let map = config_map("postgres", "{{ index .Params `user` }}");
        lab.package(version).typed().template("map", &map).plan("deploy", &["map"]).with(&outputs)
    };
    lab.install(&package("1.0.0").parameter("name: user"));
    lab.kubectl(&["create", "secret", "generic", "mine", "--from-literal=user=postgres"]).ok();
    lab.put("a", json!({"davit": {"argumentsFrom": [{"name": "user", "secretKeyRef": {"name": "mine", "key": "user"}}]}}));
    let ready =
        lab.condition("instance", "a", "Ready", "the output leak is missing: its value holds a secret");
    assert_eq!(ready["status"]["outputs"], json!({"name": "a-postgres"}));

    // A version without that parameter takes the entry away.
    lab.davit(&["upgrade", package("2.0.0").path(), "--instance", "a", "--wait"]).ok();
    assert!(lab.ready("a").items(&["spec", "davit", "argumentsFrom"]).is_empty());
}
