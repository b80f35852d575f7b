//! The built-in issuer.

use super::*;

#[test]
fn a_hierarchy_is_issued_and_follows_its_spec() {
    let lab = Lab::idle("pki-issue");
    lab.start_with(&["--operator", &lab.name, "--metrics-listen", "127.0.0.1:0"]);
    let documents = [
        // Before its issuer, which it must wait for.
        document(
            "Certificate",
            "server",
            "issuer: NAME-servers, dnsNames: [\"{{ .Params.host }}\", 10.0.0.1], usages: [server auth]",
        ),
        document(
            "Certificate",
            "servers",
            "isCA: true, commonName: servers, issuer: NAME-root, privateKey: {algorithm: Ed25519}",
        ),
        document(
            "Certificate",
            "clients",
            "isCA: true, commonName: clients, issuer: NAME-root, privateKey: {size: 384}",
        ),
        document(
            "Certificate",
            "client",
            "issuer: NAME-clients, commonName: jo, subject: {organizations: [a, 'b: c']}, usages: [client auth], \
             duration: 24h, privateKey: {algorithm: RSA, encoding: PKCS8}",
        ),
        document(
            "TrustBundle",
            "trust",
            "sources: [{certificate: NAME-clients}, {certificate: none, optional: true}]",
        ),
        document(
            "Kubeconfig",
            "config",
            "certificate: NAME-client, trust: [{certificate: NAME-servers}], contexts: [{name: one, server: 'https://a:1'}]",
        ),
    ];
    let root = json!({"secretName": "{{ .Name }}-root", "isCA": true, "commonName": "{{ .Name }}", "privateKey": {"algorithm": "RSA"}});
    let package = with_certificates(lab.package("1.0.0"), &documents)
        .parameter("name: host, default: one.example")
        .task("root", "Certificate", root)
        .template("serving", &consumer("serving", "server"))
        .template("trusting", &consumer("trusting", "trust"))
        .plan("deploy", &["serving+trusting+pki+root"]);
    lab.install(&package);
    lab.put("a", json!({}));
    lab.ready("a");

    assert_eq!(lab.get("Secret", "a-server")["type"], "kubernetes.io/tls");
    let (root, trust) = (saved(&lab, "a-root", "tls.crt"), saved(&lab, "a-trust", "ca.crt"));
    assert!(admits(&lab, &root, "a-server") && admits(&lab, &root, "a-client"));
    assert_eq!(data(&lab, "a-trust", "ca.crt"), data(&lab, "a-clients", "tls.crt"));
    assert!(admits(&lab, &trust, "a-client") && !admits(&lab, &trust, "a-server"));
    assert!(!admits(&lab, &saved(&lab, "a-server", "ca.crt"), "a-client"));
    for (secret, parts) in [
        (
            "a-server",
            &["DNS:one.example", "IP Address:10.0.0.1", "Web Server Authentication", "ED25519", "P-256"][..],
        ),
        ("a-client", &["O = a, O = b: c, CN = jo", "Web Client Authentication", "2048 bit"]),
        ("a-clients", &["CA:TRUE", "P-384", "Certificate Sign"]),
    ] {
        parts.iter().for_each(|part| assert_has(&described(&lab, secret), part));
    }
    assert!(data(&lab, "a-client", "tls.key").starts_with("-----BEGIN PRIVATE KEY"));
    let config = saved(&lab, "a-config", "kubeconfig");
    let config =
        lab.kubectl(&["config", "view", "--raw", "--minify", "-o", "json", "--kubeconfig", &config]).json();
    assert_eq!(
        config["users"][0]["user"]["client-key-data"],
        lab.get("Secret", "a-client")["data"]["tls.key"]
    );
    let cluster = &config["clusters"][0]["cluster"];
    assert_eq!(cluster["certificate-authority-data"], lab.get("Secret", "a-servers")["data"]["tls.crt"]);

    let listed = lab.davit(&["certs", "-o", "json"]).json();
    let listed: Vec<_> = listed.items(&[]).iter().filter(|item| item["namespace"] == lab.name).collect();
    assert_eq!(
        (listed.len(), &listed[0]["name"], &listed[0]["isCA"]),
        (5, &json!("a-client"), &json!(false))
    );
    assert_has(&lab.davit(&["certs"]).ok(), listed[0].text(&["notAfter"]));
    let url = lab.log().split_whitespace().find(|word| word.ends_with("/metrics")).unwrap().to_owned();
    let seconds = listed[0].text(&["notAfter"]).parse::<jiff::Timestamp>().unwrap().as_second();
    let line = format!("operator=\"pki-issue\",owner=\"a\",secret=\"a-client\",ca=\"false\"}} {seconds}\n");
    eventually(|| {
        let metrics = run(Command::new("curl").args(["-fsS", "--noproxy", "*", &url])).ok();
        metrics.contains(&line).then_some(()).ok_or(metrics)
    });

    // A new name changes one certificate and rolls one workload, and a restart changes nothing.
    let versions = || {
        lab.list("Secret", "a-").iter().map(|s| (s.name().to_owned(), s["data"].clone())).collect::<Vec<_>>()
    };
    let before = versions();
    lab.put("a", json!({"host": "two.example"}));
    lab.ready("a");
    assert_has(&described(&lab, "a-server"), "DNS:two.example");
    let changed: Vec<_> =
        versions().into_iter().filter(|now| !before.contains(now)).map(|(name, _)| name).collect();
    assert_eq!(changed, ["a-server"]);
    assert_eq!(["a-serving", "a-trusting"].map(|name| lab.get("Deployment", name).generation()), [2, 1]);
    lab.kill();
    let written = lab.writes().len();
    lab.start();
    lab.sync("a");
    assert!(
        lab.writes()[written..].iter().all(|write| write.contains("/status")),
        "{:#?}",
        &lab.writes()[written..]
    );

    // A leaf is made anew. A CA is not, and is not followed if it is replaced.
    lab.kubectl(&["delete", "secret", "a-client"]).ok();
    lab.event("DriftRepaired", "Secret/a-client");
    let authority = (data(&lab, "a-servers", "tls.crt"), data(&lab, "a-servers", "tls.key"));
    let leaf = data(&lab, "a-server", "tls.crt");
    let (crt, key) = foreign_ca(&lab, "other", 3000);
    put_pair(&lab, "a-servers", (&crt, &key));
    lab.stalled("a", "Secret/a-servers held data, and another has taken its place");
    put_pair(&lab, "a-servers", (&authority.0, &key));
    lab.stalled("a", "does not match");
    put_pair(&lab, "a-servers", (&authority.0, &authority.1));
    lab.ready("a");
    lab.kubectl(&["delete", "secret", "a-servers"]).ok();
    lab.stalled("a", "Secret/a-servers held data and is missing");
    assert_eq!(data(&lab, "a-server", "tls.crt"), leaf);
    lab.mark("instance", "a", "recreate", "Secret/a-servers@1");
    lab.until("Secret", "a-server", |secret| secret["data"]["tls.crt"] != BASE64_STANDARD.encode(&leaf));
    lab.ready("a");
    assert!(admits(&lab, &saved(&lab, "a-servers", "tls.crt"), "a-server"));

    lab.delete("instance", "a");
    lab.gone("instance", "a");
    let left: Vec<_> = versions().into_iter().map(|(name, _)| name).collect();
    assert_eq!(left, ["a-clients", "a-root", "a-servers"]);
}

#[test]
fn renewal_goes_on_while_a_plan_awaits_approval_and_keeps_a_cas_key() {
    let lab = Lab::new("pki-renew");
    let documents = [
        document("Certificate", "ca", "isCA: true, commonName: ca, duration: 1h, renewBefore: 59m52s"),
        document("Certificate", "long", "issuer: NAME-ca, commonName: long"),
        document("Certificate", "short", "commonName: short, duration: 1h, renewBefore: 59m52s"),
    ];
    let package = with_certificates(lab.package("1.0.0"), &documents)
        .template("app", &consumer("app", "short"))
        .template("later", &config_map("later", "x"))
        .plan("deploy", &["pki", "app", "later"])
        .step("deploy", 2, "approval: 'May {{ .Name }} go on?'");
    lab.install(&package);
    lab.put("a", json!({}));
    lab.waiting("a", "May a go on?");
    assert_has(&lab.davit(&["plan", "preview", "--instance", "a"]).ok(), "ConfigMap/a-later");
    let [ca, long, short] = ["a-ca", "a-long", "a-short"].map(|name| lab.get("Secret", name)["data"].clone());
    let generation = lab.get("Deployment", "a-app").generation();

    let renewed = lab.until("Secret", "a-short", |secret| secret["data"]["tls.crt"] != short["tls.crt"]);
    assert_ne!(renewed["data"]["tls.key"], short["tls.key"]);
    lab.until("Deployment", "a-app", |app| app.generation() > generation);
    let renewed = lab.until("Secret", "a-ca", |secret| secret["data"]["tls.crt"] != ca["tls.crt"]);
    assert_eq!(renewed["data"]["tls.key"], ca["tls.key"]);
    let followed = lab.until("Secret", "a-long", |secret| secret["data"]["ca.crt"] != long["ca.crt"]);
    assert_eq!(followed["data"]["tls.crt"], long["tls.crt"]);
    assert!(admits(&lab, &saved(&lab, "a-ca", "tls.crt"), "a-long"));
    assert_eq!(lab.history("a"), ["deploy Running"]);
}

#[test]
fn a_refused_renewal_stalls_quietly() {
    let lab = Lab::new("pki-refused");
    let leaf = document("Certificate", "leaf", "commonName: leaf, duration: 1h, renewBefore: 59m55s");
    let package = with_certificates(lab.package("1.0.0"), &[leaf]).template("app", &consumer("app", "leaf"));
    lab.install(&package.plan("deploy", &["pki", "app"]));
    lab.put("a", json!({}));
    lab.until("Deployment", "a-app", |_| true);
    lab.kubectl(&["patch", "secret", "a-leaf", "-p", r#"{"immutable": true}"#]).ok();
    lab.stalled("a", "Secret/a-leaf: cannot be renewed");
    let ledger = || {
        lab.sync("a");
        lab.get("instance", "a").annotation("davit.dev/ledger").unwrap().to_owned()
    };
    assert_eq!(ledger(), ledger());
}

#[test]
fn a_cluster_resource_can_be_a_certificate() {
    let lab = Lab::new("pki-shared");
    let documents = [
        document(
            "Certificate",
            "leaf",
            "issuer: NAME-ca, commonName: leaf, duration: 1h, renewBefore: 59m55s",
        ),
        document("Certificate", "ca", "isCA: true, commonName: ca"),
    ];
    let documents = documents.concat().replace("metadata: {", "metadata: {namespace: pki-shared, ");
    let groups = json!({"groups": [{"name": "pki", "resources": ["pki.yaml"]}]});
    lab.install(
        &lab.package("1.0.0").alone().file("templates/pki.yaml", &documents).key("clusterResources", groups),
    );
    let first = lab.until("Secret", "pki-shared-leaf", |_| true);
    lab.until("Secret", "pki-shared-leaf", |secret| secret["data"] != first["data"]);
    assert!(admits(&lab, &saved(&lab, "pki-shared-ca", "tls.crt"), "pki-shared-leaf"));
    lab.kubectl(&["delete", "secret", "pki-shared-ca"]).ok();
    lab.condition("Operator", "pki-shared", "Stalled", "Secret/pki-shared-ca held data and is missing");
}

#[test]
fn a_faulty_document_is_refused_at_its_line() {
    let ca = document("Certificate", "ca", "isCA: true, commonName: ca");
    for (faulty, fault) in [
        (document("Certificate", "b", "commonName: b, dnsName: [c]"), "unknown field `dnsName`"),
        (document("certificate", "b", "commonName: b"), "the kind must be Certificate"),
        (document("Certificate", "b", "dnsNames: ['a b']"), "a b"),
        (document("Certificate", "b", &format!("commonName: {}", "x".repeat(65))), "64"),
        (document("Certificate", "b", "commonName: b, duration: 90d"), "duration must be"),
        (document("Certificate", "b", "commonName: b, duration: 1h, renewBefore: 2h"), "than renewBefore"),
        (
            document("Certificate", "b", "commonName: b, privateKey: {algorithm: DSA}"),
            "RSA, ECDSA or Ed25519",
        ),
        (document("Certificate", "b", "commonName: b, issuer: c, from: d"), "only one of"),
        (document("Certificate", "b", "commonName: b, issuer: NAME-b"), "its own Secret"),
        (document("TrustBundle", "b", "sources: [{certificate: c, bundle: d}]"), "either certificate"),
        (
            document("Kubeconfig", "b", "certificate: c, contexts: [{name: d, server: 'http://e'}]"),
            "https URL",
        ),
        (format!("---\n{}", consumer("app", "ca")), "would get the key of the CA in Secret/a-ca"),
    ] {
        let package = with_certificates(Package::new("faulty", "1.0.0"), &[ca.clone(), faulty])
            .plan("deploy", &["pki"]);
        let said = offline(&["render", package.path(), "--instance", "a"]).fails_with(fault);
        assert_has(&said, "templates/pki.yaml:7");
    }
}
