//! CAs that Davit did not make.

use super::*;

#[test]
fn an_existing_ca_is_used_byte_for_byte_or_refused_by_name() {
    let lab = Lab::new("pki-existing");
    let documents = [
        document("Certificate", "copy", "isCA: true, from: given"),
        document("Certificate", "seeded", "isCA: true, initialFrom: given, renewBefore: 24h"),
        document("Certificate", "direct", "issuer: given, commonName: direct"),
        document("Certificate", "leaf", "issuer: NAME-seeded, commonName: leaf"),
    ];
    lab.install(&with_certificates(lab.package("1.0.0"), &documents).plan("deploy", &["pki"]));
    let ((crt, key), other, expired) =
        (foreign_ca(&lab, "given", 30), foreign_ca(&lab, "other", 30), foreign_ca(&lab, "expired", -1));
    lab.put("a", json!({}));
    lab.stalled("a", "Secret/given, which is missing");
    put_pair(&lab, "given", (&crt, &other.1));
    lab.stalled("a", "Secret/given cannot be used: the private key does not match");
    put_pair(&lab, "given", (&expired.0, &expired.1));
    lab.stalled("a", "Secret/given cannot be used: the certificate expired");
    assert_eq!(lab.list("Secret", "a-"), [] as [Value; 0]);

    let crt = format!("# As the security team sent it\r\n{}", crt.replace('\n', "\r\n"));
    put_pair(&lab, "given", (&crt, &key));
    lab.ready("a");
    let version = lab.get("Secret", "given").resource_version().to_owned();
    for copy in ["a-copy", "a-seeded"] {
        assert_eq!((data(&lab, copy, "tls.crt"), data(&lab, copy, "tls.key")), (crt.clone(), key.clone()));
    }
    let trust = lab.file("trust", &crt);
    assert!(admits(&lab, &trust, "a-leaf") && admits(&lab, &trust, "a-direct"));
    lab.sync("a");
    assert_eq!(lab.get("Secret", "given").resource_version(), version);

    put_pair(&lab, "given", (&other.0, &other.1));
    lab.stalled("a", "Secret/given held data, and another has taken its place");
    assert!(admits(&lab, &trust, "a-direct"));
    lab.mark("instance", "a", "recreate", "Secret/given@1");
    lab.until("Secret", "a-direct", |secret| secret["data"]["ca.crt"] == BASE64_STANDARD.encode(&other.0));
    lab.stalled("a", "Secret/a-copy: its source Secret/given has another key");
    lab.mark("instance", "a", "recreate", "Secret/a-copy@1");
    lab.ready("a");
    assert_eq!((data(&lab, "a-copy", "tls.crt"), data(&lab, "a-seeded", "tls.crt")), (other.0, crt));
}

#[test]
fn an_intermediate_keeps_its_chain_and_no_pod_gets_its_key() {
    let lab = Lab::new("pki-guarded");
    let documents = [
        document("Certificate", "ca", "isCA: true, initialFrom: given"),
        document("Certificate", "direct", "issuer: given, commonName: direct"),
        document("Certificate", "own", "from: {{ .Params.own }}"),
    ];
    let package = with_certificates(lab.package("1.0.0"), &documents)
        .parameter("name: own, default: given")
        .parameter("name: mounted, default: given")
        .template("app", &consumer("app", "X").replace("{{ .Name }}-X", "{{ .Params.mounted }}"))
        .plan("deploy", &["pki", "app"]);
    lab.install(&package);
    foreign_ca(&lab, "root", 30);
    let (_, key) = foreign_ca(&lab, "given", 30);
    let folder = lab.file("host.crt", "").replace("host.crt", "");
    let signed = format!("x509 -req -in {folder}given.csr -CA {folder}root.crt -CAkey {folder}root.key");
    let crt = openssl(&format!("{signed} -days 30 -extfile {folder}extensions")).ok();
    put_pair(&lab, "given", (&crt, &key));
    // By OpenSSL's default this calls itself a CA.
    let host = format!("req -x509 -key {folder}root.key -subj /CN=host -addext subjectAltName=DNS:host");
    put_pair(&lab, "host", (&openssl(&host).ok(), &std::fs::read_to_string(folder + "root.key").unwrap()));

    lab.put("a", json!({}));
    lab.stalled("a", "Secret/given cannot be used: it holds a CA, so its copy needs isCA");
    lab.put("a", json!({"own": "host"}));
    lab.stalled("a", "its pods would get the key of the CA in Secret/given");
    lab.put("a", json!({"own": "host", "mounted": "a-own"}));
    let ready = lab.ready("a");
    // It is well within the third of ten years in which a CA is renewed.
    assert_eq!(data(&lab, "a-ca", "tls.crt"), crt);
    assert_eq!(ready["status"]["certificates"][0]["renewAt"], Value::Null);
}
