//! Finds the objects that the garbage collector would delete with an owner. Only metadata is read.

use std::collections::HashMap;

use davit_api::{GroupKind, Object, ObjectKey};
use futures::{StreamExt, TryStreamExt, stream};

use crate::client::escape;
use crate::watch::METADATA_LIST;
use crate::{Client, Error};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
const PARALLEL_LISTS: usize = 8;

impl Client {
    /// Each namespaced kind that can be listed and deleted, with the path of its objects in this namespace.
    async fn collections(&self, namespace: &str) -> Result<Vec<(GroupKind, String)>, Error> {
        let mut all: Vec<(GroupKind, String)> = Vec::new();
        for root in ["/api", "/apis"] {
            for group in self.fetch(root, AGGREGATED).await?.items(&["items"]) {
                // A stale group's server is down, and the garbage collector does not get at it either.
                for version in
                    group.items(&["versions"]).iter().filter(|version| version["freshness"] != "Stale")
                {
                    let prefix = [root, group.name(), version.text(&["version"])]
                        .into_iter()
                        .filter(|part| !part.is_empty());
                    let prefix = prefix.collect::<Vec<_>>().join("/");
                    for resource in
                        version.items(&["resources"]).iter().filter(|r| r["scope"] == "Namespaced")
                    {
                        let kind = GroupKind::new(group.name(), resource.text(&["responseKind", "kind"]));
                        let allows =
                            |verb: &&str| resource.items(&["verbs"]).iter().any(|other| other == verb);
                        if ["list", "delete"].iter().all(allows)
                            && kind.kind != "Event"
                            && all.iter().all(|(known, _)| *known != kind)
                        {
                            let plural = escape(resource.text(&["resource"]));
                            all.push((kind, format!("{prefix}/namespaces/{}/{plural}", escape(namespace))));
                        }
                    }
                }
            }
        }
        Ok(all)
    }

    /// Each object of one kind with the key of an owner, if that is of the kind of `like`.
    async fn owned(
        &self,
        like: &ObjectKey,
        kind: GroupKind,
        path: String,
    ) -> Result<Vec<(ObjectKey, ObjectKey)>, Error> {
        let (mut keys, mut next) = (Vec::new(), String::new());
        loop {
            let page = match self
                .fetch(&format!("{path}?limit=500&continue={}", escape(&next)), METADATA_LIST)
                .await
            {
                Err(Error::Api { code: 404 | 405, .. }) => return Ok(keys),
                page => page?,
            };
            for item in page.items(&["items"]) {
                let owners = item.items(&["metadata", "ownerReferences"]).iter();
                keys.extend(owners.filter(|owner| owner.type_name() == like.type_name()).map(|owner| {
                    let owner = like.group_kind().named(&like.namespace, owner.text(&["name"]));
                    (owner, kind.named(&like.namespace, item.name()))
                }));
            }
            next = page.text(&["metadata", "continue"]).into();
            if next.is_empty() {
                return Ok(keys);
            }
        }
    }

    /// The owner is known by its kind and name, as a restore changes its UID. The same lists tell of the other owners
    /// of its kind in its namespace.
    pub(crate) async fn dependents(
        &self,
        owner: &ObjectKey,
    ) -> Result<HashMap<ObjectKey, Vec<ObjectKey>>, Error> {
        let collections = self.collections(&owner.namespace).await?;
        if collections.is_empty() {
            return Err(
                self.unreachable("it does not list its kinds, as Kubernetes does from 1.27 on".into())
            );
        }
        let lists = stream::iter(collections).map(|(kind, path)| self.owned(owner, kind, path));
        let mut all = HashMap::from([(owner.clone(), Vec::new())]);
        for (owner, key) in lists.buffered(PARALLEL_LISTS).try_concat().await? {
            all.entry(owner).or_default().push(key);
        }
        Ok(all)
    }
}
