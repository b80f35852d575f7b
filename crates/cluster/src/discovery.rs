//! Which kinds the server serves, and where. A group is asked about when one of its kinds is first needed.
//! That a kind is missing is never remembered, since its CRD may arrive at any time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use davit_api::{GroupKind, Object, ObjectKey};
use davit_engine::Served;
use parking_lot::Mutex;
use serde_json::Value;

use crate::client::{JSON, escape};
use crate::{Client, Error};

/// How long it can take to notice that someone else's CRD has gone.
const FRESH_FOR: Duration = Duration::from_secs(30);

type Kinds = HashMap<String, Served>;

#[derive(Default)]
pub(crate) struct Discovery {
    groups: Mutex<HashMap<String, (Instant, Kinds)>>,
}

impl Discovery {
    pub fn forget(&self, group: &str) {
        self.groups.lock().remove(group);
    }
}

fn root(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{}", escape(version))
    } else {
        format!("/apis/{}/{}", escape(group), escape(version))
    }
}

impl Client {
    pub async fn served(&self, kind: &GroupKind) -> Result<Option<Served>, Error> {
        let known = (self.discovery.groups.lock().get(&kind.group))
            .filter(|(asked, _)| asked.elapsed() < FRESH_FOR)
            .and_then(|(_, kinds)| kinds.get(&kind.kind).cloned());
        if known.is_some() {
            return Ok(known);
        }
        let kinds = self.discover(&kind.group).await?;
        let served = kinds.get(&kind.kind).cloned();
        self.discovery.groups.lock().insert(kind.group.clone(), (Instant::now(), kinds));
        Ok(served)
    }

    async fn fetch_or_null(&self, path: &str) -> Result<Value, Error> {
        match self.fetch(path, JSON).await {
            Err(Error::Api { code: 404, .. }) => Ok(Value::Null),
            other => other,
        }
    }

    async fn discover(&self, group: &str) -> Result<Kinds, Error> {
        let mut versions = vec!["v1".to_owned()];
        if !group.is_empty() {
            let listing = self.fetch_or_null(&format!("/apis/{}", escape(group))).await?;
            versions =
                listing.items(&["versions"]).iter().map(|entry| entry.text(&["version"]).into()).collect();
            versions.sort_by_key(|version| version != listing.text(&["preferredVersion", "version"]));
        }
        let mut kinds = Kinds::new();
        for version in versions {
            let listing = self.fetch_or_null(&root(group, &version)).await?;
            for resource in listing.items(&["resources"]).iter().filter(|r| !r.text(&["name"]).contains('/'))
            {
                let served = kinds.entry(resource.text(&["kind"]).into()).or_insert_with(|| Served {
                    plural: resource.text(&["name"]).into(),
                    namespaced: resource["namespaced"] == true,
                    versions: Vec::new(),
                });
                served.versions.push(version.clone());
            }
        }
        Ok(kinds)
    }

    /// In `version`, or else the preferred one.
    pub(crate) async fn collection_path(
        &self,
        kind: &GroupKind,
        namespace: &str,
        version: Option<&str>,
    ) -> Result<String, Error> {
        let served = self.served(kind).await?.ok_or_else(|| Error::NotServed(kind.clone()))?;
        let root =
            root(&kind.group, version.or(served.versions.first().map(String::as_str)).unwrap_or_default());
        Ok(match namespace {
            "" => format!("{root}/{}", served.plural),
            _ => format!("{root}/namespaces/{}/{}", escape(namespace), served.plural),
        })
    }

    pub(crate) async fn object_path(&self, key: &ObjectKey, version: Option<&str>) -> Result<String, Error> {
        // Without a name, the path would be that of the whole collection.
        if matches!(key.name.as_str(), "" | "." | "..") || key.name.contains(['/', '%']) {
            return Err(Error::Api {
                code: 404,
                message: format!("{:?} cannot be the name of a {}", key.name, key.kind),
            });
        }
        Ok(format!(
            "{}/{}",
            self.collection_path(&key.group_kind(), &key.namespace, version).await?,
            escape(&key.name)
        ))
    }

    /// Whether `kubectl explain` can see this API version yet.
    pub async fn explains(&self, group: &str, version: &str) -> bool {
        let index = self.fetch("/openapi/v3", JSON).await;
        index.is_ok_and(|index| !index["paths"][format!("apis/{group}/{version}")].is_null())
    }
}
