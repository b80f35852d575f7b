//! One download, checked against its pinned size and SHA-256, with progress on stderr.

use std::io::{self, Write};
use std::time::Duration;

use davit_download::Limits;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};

use super::Package;
use crate::Error;

const TOTAL_TIME: Duration = Duration::from_secs(3600);

/// Copies `url` to `out`, whose contents are not to be trusted unless this succeeds.
pub(super) async fn download(
    http: reqwest::ClientBuilder,
    url: &str,
    package: Package<'_>,
    out: &mut impl Write,
) -> Result<(), Error> {
    let failed = |cause: String| Error::Download { url: url.to_owned(), cause };
    let (mut progress, mut so_far) = (Progress::new(package), 0);
    let write = |chunk: &[u8]| {
        out.write_all(chunk).map_err(|error| format!("writing to the cache: {error}"))?;
        so_far += chunk.len() as u64;
        progress.reach(so_far);
        Ok(())
    };
    let limits = Limits { bytes: package.size, time: TOTAL_TIME };
    let received = davit_download::download(http, url, limits, write).await.map_err(failed)?;
    if received.bytes < package.size {
        return Err(failed(format!("it ended after {} of {} bytes", received.bytes, package.size)));
    }
    if received.sha256 != package.sha256 {
        let expected = package.sha256.to_owned();
        return Err(Error::Checksum { url: url.to_owned(), expected, actual: received.sha256 });
    }
    Ok(())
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
