//! A throwaway certificate authority, and the credentials that it issues.
//!
//! The authority's key stays in memory and is dropped after start-up, so nothing can be issued later.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};

use crate::Error;

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    der: Vec<u8>,
    pub(crate) pem: String,
}

/// A certificate and its key, in PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// A new private key and its public half, in PEM.
pub(crate) fn key_pair() -> Result<(String, String), Error> {
    let key = new_key()?;
    Ok((key.serialize_pem(), key.public_key_pem()))
}

impl Authority {
    pub(crate) fn new(name: &str) -> Result<Self, Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = new_key()?;
        let certificate = params.self_signed(&key).map_err(Error::Certificates)?;
        Ok(Self { issuer: Issuer::new(params, key), der: certificate.der().to_vec(), pem: certificate.pem() })
    }

    /// For a server on loopback.
    pub(crate) fn server(&self, name: &str) -> Result<Identity, Error> {
        let hosts = ["127.0.0.1", "localhost"].map(String::from);
        let mut params = CertificateParams::new(hosts).map_err(Error::Certificates)?;
        params.distinguished_name = subject(name);
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        self.issue(params)
    }

    /// For a client that may do anything. The name tells clients apart in an audit log.
    pub(crate) fn administrator(&self, name: &str) -> Result<Identity, Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(name);
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        self.issue(params)
    }

    fn issue(&self, mut params: CertificateParams) -> Result<Identity, Error> {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(Error::Certificates)?;
        Ok(Identity { certificate: certificate.pem(), key: key.serialize_pem() })
    }

    /// A self-contained kubeconfig for a server of this authority.
    pub(crate) fn kubeconfig(&self, port: u16, user: &Identity) -> String {
        let [authority, certificate, key] =
            [&self.pem, &user.certificate, &user.key].map(|pem| BASE64_STANDARD.encode(pem));
        format!(
            "\
apiVersion: v1
kind: Config
current-context: davit-sandbox
contexts:
  - name: davit-sandbox
    context:
      cluster: davit-sandbox
      user: davit-sandbox
clusters:
  - name: davit-sandbox
    cluster:
      server: {}
      certificate-authority-data: {authority}
users:
  - name: davit-sandbox
    user:
      client-certificate-data: {certificate}
      client-key-data: {key}
",
            url(port)
        )
    }

    /// The same for kube. Loading the file instead would send loopback traffic to `HTTPS_PROXY`.
    pub(crate) fn config(&self, port: u16, user: &Identity) -> Result<kube::Config, Error> {
        let address = url(port).parse::<http::Uri>();
        let address =
            address.map_err(|error| Error::Api { step: "make a client", cause: error.to_string() })?;
        let mut config = kube::Config::new(address);
        config.root_cert = Some(vec![self.der.clone()]);
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&user.certificate));
        config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(&user.key).into());
        Ok(config)
    }
}

fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

fn subject(name: &str) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, name);
    subject
}

/// The API server checks the client's certificate at each request. With rcgen's default, P-384, that takes a third
/// of its time.
fn new_key() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Error::Certificates)
}
