//! One clear message, nothing half-done, and the next good edit recovers.

use std::process::Command;

use crate::support::*;

#[test]
fn a_bad_package_or_argument_installs_nothing() {
    let lab = Lab::idle("refused");
    let with =
        |template: &str| lab.package("1.0.0").parameter("name: SIZE, default: 1").template("t", template);
    let good = || with(&config_map("c", "")).plan("deploy", &["t"]);
    let skip = &["--skip-instance"][..];
    for (package, arguments, expected) in [
        (with("a: 1\nb: {{ if }}").plan("deploy", &["t"]), skip, "templates/t.yaml:2: "),
        (with("a: 1\nb: {{ .Params.SIZ }}").plan("deploy", &["t"]), skip, "\n  2 | b: {{ .Params.SIZ }}"),
        (with("a: 1\n b: 2").plan("deploy", &["t"]), skip, "templates/t.yaml:2: invalid YAML"),
        (with("").plan("deploy", &["u"]), skip, "names the unknown task u"),
        (good().task("v", "Aply", json!({})), skip, "task v has the unknown kind Aply"),
        (
            good().task("v", "Apply", json!({"resources": ["gone.yaml"]})),
            skip,
            "templates/gone.yaml, which is missing",
        ),
        (with("").plan("start", &["t"]), skip, "no deploy plan"),
        (good().key("kubernetesVersion", json!("1.99.0")), skip, "needs Kubernetes 1.99.0 or later"),
        (good(), &["-p", "SIZ=2"], "has no parameter SIZ; did you mean SIZE?"),
        (good(), &["-p", "SIZE"], "must have the form NAME=VALUE"),
        (good().parameter("name: PASSWORD"), &[], "parameter PASSWORD (spec.password) is required"),
        (good(), &["--instance", "Not_A_Name"], "the instance name \"Not_A_Name\" must be"),
        (good(), &["-n", "nowhere"], "there is no namespace nowhere"),
    ] {
        let error = lab.davit(&[&["install", package.path()], arguments].concat()).fails_with(expected);
        assert_eq!(error.matches("error:").count(), 1, "{error}");
        assert_eq!(
            (lab.find("Operator", "refused"), lab.find("OperatorVersion", "refused-1.0.0")),
            (None, None)
        );
    }
}

#[test]
fn an_unreachable_cluster_is_named() {
    let server =
        format!("https://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "u", "user": {}}],
    });
    let dir = scratch();
    std::fs::write(dir.path().join("config"), config.to_string()).unwrap();
    for arguments in [&["install", "website"][..], &["controller"], &["get", "all"], &["init", "--crd-only"]]
    {
        let mut command = Command::new(DAVIT);
        run(command.args(arguments).env("KUBECONFIG", dir.path().join("config")))
            .fails_with(&format!("cannot reach the cluster at {server}"));
        offline(arguments).fails_with("no cluster to use");
    }
}

#[test]
fn a_lasting_fault_stalls_only_its_instance_until_the_next_good_edit() {
    let lab = Lab::new("faults");
    let template = r#"{{ define "r" }}{{ template "r" . }}{{ end }}
{{ if eq .Params.FAULT "recursion" }}{{ template "r" . }}{{ end }}
{{ if eq .Params.FAULT "flood" }}{{ range until 9999 }}{{ repeat 999999 "x" }}{{ end }}{{ end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Name }}
spec:
  ports:
    - port: {{ .Params.PORT }}
"#;
    let package =
        lab.package("1.0.0").parameter("name: FAULT, default: none").parameter("name: PORT, default: 80");
    let package = package.template("first", &config_map("first", "")).template("service", template);
    lab.install(&package.plan("deploy", &["first", "service"]));
    let faults = [
        ("recursion", json!({"fault": "recursion"}), "templates/service.yaml:1: "),
        ("flood", json!({"fault": "flood"}), "templates/service.yaml:3: "),
        ("yaml", json!({"port": "a: b"}), "templates/service.yaml:10: invalid YAML"),
        (
            "range",
            json!({"port": 99999}),
            "Service/range (templates/service.yaml:4): Service \"range\" is invalid: ",
        ),
        (
            "type",
            json!({"port": "eighty"}),
            "(templates/service.yaml:4): spec.ports[port=\"eighty\",protocol=\"TCP\"].port: expected numeric",
        ),
    ];
    faults.iter().for_each(|(name, spec, _)| lab.put(name, spec.clone()));
    lab.put("good", json!({}));
    lab.ready("good");
    for (name, _, message) in faults {
        assert!(lab.stalled(name, message).holds("Reconciling").is_none());
        lab.event("PlanFailed", message);
        // A fault in rendering is found before the first step writes anything.
        assert_eq!(
            lab.find("ConfigMap", &format!("{name}-first")).is_some(),
            ["range", "type"].contains(&name)
        );
        lab.put(name, json!({}));
        lab.ready(name);
        assert_eq!(lab.history(name), ["deploy Failed", "deploy"]);
    }
}

#[test]
fn a_broken_version_in_the_cluster_holds_up_no_other() {
    let lab = Lab::new("broken-version");
    let package =
        |version| lab.package(version).template("t", &config_map("c", "fine")).plan("deploy", &["t"]);
    let broken =
        offline(&["package", "manifest", package("2.0.0").path()]).ok().replace("fine", "{{ nope }}");
    lab.apply(&broken).ok();
    lab.condition("OperatorVersion", "broken-version-2.0.0", "Stalled", "templates/t.yaml:6: ");
    lab.davit(&["install", package("1.0.0").path(), "--instance", "good", "--wait"]).ok();
    lab.put("bad", json!({"davit": {"version": "2.0.0"}}));
    lab.stalled("bad", "broken-version 2.0.0 cannot be loaded: templates/t.yaml:6: ");
}

#[test]
fn a_refusal_that_someone_can_lift_is_tried_again() {
    let lab = Lab::new("over-quota");
    lab.kubectl(&["create", "quota", "none", "--hard=secrets=0"]).ok();
    lab.until("ResourceQuota", "none", |quota| quota["status"]["used"].is_object());
    eventually(|| {
        let probe = lab.kubectl(&["create", "secret", "generic", "probe", "--dry-run=server"]);
        probe.stderr.contains("exceeded quota").then_some(()).ok_or(probe.stderr)
    });
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}}";
    lab.install(&lab.package("1.0.0").template("secret", secret).plan("deploy", &["secret"]));
    lab.put("x", json!({}));
    lab.stalled("x", "exceeded quota");
    lab.kubectl(&["delete", "quota", "none"]).ok();
    lab.ready("x");
    assert_eq!(lab.history("x"), ["deploy"]);
}

#[test]
fn an_install_that_fails_at_its_last_write_takes_all_back_without_a_controller() {
    let lab = Lab::idle("taken-back");
    let package = lab.package("1.0.0").template("t", &config_map("c", "")).plan("deploy", &["t"]);
    // A namespace that is going takes no new instance. The finalizer keeps it from going.
    lab.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c", "namespace": "taken-back", "finalizers": ["example.com/hold"]}}));
    lab.kubectl(&["delete", "namespace", "taken-back", "--wait=false"]).ok();
    eventually(|| {
        let probe = lab.kubectl(&["create", "configmap", "probe", "--dry-run=server"]);
        (!probe.success).then_some(()).ok_or(probe.stdout)
    });
    lab.davit(&["install", package.path()]).fails_with("being terminated");
    assert_eq!(lab.find("Operator", "taken-back"), None);
    assert_eq!(lab.find("CustomResourceDefinition", "takenbacks.taken-back.davit.dev"), None);
}

#[test]
fn a_fault_that_arguments_might_mend_is_a_warning() {
    let lab = Lab::idle("doubtful");
    let package = lab.package("1.0.0").parameter("name: NEEDED").template("t", "{{ .Params.NOPE }}");
    let installed = lab.davit(&[
        "install",
        package.plan("deploy", &[]).plan("cleanup", &["t"]).path(),
        "--skip-instance",
    ]);
    assert_has(&installed.stderr, "warning: plan cleanup does not render: templates/t.yaml:1: ");
    installed.ok();
}
