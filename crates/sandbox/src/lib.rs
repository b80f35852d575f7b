//! A local Kubernetes control plane, for users and tests.
//!
//! [`Programs`] finds or fetches etcd, kube-apiserver, kube-controller-manager and kubectl. A
//! [`Sandbox`] runs the first three on loopback for as long as it is held, with a simulated node in
//! place of a scheduler, a kubelet and a storage driver. [`daemon`] keeps such a holder running in
//! the background between two commands.

mod control_plane;
pub mod daemon;
mod error;
mod folder;
mod group;
mod node;
mod pki;
mod programs;

pub use control_plane::{Options, Sandbox};
pub use error::{Error, LogTail};
pub use node::{NODE_NAME, SIMULATE_ANNOTATION, STORAGE_CLASS};
pub use programs::Programs;
