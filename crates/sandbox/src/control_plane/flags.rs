//! Each program's command line, and the files under the state folder that it names.

use std::ffi::OsString;
use std::path::Path;

use crate::pki::url;

pub(super) const ETCD_AUTHORITY: &str = "etcd-ca.crt";
pub(super) const ETCD_CERTIFICATE: &str = "etcd.crt";
pub(super) const ETCD_KEY: &str = "etcd.key";
pub(super) const AUTHORITY: &str = "ca.crt";
pub(super) const SERVER_CERTIFICATE: &str = "apiserver.crt";
pub(super) const SERVER_KEY: &str = "apiserver.key";
pub(super) const TOKEN_KEY: &str = "tokens.key";
pub(super) const TOKEN_PUBLIC_KEY: &str = "tokens.pub";
pub(super) const CONTROLLER_KUBECONFIG: &str = "controller-manager.kubeconfig";

pub(super) fn etcd(state: &Path, port: u16) -> Vec<OsString> {
    let plain = [
        &format!("--listen-client-urls={}", url(port)),
        &format!("--advertise-client-urls={}", url(port)),
        "--client-cert-auth",
        // There are no peers, but their port cannot be turned off and also reaches the data.
        "--listen-peer-urls=https://127.0.0.1:0",
        "--initial-advertise-peer-urls=https://127.0.0.1:0",
        "--initial-cluster=default=https://127.0.0.1:0",
        "--peer-client-cert-auth",
        "--enable-grpc-gateway=false",
        "--unsafe-no-fsync",
        // Even a lone member waits for an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ];
    let files = [
        ("--data-dir", "etcd"),
        ("--trusted-ca-file", ETCD_AUTHORITY),
        ("--cert-file", ETCD_CERTIFICATE),
        ("--key-file", ETCD_KEY),
        ("--peer-trusted-ca-file", ETCD_AUTHORITY),
        ("--peer-cert-file", ETCD_CERTIFICATE),
        ("--peer-key-file", ETCD_KEY),
    ];
    join(&plain, state, &files, &[])
}

pub(super) fn apiserver(state: &Path, port: u16, etcd_port: u16, extra: &[String]) -> Vec<OsString> {
    let plain = [
        &format!("--etcd-servers={}", url(etcd_port)),
        &format!("--secure-port={port}"),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        // A loopback address is not a valid endpoint for the `kubernetes` Service.
        "--endpoint-reconciler-type=none",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--enable-priority-and-fairness=false",
        // It taints a new Node as not ready, for the node lifecycle controller to undo.
        "--disable-admission-plugins=TaintNodesByCondition",
    ];
    let files = [
        ("--etcd-cafile", ETCD_AUTHORITY),
        ("--etcd-certfile", ETCD_CERTIFICATE),
        ("--etcd-keyfile", ETCD_KEY),
        ("--client-ca-file", AUTHORITY),
        ("--tls-cert-file", SERVER_CERTIFICATE),
        ("--tls-private-key-file", SERVER_KEY),
        ("--service-account-key-file", TOKEN_PUBLIC_KEY),
        ("--service-account-signing-key-file", TOKEN_KEY),
    ];
    join(&plain, state, &files, extra)
}

pub(super) fn controller_manager(state: &Path, extra: &[String]) -> Vec<OsString> {
    let plain = [
        "--secure-port=0",
        "--leader-elect=false",
        // Without this controller the Node stays Ready with no heartbeat, even across a laptop's sleep.
        "--controllers=*,-nodelifecycle",
        "--kube-api-qps=5000",
        "--kube-api-burst=10000",
        // A binding that loses a race is retried only at this period.
        "--pvclaimbinder-sync-period=1s",
    ];
    let files = [
        ("--kubeconfig", CONTROLLER_KUBECONFIG),
        ("--root-ca-file", AUTHORITY),
        ("--service-account-private-key-file", TOKEN_KEY),
        // It creates this folder, by default where only root may.
        ("--flex-volume-plugin-dir", "flex"),
    ];
    join(&plain, state, &files, extra)
}

/// The caller's flags go last, where they override ours.
fn join(plain: &[&str], state: &Path, files: &[(&str, &str)], extra: &[String]) -> Vec<OsString> {
    let files = files.iter().flat_map(|(flag, name)| [flag.into(), state.join(name).into()]);
    plain.iter().map(OsString::from).chain(files).chain(extra.iter().map(OsString::from)).collect()
}
