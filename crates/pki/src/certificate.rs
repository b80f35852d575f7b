//! Reading certificates.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use x509_parser::extensions::{GeneralName, ParsedExtension, X509Extension};
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate};

use crate::issue::{Extension, PURPOSES};
use crate::signature::Signed;
use crate::subject::arcs;
use crate::usage::Form;
use crate::{Error, Request, Result, Subject, Usage, text};

#[derive(Clone)]
pub struct Certificate(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    der: Vec<u8>,
    signed: Signed,
    said: Request,
    issuer: Subject,
    issuer_der: Vec<u8>,
    pub subject_der: Vec<u8>,
    /// The SubjectPublicKeyInfo, and its bit string.
    pub public: Vec<u8>,
    pub public_bits: Vec<u8>,
    pub key_id: Option<Vec<u8>>,
    pub path_length: Option<u32>,
    pub extensions: Vec<Extension>,
    not_before: Timestamp,
    not_after: Timestamp,
}

impl Certificate {
    /// Every certificate in the text, in order; at least one. Other blocks are passed over.
    pub fn read_all(pem: &str) -> Result<Vec<Certificate>> {
        let blocks = text::blocks(pem)?.into_iter().filter(|block| block.tag() == "CERTIFICATE");
        let read = blocks.enumerate().map(|(index, block)| {
            Certificate::from_der(block.into_contents())
                .map_err(|cause| Error::new(format!("certificate {} is malformed: {cause}", index + 1)))
        });
        let all: Vec<_> = read.collect::<Result<_>>()?;
        if all.is_empty() { Err(Error::new("it holds no certificate in PEM form")) } else { Ok(all) }
    }

    pub(crate) fn from_der(der: Vec<u8>) -> Result<Certificate> {
        let (rest, parsed) = X509Certificate::from_der(&der).map_err(|_| Error::new("it is not X.509"))?;
        if !rest.is_empty() {
            return Err(Error::new("data follows it"));
        }
        let mut parts = Parts {
            der: der.clone(),
            signed: Signed {
                algorithm: arcs(&parsed.signature_algorithm.algorithm),
                message: parsed.tbs_certificate.as_ref().to_vec(),
                signature: parsed.signature_value.data.to_vec(),
            },
            said: Request { subject: Subject::read(parsed.subject()), ..Request::default() },
            issuer: Subject::read(parsed.issuer()),
            issuer_der: parsed.issuer().as_raw().to_vec(),
            subject_der: parsed.subject().as_raw().to_vec(),
            public: parsed.public_key().raw.to_vec(),
            public_bits: parsed.public_key().subject_public_key.data.to_vec(),
            key_id: None,
            path_length: None,
            extensions: vec![],
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
        };
        for extension in parsed.extensions() {
            parts.take(extension)?;
        }
        parts.said.usages.sort();
        Ok(Certificate(Arc::new(parts)))
    }

    pub fn pem(&self) -> String {
        text::block("CERTIFICATE", &self.0.der)
    }

    /// SHA-256 of the DER, in hex.
    pub fn fingerprint(&self) -> String {
        text::fingerprint(&self.0.der)
    }

    /// The [`Key::fingerprint`](crate::Key::fingerprint) of its key.
    pub fn key_fingerprint(&self) -> String {
        text::fingerprint(&self.0.public)
    }

    pub fn is_ca(&self) -> bool {
        self.0.said.is_ca
    }

    pub fn is_self_signed(&self) -> bool {
        self.is_signed_by(self)
    }

    /// By signature and name, which is compared byte for byte as Go does. Times and usages do not count.
    pub fn is_signed_by(&self, signer: &Certificate) -> bool {
        self.0.issuer_der == signer.0.subject_der && self.0.signed.is_by(&signer.0.public_bits)
    }

    pub fn not_before(&self) -> Timestamp {
        self.0.not_before
    }

    pub fn not_after(&self) -> Timestamp {
        self.0.not_after
    }

    pub fn subject(&self) -> &Subject {
        &self.0.said.subject
    }

    pub fn issuer(&self) -> &Subject {
        &self.0.issuer
    }

    /// What it says.
    pub fn request(&self) -> Request {
        self.0.said.clone()
    }

    /// Whether it has the subject, names, usages and CA flag of the request, in any order.
    pub fn answers(&self, request: &Request) -> bool {
        request.is_met_by(&self.0.said)
    }

    /// A certificate without keyUsage is not restricted by it.
    pub(crate) fn may_sign(&self) -> bool {
        let usages = &self.0.said.usages;
        usages.contains(&Usage::CertSign) || !usages.iter().any(|usage| matches!(usage.form(), Form::Bit(_)))
    }
}

impl Parts {
    fn take(&mut self, extension: &X509Extension) -> Result<()> {
        let oid = arcs(&extension.oid);
        let malformed = || Error::new(format!("its extension {} cannot be read", extension.oid));
        let said = &mut self.said;
        match extension.parsed_extension() {
            ParsedExtension::BasicConstraints(constraints) => {
                said.is_ca = constraints.ca;
                self.path_length = constraints.path_len_constraint;
            }
            ParsedExtension::SubjectKeyIdentifier(id) => self.key_id = Some(id.0.to_vec()),
            ParsedExtension::KeyUsage(bits) => said.usages.extend(
                (Usage::ALL.iter())
                    .filter(|usage| matches!(usage.form(), Form::Bit(bit) if bits.flags >> bit & 1 == 1)),
            ),
            _ if oid == PURPOSES => {
                let purposes = yasna::parse_der(extension.value, |list| {
                    list.collect_sequence_of(|item| item.read_oid())
                });
                for purpose in purposes.map_err(|_| malformed())? {
                    let form = Form::Purpose(purpose.components());
                    said.usages.extend(Usage::ALL.iter().find(|usage| usage.form() == form));
                }
            }
            ParsedExtension::SubjectAlternativeName(names) => {
                for name in &names.general_names {
                    match *name {
                        GeneralName::DNSName(name) => said.dns_names.push(name.to_owned()),
                        GeneralName::URI(uri) => said.uris.push(uri.to_owned()),
                        GeneralName::RFC822Name(address) => said.email_addresses.push(address.to_owned()),
                        GeneralName::IPAddress(bytes) => said.ip_addresses.push(
                            (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
                                .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
                                .map_err(|_| malformed())?,
                        ),
                        _ => {}
                    }
                }
            }
            ParsedExtension::ParseError { .. } if extension.critical => return Err(malformed()),
            _ => {}
        }
        self.extensions.push(Extension {
            oid: extension.oid.as_bytes().to_vec(),
            critical: extension.critical,
            value: extension.value.to_vec(),
        });
        Ok(())
    }
}

/// The last second of 9999, which stands for "never", is a day beyond what a timestamp holds.
fn time(time: ASN1Time) -> Timestamp {
    let seconds = time.timestamp().clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Certificate) -> bool {
        self.0.der == other.0.der
    }
}

impl Eq for Certificate {}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Certificate({}; {})", self.subject(), self.fingerprint())
    }
}

/// One PEM text of them all.
pub fn join<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
    certificates.into_iter().map(Certificate::pem).collect()
}
