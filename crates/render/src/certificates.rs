//! From the documents of a Certificate task to the objects that the server gets.

use davit_api::{API_VERSION, Object, marks};
use davit_pki::{Algorithm, Encoding};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kinds;
use crate::recipe::{CertificateSpec, Recipe};

pub const CERT_MANAGER: (&str, &str) = ("cert-manager.io", "Certificate");

pub(crate) fn is_document(object: &Value) -> bool {
    object["apiVersion"] == API_VERSION
        && ["Certificate", "TrustBundle", "Kubeconfig"].contains(&object.text(&["kind"]))
}

/// In a Certificate task, any other kind of Davit's is a slip.
pub(crate) fn check_kind(object: &Value) -> Result<(), String> {
    if object["apiVersion"] == API_VERSION && !is_document(object) {
        return Err(format!("{}: the kind must be Certificate, TrustBundle or Kubeconfig", object.key()));
    }
    Ok(())
}

/// Drops what says no more than its absence would.
fn trim(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|_, value| {
            trim(value);
            ![json!(null), json!(""), json!(false), json!([]), json!({})].contains(value)
        }),
        Value::Array(items) => items.iter_mut().for_each(trim),
        _ => {}
    }
}

/// Turns a document into a Secret without data, or into a cert-manager Certificate. One that is only to be deleted
/// need not be whole.
pub(crate) fn convert(document: &mut Value, is_wanted: bool) -> Result<(), String> {
    let title = document.key().to_string();
    let mut keys = document.as_object().into_iter().flat_map(|map| map.keys());
    if let Some(key) = keys.find(|key| !["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str())) {
        return Err(format!("{title}: {key} is not a key of it; it has metadata and spec"));
    }
    let mut spec = document.unset(&["spec"]).unwrap_or_else(|| json!({}));
    trim(&mut spec);
    let written = json!({"kind": document["kind"], "spec": spec});
    let recipe = Recipe::deserialize(&written).map_err(|error| format!("{title}: spec: {error}"))?;
    if is_wanted {
        recipe.check(document.name()).map_err(|fault| format!("{title}: {fault}"))?;
    }
    document.annotate(marks::RECIPE, written.to_string());
    match recipe.certificate() {
        Some(certificate) if certificate.issuer_ref.is_some() => {
            document.set(&["apiVersion"], "cert-manager.io/v1");
            if is_wanted {
                delegate(document, certificate, spec).map_err(|fault| format!("{title}: {fault}"))?;
            }
        }
        certificate => {
            document.set(&["apiVersion"], "v1");
            document.set(&["kind"], "Secret");
            document.set(&["type"], if certificate.is_some() { "kubernetes.io/tls" } else { "Opaque" });
        }
    }
    Ok(())
}

/// Spells out Davit's defaults, which are not cert-manager's.
fn delegate(object: &mut Value, certificate: &CertificateSpec, mut spec: Value) -> Result<(), String> {
    let order = certificate.order()?;
    for (key, duration) in [("duration", order.duration), ("renewBefore", order.renew_before)] {
        let seconds = duration.as_secs();
        spec.set(&[key], format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    let (algorithm, size) = match order.key.algorithm() {
        Algorithm::Rsa => ("RSA", Some(order.key.size())),
        Algorithm::Ecdsa => ("ECDSA", Some(order.key.size())),
        Algorithm::Ed25519 => ("Ed25519", None),
    };
    let key = json!({
        "algorithm": algorithm,
        "size": size,
        "encoding": if order.encoding == Encoding::Pkcs8 { "PKCS8" } else { "PKCS1" },
        "rotationPolicy": if certificate.keeps_key() { "Never" } else { "Always" },
    });
    spec.set(&["privateKey"], key);
    spec.set(&["secretName"], object.name());
    spec.set(&["dnsNames"], order.request.dns_names);
    spec.set(&["ipAddresses"], json!(order.request.ip_addresses));
    for section in ["labels", "annotations"] {
        let mut marks = object["metadata"][section].as_object().cloned().unwrap_or_default();
        marks.retain(|key, _| !key.starts_with("davit.dev/"));
        spec.set(&["secretTemplate", section], marks);
    }
    trim(&mut spec);
    object.set(&["spec"], spec);
    if certificate.keeps_key() {
        // cert-manager can be set to delete the Secret with the Certificate.
        object.annotate(marks::KEEP, "true");
    }
    Ok(())
}

/// The names of the Secrets whose private keys the pods of this object could read.
pub fn exposed_secrets(object: &Value) -> Vec<&str> {
    let pod = match kinds::pod_template(object.type_name()) {
        Some(path) => &object.at(path)["spec"],
        None if object.type_name() == ("", "Pod") => &object["spec"],
        None => return Vec::new(),
    };
    let mut uses = Vec::new();
    for volume in pod.items(&["volumes"]) {
        uses.extend(
            volume.items(&["projected", "sources"]).iter().chain([volume]).map(|holder| &holder["secret"]),
        );
    }
    for container in pod.items(&["initContainers"]).iter().chain(pod.items(&["containers"])) {
        uses.extend(container.items(&["env"]).iter().map(|variable| &variable["valueFrom"]["secretKeyRef"]));
        uses.extend(container.items(&["envFrom"]).iter().map(|all| &all["secretRef"]));
    }
    uses.retain(|used| {
        let mut keys =
            used.items(&["items"]).iter().chain([*used]).filter_map(|item| item["key"].as_str()).peekable();
        keys.peek().is_none() || keys.any(|key| key.ends_with(".key"))
    });
    uses.into_iter().filter_map(|used| used["name"].as_str().or(used["secretName"].as_str())).collect()
}

pub fn exposure(secret: &str) -> String {
    format!(
        "its pods would get the key of the CA in Secret/{secret}; give them a TrustBundle, or only its tls.crt"
    )
}
