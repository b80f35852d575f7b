//! Saves, removes and restores KUDO's webhook, which refuses every write of an Instance while KUDO is stopped.

use davit_api::{GroupKind, NAMESPACE, Object, ObjectKey, kudo};
use davit_cluster::Client;
use serde::Serialize;
use serde_json::{Value, json};

use crate::install::delete;
use crate::{Error, refuse};

const FILE: &str = "webhook.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Webhook {
    Present,
    /// It is removed, and there is a copy.
    Saved,
    Absent,
}

impl Webhook {
    /// The ConfigMap that holds the copy.
    pub fn copy() -> ObjectKey {
        GroupKind::new("", "ConfigMap").named(NAMESPACE, "kudo-webhook")
    }

    pub(super) async fn find(client: &Client) -> Result<Self, Error> {
        Ok(match (client.get(&kudo::webhook()).await?, client.get(&Self::copy()).await?) {
            (Some(_), _) => Self::Present,
            (None, Some(_)) => Self::Saved,
            (None, None) => Self::Absent,
        })
    }
}

pub(super) async fn save(client: &Client, mut webhook: Value) -> Result<(), Error> {
    webhook.map_mut(&["metadata"]).retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    let key = Webhook::copy();
    let copy = json!({
        "apiVersion": "v1",
        "kind": key.kind,
        "metadata": {"name": key.name, "namespace": key.namespace},
        "data": {FILE: format!("{webhook:#}\n")},
    });
    Ok(client.apply(&copy).await.map(drop)?)
}

/// The copy, if there is one. It is made with an administrator's rights, so it must be nothing else.
pub(super) async fn saved(client: &Client) -> Result<Option<Value>, Error> {
    let Some(copy) = client.get(&Webhook::copy()).await? else { return Ok(None) };
    let fault = match serde_json::from_str::<Value>(copy.text(&["data", FILE])) {
        Ok(webhook) if webhook.key() == kudo::webhook() => return Ok(Some(webhook)),
        Ok(_) => format!("it is not the {}", kudo::webhook()),
        Err(error) => error.to_string(),
    };
    refuse(format!("{FILE} in the ConfigMap {}: {fault}; mend or delete it", super::title(&copy.key())))
}

/// Says whether it had to be made. One that KUDO has installed since is newer than the copy.
pub(super) async fn restore(client: &Client) -> Result<bool, Error> {
    let is_lacking = client.get(&kudo::webhook()).await?.is_none();
    let webhook = if is_lacking { saved(client).await? } else { None };
    if let Some(webhook) = &webhook {
        client.create(webhook).await?;
    }
    delete(client, &Webhook::copy()).await?;
    Ok(webhook.is_some())
}
