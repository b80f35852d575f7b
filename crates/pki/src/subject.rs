//! Distinguished names.

use std::fmt;

use x509_parser::asn1_rs::{Oid, Tag};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_PRINTABLESTRING, TAG_UTF8STRING};

use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    pub common_name: Option<String>,
    pub organizations: Vec<String>,
    pub organizational_units: Vec<String>,
    pub countries: Vec<String>,
    pub localities: Vec<String>,
    pub provinces: Vec<String>,
    pub street_addresses: Vec<String>,
    pub postal_codes: Vec<String>,
    pub serial_number: Option<String>,
}

/// The last arcs of the identifiers under 2.5.4.
const COMMON_NAME: u64 = 3;
const SERIAL_NUMBER: u64 = 5;
const COUNTRY: u64 = 6;
const LOCALITY: u64 = 7;
const PROVINCE: u64 = 8;
const STREET: u64 = 9;
const ORGANIZATION: u64 = 10;
const UNIT: u64 = 11;
const POSTAL_CODE: u64 = 17;

impl Subject {
    /// Arc, label and value, in the order in which Go writes them.
    fn attributes(&self) -> impl Iterator<Item = (u64, &'static str, &str)> {
        let lists: [(u64, &str, &[String]); 9] = [
            (COUNTRY, "C", &self.countries),
            (PROVINCE, "ST", &self.provinces),
            (LOCALITY, "L", &self.localities),
            (STREET, "STREET", &self.street_addresses),
            (POSTAL_CODE, "POSTALCODE", &self.postal_codes),
            (ORGANIZATION, "O", &self.organizations),
            (UNIT, "OU", &self.organizational_units),
            (COMMON_NAME, "CN", self.common_name.as_slice()),
            (SERIAL_NUMBER, "SERIALNUMBER", self.serial_number.as_slice()),
        ];
        lists.into_iter().flat_map(|(arc, label, all)| all.iter().map(move |one| (arc, label, one.as_str())))
    }

    pub fn is_empty(&self) -> bool {
        self.attributes().next().is_none()
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (arc, label, value) in self.attributes() {
            let fault = if value.is_empty() {
                "is empty".to_owned()
            } else if value.contains(char::is_control) {
                "has a control character".to_owned()
            } else if arc == COMMON_NAME && value.len() > 64 {
                format!("has {} bytes, and a common name may have at most 64", value.len())
            } else {
                continue;
            };
            return Err(Error::new(format!("the subject's {label} {value:?} {fault}")));
        }
        Ok(())
    }

    /// Equal but for order and repetition.
    pub(crate) fn is_like(&self, other: &Subject) -> bool {
        crate::request::same(self.attributes(), other.attributes())
    }

    /// Each value is an RDN of its own, which keeps their order.
    pub(crate) fn der(&self) -> Vec<u8> {
        let printable = |c: char| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c);
        yasna::construct_der(|writer| {
            writer.write_sequence(|name| {
                for (arc, _, value) in self.attributes() {
                    let tag = if value.chars().all(printable) { TAG_PRINTABLESTRING } else { TAG_UTF8STRING };
                    name.next().write_set(|set| {
                        set.next().write_sequence(|pair| {
                            pair.next().write_oid(&ObjectIdentifier::from_slice(&[2, 5, 4, arc]));
                            pair.next()
                                .write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, value.into()));
                        });
                    });
                }
            });
        })
    }

    /// Attributes that have no field here are passed over.
    pub(crate) fn read(name: &X509Name) -> Subject {
        let mut subject = Subject::default();
        for attribute in name.iter_attributes() {
            let [2, 5, 4, arc] = arcs(attribute.attr_type())[..] else { continue };
            let value = text(attribute);
            match arc {
                COMMON_NAME => subject.common_name = Some(value),
                SERIAL_NUMBER => subject.serial_number = Some(value),
                COUNTRY => subject.countries.push(value),
                LOCALITY => subject.localities.push(value),
                PROVINCE => subject.provinces.push(value),
                STREET => subject.street_addresses.push(value),
                ORGANIZATION => subject.organizations.push(value),
                UNIT => subject.organizational_units.push(value),
                POSTAL_CODE => subject.postal_codes.push(value),
                _ => {}
            }
        }
        subject
    }
}

pub(crate) fn arcs(oid: &Oid) -> Vec<u64> {
    oid.iter().map(Iterator::collect).unwrap_or_default()
}

fn text(attribute: &AttributeTypeAndValue) -> String {
    let bytes = attribute.as_slice();
    match attribute.attr_value().tag() {
        Tag::BmpString => {
            let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
            String::from_utf16_lossy(&units)
        }
        Tag::T61String => bytes.iter().copied().map(char::from).collect(),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// For people: `O=team, CN=ada`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<_> = self.attributes().map(|(_, label, value)| format!("{label}={value}")).collect();
        f.write_str(&parts.join(", "))
    }
}
