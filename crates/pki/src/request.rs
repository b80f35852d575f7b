//! What a certificate should say.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::{Error, Result, Subject, Usage};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub subject: Subject,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<IpAddr>,
    pub uris: Vec<String>,
    pub email_addresses: Vec<String>,
    /// None means digital signature and key encipherment. A CA always gets cert sign as well.
    pub usages: Vec<Usage>,
    pub is_ca: bool,
}

impl Request {
    pub fn check(&self) -> Result<()> {
        self.subject.check()?;
        if self.is_ca && self.subject.is_empty() {
            return Err(Error::new("a CA needs a subject, such as a common name"));
        }
        if self.subject.common_name.is_none() && !self.has_alternative_names() && !self.is_ca {
            return Err(Error::new(
                "a certificate needs a common name, a DNS name, an IP address, a URI or an email address",
            ));
        }
        if !self.is_ca && self.usages.contains(&Usage::CertSign) {
            return Err(Error::new("only a CA may have the usage \"cert sign\""));
        }
        for name in &self.dns_names {
            if let Some(fault) = dns_fault(name) {
                return Err(Error::new(format!("the DNS name {name:?} {fault}")));
            }
        }
        if let Some(uri) = self.uris.iter().find(|uri| !is_uri(uri)) {
            return Err(Error::new(format!("{uri:?} is not a URI with a scheme, in ASCII without spaces")));
        }
        if let Some(address) = self.email_addresses.iter().find(|address| !is_email(address)) {
            return Err(Error::new(format!("{address:?} is not an email address in ASCII")));
        }
        Ok(())
    }

    pub(crate) fn has_alternative_names(&self) -> bool {
        self.dns_names.len() + self.ip_addresses.len() + self.uris.len() + self.email_addresses.len() > 0
    }

    /// The usages with their defaults.
    pub(crate) fn granted(&self) -> BTreeSet<Usage> {
        let mut usages: BTreeSet<Usage> = self.usages.iter().copied().collect();
        if usages.is_empty() {
            usages.extend([Usage::DigitalSignature, Usage::KeyEncipherment]);
        }
        usages.extend(self.is_ca.then_some(Usage::CertSign));
        usages
    }

    /// Whether a certificate that says `said` is what this asks for.
    pub(crate) fn is_met_by(&self, said: &Request) -> bool {
        let lower = |name: &String| name.to_ascii_lowercase();
        let canonical = IpAddr::to_canonical;
        self.is_ca == said.is_ca
            && self.subject.is_like(&said.subject)
            && same(self.dns_names.iter().map(lower), said.dns_names.iter().map(lower))
            && same(self.ip_addresses.iter().map(canonical), said.ip_addresses.iter().map(canonical))
            && same(&self.uris, &said.uris)
            && same(&self.email_addresses, &said.email_addresses)
            && same(&self.granted(), &said.usages)
    }
}

pub(crate) fn same<T: Ord>(a: impl IntoIterator<Item = T>, b: impl IntoIterator<Item = T>) -> bool {
    BTreeSet::from_iter(a) == BTreeSet::from_iter(b)
}

fn dns_fault(name: &str) -> Option<&'static str> {
    if name.len() > 253 {
        return Some("is longer than 253 characters");
    }
    if name.parse::<IpAddr>().is_ok() {
        return Some("is an IP address, which clients look for among the IP addresses");
    }
    name.strip_prefix("*.").unwrap_or(name).split('.').find_map(|label| {
        if label.is_empty() {
            Some("has an empty label")
        } else if label.len() > 63 {
            Some("has a label of more than 63 characters")
        } else if label.contains('*') {
            Some("has a * that is not the whole first of several labels")
        } else if !label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            Some("has more than letters, digits, dashes and dots")
        } else if label.starts_with('-') || label.ends_with('-') {
            Some("has a label that starts or ends with a dash")
        } else {
            None
        }
    })
}

fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, rest)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
            && is_word(rest)
    })
}

fn is_email(text: &str) -> bool {
    (text.rsplit_once('@'))
        .is_some_and(|(local, domain)| is_word(local) && !domain.contains('*') && dns_fault(domain).is_none())
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic())
}
