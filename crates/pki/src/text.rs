//! PEM and fingerprints.

use aws_lc_rs::digest;
use pem::{EncodeConfig, LineEnding, Pem};

use crate::{Error, Result};

pub fn blocks(text: &str) -> Result<Vec<Pem>> {
    // The parser's own message may quote a byte of a key.
    let blocks = pem::parse_many(text).map_err(|_| Error::new("a PEM block is malformed"))?;
    if blocks.len() < text.matches("-----BEGIN ").count() {
        return Err(Error::new("a PEM block has no end"));
    }
    Ok(blocks)
}

pub fn block(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

pub fn fingerprint(der: &[u8]) -> String {
    digest::digest(&digest::SHA256, der).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
