//! Which package a manifest means.

use std::cell::OnceCell;

use davit_api::generic::Form;
use davit_api::{GroupKind, Object, RESERVED_KEY, kudo, marks};
use davit_package::{Package, nearest};
use serde_json::Value;

use crate::input::Manifest;

const HINT: &str = "give its folder or archive with --package";

/// Where a package comes from. An earlier one hides a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Given,
    Input,
    /// It has no API of its own, so one of Davit's with its name and version says more.
    KudoInput,
    BuiltIn,
}

enum Content<'a> {
    Loaded(&'a Package),
    /// Loaded once it is needed, so that one that nothing uses can be broken.
    Stored(&'a Manifest<'a>, OnceCell<Result<Box<Package>, String>>),
}

struct Candidate<'a> {
    rank: Rank,
    operator: &'a str,
    version: &'a str,
    app_version: &'a str,
    content: Content<'a>,
}

impl Candidate<'_> {
    fn package(&self) -> Result<&Package, String> {
        let (manifest, cell) = match &self.content {
            Content::Loaded(package) => return Ok(package),
            Content::Stored(manifest, cell) => (manifest, cell),
        };
        let load = if self.rank == Rank::Input { Package::from_object } else { Package::from_kudo };
        let loaded = cell.get_or_init(|| load(&manifest.object).map(Box::new));
        loaded
            .as_deref()
            .map_err(|why| format!("the OperatorVersion at {} does not load: {why}", manifest.place()))
    }

    fn origin(&self) -> String {
        match &self.content {
            Content::Loaded(_) => "one from --package".into(),
            Content::Stored(manifest, _) => format!("the one at {}", manifest.place()),
        }
    }
}

pub(crate) struct Catalog<'a>(Vec<Candidate<'a>>);

impl<'a> Catalog<'a> {
    pub fn new(given: &'a [Package], built_in: &'a [Package], manifests: &'a [Manifest]) -> Self {
        let loaded = |rank, package: &'a Package| Candidate {
            rank,
            operator: &package.name,
            version: package.version.as_str(),
            app_version: &package.app_version,
            content: Content::Loaded(package),
        };
        let stored = manifests.iter().filter_map(|manifest| {
            let spec = &manifest.object["spec"];
            let (rank, operator) = match manifest.object.group_kind() {
                kind if kind == GroupKind::operator_version() => (Rank::Input, spec.text(&["operator"])),
                kind if kind == kudo::version_kind() => (Rank::KudoInput, spec.text(&["operator", "name"])),
                _ => return None,
            };
            let (version, app_version) = (spec.text(&["version"]), spec.text(&["appVersion"]));
            let content = Content::Stored(manifest, OnceCell::new());
            (!operator.is_empty()).then_some(Candidate { rank, operator, version, app_version, content })
        });
        let mut all: Vec<_> =
            given.iter().map(|package| loaded(Rank::Given, package)).chain(stored).collect();
        all.extend(built_in.iter().map(|package| loaded(Rank::BuiltIn, package)));
        all.sort_by_key(|candidate| candidate.rank);
        Self(all)
    }

    /// With no version, the only one of the best rank.
    fn find(&self, operator: &str, version: Option<&str>) -> Result<&Package, String> {
        let known: Vec<_> = self.0.iter().filter(|candidate| candidate.operator == operator).collect();
        let versions = |candidates: &[&Candidate]| {
            let versions: std::collections::BTreeSet<_> = candidates.iter().map(|c| c.version).collect();
            versions.into_iter().collect::<Vec<_>>().join(", ")
        };
        let mut fitting = known.clone();
        fitting.retain(|candidate| version.is_none_or(|version| candidate.version == version));
        let Some(best) = fitting.first().copied() else {
            return Err(match version.filter(|_| !known.is_empty()) {
                Some(version) => format!(
                    "version {version} of {operator} is not at hand, only {}; {HINT}",
                    versions(&known)
                ),
                None => {
                    let near = nearest(operator, self.0.iter().map(|candidate| candidate.operator));
                    let stop = if near.is_empty() { ";" } else { " If not," };
                    format!("the operator {operator} is not at hand{near}{stop} {HINT}")
                }
            });
        };
        let in_input = |rank| matches!(rank, Rank::Input | Rank::KudoInput);
        fitting.retain(|candidate| {
            candidate.rank == best.rank || in_input(candidate.rank) && in_input(best.rank)
        });
        if fitting.iter().any(|candidate| candidate.version != best.version) {
            return Err(format!(
                "it names no version, and {operator} has several here ({}); give only the one that it runs with --package",
                versions(&fitting)
            ));
        }
        let package = best.package()?;
        for other in fitting.iter().skip(1).filter(|other| other.rank == best.rank) {
            if let Some(what) = package.difference(other.package()?) {
                return Err(format!(
                    "two packages are {operator} {}, but differ in {what}: {} and {}; give only the right one with --package",
                    best.version,
                    best.origin(),
                    other.origin()
                ));
            }
        }
        Ok(package)
    }

    pub fn of_instance(&self, form: Form, instance: &Value) -> Result<&Package, String> {
        if form == Form::Davit {
            let version = [instance.text(&["spec", "version"]), instance.text(&["status", "version"])];
            return self
                .find(instance.text(&["spec", "operator"]), version.into_iter().find(|v| !v.is_empty()));
        }
        let key = kudo::version_of(instance);
        let is_it = |candidate: &&Candidate| match &candidate.content {
            Content::Stored(Manifest { object, .. }, _) if candidate.rank == Rank::KudoInput => {
                let namespaces = [object.namespace(), &key.namespace];
                object.name() == key.name && (namespaces[0] == namespaces[1] || namespaces.contains(&""))
            }
            _ => false,
        };
        // Early releases of KUDO left the application's version out of the name.
        let would_be_it = |c: &&Candidate| {
            [c.app_version, ""].iter().any(|app| kudo::version_name(c.operator, app, c.version) == key.name)
        };
        if let Some(found) = self.0.iter().find(is_it).or_else(|| self.0.iter().find(would_be_it)) {
            return self.find(found.operator, Some(found.version));
        }
        let near = self
            .0
            .iter()
            .filter(|c| c.rank == Rank::Given || key.name.starts_with(&format!("{}-", c.operator)));
        let near: Vec<_> = near.map(|c| kudo::version_name(c.operator, c.app_version, c.version)).collect();
        let only = if near.is_empty() { String::new() } else { format!(", only {}", near.join(", ")) };
        Err(format!(
            "the OperatorVersion {} is not at hand{only}; add the file that holds it, or {HINT}",
            key.name
        ))
    }

    /// `None` if it is no typed instance.
    pub fn of_typed(&self, object: &Value) -> Option<Result<&Package, String>> {
        let (group, kind) = object.type_name();
        let usual = group.strip_suffix(".davit.dev");
        // No package may take one of Kubernetes' own groups, and this spares loading any for them.
        if !group.contains('.') || [davit_api::GROUP, kudo::GROUP].contains(&group) {
            return None;
        }
        let packages = || self.0.iter().filter_map(|candidate| candidate.package().ok());
        let version =
            (object["spec"][RESERVED_KEY]["version"].as_str().or(object.annotation(marks::VERSION)))
                .filter(|version| !version.is_empty());
        if let Some(package) = packages().find(|package| package.api.group_kind() == object.group_kind()) {
            return Some(self.find(&package.name, version));
        }
        let is_operation = |package: &Package| package.operations.values().any(|o| o.api.kind == kind);
        let is_marked =
            [marks::KUDO_VERSION, marks::MIGRATE].iter().any(|mark| object.annotation(mark).is_some());
        if packages().any(|package| package.api.group == group && is_operation(package))
            || usual.is_none() && !is_marked
        {
            return None;
        }
        let broken = self.0.iter().filter(|c| Some(c.operator) == usual).find_map(|c| c.package().err());
        Some(Err(broken
            .unwrap_or_else(|| format!("no package at hand has the kind {}; {HINT}", object.group_kind()))))
    }
}
