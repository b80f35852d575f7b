//! The simulated node: a stand-in for the scheduler, the kubelet, a storage driver and a load balancer.
//!
//! Four watches feed pure functions, which map one object to the writes that it still needs. This
//! module only performs them. Every write to a watched object names the version that was seen, so a
//! stale decision is refused and the next event decides again. A settled object needs no write.

mod pod;
mod service;
mod storage;

use std::future::ready;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::Error;
use crate::error::chain;

/// The name of the one Node.
pub const NODE_NAME: &str = "sandbox";
/// The name of the default StorageClass.
pub const STORAGE_CLASS: &str = "standard";
/// The pod annotation that departs from the normal course: `hold` or `fail`.
pub const SIMULATE_ANNOTATION: &str = "sandbox.davit.dev/simulate";

const FIELD_MANAGER: &str = "simulated-node";
const CALL_TIME: Duration = Duration::from_secs(30);
const RETRY_TIME: Duration = Duration::from_millis(500);
const CONCURRENCY: u16 = 16;

/// A write that an object needs.
#[derive(Debug, PartialEq)]
enum Write {
    /// Assign the pod to the node.
    Bind,
    /// Merge this into the object's status.
    Status(Value),
    /// Delete the object with no grace period.
    Delete,
    CreateVolume(Value),
    GrowVolume {
        name: String,
        size: Value,
    },
}

type Decide = Box<dyn Fn(&Value) -> Vec<Write> + Send + Sync>;

/// Creates the Node and the default StorageClass.
pub(crate) async fn register(client: &Client) -> Result<(), Error> {
    let created = timeout(CALL_TIME, async {
        let version = client.apiserver_version().await?.git_version;
        create(client, &ApiResource::erase::<Node>(&()), node(&version, &now())).await?;
        create(client, &ApiResource::erase::<StorageClass>(&()), storage::class()).await
    });
    let failed = |cause| Error::Api { step: "register the simulated node", cause };
    created.await.map_err(|error| failed(error.to_string()))?.map_err(|error| failed(chain(&error)))
}

/// It has no address, so the API server never dials a kubelet for logs or exec.
fn node(version: &str, now: &str) -> Value {
    let room = json!({"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "1Pi", "pods": "10000"});
    json!({
        "metadata": {
            "name": NODE_NAME,
            "labels": {
                "kubernetes.io/hostname": NODE_NAME,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "node-role.kubernetes.io/simulated": "",
            },
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "nodeInfo": {"kubeletVersion": version, "operatingSystem": "linux", "architecture": "amd64"},
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "Simulated",
                "message": "pods on this node are simulated: no container runs",
                "lastHeartbeatTime": now,
                "lastTransitionTime": now,
            }],
        },
    })
}

/// Runs until it is dropped.
pub(crate) async fn run(client: Client) {
    let issued = AtomicU16::new(2);
    let next_address = move || {
        let [high, low] = issued.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        Ipv4Addr::new(10, 244, high, low)
    };
    let kinds: [(ApiResource, Decide); 4] = [
        (ApiResource::erase::<Pod>(&()), Box::new(move |pod| pod::decide(pod, &now(), &next_address))),
        (ApiResource::erase::<PersistentVolumeClaim>(&()), Box::new(storage::decide_claim)),
        (ApiResource::erase::<PersistentVolume>(&()), Box::new(storage::decide_volume)),
        (ApiResource::erase::<Service>(&()), Box::new(service::decide)),
    ];
    let loops = kinds.map(|(kind, decide)| Simulation { client: client.clone(), kind, decide }.run());
    futures::future::join_all(loops).await;
}

/// The loop for one kind.
struct Simulation {
    client: Client,
    kind: ApiResource,
    decide: Decide,
}

impl Simulation {
    async fn run(self) {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &self.kind);
        Controller::new_with(api, watcher::Config::default(), self.kind.clone())
            .with_config(controller::Config::default().concurrency(CONCURRENCY))
            .run(Self::reconcile, |_, _, _| Action::requeue(RETRY_TIME), Arc::new(self))
            .for_each(|outcome| {
                if let Err(error) = outcome {
                    tracing::debug!(error = chain(&error), "the simulated node will try again");
                }
                ready(())
            })
            .await;
    }

    async fn reconcile(object: Arc<DynamicObject>, this: Arc<Self>) -> Result<Action, kube::Error> {
        let value = serde_json::to_value(&*object).map_err(kube::Error::SerdeError)?;
        for write in (this.decide)(&value) {
            match timeout(CALL_TIME, this.perform(&object, write)).await {
                Ok(Ok(())) => {}
                // The object has changed or gone, or the write was already made: an event follows.
                Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {}
                Ok(Err(error)) => return Err(error),
                Err(elapsed) => return Err(kube::Error::Service(elapsed.into())),
            }
        }
        Ok(Action::await_change())
    }

    async fn perform(&self, object: &DynamicObject, write: Write) -> Result<(), kube::Error> {
        let api: Api<DynamicObject> = match object.namespace() {
            Some(namespace) => Api::namespaced_with(self.client.clone(), &namespace, &self.kind),
            None => Api::all_with(self.client.clone(), &self.kind),
        };
        let volumes = ApiResource::erase::<PersistentVolume>(&());
        let (name, uid, version) = (object.name_any(), object.uid(), object.resource_version());
        let patch = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        match write {
            Write::Bind => {
                let binding = json!({
                    "apiVersion": "v1",
                    "kind": "Binding",
                    "metadata": {"name": name, "uid": uid, "resourceVersion": version},
                    "target": {"kind": "Node", "name": NODE_NAME},
                });
                api.create_subresource::<_, Value>("binding", &name, &post(), &binding).await.map(drop)
            }
            Write::Status(status) => {
                let body = json!({"metadata": {"resourceVersion": version}, "status": status});
                api.patch_status(&name, &patch, &Patch::Merge(body)).await.map(drop)
            }
            Write::Delete => {
                let seen = Preconditions { uid, resource_version: version };
                api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(seen))
                    .await
                    .map(drop)
            }
            Write::CreateVolume(volume) => create(&self.client, &volumes, volume).await,
            Write::GrowVolume { name, size } => {
                let body = json!({"spec": {"capacity": {"storage": size}}});
                let api = Api::<DynamicObject>::all_with(self.client.clone(), &volumes);
                api.patch(&name, &patch, &Patch::Merge(body)).await.map(drop)
            }
        }
    }
}

async fn create(client: &Client, kind: &ApiResource, object: Value) -> Result<(), kube::Error> {
    let mut object: DynamicObject = serde_json::from_value(object).map_err(kube::Error::SerdeError)?;
    object.types =
        Some(kube::api::TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
    Api::<DynamicObject>::all_with(client.clone(), kind).create(&post(), &object).await.map(drop)
}

fn post() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The items of a list that may be absent.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
