//! Keys, certificates and tokens, made and read by a program that shares no code with Davit.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use base64::prelude::*;

use crate::support::*;

fn openssl(arguments: &[&str], files: &[(&str, &str)]) -> Vec<u8> {
    let dir = scratch();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    let mut command = Command::new("openssl");
    command.args(arguments).current_dir(&dir).env("OPENSSL_CONF", "/dev/null").stdin(Stdio::null());
    let output = command.output().expect("the tests of packages/kcp need the program openssl");
    assert!(output.status.success(), "openssl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// As [`openssl`], but once for each question.
fn remembered(topic: &str, arguments: &[&str], files: &[(&str, &str)]) -> String {
    static ANSWERS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let answer = answers.entry(format!("{topic} {arguments:?} {files:?}"));
    answer.or_insert_with(|| String::from_utf8(openssl(arguments, files)).unwrap()).clone()
}

/// The key of this name, in PKCS#1 or SEC 1 as cert-manager writes them. RSA is slow to make, so only CAs and
/// service accounts have it.
pub fn key(name: &str) -> String {
    let arguments: &[&str] = match name {
        "root-client-ca" => &["genrsa", "-traditional", "4096"],
        _ if name.ends_with("-ca") || name.ends_with("-service-account") => {
            &["genrsa", "-traditional", "2048"]
        }
        _ => &["ecparam", "-genkey", "-noout", "-name", "prime256v1"],
    };
    remembered(name, arguments, &[])
}

/// The three keys of a `kubernetes.io/tls` Secret.
#[derive(Clone)]
pub struct Pair {
    /// Up to, and without, a self-signed root. Such a root has itself.
    pub chain: String,
    pub key: String,
    /// The top of the chain.
    pub top: String,
}

impl Pair {
    /// Does what cert-manager does for a Certificate with this spec. With no issuer it is self-signed.
    pub fn mint(spec: &Value, issuer: Option<&Pair>) -> Self {
        let key = key(spec.text(&["secretName"]));
        let (subject, days) = (subject(spec), days(spec).to_string());
        let mut arguments = vec!["req", "-new", "-x509", "-key", "key", "-subj", &subject, "-days", &days];
        let mut files = vec![("key", key.as_str())];
        if let Some(issuer) = issuer {
            arguments.extend(["-CA", "issuer", "-CAkey", "issuer-key"]);
            files.extend([("issuer", issuer.chain.as_str()), ("issuer-key", &issuer.key)]);
        }
        let extensions = extensions(spec, issuer.is_some());
        arguments.extend(extensions.iter().flat_map(|extension| ["-addext", extension]));
        let own = remembered("", &arguments, &files);
        match issuer {
            None => Self { chain: own.clone(), key, top: own },
            Some(issuer) if issuer.chain == issuer.top => Self { chain: own, key, top: issuer.top.clone() },
            Some(issuer) => Self { chain: own + &issuer.chain, key, top: issuer.top.clone() },
        }
    }

    /// A CA of this name.
    pub fn authority(name: &str, issuer: Option<&Pair>) -> Self {
        Self::mint(
            &json!({"secretName": name, "commonName": name, "isCA": true, "duration": "87600h"}),
            issuer,
        )
    }

    /// A CA of this name that ended yesterday. Its issuer is self-signed.
    pub fn expired(name: &str, issuer: &Pair) -> Self {
        let own = Self::authority(name, None);
        let arguments = ["x509", "-in", "own", "-CA", "issuer", "-CAkey", "issuer-key", "-days", "-1"];
        let files = [("own", own.chain.as_str()), ("issuer", &issuer.chain), ("issuer-key", &issuer.key)];
        Self { chain: remembered("", &arguments, &files), top: issuer.top.clone(), ..own }
    }

    pub fn secret(&self, name: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": self.chain, "tls.key": self.key, "ca.crt": self.top},
        })
    }
}

/// Go puts all organisations in one relative name.
fn subject(spec: &Value) -> String {
    let groups =
        spec.items(&["subject", "organizations"]).iter().map(|group| format!("O={}", group.text(&[])));
    let name = spec["commonName"].as_str().map(|name| format!("CN={name}"));
    let parts = [groups.collect::<Vec<_>>().join("+"), name.unwrap_or_default()];
    format!("/{}", parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}

fn days(spec: &Value) -> u32 {
    spec.text(&["duration"]).split('h').next().unwrap().parse().unwrap_or(8760) / 24
}

fn extensions(spec: &Value, issued: bool) -> Vec<String> {
    let mut extensions = Vec::new();
    if spec["isCA"] == true {
        extensions.push("basicConstraints=critical,CA:TRUE".into());
        extensions.push("keyUsage=critical,digitalSignature,keyEncipherment,keyCertSign".into());
        extensions.push("subjectKeyIdentifier=hash".into());
    } else {
        extensions.push("basicConstraints=critical,CA:FALSE".into());
    }
    if issued {
        extensions.push("authorityKeyIdentifier=keyid".into());
    }
    let basic = [("digital signature", "digitalSignature"), ("key encipherment", "keyEncipherment")];
    let extended = [("server auth", "serverAuth"), ("client auth", "clientAuth")];
    let used = |known: [(&str, &str); 2]| -> Vec<String> {
        let used = known.into_iter().filter(|(usage, _)| spec.items(&["usages"]).contains(&json!(usage)));
        used.map(|(_, word)| word.into()).collect()
    };
    let names = spec.items(&["dnsNames"]).iter().map(|name| format!("DNS:{}", name.text(&[]))).collect();
    for (start, items) in [
        ("keyUsage=critical,", used(basic)),
        ("extendedKeyUsage=", used(extended)),
        ("subjectAltName=critical,", names),
    ] {
        if !items.is_empty() {
            extensions.push(format!("{start}{}", items.join(",")));
        }
    }
    extensions
}

/// A token of the kind that is kept in a Secret, for the account `default/robot`.
pub fn token(key: &str) -> String {
    let claims = json!({
        "iss": "kubernetes/serviceaccount",
        "sub": "system:serviceaccount:default:robot",
        "kubernetes.io/serviceaccount/namespace": "default",
        "kubernetes.io/serviceaccount/secret.name": "robot-token",
        "kubernetes.io/serviceaccount/service-account.name": "robot",
        "kubernetes.io/serviceaccount/service-account.uid": "1",
    });
    let is_elliptic = key.contains("BEGIN EC PRIVATE KEY");
    let body = [json!({"alg": if is_elliptic { "ES256" } else { "RS256" }}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let body = body.join(".");
    let mut signature =
        openssl(&["dgst", "-sha256", "-sign", "key", "body"], &[("key", key), ("body", &body)]);
    if is_elliptic {
        // A token has the two numbers of this DER sequence at 32 bytes each.
        let (r, rest) = signature[4..].split_at(signature[3].into());
        signature = [r, &rest[2..]].map(|n| [&[0; 32], n].concat().split_off(n.len())).concat();
    }
    format!("{body}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// The DER of each PEM block whose label ends so.
pub fn blocks(text: &str, label: &str) -> Vec<Vec<u8>> {
    let all = pem::parse_many(text).unwrap_or_default();
    all.into_iter().filter(|block| block.tag().ends_with(label)).map(pem::Pem::into_contents).collect()
}

/// What openssl says of the first certificate.
fn describe(chain: &str) -> String {
    let arguments = ["x509", "-in", "chain", "-noout", "-ext", "basicConstraints,subjectAltName"];
    remembered("", &arguments, &[("chain", chain)])
}

pub fn is_authority(chain: &str) -> bool {
    describe(chain).contains("CA:TRUE")
}

/// Such as `DNS:localhost` and `IP Address:127.0.0.1`.
pub fn alternative_names(chain: &str) -> Vec<String> {
    let text = describe(chain);
    let line = text.lines().skip_while(|line| !line.contains("Alternative Name")).nth(1);
    line.unwrap_or_default().trim().split(", ").map(String::from).collect()
}

/// The same for one key in any encoding.
pub fn public_key(private: &str) -> String {
    remembered("", &["pkey", "-in", "key", "-pubout"], &[("key", private)])
}
