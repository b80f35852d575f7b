//! What a certificate may be used for, by cert-manager's names.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// How a usage is written in a certificate.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form<'a> {
    /// A bit of the extension keyUsage.
    Bit(u8),
    /// An identifier in extKeyUsage.
    Purpose(&'a [u64]),
}

macro_rules! usages {
    ($($variant:ident $name:literal $form:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Usage {
            $($variant),*
        }

        impl Usage {
            pub const ALL: &[Usage] = &[$(Usage::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Usage::$variant => $name),*
                }
            }

            pub(crate) fn form(self) -> Form<'static> {
                use Form::{Bit, Purpose};
                match self {
                    $(Usage::$variant => $form),*
                }
            }
        }
    };
}

usages! {
    DigitalSignature "digital signature" Bit(0);
    ContentCommitment "content commitment" Bit(1);
    KeyEncipherment "key encipherment" Bit(2);
    DataEncipherment "data encipherment" Bit(3);
    KeyAgreement "key agreement" Bit(4);
    CertSign "cert sign" Bit(5);
    CrlSign "crl sign" Bit(6);
    EncipherOnly "encipher only" Bit(7);
    DecipherOnly "decipher only" Bit(8);
    Any "any" Purpose(&[2, 5, 29, 37, 0]);
    ServerAuth "server auth" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 1]);
    ClientAuth "client auth" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 2]);
    CodeSigning "code signing" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 3]);
    EmailProtection "email protection" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 4]);
    IpsecEndSystem "ipsec end system" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 5]);
    IpsecTunnel "ipsec tunnel" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 6]);
    IpsecUser "ipsec user" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 7]);
    Timestamping "timestamping" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 8]);
    OcspSigning "ocsp signing" Purpose(&[1, 3, 6, 1, 5, 5, 7, 3, 9]);
    MicrosoftSgc "microsoft sgc" Purpose(&[1, 3, 6, 1, 4, 1, 311, 10, 3, 3]);
    NetscapeSgc "netscape sgc" Purpose(&[2, 16, 840, 1, 113730, 4, 1]);
}

impl FromStr for Usage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Usage, Error> {
        let name = match text {
            "signing" => "digital signature",
            "s/mime" => "email protection",
            name => name,
        };
        Usage::ALL.iter().copied().find(|usage| usage.name() == name).ok_or_else(|| {
            let names: Vec<_> = Usage::ALL.iter().map(|usage| usage.name()).collect();
            Error::new(format!("{text:?} is no usage; there are {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl serde::Serialize for Usage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Usage {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Usage, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
