//! A file on this machine or on the web, and reading it within limits.

use std::fmt;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use davit_api::catalog::MAX_PACKAGE_BYTES;
use davit_download::{Limits, download_sized};
use reqwest::Url;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Web(Url),
    File(PathBuf),
}

pub enum Progress<'a> {
    Started(&'a str),
    /// The bytes so far, and in all.
    Received(u64, Option<u64>),
    Ended,
}

/// How to download.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// For one file.
    pub time: Duration,
    pub watch: fn(Progress),
}

impl Default for Transfer {
    fn default() -> Self {
        Self { time: Duration::from_secs(600), watch: |_| {} }
    }
}

impl Address {
    /// An error is a whole message.
    pub fn parse(text: &str) -> Result<Self, String> {
        match (text.strip_prefix("file:"), Url::parse(text)) {
            (Some(path), _) if !path.starts_with('/') => Ok(Self::File(path.into())),
            (Some(path), url) => {
                let absolute = url.ok().and_then(|url| url.to_file_path().ok());
                Ok(Self::File(absolute.unwrap_or_else(|| path.strip_prefix("//").unwrap_or(path).into())))
            }
            (None, Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok(Self::Web(url)),
            _ => Err(format!(
                "{} is not a URL that starts with http://, https:// or file:",
                Self::redact(text)
            )),
        }
    }

    /// The text of a URL without the name and password in it.
    pub fn redact(text: &str) -> String {
        let parts = text.split_once("://").and_then(|(scheme, rest)| {
            let at = rest.split('/').next()?.rfind('@')?;
            Some(format!("{scheme}://***{}", &rest[at..]))
        });
        parts.unwrap_or_else(|| text.into())
    }

    /// What this link leads to from this folder. A link on the web never leads to this machine's files.
    pub(crate) fn join(&self, link: &str) -> Result<Self, String> {
        match self {
            Self::File(_) if Url::parse(link).is_ok() => Self::parse(link),
            Self::File(folder) => Ok(Self::File(folder.join(link))),
            Self::Web(base) => {
                let mut folder = base.clone();
                folder.set_path(&format!("{}/", base.path().trim_end_matches('/')));
                let url = folder.join(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let mut url = url.ok_or_else(|| format!("{} is not on the web", Self::redact(link)))?;
                if url.origin() == base.origin() && url.username().is_empty() {
                    let _ = (url.set_username(base.username()), url.set_password(base.password()));
                }
                Ok(Self::Web(url))
            }
        }
    }

    /// An error is a cause, without the address.
    pub(crate) async fn read(&self, transfer: Transfer) -> Result<Vec<u8>, String> {
        let (mut bytes, limit) = (Vec::new(), MAX_PACKAGE_BYTES as u64);
        match self {
            Self::File(path) => {
                let read =
                    std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
                if read.map_err(|cause| cause.to_string())? > MAX_PACKAGE_BYTES {
                    return Err(format!("it is longer than {limit} bytes"));
                }
            }
            Self::Web(url) => {
                (transfer.watch)(Progress::Started(&self.to_string()));
                let take = |piece: &[u8], length| {
                    bytes.extend(piece);
                    (transfer.watch)(Progress::Received(bytes.len() as u64, length));
                    Ok(())
                };
                let limits = Limits { bytes: limit, time: transfer.time };
                let received = download_sized(reqwest::Client::builder(), url.as_str(), limits, take).await;
                (transfer.watch)(Progress::Ended);
                received?;
            }
        }
        Ok(bytes)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Web(url) => f.write_str(&Self::redact(url.as_str())),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_taken_from_the_repository_and_never_lead_from_the_web_to_a_file() {
        let join = |base: &str, link| Address::parse(base).unwrap().join(link).map(|it| it.to_string());
        for (base, link, expected) in [
            ("http://a.test/v1", "x.tgz", "http://a.test/v1/x.tgz"),
            ("http://a.test/v1/", "/x.tgz", "http://a.test/x.tgz"),
            ("http://me:pw@a.test/v1", "http://a.test/x.tgz", "http://***@a.test/x.tgz"),
            ("http://me:pw@a.test/v1", "http://b.test/x.tgz", "http://b.test/x.tgz"),
            ("file:///my%20repo", "x.tgz", "/my repo/x.tgz"),
            ("file:repo", "x.tgz", "repo/x.tgz"),
            ("file:/repo", "https://a.test/x.tgz", "https://a.test/x.tgz"),
        ] {
            assert_eq!(join(base, link).as_deref(), Ok(expected));
        }
        assert_eq!(join("http://a.test", "file:///x.tgz").unwrap_err(), "file:///x.tgz is not on the web");
    }
}
