//! KUDO's repositories.yaml: the repositories that a user knows, and the one in use.

use std::path::{Path, PathBuf};

use davit_package::nearest;
use serde::Serialize;
use serde_json::json;

use crate::index::{field, items, text};
use crate::{Address, Error, read_text, save};

/// What KUDO uses until it is told otherwise.
const FALLBACK: (&str, &str) = ("community", "https://kudo-repository.storage.googleapis.com/v1");

#[derive(Clone, Debug, Serialize)]
pub struct Repository {
    pub name: String,
    pub url: String,
}

pub struct Repositories {
    pub path: PathBuf,
    pub context: String,
    pub all: Vec<Repository>,
}

impl Repository {
    pub fn address(&self) -> Result<Address, Error> {
        Address::parse(&self.url)
            .map_err(|cause| Error::Refused(format!("the repository {}: {cause}", self.name)))
    }
}

impl Repositories {
    /// `home` is `~/.kudo` unless it is given.
    pub fn load(home: Option<&Path>) -> Result<Self, Error> {
        let home = home.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".kudo")));
        let home = home.ok_or_else(|| Error::Refused("you have no home folder; give --home".into()))?;
        let path = home.join("repository/repositories.yaml");
        if !path.exists() {
            let all = vec![Repository { name: FALLBACK.0.into(), url: FALLBACK.1.into() }];
            return Ok(Self { path, context: FALLBACK.0.into(), all });
        }
        let refused = |cause: String| Error::Refused(format!("{}: {cause}", path.display()));
        let documents = davit_yaml::parse(&read_text(&path)?).map_err(|error| refused(error.to_string()))?;
        let get = |key| documents.first().and_then(|root| field(root, key));
        let mut all = Vec::new();
        for node in items(get("repositories")) {
            let [name, url] = ["name", "url"].map(|key| text(field(node, key)));
            if name.is_empty() || url.is_empty() {
                return Err(refused(format!("line {}: a repository needs a name and a url", node.line)));
            }
            all.push(Repository { name, url });
        }
        Ok(Self { context: text(get("context")), all, path })
    }

    pub fn save(&self) -> Result<(), Error> {
        let content = json!({"repoVersion": "v1", "context": self.context, "repositories": self.all});
        save(&self.path, davit_yaml::to_string(&content).as_bytes(), true)
    }

    /// The one of this name or URL, or else the one in use.
    pub fn get(&self, name: Option<&str>) -> Result<Repository, Error> {
        let name = name.filter(|name| !name.is_empty()).unwrap_or(&self.context);
        let names = self.all.iter().map(|known| known.name.as_str());
        match self.all.iter().find(|known| known.name == name) {
            Some(known) => Ok(known.clone()),
            None if Address::parse(name).is_ok() => {
                Ok(Repository { name: Address::redact(name), url: name.into() })
            }
            None if name.is_empty() => Err(Error::Refused(
                "no repository is in use; give --repo, or run `davit repo context NAME`".into(),
            )),
            None => Err(Error::Refused(format!(
                "{} has no repository {name}{}",
                self.path.display(),
                nearest(name, names)
            ))),
        }
    }
}
