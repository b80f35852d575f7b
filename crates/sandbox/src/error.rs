//! What can go wrong. Each message holds its own cause, so it reads whole however it is printed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

pub(crate) use davit_download::chain;

/// A step that failed, and why.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {step} {}: {cause}", path.display())]
    Io { step: &'static str, path: PathBuf, cause: io::Error },

    #[error("cannot choose a folder for the sandbox: neither {variable} nor HOME is an absolute path")]
    NoHome { variable: &'static str },

    #[error(
        "the sandbox needs {missing}, and has no builds to fetch for {platform}; put them on PATH, \
         or use a cluster of your own with `davit demo --context NAME`"
    )]
    UnsupportedPlatform { platform: String, missing: String },

    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },

    #[error("refusing {url}: its SHA-256 is {actual}, and {expected} was expected")]
    Checksum { url: String, expected: String, actual: String },

    #[error("cannot make the sandbox's certificates: {0}")]
    Certificates(rcgen::Error),

    #[error("cannot find a free port on loopback: {0}")]
    NoPort(io::Error),

    #[error("{} holds other files and is not a sandbox's folder; name a new or empty one", dir.display())]
    NotASandbox { dir: PathBuf },

    #[error("{} belongs to another user; name a folder of your own", dir.display())]
    NotOwned { dir: PathBuf },

    #[error("a sandbox is still running in {}", dir.display())]
    InUse { dir: PathBuf },

    #[error("{program} stopped ({status}); {log}")]
    Exited { program: &'static str, status: String, log: LogTail },

    #[error("{program} was not ready after {seconds} s ({cause}); {log}")]
    NotReady { program: &'static str, seconds: u64, cause: String, log: LogTail },

    #[error("cannot {step}: {cause}")]
    Api { step: &'static str, cause: String },

    #[error("the simulated node stopped, as it does when the runtime that started it ends")]
    NodeStopped,
}

impl Error {
    /// For `map_err`: names the step that an I/O error interrupted.
    pub(crate) fn io<E: Into<io::Error>>(step: &'static str, path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::Io { step, path: path.to_owned(), cause: cause.into() }
    }
}

/// The last lines of a log, copied because a temporary folder is gone by the time they are read.
#[derive(Debug)]
pub struct LogTail {
    pub path: PathBuf,
    pub text: String,
}

impl LogTail {
    const BYTES: u64 = 8192;
    const LINES: usize = 15;

    pub(crate) fn read(path: &Path) -> Self {
        let end = || -> io::Result<Vec<u8>> {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(Self::BYTES)))?;
            let mut bytes = Vec::new();
            file.take(Self::BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = end().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let mut lines: Vec<_> = text.lines().rev().take(Self::LINES).collect();
        lines.reverse();
        Self { path: path.to_owned(), text: lines.join("\n") }
    }
}

impl std::fmt::Display for LogTail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.text.is_empty() {
            return write!(f, "{} has no output", self.path.display());
        }
        write!(f, "{} ends with:", self.path.display())?;
        self.text.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
