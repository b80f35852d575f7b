//! The serving certificate, as its Secret holds it, and when it is to be replaced. Nothing here reads a clock.
//!
//! Each certificate has an authority of its own, whose key is dropped once it has signed. So every renewal
//! is the same: the API server is told to trust both authorities, and only then is the new certificate served.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use davit_api::Object;
use jiff::{SignedDuration, Timestamp};
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore, ServerConfig};
use serde_json::{Value, json};

const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
const RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How far the API server's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_hours(1);
/// How long earlier authorities stay trusted, as another replica may still serve their certificates.
const OVERLAP: SignedDuration = SignedDuration::from_hours(1);

type Der = CertificateDer<'static>;

/// A certificate that is fit to be served.
#[derive(Clone, Debug)]
pub(super) struct Certificate {
    leaf: Der,
    authority: Der,
    /// The other authorities in its Secret.
    earlier: Vec<Der>,
    expires: Timestamp,
    pub tls: Arc<ServerConfig>,
}

/// Why a new certificate is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Due {
    Missing,
    Garbled,
    OtherHost,
    Expiring,
}

impl Due {
    pub fn why(self) -> &'static str {
        match self {
            Self::Missing => "there was none",
            Self::Garbled => "the stored one cannot be used",
            Self::OtherHost => "the stored one is for another host",
            Self::Expiring => "the stored one is due for renewal",
        }
    }
}

fn entry(secret: &Value, key: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.text(&["data", key])).unwrap_or_default()
}

fn certificates(secret: &Value, key: &str) -> Vec<Der> {
    Der::pem_slice_iter(&entry(secret, key)).map_while(Result::ok).collect()
}

/// PEM, in base64, with each certificate once.
fn encode<'a>(certificates: impl IntoIterator<Item = &'a Der>) -> String {
    let mut blocks = Vec::new();
    for block in certificates.into_iter().map(|der| Pem::new("CERTIFICATE", der.to_vec())) {
        if !blocks.contains(&block) {
            blocks.push(block);
        }
    }
    BASE64_STANDARD
        .encode(pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)))
}

fn verify(leaf: &ParsedCertificate, authority: &Der, at: Timestamp) -> Result<(), rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add(authority.clone())?;
    let at = UnixTime::since_unix_epoch(Duration::from_secs(at.as_second().try_into().unwrap_or_default()));
    let algorithms = default_provider().signature_verification_algorithms.all;
    verify_server_cert_signed_by_trust_anchor(leaf, &roots, &[], at, algorithms)
}

/// When it expires. The verifier tells that only of a certificate that has.
fn expiry(leaf: &ParsedCertificate, authority: &Der) -> Timestamp {
    match verify(leaf, authority, Timestamp::MAX) {
        Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { not_after, .. })) => {
            let second = not_after.as_secs().try_into().ok();
            second.and_then(|second| Timestamp::from_second(second).ok()).unwrap_or(Timestamp::MAX)
        }
        _ => Timestamp::MAX,
    }
}

/// The Secret's certificate, if it is good for this host and for a while yet.
pub(super) fn appraise(secret: Option<&Value>, host: &str, now: Timestamp) -> Result<Certificate, Due> {
    let secret = secret.ok_or(Due::Missing)?;
    let leaf = certificates(secret, "tls.crt").into_iter().next().ok_or(Due::Garbled)?;
    let key = PrivateKeyDer::from_pem_slice(&entry(secret, "tls.key")).map_err(|_| Due::Garbled)?;
    let tls = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![leaf.clone()], key))
        .map_err(|_| Due::Garbled)?;

    let parsed = ParsedCertificate::try_from(&leaf).map_err(|_| Due::Garbled)?;
    let mut earlier = certificates(secret, "ca.crt");
    let expires = earlier.first().map(|any| expiry(&parsed, any)).ok_or(Due::Garbled)?;
    if now >= expires - RENEW_BEFORE {
        return Err(Due::Expiring);
    }
    let signer = earlier.iter().position(|authority| verify(&parsed, authority, now).is_ok());
    let authority = earlier.remove(signer.ok_or(Due::Garbled)?);
    if !ServerName::try_from(host).is_ok_and(|name| verify_server_name(&parsed, &name).is_ok()) {
        return Err(Due::OtherHost);
    }
    Ok(Certificate { leaf, authority, earlier, expires, tls: Arc::new(tls) })
}

/// The `data` of a Secret with a new certificate. It keeps the authorities that may still be in use.
pub(super) fn issue(
    replaced: Option<&Value>,
    served: Option<&Certificate>,
    host: &str,
    now: Timestamp,
) -> Result<Value, rcgen::Error> {
    let params = |name: String, hosts: &[String]| {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before = SystemTime::from(now - SKEW).into();
        params.not_after = SystemTime::from(now + LIFETIME).into();
        Ok::<_, rcgen::Error>(params)
    };
    let (mut signer, signing_key) =
        (params(format!("Davit webhook CA {now:.0}"), &[])?, KeyPair::generate()?);
    signer.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    signer.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = signer.self_signed(&signing_key)?;

    let (mut leaf, key) = (params("Davit webhook".into(), &[host.into()])?, KeyPair::generate()?);
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, &Issuer::new(signer, signing_key))?;

    let stored = replaced.and_then(|secret| certificates(secret, "ca.crt").into_iter().next());
    let earlier = served.map(|served| &served.authority).into_iter().chain(&stored);
    Ok(json!({
        "ca.crt": encode([authority.der()].into_iter().chain(earlier)),
        "tls.crt": encode([leaf.der()]),
        "tls.key": BASE64_STANDARD.encode(key.serialize_pem()),
    }))
}

impl Certificate {
    pub fn is(&self, other: &Self) -> bool {
        self.leaf == other.leaf
    }

    fn overlap_ends(&self) -> Timestamp {
        self.expires - LIFETIME + OVERLAP
    }

    /// The `caBundle` that covers it, and whatever is served until it takes over.
    pub fn bundle(&self, served: Option<&Self>, now: Timestamp) -> String {
        let earlier = self.earlier.iter().filter(|_| now < self.overlap_ends());
        encode([&self.authority].into_iter().chain(earlier).chain(served.map(|served| &served.authority)))
    }

    /// Whether the API server would accept it with this `caBundle`.
    pub fn is_covered_by(&self, bundle: &str) -> bool {
        let text = BASE64_STANDARD.decode(bundle).unwrap_or_default();
        Der::pem_slice_iter(&text).map_while(Result::ok).any(|trusted| trusted == self.authority)
    }

    /// When time alone will next change its bundle, or make it due.
    pub fn next_change(&self, now: Timestamp) -> Timestamp {
        if now < self.overlap_ends() { self.overlap_ends() } else { self.expires - RENEW_BEFORE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "hooks.davit-system.svc";

    fn hour(hours: i64) -> Timestamp {
        "2030-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hours)
    }

    fn secret(replaced: Option<&Value>, served: Option<&Certificate>, now: Timestamp) -> Value {
        json!({"data": issue(replaced, served, HOST, now).unwrap()})
    }

    #[test]
    fn a_certificate_is_kept_until_a_month_before_it_expires() {
        let secret = secret(None, None, hour(0));
        for (hours, host, due) in [
            (-2, HOST, Some(Due::Garbled)),
            (-1, HOST, None),
            (0, HOST, None),
            (0, "127.0.0.1", Some(Due::OtherHost)),
            (335 * 24 - 1, HOST, None),
            (335 * 24, HOST, Some(Due::Expiring)),
            (366 * 24, HOST, Some(Due::Expiring)),
        ] {
            assert_eq!(appraise(Some(&secret), host, hour(hours)).err(), due, "{hours} h, {host}");
        }
        let kept = appraise(Some(&secret), HOST, hour(0)).unwrap();
        assert_eq!([0, 1].map(|hours| kept.next_change(hour(hours))), [hour(1), hour(335 * 24)]);
    }

    #[test]
    fn a_secret_whose_parts_do_not_fit_is_replaced() {
        let (good, other) = (secret(None, None, hour(0)), secret(None, None, hour(0)));
        assert_eq!(appraise(None, HOST, hour(0)).err(), Some(Due::Missing));
        let hollow = json!(encode([&Der::from(vec![1, 2, 3])]));
        for key in ["ca.crt", "tls.crt", "tls.key"] {
            for value in [&Value::Null, &json!("%"), &json!("aGk="), &hollow, &other["data"][key]] {
                let mut bad = good.clone();
                bad["data"][key] = value.clone();
                assert_eq!(appraise(Some(&bad), HOST, hour(0)).err(), Some(Due::Garbled), "{key}: {value}");
                assert!(appraise(Some(&secret(Some(&bad), None, hour(0))), HOST, hour(0)).is_ok());
            }
        }
    }

    #[test]
    fn the_bundle_covers_the_old_certificate_while_anyone_may_serve_it() {
        let (first, renewal) = (secret(None, None, hour(0)), 335 * 24);
        let old = appraise(Some(&first), HOST, hour(0)).unwrap();
        // Renewed after a restart, and made anew after the Secret was deleted.
        for (replaced, served) in [(Some(&first), None), (None, Some(&old))] {
            let new = appraise(Some(&secret(replaced, served, hour(renewal))), HOST, hour(renewal)).unwrap();
            for (later, served, covers_old) in [
                (0, Some(&old), true),
                (0, Some(&new), true),
                (0, None, true),
                (1, Some(&old), true),
                (1, Some(&new), false),
                (1, None, false),
            ] {
                let bundle = new.bundle(served, hour(renewal + later));
                assert_eq!((new.is_covered_by(&bundle), old.is_covered_by(&bundle)), (true, covers_old));
            }
            assert_eq!(new.bundle(Some(&old), hour(renewal)), new.bundle(None, hour(renewal)));
        }
    }
}
