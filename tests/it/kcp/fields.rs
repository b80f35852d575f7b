//! The fields that the old operator served have their effect.

use super::openssl::Pair;
use super::*;

const CUSTOMISED: &str = "
- kind: RootShard
  name: main
  spec:
    cache: {embedded: {enabled: true}}
    certificates: {caSecretRef: {name: company-ca}}
    clusterDomain: corp.test
    replicas: 3
    image: {repository: registry.example.test/kcp, tag: v1, imagePullSecrets: [{name: pull}]}
    resources: {requests: {cpu: 250m}}
    logging: {level: 4}
    extraArgs: [--feature-gates=A=true]
    etcd: {endpoints: ['https://a:2379', 'https://b:2379'], tlsConfig: {secretRef: {name: etcd}}}
    audit: {webhook: {configSecretName: audit, mode: batch, batchMaxSize: 7}}
    authorization: {webhook: {configSecretName: authz, cacheAuthorizedTTL: 5m0s, allowPaths: [/a, /b]}}
    auth: {oidc: {issuerURL: 'https://id.example.test', clientID: kcp, groupsClaim: groups}}
    deploymentTemplate:
      metadata: {labels: {team: a}}
      spec: {template: {metadata: {annotations: {note: b}}, spec: {nodeSelector: {disk: ssd}}}}
    certificateTemplates:
      server: {spec: {dnsNames: [extra.example.test], privateKey: {algorithm: RSA, size: 2048}}}
- kind: FrontProxy
  name: door
  spec:
    rootShard: {ref: {name: main}}
    auth: {serviceAccount: {enabled: true}, dropGroups: [a, b], passOnGroups: [c, d]}
    caBundleSecretRef: {name: partners}
    serviceTemplate: {metadata: {annotations: {note: c}}, spec: {type: NodePort}}
    additionalPathMappings:
      - {path: /extra/, backend: 'https://extra:6443', backend_server_ca: /etc/kcp/tls/ca/tls.crt,
         proxy_client_cert: /etc/kcp-front-proxy/requestheader-client/tls.crt,
         proxy_client_key: /etc/kcp-front-proxy/requestheader-client/tls.key}
- {kind: Kubeconfig, name: u, spec: {target: {frontProxyRef: {name: door}}, username: u, validity: 24h, secretRef: {name: u}}}
";

#[test]
fn a_customised_installation_gets_what_it_asks_for() {
    let Some(plane) = Plane::installed() else { return };
    let site = plane.new_site("fields");
    let [company, partner] = ["company-ca", "root-ca"].map(|name| Pair::authority(name, None));
    let etcd = Pair::mint(&json!({"secretName": "etcd", "commonName": "etcd"}), Some(&partner));
    site.create(company.secret("company-ca"));
    site.create(etcd.secret("etcd"));
    for (name, key, content) in [
        ("audit", "kubeconfig", "audit"),
        ("authz", "kubeconfig", "authz"),
        ("partners", "tls.crt", &partner.chain),
    ] {
        site.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: content}}));
    }
    site.declare(CUSTOMISED);
    let now = site.ready();
    table::assert_no_authority_keys(&now, &now.pods());

    let (root, deployment) =
        (now.pod("rootshard-server-main"), now.get("Deployment", "rootshard-server-main"));
    for (flag, value) in [
        ("--shard-base-url", "https://rootshard-server-main.fields.svc.corp.test:6443"),
        ("--feature-gates", "A=true"),
        ("--etcd-servers", "https://a:2379,https://b:2379"),
        ("--audit-webhook-mode", "batch"),
        ("--audit-webhook-batch-max-size", "7"),
        ("--authorization-webhook-cache-authorized-ttl", "5m0s"),
        ("--authorization-always-allow-paths", "/a,/b"),
        ("--oidc-issuer-url", "https://id.example.test"),
        ("--oidc-client-id", "kcp"),
        ("--oidc-groups-claim", "groups"),
    ] {
        assert_eq!(root.flag(flag), Some(value), "{flag}");
    }
    assert_eq!(root.flag("-v").or(root.flag("--v")), Some("4"));
    for (flag, content) in [
        ("--root-ca-file", &*company.chain),
        ("--etcd-certfile", &etcd.chain),
        ("--etcd-keyfile", &etcd.key),
        ("--etcd-cafile", &etcd.top),
        ("--audit-webhook-config-file", "audit"),
        ("--authorization-webhook-config-file", "authz"),
    ] {
        assert_eq!(root.file_of(flag), content, "{flag}");
    }
    assert!(root.serves("extra.example.test") && root.serves("rootshard-server-main.fields.svc.corp.test"));
    assert_has(&root.file_of("--tls-private-key-file"), "BEGIN RSA PRIVATE KEY");
    assert_eq!((deployment.int(&["spec", "replicas"]), deployment.label("team")), (3, Some("a")));
    assert_eq!(root.container()["image"], "registry.example.test/kcp:v1");
    assert_eq!(root.container()["resources"]["requests"]["cpu"], "250m");
    assert_eq!(root.object["spec"]["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(
        (root.object.annotation("note"), &root.object["spec"]["nodeSelector"]),
        (Some("b"), &json!({"disk": "ssd"}))
    );

    let (proxy, service) = (now.pod("frontproxy-server-door"), now.get("Service", "frontproxy-server-door"));
    let list = |flag| proxy.flag(flag).unwrap().split(',').collect::<Vec<_>>();
    for group in ["a", "b", "system:masters", "system:kcp:logical-cluster-admin"] {
        assert!(list("--authentication-drop-groups").contains(&group), "{group} is not dropped");
    }
    assert_eq!(list("--authentication-pass-on-groups"), ["c", "d"]);
    assert_eq!((service.text(&["spec", "type"]), service.annotation("note")), ("NodePort", Some("c")));
    assert_eq!(proxy.backends().last().unwrap().url, "https://extra:6443");
    let user = now.user("u");
    assert_has(&user.anchors, partner.chain.trim());
    let token = openssl::token(&root.file_of("--service-account-private-key-file"));
    assert_eq!(proxy.answer(&user.bearing(&token)).user(), Some("system:serviceaccount:default:robot"));
}
