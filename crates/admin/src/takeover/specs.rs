//! Each Instance's spec as KUDO last saw it.
//!
//! No Instance can be annotated until the webhook has gone, and from then on any can be edited. So that an
//! interruption between the two loses no edit's plan, the specs wait in Secrets: parameters may be passwords.

use std::collections::BTreeMap;

use base64::prelude::*;
use davit_api::{GroupKind, NAMESPACE, Object, kudo, marks};
use davit_cluster::Client;
use davit_engine::Query;
use serde_json::{Value, json};

use crate::Error;
use crate::install::delete;

const PREFIX: &str = "kudo-specs-";
const TYPE: &str = marks::KUDO_SPEC;
/// A Secret holds 1 MiB.
const ROOM: usize = 512 << 10;

/// The value of [`marks::KUDO_SPEC`], by the Instance's UID.
pub(super) type Specs = BTreeMap<String, String>;

fn secrets(instances: &[Value]) -> Vec<Value> {
    let (mut secrets, mut used) = (Vec::<Value>::new(), ROOM);
    for instance in instances {
        let spec = kudo::spec_mark(instance);
        used += spec.len();
        if used > ROOM {
            let metadata = json!({"name": format!("{PREFIX}{}", secrets.len()), "namespace": NAMESPACE});
            secrets.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": TYPE}));
            used = spec.len();
        }
        if let Some(secret) = secrets.last_mut() {
            secret.set(&["data", instance.uid()], BASE64_STANDARD.encode(spec));
        }
    }
    secrets
}

fn read(secrets: &[Value]) -> Specs {
    let entries = secrets.iter().filter_map(|secret| secret["data"].as_object()).flatten();
    let text = |encoded: &Value| String::from_utf8(BASE64_STANDARD.decode(encoded.text(&[])).ok()?).ok();
    entries.filter_map(|(uid, encoded)| Some((uid.clone(), text(encoded)?))).collect()
}

async fn stored(client: &Client) -> Result<Vec<Value>, Error> {
    let query = Query {
        namespace: NAMESPACE.into(),
        prefix: PREFIX.into(),
        ..Query::all(GroupKind::new("", "Secret"))
    };
    Ok(client.list(&query).await?.into_iter().filter(|secret| secret["type"] == TYPE).collect())
}

pub(super) async fn save(client: &Client, instances: &[Value]) -> Result<(), Error> {
    discard(client).await?;
    for secret in secrets(instances) {
        client.create(&secret).await?;
    }
    Ok(())
}

pub(super) async fn saved(client: &Client) -> Result<Specs, Error> {
    Ok(read(&stored(client).await?))
}

pub(super) async fn discard(client: &Client) -> Result<(), Error> {
    for secret in stored(client).await? {
        delete(client, &secret.key()).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn specs_that_overflow_one_secret_go_in_several() {
        let instance = |uid: usize| json!({"metadata": {"uid": uid.to_string()}, "spec": {"parameters": {"A": "é".repeat(100_000)}}});
        let instances: Vec<_> = (0..5).map(instance).collect();
        let secrets = secrets(&instances);
        assert_eq!(
            secrets.iter().map(Object::name).collect::<Vec<_>>(),
            ["kudo-specs-0", "kudo-specs-1", "kudo-specs-2"]
        );
        assert!(
            read(&secrets) == instances.iter().map(|it| (it.uid().into(), kudo::spec_mark(it))).collect()
        );
    }
}
