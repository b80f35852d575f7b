//! Keys and certificates.
//!
//! Nothing here reads a file or a clock. Keys, serial numbers and ECDSA signatures draw on the system's
//! randomness, so a caller that must repeat itself stores what it got.

mod certificate;
mod issue;
mod key;
mod pair;
mod request;
mod signature;
mod subject;
mod text;
mod usage;

#[cfg(test)]
mod tests;

pub use certificate::{Certificate, join};
pub use issue::{Period, issue, reissue};
pub use key::{Algorithm, Encoding, Key, KeyKind};
pub use pair::Pair;
pub use request::Request;
pub use subject::Subject;
pub use usage::Usage;

/// A cause, in lower case, for the caller to put after the name of an object. It never quotes a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl Into<String>) -> Error {
        Error(cause.into())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
