//! Names that made the old operator's objects collide or overflow.

use std::collections::BTreeSet;

use super::*;

#[test]
fn instances_whose_objects_collided_live_side_by_side() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.new_site("names");
    let long = format!("{}.example", "x".repeat(55));
    let root = "{cache: {embedded: {enabled: true}}, certificates: {}, replicas: 1, proxy: {replicas: 1}}";
    let member = "{rootShard: {ref: {name: a}}, replicas: 1}";
    let mut wanted = 0;
    for (kind, names, spec, deployments) in [
        ("RootShard", &["a", "a-client", "a-shard", "a-front"][..], root, 2),
        ("Shard", &["a", "a-b", "kubeconfig-cert", &long], member, 1),
        ("FrontProxy", &["a", "proxy", "a-proxy", "b"], member, 1),
        ("CacheServer", &["a"], "{certificates: {}}", 1),
        ("VirtualWorkspace", &["a"], "{target: {shardRef: {name: a}}, replicas: 1}", 1),
        (
            "Kubeconfig",
            &["server"],
            "{target: {shardRef: {name: a}}, username: u, validity: 24h, secretRef: {name: u}}",
            0,
        ),
    ] {
        names
            .iter()
            .for_each(|name| site.declare(&format!("[{{kind: {kind}, name: {name}, spec: {spec}}}]")));
        wanted += names.len() * deployments;
    }

    // A contested object would stall one of its claimants.
    let now = site.ready();
    assert_eq!((now.all("Deployment").len(), now.all("Service").len()), (wanted, wanted));
    let mut keys = BTreeSet::new();
    for service in now.all("Service").into_iter().map(Value::name) {
        let pod = now.pod(service);
        assert!(pod.serves(&format!("{service}.names.svc.cluster.local")), "{pod} has another's certificate");
        assert!(keys.insert(pod.file_of("--tls-private-key-file")), "{pod} has another's key");
    }
    assert!(now.pods().iter().any(|pod| pod.flag("--shard-name") == Some(&long)));

    // Installations in one namespace do not trust each other.
    let user = now.user("u");
    assert_eq!(now.pod("shard-server-a").answer(&user).user(), Some("u"));
    let anchors = now.secret("rootshard-serverca-a-client", "tls.crt");
    let abroad = Caller { anchors, ..user.at(&now.url_of("rootshard-server-a-client")) };
    assert_eq!(now.answers(&abroad)[0].1, Answer::Unauthorized);
}
