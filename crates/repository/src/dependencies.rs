//! Looks up the packages that KudoOperator tasks name, and packs those that they name by a path.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::Arc;

use davit_api::catalog::{Files, MAX_PACKAGE_BYTES};
use davit_download::sha256;
use davit_package::{Dependency, Dialect, LOCK, Package, Problem};

use crate::files::OPERATOR_FILES;
use crate::finder::{is_name, is_url};
use crate::{Address, Error, Finder, Found, Intake, Place, Wanted, archive};

const MAX_DEPTH: usize = 10;
const MAX_DEPENDENCIES: usize = 200;

/// The way from the first package to the one at hand.
#[derive(Default)]
struct Walk {
    chain: Vec<String>,
    visits: usize,
    bytes: usize,
    /// The digest of each version's files, and the first way to it.
    seen: BTreeMap<String, (String, String)>,
}

impl Walk {
    fn enter(&mut self, package: &Package) -> Result<(), Error> {
        let is_cycle = self.chain.contains(&package.name);
        self.chain.push(package.name.clone());
        self.visits += 1;
        self.bytes += package.files.values().map(String::len).sum::<usize>();
        let (title, way) = (format!("{} {}", package.name, package.version), self.chain.join(" -> "));
        let files = package.files.iter().filter(|(path, _)| *path != LOCK);
        let digest =
            sha256(files.map(|(path, text)| sha256(text.as_bytes()) + path).collect::<String>().as_bytes());
        let (known, first) = self.seen.entry(title.clone()).or_insert_with(|| (digest.clone(), way.clone()));
        let fault = match () {
            () if is_cycle => "the dependencies form a cycle".into(),
            () if self.chain.len() > MAX_DEPTH => format!("the dependencies are more than {MAX_DEPTH} deep"),
            () if self.visits > MAX_DEPENDENCIES => {
                format!("there are more than {MAX_DEPENDENCIES} dependencies")
            }
            () if self.bytes > MAX_PACKAGE_BYTES => {
                format!("with its dependencies it passes the limit of {} MiB", MAX_PACKAGE_BYTES >> 20)
            }
            () if *known != digest => {
                format!("there are two different packages {title}, one under {first} and one here")
            }
            () => return Ok(()),
        };
        Err(Error::Refused(format!("{fault}: {way}")))
    }
}

fn is_path(source: &str) -> bool {
    !is_url(source) && !is_name(source)
}

/// Where in an archive a path leads from this folder, unless it leads out.
fn within(root: &str, source: &str) -> Option<String> {
    let mut parts: Vec<_> = root.split('/').filter(|part| !part.is_empty()).collect();
    for part in Path::new(source).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => drop(parts.pop()?),
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}

/// Where an archive has a dependency that cannot be at its own path. Archives are stored, so this must stay.
fn slot(root: &str, source: &str) -> String {
    format!("{root}dependencies/{:.12}", sha256(source.as_bytes()))
}

/// A package from elsewhere never leads to this machine's files.
fn by_path(parent: &Place, source: &str) -> Result<Place, Error> {
    let local = |path: &Path| match path.exists() {
        true => Place::of_path(path),
        false => Err(Error::Refused(format!("{} does not exist", path.display()))),
    };
    match parent {
        Place::Folder(folder) => local(&folder.join(source)),
        Place::Archive(archive, file) => {
            let inner = archive
                .inner(&slot(&archive.root, source))
                .or_else(|| archive.inner(&within(&archive.root, source)?));
            match (inner, file.as_deref().and_then(Path::parent)) {
                (Some(inner), _) => Ok(Place::Archive(inner?, file.clone())),
                (None, Some(folder)) => local(&folder.join(source)),
                (None, None) => Err(Error::Refused("the archive does not hold it".into())),
            }
        }
        Place::BuiltIn(name) => Ok(Place::BuiltIn(within(name, source).unwrap_or_default())),
        Place::Installed(_) => {
            Err(Error::Refused("the installed version does not say which package that is".into()))
        }
    }
}

fn lacking(parent: &Package, Dependency { task, source, .. }: Dependency, cause: Error) -> Error {
    Error::Refused(format!("task {task} of {} needs {}: {cause}", parent.name, Address::redact(source)))
}

fn wanted(Dependency { child, .. }: Dependency) -> Wanted {
    Wanted { version: child.version.clone(), app_version: child.app_version.clone() }
}

/// KUDO takes whatever a path or a URL holds, and its packages rely on that.
fn require_version(parent: &Package, needed: Dependency, found: &Package) -> Result<(), Error> {
    let wanted = wanted(needed);
    match parent.dialect == Dialect::Kudo || wanted.fits(found.version.as_str(), &found.app_version) {
        true => Ok(()),
        false => {
            Err(Error::Refused(format!("it holds {} {}, and not one {wanted}", found.name, found.version)))
        }
    }
}

/// A dependency's bundles come from their pinned sources.
async fn load(place: Place) -> Result<Found, Error> {
    let package = Intake::new(None, false, |_| {}).complete(place.load()?, place.folder()).await?;
    match package.has_instances() && !package.shape.cluster_scoped {
        true => Ok(Found { package, place }),
        false => Err(Error::Refused(format!("{} has no instances that live in a namespace", package.name))),
    }
}

impl Finder {
    /// The package with all that it needs, and with each task's version settled.
    pub async fn resolve(&mut self, found: Found) -> Result<Package, Error> {
        self.descend(found, &mut Walk::default()).await
    }

    async fn descend(&mut self, Found { package, place }: Found, walk: &mut Walk) -> Result<Package, Error> {
        walk.enter(&package)?;
        let mut needs = Vec::new();
        let skips_names = self.skips_names;
        for dependency in package.dependencies().filter(|it| !skips_names || !is_name(it.source)) {
            let found = async { load(self.place_of(&package, &place, dependency).await?).await }.await;
            let found =
                found.and_then(|found| require_version(&package, dependency, &found.package).map(|()| found));
            let found = found.map_err(|cause| lacking(&package, dependency, cause))?;
            needs.push((dependency.task.to_owned(), Arc::new(Box::pin(self.descend(found, walk)).await?)));
        }
        walk.chain.pop();
        Ok(package.locked(needs)?)
    }

    async fn place_of(
        &mut self,
        parent: &Package,
        place: &Place,
        needed: Dependency<'_>,
    ) -> Result<Place, Error> {
        let (source, wanted) = (needed.source, wanted(needed));
        let is_local = matches!(place, Place::Folder(_) | Place::Archive(_, Some(_)));
        if source.starts_with("file:") && !is_local {
            Err(Error::Refused("a package from elsewhere may not name a file of this machine".into()))
        } else if is_url(source) {
            self.by_url(source, &wanted).await
        } else if is_name(source) {
            // A KUDO package means the repository's, though a built-in package has that name too.
            self.by_name(source, &wanted, self.has_built_in() && parent.dialect == Dialect::Davit).await
        } else {
            by_path(place, source)
        }
    }
}

impl Place {
    /// Follows those of the package's dependencies that it names by a path, and downloads nothing.
    pub fn faults_of_dependencies(&self, package: &Package) -> Vec<Problem> {
        let file = OPERATOR_FILES.iter().find_map(|name| package.files.get_key_value(*name));
        let (file, text) = file.map_or(("", ""), |(file, text)| (file, text));
        let mut walk = Walk::default();
        let faults = package.dependencies().filter(|it| is_path(it.source)).filter_map(|dependency| {
            walk.chain = vec![package.name.clone()];
            let fault = self.follow(package, dependency, &mut walk).err()?;
            let line = text.lines().position(|line| line.contains(dependency.source)).map_or(0, |at| at + 1);
            Some(Problem::at(file, text, line, fault.to_string()))
        });
        // Past a limit, each further task would load its package only to be refused.
        faults.take(10).collect()
    }

    fn follow(&self, parent: &Package, dependency: Dependency, walk: &mut Walk) -> Result<(), Error> {
        let found = by_path(self, dependency.source).and_then(|place| Ok((place.load()?, place)));
        let (package, place) = found.map_err(|cause| lacking(parent, dependency, cause))?;
        require_version(parent, dependency, &package).map_err(|cause| lacking(parent, dependency, cause))?;
        walk.enter(&package)?;
        package
            .dependencies()
            .filter(|it| is_path(it.source))
            .try_for_each(|it| place.follow(&package, it, walk))?;
        walk.chain.pop();
        Ok(())
    }
}

impl Found {
    /// KUDO's name for its archive.
    pub fn file_name(&self) -> String {
        archive::file_name(&self.package)
    }

    /// The archive that it was downloaded in, or else a new one.
    pub async fn original(&self) -> Result<Vec<u8>, Error> {
        match &self.place {
            Place::Archive(archive::Archive { bytes: Some(bytes), .. }, _) => Ok(bytes.to_vec()),
            _ => self.pack().await,
        }
    }

    /// Its archive, which also holds the dependencies that it names by a path.
    pub async fn pack(&self) -> Result<Vec<u8>, Error> {
        let mut files = Files::new();
        self.embed("", &mut files, &mut Walk::default()).await?;
        let bytes =
            archive::pack(&files).map_err(|cause| Error::Write { path: self.file_name().into(), cause })?;
        // What no reader would take is not written.
        archive::Archive::parse(self.file_name(), &bytes).map(|_| bytes)
    }

    async fn embed(&self, root: &str, all: &mut Files, walk: &mut Walk) -> Result<(), Error> {
        walk.enter(&self.package)?;
        let own = self.package.files.iter().filter(|(path, _)| *path != LOCK);
        all.extend(own.map(|(path, text)| (format!("{root}{path}"), text.clone())));
        for dependency in self.package.dependencies().filter(|it| is_path(it.source)) {
            let found = async { load(by_path(&self.place, dependency.source)?).await }.await;
            let found = found.map_err(|cause| lacking(&self.package, dependency, cause))?;
            // KUDO too finds one that is in a folder below its parent.
            let is_below = |path: &String| {
                let own = path.strip_prefix(root).and_then(|rest| rest.split('/').next());
                found.place.folder().is_some()
                    && own.is_some_and(|own| !matches!(own, "" | "templates" | "bundles"))
            };
            let path = within(root, dependency.source)
                .filter(is_below)
                .unwrap_or_else(|| slot(root, dependency.source));
            Box::pin(found.embed(&format!("{path}/"), all, walk)).await?;
        }
        walk.chain.pop();
        Ok(())
    }
}
