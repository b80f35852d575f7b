//! Finds KUDO's manager, in whichever namespace it was installed.

use std::collections::BTreeSet;

use davit_api::{GroupKind, Object, kudo};
use davit_cluster::Client;
use davit_engine::Query;
use serde::Serialize;

use crate::Error;

#[derive(Clone, Debug, Serialize)]
pub struct Manager {
    pub namespace: String,
    /// `None` if its StatefulSet has gone, and left pods.
    pub replicas: Option<i64>,
    pub pods: Vec<String>,
}

impl Manager {
    pub(super) async fn find(client: &Client) -> Result<Vec<Self>, Error> {
        let usual = kudo::manager();
        let mut sets =
            client.list(&Query { prefix: usual.name.clone(), ..Query::all(usual.group_kind()) }).await?;
        sets.retain(|set| set.name() == usual.name);
        let webhook = client.get(&kudo::webhook()).await?.unwrap_or_default();
        let served_from = webhook
            .items(&["webhooks"])
            .iter()
            .filter_map(|hook| hook["clientConfig"]["service"]["namespace"].as_str());
        let namespaces: BTreeSet<_> =
            sets.iter().map(Object::namespace).chain(served_from).chain([usual.namespace.as_str()]).collect();

        let mut managers = Vec::new();
        for namespace in namespaces {
            let query = Query {
                namespace: namespace.into(),
                prefix: format!("{}-", usual.name),
                ..Query::all(GroupKind::new("", "Pod"))
            };
            let mut pods = client.list(&query).await?;
            pods.retain(|pod| !matches!(pod.text(&["status", "phase"]), "Succeeded" | "Failed"));
            let set = sets.iter().find(|set| set.namespace() == namespace);
            if set.is_some() || !pods.is_empty() {
                managers.push(Self {
                    namespace: namespace.into(),
                    replicas: set.map(|set| set.int(&["spec", "replicas"])),
                    pods: pods.iter().map(|pod| pod.name().into()).collect(),
                });
            }
        }
        Ok(managers)
    }

    /// The command that gives it this many replicas.
    pub fn scale(&self, replicas: u8) -> String {
        format!(
            "kubectl scale statefulset {} -n {} --replicas={replicas}",
            kudo::manager().name,
            self.namespace
        )
    }

    /// What shows that it is not stopped, and what to do about it.
    pub fn blocker(&self) -> Option<String> {
        let (namespace, pods) = (&self.namespace, self.pods.join(" "));
        match self.replicas {
            Some(1..) => {
                Some(format!("KUDO's manager runs in {namespace}; stop it with `{}`", self.scale(0)))
            }
            _ if self.pods.is_empty() => None,
            Some(_) => {
                Some(format!("KUDO's manager in {namespace} is still stopping; wait until {pods} has gone"))
            }
            None => Some(format!(
                "KUDO's manager runs in {namespace}; stop it with `kubectl delete pod {pods} -n {namespace}`"
            )),
        }
    }
}
