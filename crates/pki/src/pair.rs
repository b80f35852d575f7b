//! A certificate with its key.

use crate::{Certificate, Error, Key, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    first: Certificate,
    chain: Vec<Certificate>,
    key: Key,
}

impl Pair {
    /// The key must be that of the chain's first certificate.
    pub fn new(chain: Vec<Certificate>, key: Key) -> Result<Pair> {
        let first = chain.first().cloned().ok_or_else(|| Error::new("it holds no certificate"))?;
        if first.0.public != key.public() {
            return Err(Error::new("the private key does not match the certificate"));
        }
        Ok(Pair { first, chain, key })
    }

    pub fn read(crt: &str, key: &str) -> Result<Pair> {
        Pair::new(Certificate::read_all(crt)?, Key::read(key)?)
    }

    pub fn certificate(&self) -> &Certificate {
        &self.first
    }

    /// The certificate, and those that came with it.
    pub fn chain(&self) -> &[Certificate] {
        &self.chain
    }

    pub fn key(&self) -> &Key {
        &self.key
    }
}
