//! One download, checked against its pinned size and SHA-256, with progress on stderr.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};

use super::Package;
use crate::Error;
use crate::error::chain;

const CONNECT_TIME: Duration = Duration::from_secs(20);
const SILENCE_TIME: Duration = Duration::from_secs(60);
const TOTAL_TIME: Duration = Duration::from_secs(3600);

/// Copies `url` to `out`, whose contents are not to be trusted unless this succeeds.
pub(super) async fn download(
    http: reqwest::ClientBuilder,
    url: &str,
    package: Package<'_>,
    out: &mut impl Write,
) -> Result<(), Error> {
    let failed = |cause: String| Error::Download { url: url.to_owned(), cause };
    let broken = |error: reqwest::Error| failed(chain(&error.without_url()));

    let mut progress = Progress::new(package);
    let http = http
        .user_agent(concat!("davit/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .read_timeout(SILENCE_TIME)
        .timeout(TOTAL_TIME)
        .build()
        .map_err(broken)?;
    let mut response =
        http.get(url).send().await.and_then(|reply| reply.error_for_status()).map_err(broken)?;

    let mut hash = Sha256::new();
    let mut received = 0;
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        received += chunk.len() as u64;
        if received > package.size {
            return Err(failed(format!("it is longer than the {} bytes expected", package.size)));
        }
        hash.update(&chunk);
        out.write_all(&chunk).map_err(|error| failed(format!("writing to the cache: {error}")))?;
        progress.reach(received);
    }
    if received < package.size {
        return Err(failed(format!("it ended after {received} of {} bytes", package.size)));
    }
    let actual = hex(&hash.finalize());
    if actual != package.sha256 {
        return Err(Error::Checksum { url: url.to_owned(), expected: package.sha256.to_owned(), actual });
    }
    Ok(())
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Prints a line of progress. `eprintln!` would panic if stderr were a closed pipe.
pub(super) fn note(line: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A bar on a terminal; elsewhere, a line for each quarter.
struct Progress {
    bar: ProgressBar,
    size: u64,
    quarters: u64,
}

impl Progress {
    fn new(package: Package<'_>) -> Self {
        note(format_args!("Fetching {} ({})", package.file, HumanBytes(package.size)));
        let style =
            ProgressStyle::with_template("  {bar:30} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(package.size).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, size: package.size, quarters: 0 }
    }

    fn reach(&mut self, received: u64) {
        self.bar.set_position(received);
        let quarters = received * 4 / self.size.max(1);
        if self.bar.is_hidden() && quarters > self.quarters {
            self.quarters = quarters;
            note(format_args!("  {}%", quarters * 25));
        }
    }
}
