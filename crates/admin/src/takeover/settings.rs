//! Names the namespaces whose OperatorVersions are imported, and installs KUDO's CRDs.

use std::collections::BTreeSet;

use davit_api::{Object, ObjectKey, kudo, marks, short_digest};
use davit_cluster::Client;
use davit_engine::Action;
use serde_json::{Value, json};

use crate::install::amend;
use crate::{Error, refuse};

pub(super) const ALL: &str = "*";

pub fn check_namespaces(names: &[String]) -> Result<(), Error> {
    match names.iter().find(|name| *name != ALL && !davit_api::names::is_dns_label(name)) {
        Some(name) => refuse(format!("{name:?} is not a namespace's name")),
        None => Ok(()),
    }
}

/// The namespaces whose OperatorVersions are imported.
pub async fn named(client: &Client) -> Result<BTreeSet<String>, Error> {
    let settings = client.get(&kudo::settings()).await?.unwrap_or_default();
    Ok(kudo::namespaces(&settings).into_iter().map(Into::into).collect())
}

/// Adds to the names that are there.
pub(super) async fn name(client: &Client, names: &[String]) -> Result<(), Error> {
    let with_names = |live: &Value| {
        let mut all = kudo::namespaces(live);
        all.extend(names.iter().map(String::as_str));
        json!({"data": {kudo::NAMESPACES: all.into_iter().collect::<Vec<_>>().join(", ")}})
    };
    let key = kudo::settings();
    loop {
        if amend(client, &key, async |live| Ok((Action::patch(live, with_names(live)), ()))).await?.is_some()
        {
            return Ok(());
        }
        let metadata = json!({"name": key.name, "namespace": key.namespace});
        let data = with_names(&Value::Null)["data"].take();
        match client
            .create(&json!({"apiVersion": "v1", "kind": key.kind, "metadata": metadata, "data": data}))
            .await
        {
            // Someone else has just made it.
            Err(error) if error.code() == Some(409) => {}
            result => return Ok(result.map(drop)?),
        }
    }
}

/// KUDO's CRDs.
pub fn definitions() -> Result<Vec<Value>, Error> {
    let documents =
        davit_yaml::parse(kudo::DEFINITIONS).map_err(|e| Error::Refused(format!("KUDO's CRDs: {e}")))?;
    let mut crds: Vec<_> = documents.iter().map(davit_yaml::Node::to_json).collect();
    // By this the controller tells them from KUDO's own.
    crds.iter_mut().for_each(|crd| crd.annotate(marks::DIGEST, short_digest(crd)));
    Ok(crds)
}

/// Names these namespaces, and installs those of KUDO's CRDs that the cluster lacks. Returns what it wrote.
pub async fn init(client: &Client, names: &[String]) -> Result<Vec<ObjectKey>, Error> {
    let mut lacking = Vec::new();
    for crd in definitions()? {
        if client.get(&crd.key()).await?.is_none() {
            lacking.push(crd);
        }
    }
    let mut written = crate::init::apply(client, &lacking).await?;
    name(client, names).await?;
    written.push(kudo::settings());
    Ok(written)
}
