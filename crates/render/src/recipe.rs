//! What a Certificate task's Secret is to hold. Rendering writes it into an annotation, and the engine makes the data.

use std::net::IpAddr;

use davit_api::{Object, marks};
use davit_pki::{Algorithm, Encoding, KeyKind, Request, Subject};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
const SHORTEST: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "spec")]
pub enum Recipe {
    Certificate(Box<CertificateSpec>),
    TrustBundle(BundleSpec),
    Kubeconfig(KubeconfigSpec),
}

/// The keys are cert-manager's where it has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct CertificateSpec {
    #[serde(rename = "isCA")]
    pub is_ca: bool,
    common_name: String,
    subject: SubjectSpec,
    dns_names: Vec<String>,
    ip_addresses: Vec<String>,
    uris: Vec<String>,
    email_addresses: Vec<String>,
    usages: Vec<String>,
    duration: String,
    renew_before: String,
    private_key: KeySpec,
    pub issuer: String,
    pub issuer_ref: Option<IssuerRef>,
    pub from: String,
    pub initial_from: String,
    /// Whether a copy may have expired.
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct SubjectSpec {
    organizations: Vec<String>,
    organizational_units: Vec<String>,
    countries: Vec<String>,
    localities: Vec<String>,
    provinces: Vec<String>,
    street_addresses: Vec<String>,
    postal_codes: Vec<String>,
    serial_number: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct KeySpec {
    algorithm: String,
    size: Option<u32>,
    encoding: String,
    rotation_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IssuerRef {
    name: String,
    kind: String,
    group: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BundleSpec {
    pub key: String,
    pub sources: Vec<Anchor>,
    pub except: Vec<Anchor>,
}

/// Where trusted certificates come from: one of `certificate` and `bundle` names a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Anchor {
    pub certificate: String,
    pub bundle: String,
    pub key: String,
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubeconfigSpec {
    pub key: String,
    pub certificate: String,
    pub user: String,
    pub trust: Vec<Anchor>,
    pub contexts: Vec<Address>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Address {
    pub name: String,
    pub server: String,
    pub tls_server_name: String,
}

/// A certificate's spec, checked and with its defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub request: Request,
    pub key: KeyKind,
    pub encoding: Encoding,
    pub duration: SignedDuration,
    pub renew_before: SignedDuration,
}

impl Anchor {
    pub fn secret(&self) -> &str {
        if self.bundle.is_empty() { &self.certificate } else { &self.bundle }
    }
}

impl Recipe {
    pub fn of(object: &Value) -> Option<Self> {
        serde_json::from_str(object.annotation(marks::RECIPE)?).ok()
    }

    pub fn certificate(&self) -> Option<&CertificateSpec> {
        if let Self::Certificate(spec) = self { Some(spec) } else { None }
    }

    pub fn is_authority(&self) -> bool {
        self.certificate().is_some_and(|spec| spec.is_ca)
    }

    /// The names of the Secrets that its data follows.
    pub fn sources(&self) -> Vec<&str> {
        let mut names: Vec<&str> = match self {
            Self::Certificate(spec) => vec![&spec.issuer, &spec.from],
            Self::TrustBundle(spec) => spec.sources.iter().chain(&spec.except).map(Anchor::secret).collect(),
            Self::Kubeconfig(spec) => {
                spec.trust.iter().map(Anchor::secret).chain([&*spec.certificate]).collect()
            }
        };
        names.retain(|name| !name.is_empty());
        names
    }

    /// `name` is that of its own Secret.
    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        if self.sources().contains(&name) {
            return Err("it names its own Secret as a source".into());
        }
        let (anchors, key) = match self {
            Self::Certificate(spec) => return spec.order().map(drop),
            Self::TrustBundle(spec) if spec.sources.is_empty() => return Err("it needs sources".into()),
            Self::TrustBundle(spec) => ([&spec.sources[..], &spec.except].concat(), &spec.key),
            Self::Kubeconfig(spec) => {
                spec.check()?;
                (spec.trust.clone(), &spec.key)
            }
        };
        if !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(format!("{key:?} cannot be a key of a Secret"));
        }
        let is_clear =
            |a: &Anchor| if a.bundle.is_empty() { a.key.is_empty() } else { a.certificate.is_empty() };
        match anchors.iter().all(|anchor| is_clear(anchor) && !anchor.secret().is_empty()) {
            true => Ok(()),
            false => Err("each source needs either certificate, or bundle and perhaps key".into()),
        }
    }
}

impl KubeconfigSpec {
    fn check(&self) -> Result<(), String> {
        if self.certificate.is_empty() || self.contexts.is_empty() {
            return Err("it needs a certificate and a context".into());
        }
        for (at, Address { name, server, .. }) in self.contexts.iter().enumerate() {
            if name.is_empty() || self.contexts[..at].iter().any(|other| other.name == *name) {
                return Err("each context needs a name of its own".into());
            }
            let host = server.strip_prefix("https://").and_then(|rest| rest.split('/').next());
            if host.is_none_or(str::is_empty) || server.contains(char::is_whitespace) {
                return Err(format!("the server of the context {name} must be an https URL, not {server:?}"));
            }
        }
        Ok(())
    }
}

fn duration(key: &str, text: &str, default: SignedDuration) -> Result<SignedDuration, String> {
    match text.parse::<SignedDuration>() {
        _ if text.is_empty() => Ok(default),
        Ok(duration) if duration.is_positive() && duration <= YEAR * 300 => {
            Ok(SignedDuration::from_secs(duration.as_secs()))
        }
        _ => Err(format!("{key} must be a duration such as 720h, not {text:?}")),
    }
}

impl CertificateSpec {
    /// Whether its key is data, which is never replaced unasked.
    pub fn keeps_key(&self) -> bool {
        self.is_ca || self.private_key.rotation_policy == "Never"
    }

    pub fn order(&self) -> Result<Order, String> {
        let ways = [!self.issuer.is_empty(), self.issuer_ref.is_some(), !self.from.is_empty()];
        if ways.into_iter().filter(|given| *given).count() > 1 {
            return Err("it may have only one of issuer, issuerRef and from".into());
        }
        if !self.initial_from.is_empty() && (ways[1] || ways[2]) {
            return Err("initialFrom goes with neither issuerRef nor from".into());
        }
        if self.optional && !ways[2] {
            return Err("optional goes with from".into());
        }
        if self.issuer_ref.as_ref().is_some_and(|issuer| issuer.name.is_empty()) {
            return Err("issuerRef needs a name".into());
        }
        let lifetime = duration("duration", &self.duration, if self.is_ca { YEAR * 10 } else { YEAR })?;
        let renew_before = duration("renewBefore", &self.renew_before, lifetime / 3)?;
        if lifetime < SHORTEST || renew_before > lifetime - SHORTEST / 2 {
            return Err(format!(
                "duration must be at least {SHORTEST:#}, and some seconds longer than renewBefore"
            ));
        }
        let KeySpec { algorithm, size, encoding, rotation_policy } = &self.private_key;
        let algorithm = match algorithm.as_str() {
            "RSA" => Algorithm::Rsa,
            "" | "ECDSA" => Algorithm::Ecdsa,
            "Ed25519" => Algorithm::Ed25519,
            other => {
                return Err(format!("privateKey.algorithm must be RSA, ECDSA or Ed25519, not {other:?}"));
            }
        };
        let encoding = match encoding.as_str() {
            "" | "PKCS1" => Encoding::Pkcs1,
            "PKCS8" => Encoding::Pkcs8,
            other => return Err(format!("privateKey.encoding must be PKCS1 or PKCS8, not {other:?}")),
        };
        if !["", "Always", "Never"].contains(&rotation_policy.as_str()) {
            return Err(format!(
                "privateKey.rotationPolicy must be Always or Never, not {rotation_policy:?}"
            ));
        }
        let key = KeyKind::new(algorithm, *size).map_err(|error| format!("privateKey: {error}"))?;
        Ok(Order { request: self.request()?, key, encoding, duration: lifetime, renew_before })
    }

    fn request(&self) -> Result<Request, String> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let subject = self.subject.clone();
        let mut request = Request {
            subject: Subject {
                common_name: given(&self.common_name),
                serial_number: given(&subject.serial_number),
                organizations: subject.organizations,
                organizational_units: subject.organizational_units,
                countries: subject.countries,
                localities: subject.localities,
                provinces: subject.provinces,
                street_addresses: subject.street_addresses,
                postal_codes: subject.postal_codes,
            },
            uris: self.uris.clone(),
            email_addresses: self.email_addresses.clone(),
            is_ca: self.is_ca,
            ..Request::default()
        };
        for usage in &self.usages {
            request.usages.push(usage.parse().map_err(|error| format!("usages: {error}"))?);
        }
        for (at, name) in self.dns_names.iter().chain(&self.ip_addresses).enumerate() {
            match name.trim_matches(['[', ']']).parse::<IpAddr>() {
                Ok(address) if !request.ip_addresses.contains(&address) => request.ip_addresses.push(address),
                Err(_) if at >= self.dns_names.len() => return Err(format!("{name:?} is not an IP address")),
                Err(_) if !request.dns_names.contains(name) => request.dns_names.push(name.clone()),
                _ => {}
            }
        }
        // A copy says for itself who it is.
        let is_copy = !self.from.is_empty() || !self.initial_from.is_empty() && self.is_ca;
        if !is_copy || !request.subject.is_empty() {
            request.check().map_err(|error| error.to_string())?;
        }
        Ok(request)
    }
}
