//! New installations.

use super::table::{assert_connected, assert_no_authority_keys};
use super::*;

/// Members come before what they refer to.
const EVERYTHING: &str = "
- kind: Kubeconfig
  name: public
  spec: {target: {frontProxyRef: {name: door}}, username: ann, groups: [team], validity: 24h, secretRef: {name: ann}}
- kind: Kubeconfig
  name: direct
  spec: {target: {shardRef: {name: east}}, username: bob, groups: [team], validity: 24h, secretRef: {name: bob}}
- {kind: VirtualWorkspace, name: views, spec: {target: {shardRef: {name: east}}, url: 'https://views.example.test'}}
- {kind: FrontProxy, name: door, spec: {rootShard: {ref: {name: main}}, url: 'https://door.example.test:8443'}}
- kind: Shard
  name: east
  spec: {rootShard: {ref: {name: main}}, url: 'https://192.0.2.7:7443', kcpVirtualWorkspace: {name: views}}
- {kind: RootShard, name: main, spec: {cache: {ref: {name: cache}}, certificates: {}}}
- {kind: CacheServer, name: cache, spec: {certificates: {}}}
";

#[test]
fn one_kubeconfig_works_at_the_proxy_at_every_shard_and_at_a_virtual_workspace() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.new_site("fresh");
    site.declare(EVERYTHING);
    let now = site.ready();
    assert_connected(&now);
    assert_no_authority_keys(&now, &now.pods());

    let root = now.url_of("rootshard-server-main");
    let [door, east, views] =
        ["https://door.example.test:8443", "https://192.0.2.7:7443", "https://views.example.test"];
    for (name, kubeconfig, own) in [("ann", "public", door), ("bob", "direct", east)] {
        let user = now.user(name);
        assert_eq!(user.url, own);
        assert_eq!(
            Caller::embedded(&now.secret(name, "kubeconfig"), None).url,
            format!("{own}/clusters/root")
        );
        for url in [door, &root, east, views] {
            // No header makes it another.
            for (pod, answer) in now.answers(&user.claiming("claimed").at(url)) {
                let groups =
                    ["team", &format!("kubeconfig:{kubeconfig}")].map(|group| answer.has_group(group));
                assert!(answer.user() == Some(name) && groups == [true; 2], "{pod} answers {answer:?}");
            }
        }
    }

    // A proxy that waits for its root shard would fail a liveness probe.
    for service in ["frontproxy-server-door", "rootshard-proxy-main"] {
        assert!(now.pod(service).container()["startupProbe"].is_object(), "{service}");
    }

    let proxy = now.pod("frontproxy-server-door").backends().remove(0);
    for service in ["rootshard-server-main", "shard-server-east", "virtualworkspace-server-views"] {
        let (pod, proxy) = (now.pod(service), proxy.at(&now.url_of(service)));
        assert_eq!(pod.answer(&proxy), Answer::Unauthorized);
        assert_eq!(pod.answer(&proxy.claiming("claimed")).user(), Some("claimed"));
        assert_eq!(pod.flag("--requestheader-allowed-names"), Some("kcp-front-proxy,kcp-root-shard-proxy"));
        assert_eq!(pod.flag("--shard-external-url"), Some(door));
    }
    for (service, base, virtual_workspaces) in
        [("rootshard-server-main", &*root, &*root), ("shard-server-east", east, views)]
    {
        let pod = now.pod(service);
        assert_eq!(pod.flag("--shard-base-url"), Some(base));
        assert_eq!(pod.flag("--shard-virtual-workspace-url"), Some(virtual_workspaces));
        assert_eq!(pod.flag("--external-hostname"), Some("door.example.test"));
        assert_eq!(pod.caller("--logical-cluster-admin-kubeconfig", None).url, base);
        assert_eq!(pod.caller("--external-logical-cluster-admin-kubeconfig", None).url, door);
        assert_eq!(pod.caller("--cache-kubeconfig", None).url, now.url_of("cacheserver-server-cache"));
    }
    let cache_clients = now.pod("cacheserver-server-cache").file_of("--client-ca-file");
    assert_ne!(cache_clients, now.secret("cacheserver-ca-cache", "tls.crt"), "a root admits all below it");
    let shard = now.pod("shard-server-east");
    assert_eq!(shard.flag("--run-virtual-workspaces"), Some("false"));
    assert_eq!(shard.caller("--root-shard-kubeconfig-file", Some("shard-base")).url, root);
    let to_views = Caller {
        url: views.into(),
        anchors: shard.file_of("--shard-virtual-workspace-ca-file"),
        chain: shard.file_of("--shard-client-cert-file"),
        key: shard.file_of("--shard-client-key-file"),
        headers: Vec::new(),
    };
    assert!(now.pod("virtualworkspace-server-views").answer(&to_views).has_group("system:masters"));
}

#[test]
fn the_example_works() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.new_site("example");
    site.kubectl(&["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/packages/kcp/example.yaml")]).ok();
    let now = site.ready();
    assert!(now.answers(&now.user("admin-access"))[0].1.has_group("system:kcp:admin"));
    assert_connected(&now);
}
