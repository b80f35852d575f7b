//! Versions as KUDO takes them: `1.15` and `v1.2.3` are as good as `1.2.3`.

use std::cmp::Ordering;
use std::fmt;

const DEV: &str = "-dev-";
const DEV_DIGITS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    text: String,
    number: semver::Version,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let (core, rest) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
        let mut parts = core.split('.').map(|part| part.parse::<u64>().ok());
        let major = parts.next()??;
        let (minor, patch) = (parts.next().unwrap_or(Some(0))?, parts.next().unwrap_or(Some(0))?);
        let number = semver::Version::parse(&format!("{major}.{minor}.{patch}{rest}")).ok()?;
        (parts.next().is_none() && text.len() <= 128).then(|| Self { text: text.into(), number })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The text of a development state of this version. It has no `+`, as templates put versions in labels.
    pub fn in_development(&self, digest: &str) -> String {
        format!("{}{DEV}{digest:.DEV_DIGITS$}", self.text.split('+').next().unwrap_or_default())
    }

    /// The version that this one is a development state of, if it is one.
    pub fn dev_base(&self) -> Option<Self> {
        let (base, digest) = self.text.rsplit_once(DEV)?;
        Self::parse(base)
            .filter(|_| digest.len() == DEV_DIGITS && digest.chars().all(|c| c.is_ascii_hexdigit()))
    }

    /// As `>`, but a version and its development states are neither earlier nor later than each other.
    pub fn is_later_than(&self, other: &Self) -> bool {
        self.dev_base().as_ref().unwrap_or(self) > other.dev_base().as_ref().unwrap_or(other)
    }

    pub fn major_minor(&self) -> (u64, u64) {
        (self.number.major, self.number.minor)
    }
}

impl Default for Version {
    fn default() -> Self {
        Self { text: "0.0.0".into(), number: semver::Version::new(0, 0, 0) }
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.number, &self.text).cmp(&(&other.number, &other.text))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
