//! A repository's index.yaml, in KUDO's format.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use davit_api::Object;
use davit_download::sha256;
use davit_package::{Package, Version, nearest};
use davit_yaml::{Kind, Node};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Address, Archive, Error, Transfer, Wanted};

/// One version of a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub name: String,
    pub operator_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintainers: Vec<Value>,
    pub urls: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

/// Each package's versions, the latest first.
#[derive(Debug, Default)]
pub struct Index(BTreeMap<String, Vec<Listing>>);

pub(crate) fn field<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    let Kind::Map(entries) = &node.kind else { return None };
    entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key)).map(|entry| &entry.value)
}

pub(crate) fn items(node: Option<&Node>) -> &[Node] {
    if let Some(Node { kind: Kind::List(items), .. }) = node { items } else { &[] }
}

/// As written, so that the version 1.10 is not 1.1.
pub(crate) fn text(node: Option<&Node>) -> String {
    match node.map(|node| &node.kind) {
        Some(Kind::Scalar { value, text }) if !value.is_null() => text.clone(),
        _ => String::new(),
    }
}

impl Listing {
    fn read(name: &str, node: &Node) -> Self {
        let [operator_version, app_version, description, digest] =
            ["operatorVersion", "appVersion", "description", "digest"].map(|key| text(field(node, key)));
        Self {
            name: name.into(),
            operator_version,
            app_version,
            description,
            maintainers: items(field(node, "maintainers")).iter().map(Node::to_json).collect(),
            urls: items(field(node, "urls")).iter().map(|url| text(Some(url))).collect(),
            digest: digest.trim_start_matches("sha256:").to_ascii_lowercase(),
            removed: field(node, "removed").is_some_and(|flag| flag.to_json() == true),
        }
    }

    pub fn of(package: &Package) -> Self {
        Self {
            name: package.name.clone(),
            operator_version: package.version.to_string(),
            app_version: package.app_version.clone(),
            description: package.description.clone(),
            maintainers: package.operator_object().items(&["spec", "maintainers"]).to_vec(),
            ..Self::default()
        }
    }

    pub fn title(&self) -> String {
        match self.app_version.as_str() {
            "" => self.operator_version.clone(),
            app => format!("{} (app {app})", self.operator_version),
        }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.operator_version, &self.app_version)
            == (&other.name, &other.operator_version, &other.app_version)
    }
}

impl Index {
    pub const FILE: &str = "index.yaml";

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let documents = davit_yaml::decode(bytes).and_then(|text| davit_yaml::parse(&text));
        let documents = documents.map_err(|error| format!("it is not an index: {error}"))?;
        let root = documents.first().filter(|root| text(field(root, "apiVersion")) == "v1");
        let root = root.ok_or("it is not an index, which has apiVersion: v1")?;
        let mut index = Self::default();
        if let Some(Node { kind: Kind::Map(entries), .. }) = field(root, "entries") {
            for entry in entries {
                index.extend(items(Some(&entry.value)).iter().map(|node| Listing::read(&entry.key, node)));
            }
        }
        Ok(index)
    }

    /// That of the repository at this address.
    pub async fn fetch(repository: &Address, transfer: Transfer) -> Result<Self, Error> {
        let address = repository.join(Self::FILE).map_err(Error::Refused)?;
        let index = address.read(transfer).await.and_then(|bytes| Self::parse(&bytes));
        index.map_err(|cause| Error::Refused(format!("cannot read {address}: {cause}")))
    }

    /// Lists the archives in a folder. Without `url`, their links are relative to the index.
    pub fn of_folder(folder: &Path, url: Option<&str>) -> Result<Self, Error> {
        let unreadable = |cause| Error::Io { path: folder.into(), cause };
        let entries = std::fs::read_dir(folder).map_err(unreadable)?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        names.sort();
        let mut listings: Vec<(Listing, String)> = Vec::new();
        for name in names.iter().map(|name| name.to_string_lossy()) {
            if name.starts_with('.') || !name.ends_with(".tgz") && !name.ends_with(".tar.gz") {
                continue;
            }
            let path = folder.join(&*name);
            let refused = |message| Error::Archive { path: path.clone(), message };
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-~".contains(c)) {
                return Err(refused("its name must be letters, digits and ._+-~ to stand in a URL".into()));
            }
            let package = Package::load(Archive::read(&path)?.files()?)
                .map_err(|problem| refused(problem.to_string()))?;
            let bytes = std::fs::read(&path).map_err(|cause| Error::Io { path: path.clone(), cause })?;
            let link =
                url.map_or_else(|| name.to_string(), |url| format!("{}/{name}", url.trim_end_matches('/')));
            let listing = Listing { urls: vec![link], digest: sha256(&bytes), ..Listing::of(&package) };
            if let Some((_, other)) = listings.iter().find(|(known, _)| known.is_same(&listing)) {
                return Err(refused(format!(
                    "it holds {} {}, as {other} does",
                    listing.name,
                    listing.title()
                )));
            }
            listings.push((listing, name.into()));
        }
        let mut index = Self::default();
        index.extend(listings.into_iter().map(|(listing, _)| listing));
        Ok(index)
    }

    /// Adds the versions of another repository that this lacks, and removes those that it has removed. Their links
    /// still lead there, unless `at` is absent.
    pub fn merge(&mut self, other: Self, at: Option<&Address>) {
        for own in self.0.values_mut().flatten() {
            own.removed |= other.versions(&own.name).iter().any(|it| it.is_same(own) && it.removed);
        }
        let absolute = |link: String| match at.map_or(Err(String::new()), |at| at.join(&link)) {
            _ if link.contains(':') => link,
            Ok(Address::Web(mut url)) => {
                let _ = (url.set_username(""), url.set_password(None));
                url.into()
            }
            Ok(Address::File(path)) => {
                format!("file:{}", std::path::absolute(&path).unwrap_or(path).display())
            }
            Err(_) => link,
        };
        let new = other
            .0
            .into_values()
            .flatten()
            .filter(|it| !self.versions(&it.name).iter().any(|own| own.is_same(it)));
        let new: Vec<_> =
            new.map(|it| Listing { urls: it.urls.into_iter().map(absolute).collect(), ..it }).collect();
        self.extend(new);
    }

    fn versions(&self, name: &str) -> &[Listing] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn to_yaml(&self, generated: jiff::Timestamp) -> String {
        davit_yaml::to_string(
            &json!({"apiVersion": "v1", "entries": self.0, "generated": format!("{generated:.0}")}),
        )
    }

    /// The packages that have this text in their name, but for versions that are removed.
    pub fn search(&self, text: &str, all_versions: bool) -> Vec<&Listing> {
        let found = self.0.iter().filter(|(name, _)| name.to_lowercase().contains(&text.to_lowercase()));
        let most = if all_versions { usize::MAX } else { 1 };
        found.flat_map(|(_, versions)| versions.iter().filter(|it| !it.removed).take(most)).collect()
    }

    /// An error goes on from the name of the index's holder.
    pub(crate) fn choose(&self, name: &str, wanted: &Wanted) -> Result<&Listing, String> {
        let versions = self.versions(name);
        let fitting = || versions.iter().filter(|it| wanted.fits(&it.operator_version, &it.app_version));
        let titles: Vec<_> = versions.iter().filter(|it| !it.removed).map(Listing::title).collect();
        let others = match titles.is_empty() {
            true => String::new(),
            false => format!("; it has {}", davit_api::condition::some_of(&titles, 10)),
        };
        match (fitting().find(|it| !it.removed), fitting().next()) {
            (Some(listing), _) => Ok(listing),
            (None, Some(removed)) => Err(format!("has removed {name} {}{others}", removed.title())),
            _ if versions.is_empty() => {
                Err(format!("has no package {name}{}", nearest(name, self.0.keys().map(String::as_str))))
            }
            _ => Err(format!("has no {name} {wanted}{others}")),
        }
    }
}

impl Extend<Listing> for Index {
    fn extend<T: IntoIterator<Item = Listing>>(&mut self, listings: T) {
        let mut touched = std::collections::BTreeSet::new();
        for listing in listings {
            touched.insert(listing.name.clone());
            self.0.entry(listing.name.clone()).or_default().push(listing);
        }
        for name in touched {
            self.0.entry(name).or_default().sort_by_cached_key(
                |Listing { app_version: app, operator_version, .. }| {
                    Reverse((Version::parse(app), Version::parse(operator_version), app.clone()))
                },
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_app_version_wins_and_then_the_latest_operator_version() {
        let index = Index::parse(
            b"apiVersion: v1\nentries:\n  db:\n  - {operatorVersion: 9.0.0}\n  - {operatorVersion: 1.9, appVersion: 2.0}\n  \
              - {operatorVersion: 1.10, appVersion: 2.0}\n  - {operatorVersion: 3.0.0, appVersion: 1.0}\n  \
              - {operatorVersion: 4.0.0, appVersion: 3.0, removed: true}\n",
        )
        .unwrap();
        let choose = |name, version: &str, app: &str| {
            let wanted = Wanted { version: version.into(), app_version: app.into() };
            index.choose(name, &wanted).map(Listing::title).unwrap_or_else(|refusal| refusal)
        };
        assert_eq!(choose("db", "", ""), "1.10 (app 2.0)");
        assert_eq!(choose("db", "", "1.0"), "3.0.0 (app 1.0)");
        assert_eq!(choose("db", "9.0.0", ""), "9.0.0");
        assert!(
            choose("db", "4.0.0", "").starts_with("has removed db 4.0.0 (app 3.0); it has 1.10 (app 2.0), ")
        );
        assert!(choose("db", "5", "").starts_with("has no db with operatorVersion 5; it has "));
        assert_eq!(choose("bd", "", ""), "has no package bd; did you mean db?");
        assert_eq!((index.search("D", false).len(), index.search("", true).len()), (1, 4));
        assert!(Index::parse(b"<html></html>").unwrap_err().contains("not an index"));
    }
}
