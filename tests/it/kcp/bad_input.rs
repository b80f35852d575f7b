//! Bad specs are refused, or stall by name, before anything changes.

use davit_engine::Verb;

use super::openssl::{self, Pair};
use super::*;

const SOUND: &str = "
- {kind: RootShard, name: main, spec: {cache: {embedded: {enabled: true}}, certificates: {}}}
- {kind: FrontProxy, name: door, spec: {rootShard: {ref: {name: main}}, auth: {dropGroups: [staff]}}}
";

/// A kind, a name, a spec, and a word that the refusal must have.
fn cases() -> Vec<(&'static str, String, String, &'static str)> {
    let mut cases = Vec::new();
    let mut case =
        |kind, name: &str, spec: &str, word| cases.push((kind, name.into(), format!("{{{spec}}}"), word));
    let (member, root) = ("rootShard: {ref: {name: main}}", "cache: {embedded: {enabled: true}}");
    let malformed = [
        "http://a.example.test",
        "a.example.test:6443",
        "https://",
        "https://a.example.test/path",
        "https://a.example.test?query",
        "https://user@a.example.test",
        "https://a.example.test:99999",
        "https://a b",
    ];
    for (n, url) in malformed.iter().enumerate() {
        case("Shard", &format!("bad-{n}"), &format!("{member}, url: '{url}'"), "url");
    }
    case("RootShard", "bad", &format!("{root}, certificates: {{}}, url: nonsense"), "url");
    case("FrontProxy", "bad", &format!("{member}, url: nonsense"), "url");
    case("VirtualWorkspace", "bad", "target: {rootShardRef: {name: main}}, url: nonsense", "url");
    case("Shard", "bad-base", &format!("{member}, shardBaseURL: 'not a URL'"), "shardBaseURL");
    case("Shard", "root", member, "root");
    case("CacheServer", "bad", "etcd: {endpoints: ['http://etcd:2379']}", "v0.31.0");

    let user = |name: &str, proxy: &str| {
        format!(
            "target: {{frontProxyRef: {{name: {proxy}}}}}, username: u, validity: 24h, secretRef: {{name: {name}}}"
        )
    };
    case("Shard", "dangling", "rootShard: {ref: {name: nowhere}}", "nowhere");
    case("FrontProxy", "dangling", "rootShard: {ref: {name: nowhere}}", "nowhere");
    case("VirtualWorkspace", "dangling", "target: {shardRef: {name: nowhere}}", "nowhere");
    case("RootShard", "dangling", "cache: {ref: {name: nowhere}}, certificates: {}", "nowhere");
    case("Kubeconfig", "dangling", &user("dangling", "nowhere"), "nowhere");

    for (name, word) in [("absent", "absent-ca"), ("mismatched", "match"), ("old", "expired")] {
        case("RootShard", name, &format!("{root}, certificates: {{caSecretRef: {{name: {name}-ca}}}}"), word);
    }
    for (name, group) in [("a", "system:masters"), ("b", "system:kcp:logical-cluster-admin"), ("c", "staff")]
    {
        case("Kubeconfig", name, &format!("{}, groups: [team, '{group}']", user(name, "door")), group);
    }
    let template = "certificateTemplate: {spec: {subject: {organizations: ['system:masters']}}}";
    case("Kubeconfig", "d", &format!("{}, {template}", user("d", "door")), "system:masters");
    cases
}

#[test]
fn bad_specs_are_named_and_change_nothing() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.new_site("bad-input");
    let company = Pair::authority("company-ca", None);
    site.create(Pair { key: openssl::key("root-ca"), ..company.clone() }.secret("mismatched-ca"));
    site.create(Pair::expired("root-ca", &company).secret("old-ca"));
    site.declare(SOUND);
    let before = site.ready();

    let mut admitted = Vec::new();
    for (kind, name, spec, word) in cases() {
        let mut object = instances(&format!("[{{kind: {kind}, name: {name}, spec: {spec}}}]")).remove(0);
        object["metadata"]["namespace"] = json!(site.namespace);
        match site.perform(object.key(), Verb::Create(object)) {
            Ok(_) => admitted.push((kind, name, word)),
            Err(refusal) => assert_has(&refusal, word),
        }
    }
    for (kind, name, word) in admitted {
        site.condition(kind, &name, "Stalled", word);
    }
    site.condition("RootShard", "main", "Ready", "");
    site.condition("FrontProxy", "door", "Ready", "");
    site.settled().assert_untouched_since(&before);

    // What is missing does not hold up a deletion.
    site.delete("Shard", "dangling");
}
