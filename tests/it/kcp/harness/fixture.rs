//! An installation as the old operator and cert-manager leave it: the corpus's objects, and the Secrets that it lacks.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use base64::prelude::*;
use davit_engine::Verb;

use super::openssl::Pair;
use super::{Site, documents};
use crate::support::*;

pub struct Fixture {
    pub namespace: &'static str,
    /// Owners come before what they own, and issuers before what they sign.
    pub objects: Vec<Value>,
    /// By the name of their Secret.
    pub pairs: BTreeMap<String, Pair>,
}

/// An owner reference without its UID, which [`Fixture::load`] adds.
pub fn owned_by(kind: &str, name: &str) -> Value {
    let version = if kind == "Certificate" { "cert-manager.io/v1" } else { "operator.kcp.io/v1alpha1" };
    json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true, "blockOwnerDeletion": true}])
}

impl Fixture {
    pub fn read(corpus: &Path, namespace: &'static str) -> Self {
        let text = fs::read_to_string(corpus.join("legacy-install.yaml")).unwrap();
        let text = text
            .replace(".kcp.svc.", &format!(".{namespace}.svc."))
            .replace("-proxy.kcp\n", &format!("-proxy.{namespace}\n"));
        Self { namespace, objects: documents(&text), pairs: BTreeMap::new() }
    }

    #[track_caller]
    pub fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        let found = self.objects.iter_mut().find(|object| object["kind"] == kind && object.name() == name);
        found.unwrap_or_else(|| panic!("the fixture has no {kind} {name}"))
    }

    pub fn remove(&mut self, kind: &str, name: &str) {
        self.objects.retain(|object| object["kind"] != kind || object.name() != name);
    }

    pub fn all(&mut self, kind: &'static str) -> impl Iterator<Item = &mut Value> {
        self.objects.iter_mut().filter(move |object| object["kind"] == kind)
    }

    /// Has a Deployment mount another Secret.
    pub fn remount(&mut self, deployment: &str, from: &str, to: &str) {
        let volumes =
            self.object("Deployment", deployment).items_mut(&["spec", "template", "spec", "volumes"]);
        let volume = volumes.iter_mut().find(|volume| volume.text(&["secret", "secretName"]) == from);
        volume.unwrap()["secret"]["secretName"] = json!(to);
    }

    /// Adds an opaque Secret with one key.
    pub fn add_secret(&mut self, name: &str, key: &str, content: &str, owners: Value) {
        let metadata = json!({"name": name, "ownerReferences": owners});
        self.objects.push(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: content}}),
        );
    }

    /// Does cert-manager's work.
    pub fn issue(&mut self) {
        for mut certificate in self.all("Certificate").map(|object| object.clone()).collect::<Vec<_>>() {
            let spec = certificate["spec"].take();
            let issuer = self.object("Issuer", spec.text(&["issuerRef", "name"])).clone();
            let signer = issuer["spec"]["ca"]["secretName"].as_str().map(|name| &self.pairs[name]);
            let (name, pair) = (spec.text(&["secretName"]), Pair::mint(&spec, signer));
            let mut secret = pair.secret(name);
            secret["metadata"]["labels"] = spec["secretTemplate"]["labels"].clone();
            secret["metadata"]["labels"]["controller.cert-manager.io/fao"] = json!("true");
            secret.annotate("cert-manager.io/certificate-name", certificate.name());
            secret.annotate("cert-manager.io/issuer-name", issuer.name());
            self.objects.push(secret);
            self.pairs.insert(name.into(), pair);
            self.object("Certificate", certificate.name())["status"] =
                json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]});
        }
    }

    pub fn url_of(&self, service: &str) -> String {
        format!("https://{service}.{}.svc.cluster.local:6443", self.namespace)
    }

    /// Adds a kubeconfig that names mounted files: a CA's, and the folder of a pair.
    pub fn add_internal_kubeconfig(
        &mut self,
        name: &str,
        url: &str,
        authority: &str,
        pair: &str,
        owners: Value,
    ) {
        let cluster = json!({"server": url, "certificate-authority": authority});
        let user =
            json!({"client-certificate": format!("{pair}/tls.crt"), "client-key": format!("{pair}/tls.key")});
        self.add_secret(name, "kubeconfig", &kubeconfig(&[("shard-base", cluster)], user), owners);
    }

    /// Does the old operator's work on kubeconfigs, which needs the certificates.
    pub fn add_kubeconfigs(&mut self) {
        let (root, public) = (self.url_of("root-kcp"), "https://kcp.example.test:6443");
        let alpha = self.url_of("alpha-shard-kcp");
        for (kind, shard, role, url) in [
            ("RootShard", "root", "logical-cluster-admin", root.as_str()),
            ("RootShard", "root", "external-logical-cluster-admin", public),
            ("Shard", "alpha", "logical-cluster-admin", &alpha),
            ("Shard", "alpha", "external-logical-cluster-admin", public),
            ("Shard", "alpha", "client", &root),
        ] {
            let (name, pair) = (format!("{shard}-{role}-kubeconfig"), format!("/etc/kcp/tls/{role}"));
            self.add_internal_kubeconfig(
                &name,
                url,
                "/etc/kcp/tls/ca/server/tls.crt",
                &pair,
                owned_by(kind, shard),
            );
        }
        for (proxy, owners) in
            [("proxy", owned_by("RootShard", "root")), ("public", owned_by("FrontProxy", "public"))]
        {
            let (name, pair) =
                (format!("root-{proxy}-dynamic-kubeconfig"), "/etc/kcp-front-proxy/kubeconfig-client-cert");
            self.add_internal_kubeconfig(&name, &root, "/etc/kcp/tls/ca/tls.crt", pair, owners);
        }
        for object in self.all("Kubeconfig").map(|object| object.clone()).collect::<Vec<_>>() {
            let for_shard = object["spec"]["target"]["shardRef"].is_object();
            let url = if for_shard { &alpha } else { public };
            let pair = &self.pairs[&format!("kubeconfig-cert-{}", object.name())];
            let [authority, chain, key] = [&self.pairs["root-server-ca"].chain, &pair.chain, &pair.key]
                .map(|text| BASE64_STANDARD.encode(text));
            let cluster = |path: &str| json!({"server": format!("{url}{path}"), "certificate-authority-data": authority});
            let mut clusters = vec![("default", cluster("/clusters/root")), ("base", cluster(""))];
            clusters.extend(for_shard.then(|| ("shard-base", cluster(""))));
            let config =
                kubeconfig(&clusters, json!({"client-certificate-data": chain, "client-key-data": key}));
            self.add_secret(object.text(&["spec", "secretRef", "name"]), "kubeconfig", &config, json!([]));
        }
    }

    /// Pods come last, so that none is ever without its files.
    pub fn load(mut self, site: &Site) {
        self.objects.sort_by_key(|object| object["kind"] == "Deployment");
        let mut uids = BTreeMap::<String, Value>::new();
        for mut object in self.objects {
            for owner in object.items_mut(&["metadata", "ownerReferences"]) {
                owner["uid"] = uids[&format!("{}/{}", owner["kind"], owner["name"])].clone();
            }
            let status = object.unset(&["status"]);
            let made = site.create(object);
            uids.insert(format!("{}/{}", made["kind"], made["metadata"]["name"]), json!(made.uid()));
            if let Some(status) = status {
                site.perform(made.key(), Verb::PatchStatus(json!({"status": status}))).unwrap();
            }
        }
    }
}

/// With a context for each cluster. The first is current.
fn kubeconfig(clusters: &[(&str, Value)], user: Value) -> String {
    let context =
        |(name, _): &(&str, Value)| json!({"name": name, "context": {"cluster": name, "user": "user"}});
    davit_yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": clusters[0].0,
        "contexts": clusters.iter().map(context).collect::<Vec<_>>(),
        "clusters": clusters.iter().map(|(name, cluster)| json!({"name": name, "cluster": cluster})).collect::<Vec<_>>(),
        "users": [{"name": "user", "user": user}],
    }))
}
