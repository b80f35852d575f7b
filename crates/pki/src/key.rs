//! Private keys: making, reading and writing them.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der, Pkcs8V1Der, PublicKeyX509Der};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair, RsaKeyPair};

use crate::{Error, Result, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Algorithm {
    Rsa,
    Ecdsa,
    Ed25519,
}

/// As in cert-manager, `Pkcs1` means SEC1 for an ECDSA key, and PKCS#8 for an Ed25519 key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Encoding {
    Pkcs1,
    Pkcs8,
}

/// An algorithm with one of its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyKind {
    algorithm: Algorithm,
    size: u32,
}

static CURVES: [(u32, &EcdsaSigningAlgorithm); 3] = [
    (256, &signature::ECDSA_P256_SHA256_ASN1_SIGNING),
    (384, &signature::ECDSA_P384_SHA384_ASN1_SIGNING),
    (521, &signature::ECDSA_P521_SHA512_ASN1_SIGNING),
];

impl KeyKind {
    /// Ed25519 has one size, so as in cert-manager any that is given is ignored.
    pub fn new(algorithm: Algorithm, size: Option<u32>) -> Result<KeyKind> {
        let size = match (algorithm, size) {
            (Algorithm::Rsa, None) => 2048,
            (Algorithm::Ecdsa, None) | (Algorithm::Ed25519, _) => 256,
            (Algorithm::Rsa, Some(size @ (2048 | 3072 | 4096)))
            | (Algorithm::Ecdsa, Some(size @ (256 | 384 | 521))) => size,
            (Algorithm::Rsa, Some(size)) => {
                return Err(Error::new(format!("an RSA key has 2048, 3072 or 4096 bits, not {size}")));
            }
            (Algorithm::Ecdsa, Some(size)) => {
                return Err(Error::new(format!("an ECDSA key has 256, 384 or 521 bits, not {size}")));
            }
        };
        Ok(KeyKind { algorithm, size })
    }

    pub fn algorithm(self) -> Algorithm {
        self.algorithm
    }

    pub fn size(self) -> u32 {
        self.size
    }

    /// An RSA key of 4096 bits can take seconds.
    pub fn generate(self) -> Result<Key> {
        let rsa = |size| RsaKeyPair::generate(size).map(Private::Rsa);
        let private = match (self.algorithm, self.size) {
            (Algorithm::Rsa, 4096) => rsa(KeySize::Rsa4096),
            (Algorithm::Rsa, 3072) => rsa(KeySize::Rsa3072),
            (Algorithm::Rsa, _) => rsa(KeySize::Rsa2048),
            (Algorithm::Ecdsa, size) => (CURVES.iter().find(|curve| curve.0 == size).ok_or(Unspecified))
                .and_then(|curve| EcdsaKeyPair::generate(curve.1))
                .map(|pair| Private::Ecdsa(pair, size)),
            (Algorithm::Ed25519, _) => Ed25519KeyPair::generate().map(Private::Ed25519),
        };
        private.and_then(Key::new).map_err(|_| Error::new(format!("cannot make an {self} key")))
    }
}

impl fmt::Display for KeyKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.algorithm {
            Algorithm::Rsa => write!(f, "RSA {}", self.size),
            Algorithm::Ecdsa => write!(f, "ECDSA {}", self.size),
            Algorithm::Ed25519 => f.write_str("Ed25519"),
        }
    }
}

enum Private {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, u32),
    Ed25519(Ed25519KeyPair),
}

impl Private {
    fn from_der(der: &[u8]) -> Option<Private> {
        let rsa = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        let on_curve = |&(size, curve): &(u32, _)| {
            EcdsaKeyPair::from_private_key_der(curve, der).ok().map(|pair| Private::Ecdsa(pair, size))
        };
        (rsa.ok().map(Private::Rsa))
            .or_else(|| CURVES.iter().find_map(on_curve))
            .or_else(|| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok().map(Private::Ed25519))
    }

    fn pkcs8(&self) -> std::result::Result<Vec<u8>, Unspecified> {
        Ok(match self {
            Private::Rsa(pair) => AsDer::<Pkcs8V1Der>::as_der(pair)?.as_ref().to_vec(),
            Private::Ecdsa(pair, _) => pair.to_pkcs8v1()?.as_ref().to_vec(),
            Private::Ed25519(pair) => pair.to_pkcs8v1()?.as_ref().to_vec(),
        })
    }
}

#[derive(Clone)]
pub struct Key {
    private: Arc<Private>,
    /// The SubjectPublicKeyInfo.
    public: Vec<u8>,
}

impl Key {
    fn new(private: Private) -> std::result::Result<Key, Unspecified> {
        let public: PublicKeyX509Der = match &private {
            Private::Rsa(pair) => pair.public_key().as_der()?,
            Private::Ecdsa(pair, _) => pair.public_key().as_der()?,
            Private::Ed25519(pair) => pair.public_key().as_der()?,
        };
        Ok(Key { public: public.as_ref().to_vec(), private: Arc::new(private) })
    }

    /// The first private key in the text: PKCS#1, SEC1 or PKCS#8. Other blocks are passed over.
    pub fn read(pem: &str) -> Result<Key> {
        let blocks = text::blocks(pem)?;
        let block = (blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY")))
            .ok_or_else(|| Error::new("it holds no private key in PEM form"))?;
        if block.tag().starts_with("ENCRYPTED") || block.headers().get("DEK-Info").is_some() {
            return Err(Error::new("the private key is encrypted"));
        }
        Private::from_der(block.contents()).and_then(|private| Key::new(private).ok()).ok_or_else(|| {
            Error::new(
                "the private key is damaged, or is none of RSA with 2048 to 8192 bits, \
                 ECDSA on P-256, P-384 or P-521, and Ed25519",
            )
        })
    }

    /// `None` for an RSA key of a size that can be read but not made.
    pub fn kind(&self) -> Option<KeyKind> {
        let (algorithm, size) = match &*self.private {
            Private::Rsa(pair) => (Algorithm::Rsa, u32::try_from(pair.public_modulus_len() * 8).ok()?),
            Private::Ecdsa(_, size) => (Algorithm::Ecdsa, *size),
            Private::Ed25519(_) => (Algorithm::Ed25519, 256),
        };
        KeyKind::new(algorithm, Some(size)).ok()
    }

    pub fn encode(&self, encoding: Encoding) -> Result<String> {
        self.encoded(encoding).map_err(|_| Error::new("cannot encode the private key"))
    }

    fn encoded(&self, encoding: Encoding) -> std::result::Result<String, Unspecified> {
        Ok(match (&*self.private, encoding) {
            (Private::Rsa(_), Encoding::Pkcs1) => {
                let inner = yasna::parse_der(&self.private.pkcs8()?, |reader| {
                    reader.read_sequence(|info| {
                        info.next().read_u8()?;
                        info.next().read_der()?;
                        info.next().read_bytes()
                    })
                });
                text::block("RSA PRIVATE KEY", &inner.map_err(|_| Unspecified)?)
            }
            (Private::Ecdsa(pair, _), Encoding::Pkcs1) => {
                let der: EcPrivateKeyRfc5915Der = pair.private_key().as_der()?;
                text::block("EC PRIVATE KEY", der.as_ref())
            }
            _ => text::block("PRIVATE KEY", &self.private.pkcs8()?),
        })
    }

    /// SHA-256 of the SubjectPublicKeyInfo, in hex.
    pub fn fingerprint(&self) -> String {
        text::fingerprint(&self.public)
    }

    pub(crate) fn public(&self) -> &[u8] {
        &self.public
    }

    /// The AlgorithmIdentifier of what [`Key::sign`] gives.
    pub(crate) fn signature_algorithm(&self) -> Vec<u8> {
        use crate::signature::{ECDSA_SHA256, ECDSA_SHA384, ECDSA_SHA512, ED25519, RSA_SHA256};
        let oid = match &*self.private {
            Private::Rsa(_) => RSA_SHA256,
            Private::Ecdsa(_, 256) => ECDSA_SHA256,
            Private::Ecdsa(_, 384) => ECDSA_SHA384,
            Private::Ecdsa(..) => ECDSA_SHA512,
            Private::Ed25519(_) => ED25519,
        };
        yasna::construct_der(|writer| {
            writer.write_sequence(|identifier| {
                identifier.next().write_oid(&yasna::models::ObjectIdentifier::from_slice(oid));
                if oid == RSA_SHA256 {
                    identifier.next().write_null();
                }
            });
        })
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let random = SystemRandom::new();
        let signed = match &*self.private {
            Private::Rsa(pair) => {
                let mut signed = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).map(|()| signed)
            }
            Private::Ecdsa(pair, _) => pair.sign(&random, message).map(|signed| signed.as_ref().to_vec()),
            Private::Ed25519(pair) => pair.try_sign(message).map(|signed| signed.as_ref().to_vec()),
        };
        signed.map_err(|_| Error::new("cannot sign with the private key"))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.public == other.public
    }
}

impl Eq for Key {}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Key").field("fingerprint", &self.fingerprint()).finish_non_exhaustive()
    }
}
