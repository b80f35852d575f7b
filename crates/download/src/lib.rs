//! One download, with limits on its time and size. It follows redirects and the proxy variables.

use std::time::Duration;

use sha2::{Digest, Sha256};

pub const CONNECT_TIME: Duration = Duration::from_secs(20);
pub const SILENCE_TIME: Duration = Duration::from_secs(60);

pub struct Limits {
    pub bytes: u64,
    pub time: Duration,
}

pub struct Received {
    pub bytes: u64,
    pub sha256: String,
}

/// Gives each piece of `url` to `take`. None is to be trusted until the caller has compared the checksum.
/// An error is a cause, without the URL.
pub async fn download(
    http: reqwest::ClientBuilder,
    url: &str,
    limits: Limits,
    mut take: impl FnMut(&[u8]) -> Result<(), String>,
) -> Result<Received, String> {
    download_sized(http, url, limits, |piece, _| take(piece)).await
}

/// As [`download`]. `take` also gets the whole length, if the server tells it.
pub async fn download_sized(
    http: reqwest::ClientBuilder,
    url: &str,
    limits: Limits,
    mut take: impl FnMut(&[u8], Option<u64>) -> Result<(), String>,
) -> Result<Received, String> {
    let broken = |error: reqwest::Error| chain(&error.without_url());
    let http = http
        .user_agent(concat!("davit/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .read_timeout(SILENCE_TIME)
        .timeout(limits.time)
        .build()
        .map_err(broken)?;
    let mut response =
        http.get(url).send().await.and_then(|reply| reply.error_for_status()).map_err(broken)?;

    let (mut hash, mut bytes) = (Sha256::new(), 0);
    let length = response.content_length();
    loop {
        let chunk = match response.chunk().await {
            Ok(Some(chunk)) => chunk,
            Ok(None) => break,
            Err(error) => return Err(format!("it was cut short after {bytes} bytes: {}", broken(error))),
        };
        bytes += chunk.len() as u64;
        if bytes.max(length.unwrap_or(0)) > limits.bytes {
            return Err(format!("it is longer than {} bytes", limits.bytes));
        }
        hash.update(&chunk);
        take(&chunk, length)?;
    }
    Ok(Received { bytes, sha256: hex(&hash.finalize()) })
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An error and its sources on one line. HTTP clients keep the useful part at the bottom.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let cause = source.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
