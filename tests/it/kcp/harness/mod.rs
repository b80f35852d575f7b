//! What the tests of packages/kcp share. It knows kcp's old operator and Kubernetes, and nothing of how the packages
//! are written.

mod client;
mod extras;
mod fixture;
mod history;
mod layouts;
pub mod openssl;
mod plane;
mod process;
mod remote;
mod site;
mod snapshot;
mod stand_in;
pub mod table;

pub use client::{Answer, Caller};
pub use layouts::Layout;
pub use plane::{Plane, legacy_crds};
pub use remote::Remote;
pub use site::{Site, current, instances};
pub use snapshot::{Pod, Snapshot};

pub const GROUP: &str = "operator.kcp.io";
pub const KINDS: [&str; 6] =
    ["RootShard", "Shard", "FrontProxy", "VirtualWorkspace", "CacheServer", "Kubeconfig"];

/// The documents of a YAML text.
pub fn documents(text: &str) -> Vec<serde_json::Value> {
    let all = davit_yaml::parse(text).unwrap();
    all.iter().map(|document| document.to_json()).filter(|document| !document.is_null()).collect()
}
