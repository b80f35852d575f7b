//! Each program's command line. Paths are relative to the state folder, where the programs run.

/// etcd wants a socket's name to look like a host and port. Being relative, it also stays within
/// the hundred or so bytes that a socket's path may have.
pub(super) const ETCD_SOCKET: &str = "etcd:0";
pub(super) const AUTHORITY: &str = "ca.crt";
pub(super) const SERVER_CERTIFICATE: &str = "apiserver.crt";
pub(super) const SERVER_KEY: &str = "apiserver.key";
pub(super) const TOKEN_KEY: &str = "tokens.key";
pub(super) const TOKEN_PUBLIC_KEY: &str = "tokens.pub";
pub(super) const CONTROLLER_KUBECONFIG: &str = "controller-manager.kubeconfig";

pub(super) fn etcd() -> Vec<String> {
    let flags = [
        "--data-dir=etcd",
        &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        // There are no peers, but their listener cannot be turned off and also reaches the data.
        "--listen-peer-urls=unix://peers:0",
        "--enable-grpc-gateway=false",
        "--unsafe-no-fsync",
        // Even a lone member waits for an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=100",
    ];
    join(&flags, &[])
}

pub(super) fn apiserver(port: u16, extra: &[String]) -> Vec<String> {
    let flags = [
        &format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        &format!("--secure-port={port}"),
        &format!("--client-ca-file={AUTHORITY}"),
        &format!("--tls-cert-file={SERVER_CERTIFICATE}"),
        &format!("--tls-private-key-file={SERVER_KEY}"),
        &format!("--service-account-key-file={TOKEN_PUBLIC_KEY}"),
        &format!("--service-account-signing-key-file={TOKEN_KEY}"),
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        // A loopback address is not a valid endpoint for the `kubernetes` Service.
        "--endpoint-reconciler-type=none",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--enable-priority-and-fairness=false",
        // It taints a new Node as not ready, for the node lifecycle controller to undo.
        "--disable-admission-plugins=TaintNodesByCondition",
    ];
    join(&flags, extra)
}

pub(super) fn controller_manager(extra: &[String]) -> Vec<String> {
    let flags = [
        &format!("--kubeconfig={CONTROLLER_KUBECONFIG}"),
        &format!("--root-ca-file={AUTHORITY}"),
        &format!("--service-account-private-key-file={TOKEN_KEY}"),
        // It creates this folder, by default where only root may.
        "--flex-volume-plugin-dir=flex",
        "--secure-port=0",
        "--leader-elect=false",
        // Without this controller the Node stays Ready with no heartbeat, even across a laptop's sleep.
        "--controllers=*,-nodelifecycle",
        "--kube-api-qps=5000",
        "--kube-api-burst=10000",
        // A binding that loses a race is retried only at this period.
        "--pvclaimbinder-sync-period=1s",
    ];
    join(&flags, extra)
}

/// The caller's flags go last, where they override ours.
fn join(ours: &[&str], extra: &[String]) -> Vec<String> {
    ours.iter().map(|flag| (*flag).to_owned()).chain(extra.iter().cloned()).collect()
}
