//! A CA is rotated under a client that loops on mutual TLS. Both sides read their files once, as they start.

use crate::support::node::{Site, debs};
use crate::support::*;

const PYTHON: &str = "lab.invalid/python-tls:3";

/// Pods come and go with their logs, so each tells a witness how its handshakes went.
const PROGRAM: &str = r#"
import os, signal, socket, ssl, sys, time
role = sys.argv[1]
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
udp = socket.socket(type=socket.SOCK_DGRAM)
if role == "witness":
    udp.bind(("", 9000))
    while True:
        print(udp.recv(999).decode(), flush=True)
def tell(text):
    udp.sendto(text.encode(), (os.environ["WITNESS"], 9000))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if role == "server" else ssl.PROTOCOL_TLS_CLIENT)
context.verify_mode = ssl.CERT_REQUIRED
context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
context.load_verify_locations("/tls/ca.crt")
listener = socket.create_server(("", 8443))
while True:
    try:
        if role == "server":
            plain = listener.accept()[0]
            plain.settimeout(2)
            with context.wrap_socket(plain, server_side=True) as peer:
                peer.sendall(peer.getpeercert()["serialNumber"].encode())
        else:
            time.sleep(0.1)
            plain = socket.create_connection((os.environ["A_SERVICE_HOST"], 8443), 1)
            with context.wrap_socket(plain, server_hostname="server") as peer:
                own = peer.recv(99).decode()
                if own:
                    tell(f"ok {own} {peer.getpeercert()['serialNumber']}")
    except ssl.SSLError as error:
        if "VERIFY" in str(error) or "ALERT" in str(error):
            tell(f"FAILED {role} {error}")
    except OSError:
        pass
"#;

const PKI: &str =
    "{apiVersion: davit.dev/v1, kind: Certificate, metadata: {name: ca}, spec: {isCA: true, commonName: ca}}
{{- range list \"server\" \"client\" }}
---
apiVersion: davit.dev/v1
kind: Certificate
metadata: {name: {{ . }}}
spec: {issuer: ca, dnsNames: [{{ . }}], usages: [digital signature, {{ . }} auth]}
{{- end }}";

fn pod(role: &str, secret: &str, witness: &str) -> Value {
    let container = json!({
        "name": "main",
        "image": PYTHON,
        "command": ["python3", "-c", PROGRAM, role],
        "env": [{"name": "WITNESS", "value": witness}],
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
        "readinessProbe": (role == "server").then(|| json!({"tcpSocket": {"port": 8443}, "periodSeconds": 1})),
    });
    let volume = json!({"name": "tls", "secret": {"secretName": secret, "optional": role == "witness"}});
    json!({"containers": [container], "volumes": [volume]})
}

fn workload(role: &str, witness: &str) -> String {
    let template = json!({"metadata": {"labels": {"app": role}}, "spec": pod(role, role, witness)});
    let spec = json!({"selector": {"matchLabels": {"app": role}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": role}, "spec": spec})
        .to_string()
}

#[test]
fn no_handshake_fails_during_a_rotation_though_the_controller_is_killed() {
    let Some(python) = debs("python") else { return };
    let Some(site) = Site::new("turning") else { return };
    site.image(PYTHON, &python);
    let bare = |name: &str, spec| {
        site.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))
    };
    site.until("serviceaccount", "default", |_| true);
    bare("witness", pod("witness", "none", ""));
    let witness = site.until("pod", "witness", |pod| pod.holds("Ready").is_some());
    let witness = witness.text(&["status", "podIP"]);
    let service = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {app: server}, ports: [{port: 8443}]}}";
    let package = Package::new("turning", "1.0.0")
        .typed()
        .file("templates/pki.yaml", PKI)
        .task("pki", "Certificate", json!({"resources": ["pki.yaml"]}))
        .template("service", service)
        .template("server", &workload("server", witness))
        .template("client", &workload("client", witness))
        .plan("deploy", &["pki+service", "server", "client"]);
    site.davit(&["install", package.path(), "--instance", "a", "--wait"]).ok();
    let heard = || site.kubectl(&["logs", "witness"]).ok();
    let hears =
        |test: &dyn Fn(&str) -> bool| eventually(|| Some(heard()).filter(|log| test(log)).ok_or_else(heard));
    let first: Vec<String> =
        hears(&|log| log.starts_with("ok ")).split_whitespace().take(3).map(Into::into).collect();
    let stale = site.get("secret", "client")["data"].take();

    site.apply(&json!({"apiVersion": "turning.davit.dev/v1", "kind": "TurningRotateCa", "metadata": {"name": "turn"}, "spec": {"instance": "a"}}));
    for step in 0..6 {
        let state = |run: &Value| run["status"]["phases"][0]["steps"][step].clone();
        let run = site.until("planexecution", "a.turning.2", |run| {
            ["Running", "Succeeded"].contains(&state(run).text(&["state"]))
        });
        site.kill();
        site.start();
        if state(&run)["approval"].is_string() {
            site.davit(&["plan", "approve", "--instance", "a", "--operation", "turn"]).ok();
        }
    }
    site.ended("turningrotateca", "turn", "Succeeded");
    let before = heard().lines().count();
    let log = hears(&|log| log.lines().count() > before + 3);
    assert!(log.lines().all(|line| line.starts_with("ok ")), "{log}");
    let last = log.lines().last().unwrap();
    assert!(!last.contains(&first[1]) && !last.contains(&first[2]), "a certificate was not reissued: {last}");
    eprintln!("{} handshakes", log.lines().count());

    // The witness does hear of a failure, and the old CA is out.
    site.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "stale"}, "data": stale}));
    bare("stale", pod("client", "stale", witness));
    hears(&|log| log.contains("FAILED client"));
}
