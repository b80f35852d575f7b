//! Real kube-apiservers that stand for kcp's endpoints, with their flags and files.
//!
//! A server reloads its certificate and its CAs, so one serves all endpoints that agree in the rest.

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use rustls::client::ResolvesClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use super::client::{Answer, Caller, certificates, connect};
use super::process::{Process, folder};
use super::{Pod, openssl};
use crate::support::*;

const CHAIN: &str = "--tls-cert-file";
const AUTHORITIES: [&str; 2] = ["--client-ca-file", "--requestheader-client-ca-file"];
const TOKEN_KEY: &str = "--service-account-key-file";

/// What decides whom a pod accepts, and who accepts it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    fixed: Fixed,
    /// Each flag whose file is reloaded, with that file's content.
    files: Vec<(String, String)>,
}

/// What a server reads only when it starts.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Fixed {
    flags: Vec<String>,
    token_flags: Vec<String>,
    token_keys: Vec<String>,
}

impl Endpoint {
    pub fn of(pod: &Pod) -> Self {
        let (mut fixed, mut files) = (Fixed::default(), Vec::new());
        for (flag, value) in pod.flags() {
            if [CHAIN, "--tls-private-key-file"].contains(&flag) || AUTHORITIES.contains(&flag) {
                fixed.flags.push(format!("{flag}={}", &flag[2..]));
                files.push((flag.into(), pod.file(value)));
            } else if flag == TOKEN_KEY {
                fixed.token_keys.push(pod.file(value));
            } else if flag == "--service-account-lookup" {
                fixed.token_flags.push(format!("{flag}={value}"));
            } else if flag.starts_with("--tls-") || flag.starts_with("--requestheader-") {
                fixed.flags.push(format!("{flag}={value}"));
            }
        }
        fixed.flags.sort();
        Self { fixed, files }
    }

    /// The same question is put to a server only once.
    pub fn answer(&self, caller: &Caller) -> Answer {
        static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(|| Mutex::new(Pool::start()));
        let question = (self.clone(), caller.clone());
        let mut pool = POOL.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if !pool.answers.contains_key(&question) {
            let answer = pool.ask(self, caller);
            pool.answers.insert(question.clone(), answer);
        }
        pool.answers[&question].clone()
    }
}

struct Pool {
    dir: PathBuf,
    _etcd: Process,
    servers: Vec<Server>,
    answers: HashMap<(Endpoint, Caller), Answer>,
}

impl Pool {
    fn start() -> Self {
        let dir = folder("stand-ins");
        let flags = [
            "--listen-client-urls=unix://etcd:0",
            "--advertise-client-urls=unix://etcd:0",
            "--listen-peer-urls=unix://peers:0",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
        ];
        let etcd = Process::start(&programs().etcd, &flags, &dir.join("etcd.log"));
        eventually(|| dir.join("etcd:0").metadata().map_err(|e| format!("etcd's socket: {e}")));
        Self { dir, _etcd: etcd, servers: Vec::new(), answers: HashMap::new() }
    }

    fn ask(&mut self, endpoint: &Endpoint, caller: &Caller) -> Answer {
        // The keys of tokens matter only to a caller that has one.
        let fits = |Server { endpoint: own, .. }: &Server| match caller.chain.is_empty() {
            true => own.fixed == endpoint.fixed,
            false => own.fixed.flags == endpoint.fixed.flags,
        };
        let position = self.servers.iter().position(fits).unwrap_or_else(|| {
            self.servers.push(Server::start(self.dir.join(self.servers.len().to_string()), endpoint));
            self.servers.len() - 1
        });
        let server = &mut self.servers[position];
        if server.endpoint.files != endpoint.files {
            server.endpoint.files.clone_from(&endpoint.files);
            server.write_files();
            server.await_files();
        }
        // A new server refuses everyone until it has read its RBAC rules.
        eventually(|| caller.review(server.port))
    }
}

struct Server {
    dir: PathBuf,
    endpoint: Endpoint,
    port: u16,
    process: Option<Process>,
    /// Counts the writes of its files.
    generation: usize,
}

impl Server {
    fn start(dir: PathBuf, endpoint: &Endpoint) -> Self {
        fs::create_dir(&dir).unwrap();
        let mut server = Self { dir, endpoint: endpoint.clone(), port: 0, process: None, generation: 0 };
        server.write_files();
        server.spawn();
        server.await_files();
        server
    }

    fn spawn(&mut self) {
        self.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let own = [
            "--etcd-servers=unix://../etcd:0",
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://stand-in.test",
            "--service-account-signing-key-file=signing.key",
            "--service-account-key-file=signing.key",
            // It starts sooner with less to serve.
            "--runtime-config=api/all=false,api/v1=true,authentication.k8s.io/v1=true,\
             rbac.authorization.k8s.io/v1=true,apiregistration.k8s.io/v1=true,apiextensions.k8s.io/v1=true,\
             networking.k8s.io/v1=true,discovery.k8s.io/v1=true,coordination.k8s.io/v1=true",
            "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,\
             ValidatingAdmissionPolicy,MutatingAdmissionPolicy,Priority,RuntimeClass,DefaultStorageClass,\
             DefaultIngressClass,PersistentVolumeClaimResize",
            "--enable-priority-and-fairness=false",
            "--watch-cache=false",
        ];
        let Fixed { flags, token_flags, token_keys } = &self.endpoint.fixed;
        let mut flags = [&own.map(String::from)[..], flags, token_flags].concat();
        fs::write(self.dir.join("signing.key"), openssl::key("stand-in")).unwrap();
        for (n, key) in token_keys.iter().enumerate() {
            fs::write(self.dir.join(format!("token-{n}")), key).unwrap();
            flags.push(format!("{TOKEN_KEY}=token-{n}"));
        }
        let _ = fs::remove_file(self.dir.join("log"));
        self.process = Some(Process::start(&programs().apiserver, &flags, &self.dir.join("log")));
    }

    /// The name of a CA that signs nothing. A server that lists it in a handshake has read the file that it is in.
    fn marker(&self, flag: &str) -> String {
        format!("marker {flag} {}.", self.generation)
    }

    fn write_files(&mut self) {
        self.generation += 1;
        for (flag, content) in &self.endpoint.files {
            let mut content = content.clone();
            if AUTHORITIES.contains(&flag.as_str()) {
                let mut marker = rcgen::CertificateParams::default();
                marker.distinguished_name.push(rcgen::DnType::CommonName, self.marker(flag));
                content += "\n";
                content += &marker.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
            }
            fs::write(self.dir.join(&flag[2..]), content).unwrap();
        }
    }

    fn await_files(&mut self) {
        eventually(|| {
            if let Some(log) = self.process.as_mut().unwrap().failure() {
                assert!(log.contains("address already in use"), "the endpoint's flags do not work:\n{log}");
                self.spawn();
            }
            let onlooker = Arc::new(Onlooker::default());
            let config = ClientConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .dangerous()
                .with_custom_certificate_verifier(onlooker.clone())
                .with_client_cert_resolver(onlooker.clone());
            let stream = connect(config, "stand-in.test", self.port).map_err(|e| e.to_string())?;
            let listed = onlooker.authorities.lock().unwrap();
            let stale = self.endpoint.files.iter().find(|(flag, content)| match flag.as_str() {
                CHAIN => stream.conn.peer_certificates() != Some(&certificates(content)),
                flag => AUTHORITIES.contains(&flag) && !listed.contains(&self.marker(flag)),
            });
            stale.map_or(Ok(()), |(flag, _)| Err(format!("{} has not read {flag}", self.dir.display())))
        });
    }
}

/// Notes what a server shows in a handshake, and judges none of it.
#[derive(Debug, Default)]
struct Onlooker {
    authorities: Mutex<String>,
}

impl ResolvesClientCert for Onlooker {
    fn resolve(&self, names: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<rustls::sign::CertifiedKey>> {
        *self.authorities.lock().unwrap() = String::from_utf8_lossy(&names.concat()).into();
        None
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl ServerCertVerifier for Onlooker {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
