//! The folders under `packages/`, built into the binary, and the bundles that the build was given for them.

use std::path::Path;
use std::sync::Arc;

use davit_package::Package;
use include_dir::{Dir, DirEntry, include_dir};

use crate::files::{decode, select};
use crate::{Error, Intake, bundle};

static PACKAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../packages");
static BUNDLES: Dir = include_dir!("$OUT_DIR/bundles");

pub(crate) fn names() -> Vec<String> {
    PACKAGES.dirs().map(|dir| dir.path().to_string_lossy().into()).collect()
}

/// The built-in package of this name, if there is one. An earlier version is `NAME/FOLDER`.
pub(crate) fn open(name: &str) -> Option<Result<Package, Error>> {
    let root = PACKAGES.get_dir(name).filter(|dir| dir.contains(dir.path().join("operator.yaml")))?;
    let mut found = Vec::new();
    let mut pending: Vec<_> = root.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        match entry {
            DirEntry::Dir(dir) => pending.extend(dir.entries()),
            DirEntry::File(file) => {
                found.push((file.path().strip_prefix(root.path()).ok()?.to_str()?.into(), file.contents()));
            }
        }
    }
    Some(select(found, decode).and_then(|files| with_embedded(Package::load(files)?, root.path())))
}

/// The latest version of each built-in package.
pub fn built_in() -> Result<Vec<Package>, Error> {
    names().iter().filter_map(|name| open(name)).collect()
}

fn with_embedded(package: Package, folder: &Path) -> Result<Package, Error> {
    let mut texts = Vec::new();
    for (group, declared) in bundle::of(&package) {
        if let Some(file) = BUNDLES.get_file(folder.join(format!("{group}.yaml"))) {
            let name = format!("DAVIT_BUNDLES/{}", file.path().display());
            texts.push((
                declared.file.clone(),
                bundle::tidy(declared, &name, &decode(&name, file.contents())?)?,
            ));
        }
    }
    bundle::put(package, texts)
}

/// The built-in packages that a controller installs by itself.
#[derive(Default)]
pub struct Defaults {
    pub packages: Vec<Arc<Package>>,
    /// The names of those that are left out, as this binary lacks a bundle of theirs.
    pub lacking: Vec<String>,
}

/// It fetches nothing. `bundle_from` replaces the embedded bundles; a folder in it may be named after a package.
/// Unless `only` is empty, packages of other names are passed over.
pub async fn defaults(bundle_from: Option<&Path>, only: &[String]) -> Result<Defaults, Error> {
    let mut defaults = Defaults::default();
    for package in
        names().iter().filter(|name| only.is_empty() || only.contains(name)).filter_map(|name| open(name))
    {
        let mut package = package?;
        if !package.cluster.as_ref().is_some_and(|cluster| cluster.auto_install) {
            continue;
        }
        if let Some(dir) = bundle_from {
            let own = Some(dir.join(&package.name))
                .filter(|own| own.is_dir() && !bundle::is_checkout(&package, dir));
            package = Intake::new(own.or(Some(dir.into())), false, |_| {}).complete(package, None).await?;
        }
        if bundle::of(&package).any(|(_, bundle)| bundle.fault().is_some()) {
            defaults.lacking.push(package.name);
        } else {
            defaults.packages.push(Arc::new(package));
        }
    }
    Ok(defaults)
}
