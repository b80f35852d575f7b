//! A namespace at one moment, and its pods as their programs and their clients meet them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::client::{Answer, Caller, address, decode};
use super::openssl::alternative_names;
use super::stand_in::Endpoint;
use crate::support::*;

/// The fixture's public name leads to this Service's load balancer.
const LOAD_BALANCER: (&str, &str) = ("kcp.example.test", "public-front-proxy");

#[derive(Clone, Default)]
pub struct Snapshot {
    pub namespace: String,
    /// By kind and name.
    pub objects: BTreeMap<(String, String), Arc<Value>>,
    /// What has just happened, for messages.
    pub moment: String,
}

/// Whether all of a selector's labels are there.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    selector.as_object().is_some_and(|wanted| wanted.iter().all(|(key, value)| labels[key] == *value))
}

impl Snapshot {
    pub fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects.get(&(kind.into(), name.into())).map(|object| &**object)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> &Value {
        self.find(kind, name).unwrap_or_else(|| panic!("{self}: no {kind} {name}"))
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|((own, _), _)| own == kind).map(|(_, object)| &**object).collect()
    }

    #[track_caller]
    pub fn secret(&self, name: &str, key: &str) -> String {
        let encoded = self.get("Secret", name)["data"][key].as_str();
        decode(encoded.unwrap_or_else(|| panic!("{self}: Secret {name} has no {key}")))
    }

    /// The holder of the kubeconfig in this Secret.
    pub fn user(&self, secret: &str) -> Caller {
        Caller::embedded(&self.secret(secret, "kubeconfig"), Some("base"))
    }

    /// One ready pod of each ReplicaSet.
    pub fn pods(&self) -> Vec<Pod<'_>> {
        let mut seen = BTreeSet::new();
        let ready =
            self.all("Pod").into_iter().filter(|pod| pod.holds("Ready").is_some() && !pod.is_terminating());
        ready
            .map(|object| Pod { object, snapshot: self })
            .filter(|pod| seen.insert(pod.name().to_owned()))
            .collect()
    }

    /// Those that a client of this Service can meet. There is at least one.
    #[track_caller]
    pub fn behind(&self, service: &str) -> Vec<Pod<'_>> {
        let selector = self.get("Service", service).at(&["spec", "selector"]);
        let mut pods = self.pods();
        pods.retain(|pod| selects(selector, pod.object.at(&["metadata", "labels"])));
        assert!(!pods.is_empty(), "{self}: Service {service} selects no ready pod");
        pods
    }

    /// The Service that a URL leads to. An instance's `url` leads to that instance.
    #[track_caller]
    pub fn service_at(&self, url: &str) -> String {
        let (host, port) = address(url);
        let is_there =
            |own: &&Value| own["spec"]["url"].as_str().is_some_and(|own| address(own) == (host, port));
        if let Some(instance) = self.instances().into_iter().find(is_there) {
            return format!("{}-server-{}", instance.text(&["kind"]).to_lowercase(), instance.name());
        }
        let inside = host.strip_suffix(&format!(".{}.svc.cluster.local", self.namespace));
        let name = inside.or((host == LOAD_BALANCER.0).then_some(LOAD_BALANCER.1));
        let name = name.unwrap_or_else(|| panic!("{self}: {url} leads nowhere"));
        let ports = self.get("Service", name).items(&["spec", "ports"]);
        assert!(ports.iter().any(|own| own["port"] == port), "{self}: Service {name} has no port {port}");
        name.into()
    }

    /// The one pod of a Service that is not rolling.
    #[track_caller]
    pub fn pod(&self, service: &str) -> Pod<'_> {
        let pods = self.behind(service);
        assert_eq!(pods.len(), 1, "{self}: Service {service} selects pods of several kinds");
        pods[0]
    }

    pub fn url_of(&self, service: &str) -> String {
        format!("https://{service}.{}.svc.cluster.local:6443", self.namespace)
    }

    /// What each pod at the caller's URL makes of it.
    #[track_caller]
    pub fn answers(&self, caller: &Caller) -> Vec<(Pod<'_>, Answer)> {
        let pods = self.behind(&self.service_at(&caller.url));
        pods.into_iter().map(|pod| (pod, pod.answer(caller))).collect()
    }
}

impl std::fmt::Display for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "in {}, {}", self.namespace, self.moment)
    }
}

#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub object: &'a Value,
    snapshot: &'a Snapshot,
}

/// A Secret or a ConfigMap in a pod's file system.
pub struct Mount<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// With its `items`.
    source: &'a Value,
    /// With its `mountPath` and `subPath`.
    place: &'a Value,
}

impl<'a> Pod<'a> {
    /// That of its ReplicaSet.
    pub fn name(&self) -> &'a str {
        self.object.text(&["metadata", "generateName"]).trim_end_matches('-')
    }

    pub fn deployment(&self) -> &'a str {
        self.name().rsplit_once('-').unwrap().0
    }

    pub fn container(&self) -> &'a Value {
        &self.object["spec"]["containers"][0]
    }

    pub fn flags(&self) -> Vec<(&'a str, &'a str)> {
        let arguments = self.container().items(&["args"]).iter().map(|argument| argument.text(&[]));
        arguments.map(|argument| argument.split_once('=').unwrap_or((argument, ""))).collect()
    }

    /// Its last value.
    pub fn flag(&self, name: &str) -> Option<&'a str> {
        self.flags().into_iter().rfind(|(flag, _)| *flag == name).map(|(_, value)| value)
    }

    /// The file that a flag names.
    #[track_caller]
    pub fn file_of(&self, flag: &str) -> String {
        self.file(self.flag(flag).unwrap_or_else(|| panic!("{self} has no {flag}")))
    }

    pub fn mounts(&self) -> Vec<Mount<'a>> {
        let mut mounts = Vec::new();
        for place in self.container().items(&["volumeMounts"]) {
            let volumes = self.object.items(&["spec", "volumes"]);
            let volume = volumes.iter().find(|volume| volume["name"] == place["name"]).unwrap();
            for holder in volume.items(&["projected", "sources"]).iter().chain([volume]) {
                for (field, kind) in [("secret", "Secret"), ("configMap", "ConfigMap")] {
                    let source = &holder[field];
                    if let Some(name) = source["secretName"].as_str().or(source["name"].as_str()) {
                        mounts.push(Mount { kind, name, source, place });
                    }
                }
            }
        }
        // Admission adds that one.
        mounts.retain(|mount| mount.name != "kube-root-ca.crt");
        mounts
    }

    /// Each file's path, and how to read it. It fails where the kubelet would.
    fn entries(&self) -> Vec<(String, &'static str, &'a str)> {
        let mut entries = Vec::new();
        for Mount { kind, name, source, place } in self.mounts() {
            let Some(object) = self.snapshot.find(kind, name) else {
                assert!(source["optional"] == true, "{self} mounts the missing {kind} {name}");
                continue;
            };
            let keys: Vec<(&str, &str)> = match source["items"].as_array() {
                Some(items) => items.iter().map(|item| (item.text(&["key"]), item.text(&["path"]))).collect(),
                None => object["data"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| (&**key, &**key))
                    .collect(),
            };
            for (key, path) in keys {
                let Some(content) = object["data"][key].as_str() else {
                    assert!(
                        source["optional"] == true,
                        "{self} mounts the missing key {key} of {kind} {name}"
                    );
                    continue;
                };
                let folder = place.text(&["mountPath"]).trim_end_matches('/');
                match place["subPath"].as_str() {
                    None => entries.push((format!("{folder}/{path}"), kind, content)),
                    Some(only) if only == path => entries.push((folder.into(), kind, content)),
                    Some(_) => {}
                }
            }
        }
        entries
    }

    pub fn files(&self) -> BTreeMap<String, String> {
        self.entries().into_iter().map(|(path, kind, content)| (path, read(kind, content))).collect()
    }

    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        let entry = self.entries().into_iter().find(|(own, ..)| own == path);
        let (_, kind, content) = entry.unwrap_or_else(|| panic!("{self} has no file {path:?}"));
        read(kind, content)
    }

    /// Its program, as the client that the kubeconfig of this flag makes it.
    pub fn caller(&self, flag: &str, context: Option<&str>) -> Caller {
        Caller::from_kubeconfig(&self.file_of(flag), context, |path| self.file(path))
    }

    /// A proxy, as the client of the backend of each path.
    pub fn backends(&self) -> Vec<Caller> {
        let mapping = davit_yaml::from_str(&self.file_of("--mapping-file")).unwrap();
        let caller = |entry: &Value| Caller {
            url: entry.text(&["backend"]).into(),
            anchors: self.file(entry.text(&["backend_server_ca"])),
            chain: self.file(entry.text(&["proxy_client_cert"])),
            key: self.file(entry.text(&["proxy_client_key"])),
            headers: Vec::new(),
        };
        mapping.items(&[]).iter().map(caller).collect()
    }

    /// Whether its serving certificate has this name or address.
    pub fn serves(&self, host: &str) -> bool {
        let names = alternative_names(&self.file_of("--tls-cert-file"));
        let kind = if host.parse::<IpAddr>().is_ok() { "IP Address" } else { "DNS" };
        names.contains(&format!("{kind}:{host}"))
    }

    pub fn answer(&self, caller: &Caller) -> Answer {
        Endpoint::of(self).answer(caller)
    }
}

fn read(kind: &str, content: &str) -> String {
    if kind == "Secret" { decode(content) } else { content.into() }
}

impl std::fmt::Display for Pod<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: a pod of {}", self.snapshot, self.name())
    }
}
