//! Taking a package's bundles in: from their pinned sources, or from a folder that replaces those.

mod git;
mod inputs;
mod kustomize;
mod objects;
mod program;
mod replacement;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use davit_api::catalog::MAX_PACKAGE_BYTES;
use davit_download::{Limits, download};
use davit_package::{Bundle, Package, Problem, Source};

use self::inputs::Inputs;
pub use self::inputs::Stamp;
use self::objects::Objects;
use crate::Error;
use crate::files::{OPERATOR_FILES, decode};

/// For one download, or one run of git or kubectl.
const PATIENCE: Duration = Duration::from_secs(600);

/// Why a bundle cannot be had. [`Error::Bundle`] adds which, and from where.
type Cause = String;

/// How to take bundles in. Used again, it fetches a pinned source only once.
pub struct Intake {
    from: Option<PathBuf>,
    allow_empty: bool,
    announce: fn(&str),
    fetched: Vec<(Source, Objects)>,
    local: BTreeSet<PathBuf>,
}

impl Intake {
    /// `from` replaces every source. `announce` is told of each source before it is fetched.
    pub fn new(from: Option<PathBuf>, allow_empty: bool, announce: fn(&str)) -> Self {
        Self { from, allow_empty, announce, fetched: Vec::new(), local: BTreeSet::new() }
    }

    /// As [`open`](crate::open), with every bundle in the package.
    pub async fn open(&mut self, source: &Path) -> Result<Package, Error> {
        let home = Some(source).filter(|source| crate::folder::is_package(source));
        self.complete(crate::open(source)?, home).await
    }

    /// The package with all of its bundles. `home` is its folder, if it has one.
    pub async fn complete(&mut self, package: Package, home: Option<&Path>) -> Result<Package, Error> {
        self.local.clear();
        let (mut texts, is_alone) = (Vec::new(), of(&package).count() == 1);
        for (group, bundle) in of(&package) {
            let is_at_hand = matches!(&bundle.source, Source::Folder(folder) if home.is_some_and(|home| home.join(folder).exists()));
            let (origin, objects) = match (self.from.clone(), &bundle.objects) {
                (Some(dir), _) => {
                    let find = |inputs: &mut Inputs| replacement::find(inputs, &dir, group, bundle, is_alone);
                    (dir.display().to_string(), self.read_local(&dir, find).await)
                }
                (None, Some(_)) if !is_at_hand && bundle.fault().is_none() => continue,
                (None, Some(_)) if !is_at_hand => (bundle.file.clone(), Ok(Objects::default())),
                (None, _) => (describe(&bundle.source), self.read_source(&bundle.source, home).await),
            };
            let text = objects.and_then(|objects| match objects.text(&bundle.labels) {
                text if !text.is_empty() => Ok(text),
                _ if self.allow_empty => Ok(format!("{}\n", Bundle::EMPTY_ON_PURPOSE)),
                _ => Err("it has no objects, so all that it had before would be deleted; \
                          if that is meant, give --allow-empty-bundle"
                    .into()),
            });
            let text = text.map_err(|cause| {
                let file = OPERATOR_FILES.into_iter().find(|file| package.files.contains_key(*file));
                let place = format!("{}:{}", file.unwrap_or_default(), bundle.line);
                Error::Bundle { place, group: group.into(), origin, cause }
            })?;
            texts.push((bundle.file.clone(), text));
        }
        put(package, texts)
    }

    /// The files and folders of this machine that the last package's bundles came from.
    pub fn stamp(&self) -> Stamp {
        Stamp::of(&self.local)
    }

    async fn read_local(
        &mut self,
        base: &Path,
        find: impl FnOnce(&mut Inputs) -> Result<(), Cause>,
    ) -> Result<Objects, Cause> {
        let mut inputs = Inputs::under(base);
        let found = find(&mut inputs);
        self.local.extend(inputs.looked_at());
        found?;
        inputs.read().await
    }

    async fn read_source(&mut self, source: &Source, home: Option<&Path>) -> Result<Objects, Cause> {
        if let Some((_, objects)) = self.fetched.iter().find(|(known, _)| known == source) {
            return Ok(objects.clone());
        }
        let objects = match source {
            Source::Folder(folder) => {
                let home = home.ok_or("the package is not in a folder, and lacks it; give --bundle-from")?;
                if Path::new(folder).is_absolute() {
                    return Err("the folder must be relative to the package".into());
                }
                return self.read_local(home, |inputs| inputs.add(&home.join(folder))).await;
            }
            Source::Url { url, sha256 } => {
                (self.announce)(&describe(source));
                read_url(url, sha256).await?
            }
            Source::Git { url, tag, commit, paths } => {
                (self.announce)(&describe(source));
                let checkout = git::check_out(url, tag.as_deref(), commit.as_deref(), home).await?;
                let mut inputs = Inputs::confined_to(checkout.path())?;
                inputs.add_paths(checkout.path(), paths)?;
                inputs.read().await?
            }
        };
        self.fetched.push((source.clone(), objects.clone()));
        Ok(objects)
    }
}

async fn read_url(url: &str, sha256: &str) -> Result<Objects, Cause> {
    if !matches!(url.split_once("://"), Some(("http" | "https", _))) {
        return Err("url must start with https:// or http://".into());
    }
    let mut bytes = Vec::new();
    let limits = Limits { bytes: MAX_PACKAGE_BYTES as u64, time: PATIENCE };
    let keep = |chunk: &[u8]| {
        bytes.extend_from_slice(chunk);
        Ok(())
    };
    let received = download(reqwest::Client::builder(), url, limits, keep).await.map_err(unreachable)?;
    if received.sha256 != sha256 {
        return Err(format!("checksum mismatch: its SHA-256 is {}, and {sha256} is pinned", received.sha256));
    }
    let name = url.split(['?', '#']).next().and_then(|path| path.rsplit('/').find(|part| !part.is_empty()));
    let (name, mut objects) = (name.unwrap_or(url), Objects::default());
    objects.add(name, &decode(name, &bytes).map_err(|e| e.to_string())?).map_err(|e| e.to_string())?;
    Ok(objects)
}

fn unreachable(cause: Cause) -> Cause {
    format!("{cause}\nIf you have a copy of its manifests, give --bundle-from DIR.")
}

fn describe(source: &Source) -> String {
    match source {
        Source::Git { url, tag, commit, .. } => {
            format!("{url} at {}", tag.as_deref().or(commit.as_deref()).unwrap_or_default())
        }
        Source::Url { url, .. } => url.clone(),
        Source::Folder(folder) => format!("the folder {folder}"),
    }
}

/// Each bundle of a package, with its group's name.
pub(crate) fn of(package: &Package) -> impl Iterator<Item = (&str, &Bundle)> {
    package.cluster.iter().flat_map(|cluster| cluster.bundles())
}

pub(crate) fn is_checkout(package: &Package, dir: &Path) -> bool {
    of(package).any(|(_, bundle)| replacement::is_checkout(dir, &bundle.source))
}

/// A file of manifests as the package holds it.
pub(crate) fn tidy(bundle: &Bundle, name: &str, text: &str) -> Result<String, Problem> {
    let mut objects = Objects::default();
    objects.add(name, text)?;
    Ok(Some(objects.text(&bundle.labels)).filter(|tidy| !tidy.is_empty()).unwrap_or_else(|| text.into()))
}

/// The package with these files too.
pub(crate) fn put(package: Package, texts: Vec<(String, String)>) -> Result<Package, Error> {
    if texts.is_empty() {
        return Ok(package);
    }
    let mut files = package.files;
    files.extend(texts);
    if files.values().map(String::len).sum::<usize>() > MAX_PACKAGE_BYTES {
        let message = format!("with its bundles, it passes the limit of {} MiB", MAX_PACKAGE_BYTES >> 20);
        return Err(Error::Limit { path: package.name.into(), message });
    }
    Ok(Package::load(files)?)
}
