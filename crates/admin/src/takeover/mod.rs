//! Takes a cluster over from KUDO, and gives it back. The controller moves the objects; this prepares the way.
//!
//! Each step looks at the cluster to see what is left of it, so a command that was cut short is just run again.

mod begin;
mod follow;
mod give_back;
mod manager;
mod settings;
mod specs;
mod survey;
mod webhook;

use std::time::Duration;

use davit_api::generic::Form;
use davit_api::{Object, ObjectKey};
use davit_cluster::Client;
use davit_engine::{Action, Query};
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub use begin::begin;
pub use follow::{Progress, await_taken_over};
pub use give_back::{
    Return, await_family, give_back, release_instance, released_instance, survey_return, undo_release,
};
pub use manager::Manager;
pub use settings::{check_namespaces, definitions, init, named};
pub use survey::{InstanceReport, NamespaceReport, ObjectReport, PackageReport, State, Survey, survey};
pub use webhook::Webhook;

use crate::install::amend;
use crate::{Error, GLANCE, refuse};

/// How long the API server gets to notice that a webhook has gone.
const FORGETTING: Duration = Duration::from_secs(30);

/// `team/zk`.
fn title(key: &ObjectKey) -> String {
    format!("{}/{}", key.namespace, key.name)
}

async fn instances(client: &Client) -> Result<Vec<Value>, Error> {
    Ok(client.list(&Query::all(Form::Kudo.kind())).await?)
}

pub async fn require_kudo(client: &Client) -> Result<(), Error> {
    match client.served(&Form::Kudo.kind()).await? {
        Some(_) => Ok(()),
        None => refuse(format!("KUDO is not installed in {}: it has no instances.kudo.dev", client.server())),
    }
}

/// Gives `object` the annotations that `wanted` names for it, where null removes one. Says whether it changed.
async fn annotate(
    client: &Client,
    object: &Value,
    wanted: impl Fn(&Value) -> Vec<(&'static str, Value)>,
) -> Result<bool, Error> {
    let patch = |live: &Value| {
        let mut patch = Value::Null;
        for (name, value) in wanted(live) {
            if live.annotation(name) != value.as_str() {
                patch.annotate(name, value);
            }
        }
        patch
    };
    if patch(object).is_null() {
        return Ok(false);
    }
    let (key, deadline) = (object.key(), Instant::now() + FORGETTING);
    loop {
        match amend(client, &key, async |live| Ok((Action::patch(live, patch(live)), ()))).await {
            Ok(written) => return Ok(written.is_some()),
            Err(Error::Cluster(error)) if error.code() == Some(404) => return Ok(false),
            Err(error)
                if error.to_string().contains("failed calling webhook") && Instant::now() < deadline =>
            {
                sleep(GLANCE).await
            }
            Err(error) => {
                return refuse(format!("cannot annotate the {} {}: {error}", key.kind, title(&key)));
            }
        }
    }
}
