//! Requests to other API servers, for one pass. A failure there is the step's business, and never ends the pass.

use std::collections::HashMap;

use davit_api::{FIELD_MANAGER, Object, ObjectKey};
use davit_engine::{Access, Action, Fault, FaultKind, Outcome, Verb};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::{Client, Error};

/// A server that does not answer is tried once.
#[derive(Default)]
pub(crate) struct Remotes(HashMap<Access, Result<Client, Fault>>);

async fn connect(access: &Access) -> Result<Client, Fault> {
    // A parser's message could quote a key.
    let unusable = || Fault {
        kind: FaultKind::Denied,
        message: "the kubeconfig's address, certificates or key cannot be used".into(),
    };
    let file: Kubeconfig = serde_json::from_str(access.kubeconfig()).map_err(|_| unusable())?;
    let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    config.ok().and_then(|config| Client::with(config, FIELD_MANAGER).ok()).ok_or_else(unusable)
}

/// The key as that server's discovery has it.
async fn scoped(client: &Client, key: &ObjectKey) -> Result<ObjectKey, Error> {
    let namespace = match client.served(&key.group_kind()).await? {
        Some(served) if !served.namespaced => "",
        _ if key.namespace.is_empty() => "default",
        _ => &key.namespace,
    };
    Ok(key.group_kind().named(namespace, &key.name))
}

impl Remotes {
    async fn client(&mut self, access: &Access) -> Result<Client, Fault> {
        if let Some(known) = self.0.get(access) {
            return known.clone();
        }
        let client = connect(access).await;
        self.0.insert(access.clone(), client.clone());
        client
    }

    fn fault(&mut self, access: &Access, error: &Error) -> Fault {
        if matches!(error, Error::Unreachable { .. }) {
            self.0.insert(access.clone(), Err(error.fault()));
        }
        error.fault()
    }

    pub async fn get(&mut self, access: &Access, key: &ObjectKey) -> Result<Option<Value>, Fault> {
        let client = self.client(access).await?;
        let read = async { client.get(&scoped(&client, key).await?).await };
        read.await.map_err(|error| self.fault(access, &error))
    }

    pub async fn perform(&mut self, access: &Access, key: &ObjectKey, verb: &Verb) -> Outcome {
        let client = match self.client(access).await {
            Ok(client) => client,
            Err(fault) => return Outcome::Refused(fault),
        };
        let write = async {
            let mut action = Action::new(scoped(&client, key).await?, verb.clone());
            if let Verb::Apply { object, .. } = &mut action.verb {
                object.set(&["metadata", "namespace"], action.key.namespace.as_str());
            }
            client.perform(&action).await
        };
        match write.await {
            Ok(written) => Outcome::Done { warnings: written.warnings },
            Err(error) => Outcome::Refused(self.fault(access, &error)),
        }
    }
}
