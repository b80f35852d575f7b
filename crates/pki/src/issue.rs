//! Writing and signing certificates. rcgen cannot do it, as it cannot repeat an attribute of a subject.

use std::collections::BTreeSet;
use std::net::IpAddr;

use aws_lc_rs::{digest, rand};
use jiff::Timestamp;
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_OID, TAG_UTCTIME};
use yasna::{DERWriter, Tag, construct_der};

use crate::usage::Form;
use crate::{Certificate, Error, Key, Pair, Request, Result};

/// When a certificate is valid. Fractions of a second are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Extension {
    /// The encoded identifier, without tag and length.
    pub oid: Vec<u8>,
    pub critical: bool,
    pub value: Vec<u8>,
}

/// The last arcs of the identifiers under 2.5.29.
const KEY_ID: u8 = 14;
const KEY_USAGE: u8 = 15;
const ALTERNATIVE_NAMES: u8 = 17;
const BASIC_CONSTRAINTS: u8 = 19;
const AUTHORITY_KEY_ID: u8 = 35;
const EXTENDED_USAGE: u8 = 37;
pub(crate) const PURPOSES: [u64; 4] = [2, 5, 29, EXTENDED_USAGE as u64];

impl Extension {
    fn oid(arc: u8) -> Vec<u8> {
        vec![2 * 40 + 5, 29, arc]
    }

    fn new(arc: u8, critical: bool, value: impl FnOnce(DERWriter)) -> Extension {
        Extension { oid: Extension::oid(arc), critical, value: construct_der(value) }
    }

    fn write(&self, writer: DERWriter) {
        writer.write_sequence(|fields| {
            fields.next().write_tagged_der(&TaggedDerValue::from_tag_and_bytes(TAG_OID, self.oid.clone()));
            if self.critical {
                fields.next().write_bool(true);
            }
            fields.next().write_bytes(&self.value);
        });
    }
}

/// A certificate for `key`, signed by `signer` or else by itself.
pub fn issue(request: &Request, key: &Key, signer: Option<&Pair>, period: Period) -> Result<Certificate> {
    request.check()?;
    if signer.is_none() && request.subject.is_empty() {
        return Err(Error::new("a self-signed certificate needs a subject, such as a common name"));
    }
    check_signer(signer, request.is_ca)?;
    let mut extensions = usages(request);
    extensions.push(Extension::new(BASIC_CONSTRAINTS, true, |writer| {
        writer.write_sequence(|fields| {
            if request.is_ca {
                fields.next().write_bool(true);
            }
        });
    }));
    let hash = digest::digest(&digest::SHA256, key.public());
    extensions.push(Extension::new(KEY_ID, false, |writer| writer.write_bytes(&hash.as_ref()[..20])));
    extensions.extend(request.has_alternative_names().then(|| alternative_names(request)));
    sign(&request.subject.der(), key, extensions, signer, period)
}

/// `old` with another period and issuer. What it has signed verifies against the new one too.
pub fn reissue(old: &Certificate, key: &Key, signer: Option<&Pair>, period: Period) -> Result<Certificate> {
    if old.0.public != key.public() {
        return Err(Error::new("the private key does not match the certificate"));
    }
    check_signer(signer, old.is_ca())?;
    let mut extensions = old.0.extensions.clone();
    extensions.retain(|extension| extension.oid != Extension::oid(AUTHORITY_KEY_ID));
    sign(&old.0.subject_der, key, extensions, signer, period)
}

fn check_signer(signer: Option<&Pair>, for_ca: bool) -> Result<()> {
    let Some(signer) = signer.map(Pair::certificate) else { return Ok(()) };
    let fault = if !signer.is_ca() {
        "is no CA"
    } else if !signer.may_sign() {
        "lacks the usage \"cert sign\""
    } else if for_ca && signer.0.path_length == Some(0) {
        "has a path length of 0, so it cannot sign another CA"
    } else {
        return Ok(());
    };
    Err(Error::new(format!("the signer {:?} {fault}", signer.subject().to_string())))
}

fn usages(request: &Request) -> Vec<Extension> {
    let (mut bits, mut purposes) = (0u16, vec![]);
    for usage in request.granted() {
        match usage.form() {
            Form::Bit(bit) => bits |= 0x8000 >> bit,
            Form::Purpose(oid) => purposes.push(ObjectIdentifier::from_slice(oid)),
        }
    }
    let mut extensions = vec![];
    if bits != 0 {
        let length = 16 - bits.trailing_zeros() as usize;
        extensions.push(Extension::new(KEY_USAGE, true, |writer| {
            writer.write_bitvec_bytes(&bits.to_be_bytes()[..length.div_ceil(8)], length);
        }));
    }
    if !purposes.is_empty() {
        extensions.push(Extension::new(EXTENDED_USAGE, false, |writer| {
            writer.write_sequence(|list| purposes.iter().for_each(|oid| list.next().write_oid(oid)));
        }));
    }
    extensions
}

fn alternative_names(request: &Request) -> Extension {
    let texts = [(2, &request.dns_names), (1, &request.email_addresses), (6, &request.uris)];
    let texts =
        texts.into_iter().flat_map(|(tag, all)| all.iter().map(move |one| (tag, one.as_bytes().to_vec())));
    let addresses = request.ip_addresses.iter().map(|address| match address.to_canonical() {
        IpAddr::V4(address) => (7, address.octets().to_vec()),
        IpAddr::V6(address) => (7, address.octets().to_vec()),
    });
    let mut seen = BTreeSet::new();
    Extension::new(ALTERNATIVE_NAMES, request.subject.is_empty(), |writer| {
        writer.write_sequence(|list| {
            for (tag, bytes) in texts.chain(addresses).filter(|name| seen.insert(name.clone())) {
                list.next().write_tagged_implicit(Tag::context(tag), |name| name.write_bytes(&bytes));
            }
        });
    })
}

fn sign(
    subject: &[u8],
    key: &Key,
    mut extensions: Vec<Extension>,
    signer: Option<&Pair>,
    period: Period,
) -> Result<Certificate> {
    let Period { not_before, not_after } = period;
    if not_before < Timestamp::UNIX_EPOCH || not_after.as_second() <= not_before.as_second() {
        return Err(Error::new(format!("a certificate cannot be valid from {not_before} until {not_after}")));
    }
    let authority = signer.map(|signer| &signer.certificate().0);
    extensions.extend(authority.and_then(|parts| parts.key_id.as_ref()).map(|id| {
        Extension::new(AUTHORITY_KEY_ID, false, |writer| {
            writer.write_sequence(|fields| {
                fields.next().write_tagged_implicit(Tag::context(0), |field| field.write_bytes(id));
            });
        })
    }));
    let mut serial = [0; 16];
    rand::fill(&mut serial).map_err(|_| Error::new("the system gave no randomness"))?;
    let signing = signer.map_or(key, Pair::key);
    let algorithm = signing.signature_algorithm();
    let body = construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_tagged(Tag::context(0), |version| version.write_u8(2));
            fields.next().write_bigint_bytes(&serial, true);
            fields.next().write_der(&algorithm);
            fields.next().write_der(authority.map_or(subject, |parts| &parts.subject_der));
            fields.next().write_sequence(|times| {
                times.next().write_tagged_der(&time(not_before));
                times.next().write_tagged_der(&time(not_after));
            });
            fields.next().write_der(subject);
            fields.next().write_der(key.public());
            if !extensions.is_empty() {
                fields.next().write_tagged(Tag::context(3), |writer| {
                    writer.write_sequence(|list| extensions.iter().for_each(|one| one.write(list.next())));
                });
            }
        });
    });
    let signature = signing.sign(&body)?;
    Certificate::from_der(construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_der(&body);
            fields.next().write_der(&algorithm);
            fields.next().write_bitvec_bytes(&signature, signature.len() * 8);
        });
    }))
}

/// RFC 5280 wants two digits for a year before 2050.
fn time(time: Timestamp) -> TaggedDerValue {
    let full = time.strftime("%Y%m%d%H%M%SZ").to_string();
    let (tag, text) =
        if full.as_str() < "2050" { (TAG_UTCTIME, &full[2..]) } else { (TAG_GENERALIZEDTIME, &full[..]) };
    TaggedDerValue::from_tag_and_bytes(tag, text.into())
}
