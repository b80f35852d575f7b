//! The folders under `packages/`, built into the binary, and the bundles that the build was given for them.

use std::path::Path;
use std::sync::Arc;

use davit_package::{Package, Suite};
use include_dir::{Dir, DirEntry, include_dir};

use crate::files::{decode, select, select_member, select_templates};
use crate::suite::{Shared, Sources};
use crate::{Error, Intake, bundle};

static PACKAGES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../packages");
static BUNDLES: Dir = include_dir!("$OUT_DIR/bundles");

pub(crate) fn names() -> Vec<String> {
    PACKAGES.dirs().map(|dir| dir.path().to_string_lossy().into()).collect()
}

/// The built-in package of this name, if there is one. An earlier version, or a suite's member, is
/// `NAME/FOLDER`.
pub(crate) fn open(name: &str) -> Option<Result<Package, Error>> {
    let root = PACKAGES.get_dir(name).filter(|dir| dir.contains(dir.path().join("operator.yaml")))?;
    let load = || {
        let member = name.split_once('/').and_then(|(suite, folder)| Some((shared(suite)?, folder)));
        let suite =
            member.map(|(shared, folder)| shared.map(|shared| (shared, folder.into()))).transpose()?;
        let own =
            if suite.is_some() { select_member(list(root), decode) } else { select(list(root), decode) }?;
        with_embedded(Sources { own, suite }.load()?, root.path())
    };
    Some(load())
}

/// What the built-in suite of this name shares, if there is one.
pub(crate) fn shared(name: &str) -> Option<Result<Shared, Error>> {
    let root = PACKAGES.get_dir(name)?;
    let source = decode(Suite::FILE, root.get_file(root.path().join(Suite::FILE))?.contents());
    Some(source.and_then(|source| Ok(Shared { source, templates: select_templates(list(root), decode)? })))
}

fn list(root: &Dir<'static>) -> Vec<(String, &'static [u8])> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = root.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        match entry {
            DirEntry::Dir(dir) => pending.extend(dir.entries()),
            DirEntry::File(file) => {
                let path = file.path().strip_prefix(root.path()).unwrap_or(file.path());
                found.push((path.to_string_lossy().into(), file.contents()));
            }
        }
    }
    found
}

/// The latest version of each built-in package, with the members of suites.
pub fn built_in() -> Result<Vec<Package>, Error> {
    let mut all = Vec::new();
    for name in names() {
        match shared(&name) {
            Some(shared) => {
                all.extend(shared?.load()?.folders.iter().map(|folder| format!("{name}/{folder}")))
            }
            None => all.push(name),
        }
    }
    all.iter().filter_map(|name| open(name)).collect()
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
