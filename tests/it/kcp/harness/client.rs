//! A client that dials loopback, and verifies the host name that its kubeconfig gives.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::*;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::openssl::blocks;
use crate::support::*;

pub type Stream = StreamOwned<ClientConnection, TcpStream>;

/// All that a client brings to a request.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    pub url: String,
    /// The CAs that it trusts.
    pub anchors: String,
    pub chain: String,
    pub key: String,
    pub headers: Vec<(&'static str, String)>,
}

/// What a server makes of a caller.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    User {
        name: String,
        groups: Vec<String>,
    },
    Unauthorized,
    /// The client did not accept the server.
    NoHandshake(String),
}

impl Answer {
    pub fn user(&self) -> Option<&str> {
        match self {
            Self::User { name, .. } => Some(name),
            _ => None,
        }
    }

    pub fn has_group(&self, group: &str) -> bool {
        matches!(self, Self::User { groups, .. } if groups.iter().any(|own| own == group))
    }
}

pub fn decode(encoded: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

pub fn certificates(text: &str) -> Vec<CertificateDer<'static>> {
    blocks(text, "CERTIFICATE").into_iter().map(Into::into).collect()
}

pub fn private_key(text: &str) -> PrivateKeyDer<'static> {
    PrivateKeyDer::from_pem_slice(text.as_bytes()).unwrap()
}

pub fn roots(text: &str) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(text));
    roots
}

/// The host and the port.
pub fn address(url: &str) -> (&str, u16) {
    let rest = url.strip_prefix("https://").unwrap_or_else(|| panic!("{url:?} is not an HTTPS URL"));
    let authority = rest.split('/').next().unwrap();
    authority.rsplit_once(':').map_or((authority, 443), |(host, port)| (host, port.parse().unwrap()))
}

pub fn connect(config: ClientConfig, host: &str, port: u16) -> io::Result<Stream> {
    let connection = ClientConnection::new(Arc::new(config), host.to_owned().try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", port))?);
    stream.sock.set_nodelay(true)?;
    stream.conn.complete_io(&mut stream.sock)?;
    Ok(stream)
}

impl Caller {
    /// From a context of a kubeconfig, or the current one. `file` reads the files that it names.
    pub fn from_kubeconfig(text: &str, context: Option<&str>, file: impl Fn(&str) -> String) -> Self {
        let config = davit_yaml::from_str(text).unwrap();
        let entry = |kind: &str, name: &str| {
            let found = config.items(&[&format!("{kind}s")]).iter().find(|entry| entry["name"] == name);
            found.unwrap_or_else(|| panic!("the kubeconfig has no {kind} {name:?}"))[kind].clone()
        };
        let context = entry("context", context.unwrap_or(config.text(&["current-context"])));
        let [cluster, user] = ["cluster", "user"].map(|kind| entry(kind, context.text(&[kind])));
        let content = |entry: &Value, field: &str| match entry[format!("{field}-data")].as_str() {
            Some(encoded) => decode(encoded),
            None => file(entry.text(&[field])),
        };
        Self {
            url: cluster.text(&["server"]).into(),
            anchors: content(&cluster, "certificate-authority"),
            chain: content(&user, "client-certificate"),
            key: content(&user, "client-key"),
            headers: Vec::new(),
        }
    }

    /// From a kubeconfig that must name no file.
    pub fn embedded(text: &str, context: Option<&str>) -> Self {
        Self::from_kubeconfig(text, context, |path| panic!("the kubeconfig needs the file {path:?}"))
    }

    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// With the headers by which a proxy names its user.
    pub fn claiming(&self, user: &str) -> Self {
        let headers = vec![("X-Remote-User", user.into()), ("X-Remote-Group", "claimed-group".into())];
        Self { headers, ..self.clone() }
    }

    /// With this token in place of its certificate.
    pub fn bearing(&self, token: &str) -> Self {
        let headers = vec![("Authorization", format!("Bearer {token}"))];
        Self { url: self.url.clone(), anchors: self.anchors.clone(), headers, ..Self::default() }
    }

    /// `line` is a method and a path. HTTP/1.0 has no chunks, so the reply ends with the connection.
    pub fn send(&self, port: u16, line: &str, body: &str) -> io::Result<BufReader<Stream>> {
        let config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots(&self.anchors));
        let config = match self.chain.is_empty() {
            true => config.with_no_client_auth(),
            false => config.with_client_auth_cert(certificates(&self.chain), private_key(&self.key)).unwrap(),
        };
        let host = address(&self.url).0;
        let mut stream = connect(config, host, port)?;
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{line} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {}\r\n{headers}", body.len());
        stream.write_all(format!("{head}\r\n{body}").as_bytes())?;
        Ok(BufReader::new(stream))
    }

    /// Asks the server on this port who it is. An error is an answer that says nothing of that.
    pub fn review(&self, port: u16) -> Result<Answer, String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let line = "POST /apis/authentication.k8s.io/v1/selfsubjectreviews";
        let mut reply = match self.send(port, line, &review.to_string()) {
            Ok(reply) => reply,
            Err(error) => {
                return match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(rustls::Error::InvalidCertificate(why)) => {
                        Ok(Answer::NoHandshake(format!("{why:?}")))
                    }
                    _ => Err(error.to_string()),
                };
            }
        };
        let (status, mut body) = (head(&mut reply).map_err(|e| e.to_string())?, String::new());
        let _ = reply.read_to_string(&mut body);
        let user = &serde_json::from_str::<Value>(&body).unwrap_or_default()["status"]["userInfo"];
        let groups = user.items(&["groups"]).iter().map(|group| group.text(&[]).into()).collect();
        match status.first().and_then(|line| line.split(' ').nth(1)) {
            Some("201") => Ok(Answer::User { name: user.text(&["username"]).into(), groups }),
            Some("401") => Ok(Answer::Unauthorized),
            _ => Err(format!("{status:?} {body}")),
        }
    }
}

/// Reads the lines that come before the body of a request or a reply.
pub fn head(message: &mut impl BufRead) -> io::Result<Vec<String>> {
    message.lines().take_while(|line| !matches!(line.as_deref(), Ok(""))).take(100).collect()
}
