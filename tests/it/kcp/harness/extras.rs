//! Members that the corpus's installation lacks, made after the pattern of its Shard.

use super::fixture::{Fixture, owned_by};
use crate::support::*;

/// An instance, as the labels and the owner of what is made for it.
struct Member {
    kind: &'static str,
    name: &'static str,
    component: &'static str,
}

const CACHE: Member = Member { kind: "CacheServer", name: "cache", component: "cache-server" };
const VIEWS: Member = Member { kind: "VirtualWorkspace", name: "views", component: "virtual-workspace" };

impl Fixture {
    fn add_instance(&mut self, member: &Member, spec: Value) {
        let metadata = json!({"name": member.name});
        self.objects.push(json!({"apiVersion": "operator.kcp.io/v1alpha1", "kind": member.kind, "metadata": metadata, "spec": spec}));
    }

    /// Copies an object for another instance, and merges `spec` into it.
    fn derive(&mut self, member: &Member, (kind, from): (&str, &str), name: &str, spec: Value) -> &mut Value {
        let mut object = self.object(kind, from).clone();
        let labels = json!({"app.kubernetes.io/instance": member.name, "app.kubernetes.io/component": member.component});
        let metadata =
            json!({"name": name, "labels": labels, "ownerReferences": owned_by(member.kind, member.name)});
        let naming = match kind {
            "Certificate" => json!({"secretName": name, "secretTemplate": null}),
            "Issuer" => json!({"ca": {"secretName": name}}),
            "Service" => json!({"selector": labels, "ports": [object["spec"]["ports"][0]]}),
            _ => json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
        };
        json_patch::merge(&mut object, &json!({"metadata": metadata, "spec": naming}));
        json_patch::merge(&mut object["spec"], &spec);
        self.objects.push(object);
        self.object(kind, name)
    }

    /// Its serving certificate, its Service, and a Deployment of this program with no flags and no volumes.
    fn add_server(&mut self, member: &Member, issuer: &str, program: &str) -> &mut Value {
        let name = format!("{}-{}", member.name, member.component);
        let hosts = ["localhost".into(), format!("{name}.{}.svc.cluster.local", self.namespace)];
        let spec = json!({"dnsNames": hosts, "issuerRef": {"name": issuer}});
        self.derive(member, ("Certificate", "alpha-server"), &format!("{}-server", member.name), spec);
        self.derive(member, ("Service", "alpha-shard-kcp"), &name, json!({}));
        let deployment = self.derive(member, ("Deployment", "alpha-shard-kcp"), &name, json!({}));
        let pod = &mut deployment["spec"]["template"]["spec"];
        pod["volumes"] = json!([]);
        json_patch::merge(
            &mut pod["containers"][0],
            &json!({"command": [program], "args": [], "volumeMounts": []}),
        );
        deployment
    }

    /// The CacheServer `cache`, which the root shard uses.
    pub fn add_cache_server(&mut self) {
        let issuer = json!({"group": "cert-manager.io", "kind": "Issuer", "name": "selfsigned"});
        self.add_instance(&CACHE, json!({"certificates": {"issuerRef": issuer}}));
        self.derive(&CACHE, ("Certificate", "root-ca"), "cache-ca", json!({"commonName": "cache-ca"}));
        self.derive(&CACHE, ("Issuer", "root-ca"), "cache-ca", json!({}));
        let client = json!({"commonName": "cache-client", "issuerRef": {"name": "cache-ca"}});
        self.derive(&CACHE, ("Certificate", "alpha-client"), "cache-client-certificate", client);
        let (authority, pair) = ("/etc/cache-server/tls/ca/root", "/etc/cache-server/tls/client-certificate");
        let (url, file) = (self.url_of("cache-cache-server"), format!("{authority}/tls.crt"));
        self.add_internal_kubeconfig("cache-kubeconfig", &url, &file, pair, owned_by(CACHE.kind, CACHE.name));
        extend(
            self.add_server(&CACHE, "cache-ca", "/cache-server"),
            &[
                "--tls-cert-file=/etc/cache-server/tls/server/tls.crt",
                "--tls-private-key-file=/etc/cache-server/tls/server/tls.key",
                "--client-ca-file=/etc/cache-server/tls/ca/root/tls.crt",
            ],
            &[("cache-server", "/etc/cache-server/tls/server"), ("cache-ca", authority)],
        );

        self.object("RootShard", "root")["spec"]["cache"] = json!({"ref": {"name": "cache"}});
        extend(
            self.object("Deployment", "root-kcp"),
            &["--cache-kubeconfig=/etc/cache-server/kubeconfig/kubeconfig"],
            &[
                ("cache-ca", authority),
                ("cache-client-certificate", pair),
                ("cache-kubeconfig", "/etc/cache-server/kubeconfig"),
            ],
        );
    }

    /// The VirtualWorkspace `views`, of the Shard.
    pub fn add_virtual_workspace(&mut self) {
        let external = json!({"hostname": "views.example.test", "port": 6443});
        self.add_instance(&VIEWS, json!({"target": {"shardRef": {"name": "alpha"}}, "external": external}));
        self.derive(
            &VIEWS,
            ("Certificate", "alpha-client"),
            "views-client",
            json!({"commonName": "views-virtual-workspace"}),
        );
        let shard =
            self.object("Deployment", "alpha-shard-kcp")["spec"]["template"]["spec"]["containers"][0].clone();
        let mut flags: Vec<_> = shard.items(&["args"]).iter().map(|flag| flag.text(&[])).collect();
        flags.retain(|flag| {
            ["--tls-", "--client-ca-file", "--requestheader-"].iter().any(|start| flag.starts_with(start))
        });
        flags.push("--kubeconfig=/etc/kcp/logical-cluster-admin-kubeconfig/kubeconfig");
        extend(
            self.add_server(&VIEWS, "root-server-ca", "/virtual-workspaces"),
            &flags,
            &[
                ("views-server", "/etc/kcp/tls/server"),
                ("root-client-ca", "/etc/kcp/tls/ca/client"),
                ("root-server-ca", "/etc/kcp/tls/ca/server"),
                ("root-requestheader-client-ca", "/etc/kcp/tls/ca/requestheader-client"),
                ("views-client", "/etc/kcp/tls/logical-cluster-admin"),
                ("alpha-logical-cluster-admin-kubeconfig", "/etc/kcp/logical-cluster-admin-kubeconfig"),
            ],
        );
    }

    /// A Kubeconfig for the front proxy, in the Secret `<name>-access`.
    pub fn add_user(&mut self, name: &str, groups: &[&str]) -> &mut Value {
        let mut certificate = self.object("Certificate", "kubeconfig-cert-admin").clone();
        let (secret, own) = (format!("kubeconfig-cert-{name}"), format!("kubeconfig:{name}"));
        let spec = json!({
            "secretName": secret,
            "secretTemplate": {"labels": {"operator.kcp.io/kubeconfig": name}},
            "commonName": name,
            "subject": {"organizations": ([groups, &[&own]].concat())},
        });
        json_patch::merge(&mut certificate, &json!({"metadata": {"name": secret}, "spec": spec}));
        let mut kubeconfig = self.object("Kubeconfig", "admin").clone();
        let spec =
            json!({"username": name, "groups": groups, "secretRef": {"name": format!("{name}-access")}});
        json_patch::merge(&mut kubeconfig, &json!({"metadata": {"name": name}, "spec": spec}));
        self.objects.extend([kubeconfig, certificate]);
        self.object("Kubeconfig", name)
    }
}

/// Gives a Deployment more flags, and more Secrets at these paths.
fn extend(deployment: &mut Value, flags: &[&str], mounts: &[(&str, &str)]) {
    let pod = &mut deployment["spec"]["template"]["spec"];
    pod["containers"][0]["args"].as_array_mut().unwrap().extend(flags.iter().map(|flag| json!(flag)));
    for (secret, path) in mounts {
        pod["volumes"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": secret, "secret": {"secretName": secret}}));
        pod["containers"][0]["volumeMounts"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": secret, "mountPath": path}));
    }
}
