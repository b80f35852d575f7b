//! The server, its certificate and its registration.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::*;

fn secret(lab: &Lab) -> Option<Value> {
    let key = GroupKind::new("", "Secret").named("davit-system", &name(lab));
    runtime().block_on(lab.client().get(&key)).unwrap()
}

fn certificates(encoded: &str) -> Vec<CertificateDer<'static>> {
    let blocks = pem::parse_many(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    blocks.into_iter().map(|block| block.into_contents().into()).collect()
}

/// The registered host and port, and the authorities for them.
fn registered(lab: &Lab) -> (String, u16, Vec<CertificateDer<'static>>) {
    let config = configuration(lab, KINDS[1]).unwrap()["webhooks"][0]["clientConfig"].take();
    let (host, port) =
        config.text(&["url"])["https://".len()..].trim_end_matches('/').split_once(':').unwrap();
    (host.into(), port.parse().unwrap(), certificates(config.text(&["caBundle"])))
}

/// Fails unless the registered bundle covers the certificate that is served.
fn connect(lab: &Lab) -> StreamOwned<ClientConnection, TcpStream> {
    let (host, port, authorities) = registered(lab);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connection = ClientConnection::new(config.into(), host.try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", port)).unwrap());
    stream.conn.complete_io(&mut stream.sock).unwrap();
    stream
}

fn post(lab: &Lab, length: usize, body: &str) -> String {
    let (mut stream, mut reply) = (connect(lab), String::new());
    let head = format!("POST / HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    stream.write_all((head + body).as_bytes()).unwrap();
    let _ = stream.read_to_string(&mut reply);
    reply
}

/// A Secret's data, with a certificate whose renewal is due in a few seconds.
fn ageing() -> Value {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "ageing");
    let [signer, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
    let mut leaf = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    leaf.not_after = (SystemTime::now() + Duration::from_secs(30 * 24 * 3600 + 5)).into();
    let trusted = authority.self_signed(&signer).unwrap().pem();
    let leaf = leaf.signed_by(&key, &rcgen::Issuer::new(authority, signer)).unwrap().pem();
    let [trusted, leaf, key] = [trusted, leaf, key.serialize_pem()].map(|text| BASE64_STANDARD.encode(text));
    json!({"ca.crt": trusted, "tls.crt": leaf, "tls.key": key})
}

#[test]
fn the_certificate_is_renewed_while_serving_and_a_restart_writes_nothing() {
    let Hooked(lab) = &Hooked::new("admit-serving");
    lab.install(&package(lab, "1.0.0"));
    lab.install(&package(lab, "2.0.0"));
    let bad = lab.manifest("a", json!({"new": 2}));
    until_refused(lab, &bad);
    let is_refused = || assert_has(&refusal(lab, &bad).expect("it went unchecked"), "has no parameter new");

    // Clients that say nothing, stop halfway or talk nonsense hold up nobody.
    let port = registered(lab).1;
    let silent: Vec<_> = (0..150).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    let mut slow = connect(lab);
    slow.write_all(b"POST / HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: 9\r\n\r\n{").unwrap();
    assert_has(&post(lab, 1 << 30, ""), "413 Payload Too Large");
    for nonsense in ["{", "[]", r#"{"request": 1}"#] {
        assert_has(&post(lab, nonsense.len(), nonsense), "400 Bad Request");
    }
    // An update that leaves the spec alone is admitted, should it get here.
    let resource = json!({"group": lab.owner("a").key.group, "resource": "admitservings"});
    for (old, allowed) in [(bad.clone(), true), (lab.manifest("a", json!({})), false)] {
        let request =
            json!({"uid": "1", "operation": "UPDATE", "resource": resource, "object": bad, "oldObject": old});
        let review = json!({"request": request}).to_string();
        let reply = post(lab, review.len(), &review);
        assert!(reply.contains(&format!(r#""allowed":{allowed}"#)) && !reply.contains("warnings"), "{reply}");
    }
    is_refused();

    // If the bundle ever failed to cover what is served, the API server would admit the write.
    let replaced = |action: Action, old: &Value| {
        runtime().block_on(lab.client().perform(&action)).unwrap();
        eventually(|| {
            is_refused();
            let served = connect(lab).conn.peer_certificates().unwrap().to_vec();
            let stored = secret(lab).filter(|secret| secret["data"]["tls.crt"] != old["tls.crt"]);
            let is_new =
                stored.is_some_and(|secret| certificates(secret.text(&["data", "tls.crt"])) == served);
            is_new.then_some(()).ok_or(lab.log())
        });
        is_refused();
    };
    let data = ageing();
    replaced(Action::patch(&secret(lab).unwrap(), json!({"data": data})), &data);
    assert_has(&lab.log(), "is due for renewal");
    let stored = secret(lab).unwrap();
    replaced(Action::delete(&stored), &stored["data"]);
    let mut reply = String::new();
    let _ = slow.read_to_string(&mut reply);
    assert_has(&reply, "408 Request Timeout");
    drop(silent);

    // A configuration that is deleted comes back.
    let validating = configuration(lab, KINDS[1]).unwrap();
    runtime().block_on(lab.client().perform(&Action::delete(&validating))).unwrap();
    eventually(|| configuration(lab, KINDS[1]).ok_or(lab.log()));
    until_refused(lab, &bad);

    // Davit's own writes do not so much as connect.
    lab.put("good", json!({}));
    lab.ready("good");
    lab.kill();
    let stand_in = TcpListener::bind(("127.0.0.1", port)).unwrap();
    stand_in.set_nonblocking(true).unwrap();
    lab.mark("instance", "good", "note", "1");
    assert!(stand_in.accept().is_err());
    drop(stand_in);

    let own = || lab.writes().into_iter().filter(|write| write.contains(&name(lab))).count();
    let (before, stored) = (own(), secret(lab));
    start(lab);
    until_refused(lab, &bad);
    assert_eq!((own(), secret(lab)), (before, stored));

    lab.kill();
    lab.start_with(&["--operator", &lab.name, "--webhook-url", &format!("https://localhost:{port}")]);
    until_refused(lab, &bad);
    assert_has(&lab.log(), "is for another host");

    // The rules follow the CRDs.
    let rules = || configuration(lab, KINDS[1]).unwrap()["webhooks"][0].items(&["rules"]).len();
    assert_eq!(rules(), 2);
    lab.davit(&["uninstall", "--instance", "good", "--wait"]).ok();
    lab.davit(&["uninstall", "--operator", &lab.name]).ok();
    eventually(|| (rules() == 0).then_some(()).ok_or(lab.log()));

    lab.kill();
    let service = ["--webhook-service", "davit-system/hooks", "--webhook-listen", "127.0.0.1:0"];
    lab.start_with(&[&["--operator", &lab.name][..], &service].concat());
    eventually(|| lab.log().contains("at the Service").then_some(()).ok_or(lab.log()));
    for kind in KINDS {
        let config = &configuration(lab, kind).unwrap()["webhooks"][0]["clientConfig"];
        let service = json!({"namespace": "davit-system", "name": "hooks", "port": 443});
        assert_eq!((&config["url"], &config["service"]), (&Value::Null, &service));
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_controller_that_may_not_register_warns_and_goes_on() {
    let lab = Lab::idle("admit-denied");
    let (api_version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": lab.name}));
    let rule =
        json!({"apiGroups": ["davit.dev", "apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]});
    lab.create(
        &json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}),
    );
    lab.kubectl(&[
        "create",
        "clusterrolebinding",
        &lab.name,
        "--clusterrole",
        &lab.name,
        "--group",
        &lab.name,
    ])
    .ok();
    let kubeconfig = lab.kubeconfig_of(&lab.name, &lab.name);
    eventually(|| {
        let ran = lab.kubectl(&["auth", "can-i", "list", "crds", "--kubeconfig", &kubeconfig]);
        ran.success.then_some(()).ok_or(ran.stderr)
    });

    let flags = ["controller", "--kubeconfig", &kubeconfig, "--operator", &lab.name, "--webhook-listen"];
    run(Command::new(DAVIT).args(flags).arg("0.0.0.0:0"))
        .fails_with("add --webhook-url or --webhook-service");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    run(Command::new(DAVIT).args(flags).arg(&address)).fails_with(&format!("cannot listen on {address}"));

    let log = std::fs::File::create(lab.file("log", "")).unwrap();
    let _running = Running(Command::new(DAVIT).args(flags).arg("127.0.0.1:0").stderr(log).spawn().unwrap());
    eventually(|| lab.log().contains("cannot register the webhooks").then_some(()).ok_or(lab.log()));
    let package = package(&lab, "1.0.0");
    lab.apply(&offline(&["package", "manifest", package.path()]).ok()).ok();
    lab.until("Operator", &lab.name, |operator| operator.annotation("davit.dev/default-version").is_some());
    assert_eq!(lab.log().matches("cannot register the webhooks").count(), 1);
    assert_eq!(secret(&lab), None);
}
