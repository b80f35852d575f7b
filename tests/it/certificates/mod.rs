//! The Certificate task. OpenSSL judges what it makes.

mod delegated;
mod existing;
mod issuing;
mod rotation;

use std::process::Command;

use base64::prelude::*;

use crate::support::*;

/// `NAME` in `spec` stands for the instance's name.
fn document(kind: &str, suffix: &str, spec: &str) -> String {
    format!("---\napiVersion: davit.dev/v1\nkind: {kind}\nmetadata: {{name: \"NAME-{suffix}\"}}\nspec: {{{spec}}}\n")
        .replace("NAME", "{{ .Name }}")
}

fn with_certificates(package: Package, documents: &[String]) -> Package {
    package.typed().file("templates/pki.yaml", &documents.concat()).task(
        "pki",
        "Certificate",
        json!({"resources": ["pki.yaml"]}),
    )
}

/// `<instance>-<suffix>`, whose pods mount the Secret `<instance>-<secret>`.
fn consumer(suffix: &str, secret: &str) -> String {
    deployment(
        suffix,
        "ok",
        "",
        &format!("volumes: [{{name: v, secret: {{secretName: \"{{{{ .Name }}}}-{secret}\"}}}}]"),
    )
}

fn data(lab: &Lab, secret: &str, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(lab.get("Secret", secret).text(&["data", key])).unwrap())
        .unwrap()
}

/// The path of a file that holds this key of a Secret.
fn saved(lab: &Lab, secret: &str, key: &str) -> String {
    lab.file(&format!("{secret}.{key}"), &data(lab, secret, key))
}

fn openssl(line: &str) -> Ran {
    run(Command::new("openssl").args(line.split(' ')))
}

/// Whether the certificates in the file `trust` admit this Secret's certificate, with its chain.
fn admits(lab: &Lab, trust: &str, secret: &str) -> bool {
    let chain = saved(lab, secret, "tls.crt");
    openssl(&format!(
        "verify -partial_chain -no-CApath -no-CAstore -CAfile {trust} -untrusted {chain} {chain}"
    ))
    .success
}

fn described(lab: &Lab, secret: &str) -> String {
    openssl(&format!("x509 -noout -text -in {}", saved(lab, secret, "tls.crt"))).ok()
}

/// A self-signed CA's certificate and key. It is valid from now for so many days.
fn foreign_ca(lab: &Lab, name: &str, days: i32) -> (String, String) {
    let [crt, key, csr] = ["crt", "key", "csr"].map(|end| lab.file(&format!("{name}.{end}"), ""));
    let extensions = lab.file("extensions", "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign\n");
    openssl(&format!("req -new -newkey rsa:2048 -nodes -subj /CN={name} -keyout {key} -out {csr}")).ok();
    openssl(&format!("x509 -req -in {csr} -signkey {key} -days {days} -extfile {extensions} -out {crt}"))
        .ok();
    (std::fs::read_to_string(crt).unwrap(), std::fs::read_to_string(key).unwrap())
}

fn put_pair(lab: &Lab, name: &str, (crt, key): (&str, &str)) {
    let data = json!({"tls.crt": BASE64_STANDARD.encode(crt), "tls.key": BASE64_STANDARD.encode(key)});
    let metadata = json!({"name": name, "namespace": lab.name});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "data": data});
    runtime().block_on(lab.client().apply(&secret)).unwrap();
}
