//! The kinds of key that can be in a certificate and sign one. No signature needs randomness.

use num_bigint::BigUint;
use p256::ecdsa::signature::Signer;

use super::der::{self, INTEGER, NULL, OCTET_STRING, OID, SEQUENCE, element, sequence};
use super::keys::Rsa;

const RSA: &[u8] = &[0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, 1];
const RSA_WITH_SHA256: &[u8] = &[0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 1, 1, 11];
const EC: &[u8] = &[0x2A, 0x86, 0x48, 0xCE, 0x3D, 2, 1];
const EC_WITH_SHA256: &[u8] = &[0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 2];
const EC_WITH_SHA384: &[u8] = &[0x2A, 0x86, 0x48, 0xCE, 0x3D, 4, 3, 3];
const P256: &[u8] = &[0x2A, 0x86, 0x48, 0xCE, 0x3D, 3, 1, 7];
const P384: &[u8] = &[0x2B, 0x81, 4, 0, 0x22];
const ED25519: &[u8] = &[0x2B, 0x65, 0x70];

pub(super) enum Key {
    Rsa(Rsa),
    P256(p256::ecdsa::SigningKey),
    P384(p384::ecdsa::SigningKey),
    Ed25519([u8; 32]),
}

impl Key {
    /// PKCS #1, SEC 1 or PKCS #8, told apart by what follows the version.
    pub fn from_pem(text: &str) -> Option<Key> {
        let bytes = der::from_pem(text)?;
        let mut fields = der::elements(der::inside(SEQUENCE, &bytes)?).skip(1);
        match (fields.next()?, fields.next()?) {
            ((INTEGER, _), _) => Rsa::from_der(&bytes).map(Key::Rsa),
            ((OCTET_STRING, secret), (0xA0, curve)) => Key::on_curve(der::inside(OID, curve)?, secret),
            ((SEQUENCE, algorithm), (OCTET_STRING, inner)) => match der::inside(OID, algorithm)? {
                RSA => Rsa::from_der(inner).map(Key::Rsa),
                EC => Key::on_curve(
                    der::elements(algorithm).nth(1)?.1,
                    der::elements(der::inside(SEQUENCE, inner)?).nth(1)?.1,
                ),
                ED25519 => der::inside(OCTET_STRING, inner)?.try_into().ok().map(Key::Ed25519),
                _ => None,
            },
            _ => None,
        }
    }

    fn on_curve(curve: &[u8], secret: &[u8]) -> Option<Key> {
        match curve {
            P256 => p256::ecdsa::SigningKey::from_slice(secret).ok().map(Key::P256),
            P384 => p384::ecdsa::SigningKey::from_slice(secret).ok().map(Key::P384),
            _ => None,
        }
    }

    pub fn pem(&self) -> String {
        let on_curve = |curve, secret: &[u8]| {
            let fields = [
                element(INTEGER, &[1]),
                element(OCTET_STRING, secret),
                element(0xA0, &element(OID, curve)),
                element(0xA1, &der::bits(&self.public())),
            ];
            der::to_pem("EC PRIVATE KEY", &sequence(&fields))
        };
        match self {
            Key::Rsa(key) => key.pem(),
            Key::P256(key) => on_curve(P256, &key.to_bytes()),
            Key::P384(key) => on_curve(P384, &key.to_bytes()),
            Key::Ed25519(seed) => {
                let seed = element(OCTET_STRING, &element(OCTET_STRING, seed));
                der::to_pem("PRIVATE KEY", &sequence(&[element(INTEGER, &[0]), self.algorithm(), seed]))
            }
        }
    }

    pub fn public(&self) -> Vec<u8> {
        match self {
            Key::Rsa(key) => key.public(),
            Key::P256(key) => key.verifying_key().to_sec1_point(false).as_bytes().to_vec(),
            Key::P384(key) => key.verifying_key().to_sec1_point(false).as_bytes().to_vec(),
            Key::Ed25519(seed) => {
                ed25519_dalek::SigningKey::from_bytes(seed).verifying_key().to_bytes().to_vec()
            }
        }
    }

    pub fn algorithm(&self) -> Vec<u8> {
        match self {
            Key::Rsa(_) => sequence(&[element(OID, RSA), element(NULL, &[])]),
            Key::P256(_) => sequence(&[element(OID, EC), element(OID, P256)]),
            Key::P384(_) => sequence(&[element(OID, EC), element(OID, P384)]),
            Key::Ed25519(_) => sequence(&[element(OID, ED25519)]),
        }
    }

    pub fn signature_algorithm(&self) -> Vec<u8> {
        match self {
            Key::Rsa(_) => sequence(&[element(OID, RSA_WITH_SHA256), element(NULL, &[])]),
            Key::P256(_) => sequence(&[element(OID, EC_WITH_SHA256)]),
            Key::P384(_) => sequence(&[element(OID, EC_WITH_SHA384)]),
            Key::Ed25519(_) => self.algorithm(),
        }
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let halves = |bytes: &[u8]| {
            let (r, s) = bytes.split_at(bytes.len() / 2);
            sequence(&[r, s].map(|half| der::integer(&BigUint::from_bytes_be(half))))
        };
        match self {
            Key::Rsa(key) => key.sign(message),
            Key::P256(key) => halves(&Signer::<p256::ecdsa::Signature>::sign(key, message).to_bytes()),
            Key::P384(key) => halves(&Signer::<p384::ecdsa::Signature>::sign(key, message).to_bytes()),
            Key::Ed25519(seed) => {
                ed25519_dalek::Signer::sign(&ed25519_dalek::SigningKey::from_bytes(seed), message)
                    .to_bytes()
                    .to_vec()
            }
        }
    }
}
