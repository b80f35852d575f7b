//! `issuerRef`. The test plays cert-manager's part.

use super::*;

const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: certificates.cert-manager.io},
  spec: {group: cert-manager.io, scope: Namespaced, names: {kind: Certificate, plural: certificates},
    versions: [{name: v1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";
const CERTIFICATE: &str = "certificates.cert-manager.io/a-ca";

#[test]
fn cert_manager_is_awaited_and_may_not_replace_a_ca() {
    let lab = Lab::new("pki-delegated");
    let issuer = "{{ with .Params.issuer }}issuerRef: {name: {{ . }}, kind: ClusterIssuer}{{ end }}";
    let documents = [
        document("Certificate", "ca", &format!("isCA: true, commonName: ca, renewBefore: 24h, {issuer}")),
        document("Certificate", "leaf", "issuer: NAME-ca, commonName: leaf"),
    ];
    let package = with_certificates(lab.package("1.0.0"), &documents).parameter("name: issuer, default: ''");
    lab.install(&package.plan("deploy", &["pki"]));
    lab.put("a", json!({"issuer": "corporate"}));
    lab.stalled("a", "the cluster does not serve Certificate in cert-manager.io/v1");
    lab.apply(
        &CRD.replace("ertificates", "ertificaterequests").replace("Certificate,", "CertificateRequest,"),
    )
    .ok();
    lab.apply(CRD).ok();
    lab.waiting("a", "Certificate/a-ca: cert-manager has yet to issue it");
    let spec = &lab.kubectl(&["get", CERTIFICATE, "-o", "json"]).json()["spec"];
    assert_eq!((&spec["secretName"], &spec["issuerRef"]["name"]), (&json!("a-ca"), &json!("corporate")));
    assert_eq!(
        (&spec["duration"], &spec["privateKey"]["rotationPolicy"]),
        (&json!("87600h0m0s"), &json!("Never"))
    );

    let (first, second) = (foreign_ca(&lab, "first", 30), foreign_ca(&lab, "second", 30));
    put_pair(&lab, "a-ca", (&first.0, &first.1));
    lab.kubectl(&["annotate", "secret", "a-ca", "cert-manager.io/certificate-name=a-ca"]).ok();
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}).to_string();
    lab.kubectl(&["patch", CERTIFICATE, "--type=merge", "-p", &ready]).ok();
    let status = &lab.ready("a")["status"];
    assert_eq!(
        (&status["certificates"][0]["name"], &status["certificates"][0]["renewAt"]),
        (&json!("a-ca"), &Value::Null)
    );
    let trust = lab.file("trust", &first.0);
    assert!(admits(&lab, &trust, "a-leaf"));

    put_pair(&lab, "a-ca", (&second.0, &second.1));
    lab.stalled("a", "Secret/a-ca held data, and another has taken its place");
    assert!(admits(&lab, &trust, "a-leaf"));
    put_pair(&lab, "a-ca", (&first.0, &first.1));
    lab.ready("a");

    // Davit takes the CA over with its key, and leaves no request in the way of a later Certificate.
    for name in ["a-ca", "a-ca-2"] {
        let request = format!(
            "{{apiVersion: cert-manager.io/v1, kind: CertificateRequest,
              metadata: {{name: {name}-1, annotations: {{cert-manager.io/certificate-name: {name}}}}}}}"
        );
        lab.apply(&request).ok();
    }
    lab.put("a", json!({"issuer": ""}));
    lab.ready("a");
    lab.kubectl(&["get", CERTIFICATE]).fails_with("not found");
    let requests = lab.kubectl(&["get", "certificaterequests", "-o", "jsonpath={.items[*].metadata.name}"]);
    assert_eq!(requests.ok(), "a-ca-2-1");
    // And once more, now that the Secret has Davit's mark.
    lab.put("a", json!({"issuer": "corporate"}));
    lab.waiting("a", "Certificate/a-ca: cert-manager has yet to issue it");
    lab.kubectl(&["patch", CERTIFICATE, "--type=merge", "-p", &ready]).ok();
    lab.ready("a");
    lab.put("a", json!({"issuer": ""}));
    lab.ready("a");
    lab.kubectl(&["get", CERTIFICATE]).fails_with("not found");
    assert_eq!((data(&lab, "a-ca", "tls.crt"), data(&lab, "a-ca", "tls.key")), first);
}
