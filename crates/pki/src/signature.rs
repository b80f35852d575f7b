//! Checks signatures. The parser's own check lacks P-521.

use aws_lc_rs::signature::{self as aws, UnparsedPublicKey, VerificationAlgorithm};

pub const RSA_SHA256: &[u64] = &[1, 2, 840, 113549, 1, 1, 11];
const RSA_SHA384: &[u64] = &[1, 2, 840, 113549, 1, 1, 12];
const RSA_SHA512: &[u64] = &[1, 2, 840, 113549, 1, 1, 13];
const RSA_SHA1: &[u64] = &[1, 2, 840, 113549, 1, 1, 5];
const RSA_PSS: &[u64] = &[1, 2, 840, 113549, 1, 1, 10];
pub const ECDSA_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
pub const ECDSA_SHA384: &[u64] = &[1, 2, 840, 10045, 4, 3, 3];
pub const ECDSA_SHA512: &[u64] = &[1, 2, 840, 10045, 4, 3, 4];
pub const ED25519: &[u64] = &[1, 3, 101, 112];

/// An identifier leaves the curve open, and for PSS the hash, so it may stand for several algorithms.
static ALGORITHMS: &[(&[u64], &dyn VerificationAlgorithm)] = &[
    (RSA_SHA256, &aws::RSA_PKCS1_2048_8192_SHA256),
    (RSA_SHA384, &aws::RSA_PKCS1_2048_8192_SHA384),
    (RSA_SHA512, &aws::RSA_PKCS1_2048_8192_SHA512),
    // Old roots are signed so, and must be known as roots.
    (RSA_SHA1, &aws::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY),
    (RSA_PSS, &aws::RSA_PSS_2048_8192_SHA256),
    (RSA_PSS, &aws::RSA_PSS_2048_8192_SHA384),
    (RSA_PSS, &aws::RSA_PSS_2048_8192_SHA512),
    (ECDSA_SHA256, &aws::ECDSA_P256_SHA256_ASN1),
    (ECDSA_SHA256, &aws::ECDSA_P384_SHA256_ASN1),
    (ECDSA_SHA256, &aws::ECDSA_P521_SHA256_ASN1),
    (ECDSA_SHA384, &aws::ECDSA_P256_SHA384_ASN1),
    (ECDSA_SHA384, &aws::ECDSA_P384_SHA384_ASN1),
    (ECDSA_SHA384, &aws::ECDSA_P521_SHA384_ASN1),
    (ECDSA_SHA512, &aws::ECDSA_P256_SHA512_ASN1),
    (ECDSA_SHA512, &aws::ECDSA_P384_SHA512_ASN1),
    (ECDSA_SHA512, &aws::ECDSA_P521_SHA512_ASN1),
    (ED25519, &aws::ED25519),
];

/// A signature with what it covers.
#[derive(Debug)]
pub struct Signed {
    pub algorithm: Vec<u64>,
    pub message: Vec<u8>,
    pub signature: Vec<u8>,
}

impl Signed {
    /// `key` is the bit string of a SubjectPublicKeyInfo.
    pub fn is_by(&self, key: &[u8]) -> bool {
        ALGORITHMS.iter().filter(|(oid, _)| *oid == self.algorithm).any(|(_, algorithm)| {
            UnparsedPublicKey::new(*algorithm, key).verify(&self.message, &self.signature).is_ok()
        })
    }
}
