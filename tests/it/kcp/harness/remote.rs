//! A second control plane that stands for kcp's workspaces, behind a front that stands for the internal proxy.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use davit_api::{GroupKind, ObjectKey};
use davit_cluster::Client;
use davit_sandbox::Sandbox;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Site;
use super::client::{Caller, address, certificates, head, private_key, roots};
use super::plane::{open_crd, sandbox};
use super::process::folder;
use crate::support::*;

pub struct Remote {
    _sandbox: Sandbox,
    client: Client,
    /// That of the front.
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Remote {
    /// The front has the certificate and the client CAs of the pod behind this Service.
    pub fn start(site: Site, service: &'static str) -> Self {
        let (sandbox, client) =
            sandbox(&folder("remote"), &[open_crd("core.kcp.io", "v1alpha1", "Shard", "Cluster")]);
        let admin = Caller::embedded(&fs::read_to_string(sandbox.kubeconfig()).unwrap(), None);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, requests) = (format!("https://{}", listener.local_addr().unwrap()), Arc::default());
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (admin, seen) = (admin.clone(), Arc::clone(&seen));
                std::thread::spawn(move || forward(socket, server_config(site, service), &admin, &seen));
            }
        });
        Self { _sandbox: sandbox, client, url, requests }
    }

    pub fn create(&self, object: &Value) -> Value {
        runtime().block_on(self.client.create(object)).unwrap()
    }

    fn find(&self, key: ObjectKey) -> Option<Value> {
        runtime().block_on(self.client.get(&key)).unwrap()
    }

    pub fn binding(&self, name: &str) -> Option<Value> {
        self.find(GroupKind::new("rbac.authorization.k8s.io", "ClusterRoleBinding").named("", name))
    }

    pub fn shard(&self, name: &str) -> Option<Value> {
        self.find(GroupKind::new("core.kcp.io", "Shard").named("", name))
    }

    /// The workspace of each write whose path has this in it.
    pub fn workspaces_written(&self, part: &str) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        let writes = requests.iter().filter(|line| !line.starts_with("GET") && line.contains(part));
        writes.map(|line| line.split('/').nth(2).unwrap().into()).collect()
    }
}

fn server_config(site: Site, service: &str) -> ServerConfig {
    let now = site.plane.history.latest(site.namespace);
    let (pod, provider) = (now.behind(service)[0], Arc::new(default_provider()));
    let clients = roots(&pod.file_of("--client-ca-file")).into();
    ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(clients, provider).build().unwrap(),
        )
        .with_single_cert(
            certificates(&pod.file_of("--tls-cert-file")),
            private_key(&pod.file_of("--tls-private-key-file")),
        )
        .unwrap()
}

/// Passes one request on, without the `/clusters/NAME` that it must begin with.
fn forward(
    socket: TcpStream,
    config: ServerConfig,
    admin: &Caller,
    seen: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config.into()).unwrap(), socket));
    let lines = head(&mut stream)?;
    let header = |name: &str| {
        let mut all = lines.iter().filter_map(|line| line.split_once(": "));
        all.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let mut body = vec![0; header("Content-Length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    let (mut stream, mut words) = (stream.into_inner(), lines.iter().flat_map(|line| line.split(' ')));
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    if let Some((_, rest)) = path.strip_prefix("/clusters/").and_then(|path| path.split_once('/')) {
        seen.lock().unwrap().push(format!("{method} {path}"));
        let headers =
            ["Accept", "Content-Type"].into_iter().filter_map(|name| Some((name, header(name)?))).collect();
        let (caller, body) = (Caller { headers, ..admin.clone() }, String::from_utf8(body).unwrap());
        io::copy(&mut caller.send(address(&admin.url).1, &format!("{method} /{rest}"), &body)?, &mut stream)?;
    } else {
        stream.write_all(b"HTTP/1.0 403 Forbidden\r\n\r\n")?;
    }
    stream.conn.send_close_notify();
    stream.flush()
}
