//! The order in which examples/node-metadata comes and goes. No namespace here opts in, so it intercepts nothing.

use crate::support::*;

const HOOK: &str = "mutatingwebhookconfigurations";

#[test]
fn a_webhook_is_registered_once_its_server_is_healthy_and_removed_first() {
    let lab = Lab::new("node-metadata");
    let hook = || lab.kubectl(&["get", HOOK, &lab.name, "-o", "json"]);
    // The quota keeps the server from starting.
    lab.kubectl(&["create", "quota", "none", "--hard=pods=0"]).ok();
    lab.davit(&["install", &example("node-metadata"), "--skip-instance"]).ok();
    lab.until("Operator", &lab.name, |operator| {
        operator["status"]["groups"][0].text(&["message"]).contains("Deployment/node-metadata")
    });
    hook().fails_with("NotFound");
    assert!(lab.writes().iter().all(|write| !write.contains(HOOK)));

    lab.kubectl(&["delete", "quota", "none"]).ok();
    lab.condition("Operator", &lab.name, "Ready", "");
    assert_eq!(lab.get("Deployment", &lab.name)["status"]["availableReplicas"], 2);
    let (before, secret) = (hook().json(), lab.get("Secret", "node-metadata-tls"));

    // Neither a new controller nor new arguments make a new certificate.
    lab.kill();
    lab.patch("Operator", &lab.name, json!({"spec": {"arguments": {"failurePolicy": "Ignore"}}}));
    lab.start();
    lab.condition("Operator", &lab.name, "Ready", "");
    let after = hook().json();
    assert_eq!(after["webhooks"][0]["failurePolicy"], "Ignore");
    assert_eq!(after["webhooks"][0]["clientConfig"], before["webhooks"][0]["clientConfig"]);
    assert_eq!(lab.get("Secret", "node-metadata-tls"), secret);

    // While the configuration lingers, so does all that serves it.
    let linger = |finalizers: Value| {
        let patch = json!({"metadata": {"finalizers": finalizers}}).to_string();
        lab.kubectl(&["patch", HOOK, &lab.name, "--type=merge", "-p", &patch]).ok();
    };
    let deletions =
        || lab.writes().into_iter().filter(|write| write.starts_with("delete")).collect::<Vec<_>>();
    linger(json!(["example.com/linger"]));
    lab.delete("Operator", &lab.name);
    lab.condition("Operator", &lab.name, "Reconciling", "MutatingWebhookConfiguration/node-metadata");
    assert!(matches!(&deletions()[..], [only] if only.contains(HOOK)), "{:#?}", deletions());
    linger(json!([]));
    lab.gone("Operator", &lab.name);
    for kind in ["Deployment", "Service", "ConfigMap", "ServiceAccount", "ClusterRole"] {
        assert_eq!(lab.find(kind, &lab.name), None, "{kind}");
    }
}
