//! The running control plane.
//!
//! Start-up is a chain: etcd, the API server, the controller manager, each awaited before the next.
//! etcd has an authority of its own, so no credential of the cluster opens it. Nothing survives a
//! stop: every start begins with new keys and an empty store.

mod flags;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::error::chain;
use crate::group::Group;
use crate::pki::{self, Authority, Identity};
use crate::{Error, Programs, folder, node};

pub(crate) const KUBECONFIG: &str = "kubeconfig";
const STATE: &str = "state";

const START_TIME: Duration = Duration::from_secs(120);
const PROBE_TIME: Duration = Duration::from_secs(3);
const PORT_ATTEMPTS: usize = 10;

/// Flags to add to the sandbox's own. A single value overrides ours; a list adds to ours.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub apiserver_flags: Vec<String>,
    pub controller_manager_flags: Vec<String>,
}

/// A control plane and its simulated node. They stop when this is dropped or the process ends.
pub struct Sandbox {
    kubeconfig: PathBuf,
    config: kube::Config,
    node: JoinHandle<()>,
    group: Mutex<Group>,
}

impl Sandbox {
    /// Starts an empty cluster in `dir`, which must be missing, empty or an earlier sandbox's.
    ///
    /// The node is a task on the current runtime, which must therefore live as long as the sandbox
    /// is in use: one that is shared by tests cannot start on the runtime of a `#[tokio::test]`.
    pub async fn start(dir: &Path, programs: &Programs, options: &Options) -> Result<Self, Error> {
        Self::start_on(dir, programs, options, &mut free_port).await
    }

    async fn start_on(
        dir: &Path,
        programs: &Programs,
        options: &Options,
        ports: &mut Ports<'_>,
    ) -> Result<Self, Error> {
        let dir = folder::adopt(dir)?;
        let mut group = Group::new(&dir).await?;
        let state = dir.join(STATE);
        folder::discard(&state)?;
        folder::create(&state)?;
        let keys = Keys::write(&state)?;

        let etcd = Server {
            name: "etcd",
            path: &programs.etcd,
            flags: &|port| flags::etcd(&state, port),
            authority: &keys.etcd_authority,
            user: &keys.etcd,
            health: "/health",
        };
        let etcd_port = etcd.start(&mut group, ports).await?;

        let authority = &keys.authority;
        let admin = authority.administrator("admin")?;
        let apiserver = Server {
            name: "kube-apiserver",
            path: &programs.apiserver,
            flags: &|port| flags::apiserver(&state, port, etcd_port, &options.apiserver_flags),
            authority,
            user: &admin,
            health: "/readyz",
        };
        let port = apiserver.start(&mut group, ports).await?;

        let name = "kube-controller-manager";
        let user = authority.administrator("system:kube-controller-manager")?;
        folder::write(&state.join(flags::CONTROLLER_KUBECONFIG), &authority.kubeconfig(port, &user))?;
        let flags = flags::controller_manager(&state, &options.controller_manager_flags);
        group.spawn(name, &programs.controller_manager, &flags)?;

        let client = client(authority.config(port, &authority.administrator("system:simulated-node")?)?)?;
        node::register(&client).await?;
        // Pods are refused until the controller manager has made this account.
        await_ready(&mut group, name, &client, "/api/v1/namespaces/default/serviceaccounts/default").await?;

        let kubeconfig = dir.join(KUBECONFIG);
        folder::write(&kubeconfig, &authority.kubeconfig(port, &admin))?;
        let config = authority.config(port, &admin)?;
        Ok(Self { kubeconfig, config, node: tokio::spawn(node::run(client)), group: Mutex::new(group) })
    }

    /// An administrator's kubeconfig, which refers to no other file.
    ///
    /// kubectl never sends loopback traffic to a proxy. kube does, and no field of the file can
    /// stop it: clear `proxy_url` after loading it, or use [`Sandbox::config`].
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The same administrator for a kube client, whatever the proxy settings.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// Resolves when a program or the node has stopped. Safe to cancel and to call again.
    pub async fn failed(&self) -> Error {
        loop {
            if let Err(error) = self.group.lock().check() {
                return error;
            }
            if self.node.is_finished() {
                return Error::NodeStopped;
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.node.abort();
    }
}

/// The keys that start-up needs after the programs' own have been written to the state folder.
struct Keys {
    etcd_authority: Authority,
    etcd: Identity,
    authority: Authority,
}

impl Keys {
    fn write(state: &Path) -> Result<Self, Error> {
        let etcd_authority = Authority::new("davit-sandbox-etcd")?;
        let etcd = etcd_authority.server("etcd")?;
        let authority = Authority::new("davit-sandbox")?;
        let server = authority.server("kube-apiserver")?;
        let (token_key, token_public_key) = pki::key_pair()?;
        for (name, pem) in [
            (flags::ETCD_AUTHORITY, &etcd_authority.pem),
            (flags::ETCD_CERTIFICATE, &etcd.certificate),
            (flags::ETCD_KEY, &etcd.key),
            (flags::AUTHORITY, &authority.pem),
            (flags::SERVER_CERTIFICATE, &server.certificate),
            (flags::SERVER_KEY, &server.key),
            (flags::TOKEN_KEY, &token_key),
            (flags::TOKEN_PUBLIC_KEY, &token_public_key),
        ] {
            folder::write(&state.join(name), pem)?;
        }
        Ok(Self { etcd_authority, etcd, authority })
    }
}

/// A source of ports that are probably free.
type Ports<'a> = dyn FnMut() -> io::Result<u16> + Send + 'a;

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// A program that listens, and how to ask whether it is ready.
struct Server<'a> {
    name: &'static str,
    path: &'a Path,
    flags: &'a (dyn Fn(u16) -> Vec<OsString> + Sync),
    authority: &'a Authority,
    user: &'a Identity,
    health: &'static str,
}

impl Server<'_> {
    /// Returns the port. Another process may take it before the program does; the program then
    /// exits and is given another. That process cannot pass for ours, as it lacks the certificate.
    async fn start(&self, group: &mut Group, ports: &mut Ports<'_>) -> Result<u16, Error> {
        let mut attempt = 1;
        loop {
            let port = ports().map_err(Error::NoPort)?;
            let client = client(self.authority.config(port, self.user)?)?;
            group.spawn(self.name, self.path, &(self.flags)(port))?;
            match await_ready(group, self.name, &client, self.health).await {
                Err(Error::Exited { program, log, .. })
                    if program == self.name
                        && log.text.contains("address already in use")
                        && attempt < PORT_ATTEMPTS =>
                {
                    group.forget(program);
                    attempt += 1;
                }
                ready => return ready.map(|()| port),
            }
        }
    }
}

fn client(mut config: kube::Config) -> Result<kube::Client, Error> {
    // Callers here retry by themselves, and sooner.
    config.default_retry = false;
    kube::Client::try_from(config).map_err(|error| Error::Api { step: "make a client", cause: chain(&error) })
}

/// Asks for `path` until it is served, a program stops or the time is up.
async fn await_ready(
    group: &mut Group,
    program: &'static str,
    client: &kube::Client,
    path: &'static str,
) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let mut request = http::Request::new(Vec::new().into());
        *request.uri_mut() = http::Uri::from_static(path);
        let cause = match timeout(PROBE_TIME, client.send(request)).await {
            Ok(Ok(response)) if response.status().is_success() => return Ok(()),
            Ok(Ok(response)) => format!("{path}: {}", response.status()),
            Ok(Err(error)) => chain(&error),
            Err(_) => format!("{path}: no answer"),
        };
        group.check()?;
        if started.elapsed() > START_TIME {
            return Err(Error::NotReady {
                program,
                seconds: START_TIME.as_secs(),
                cause,
                log: group.log(program),
            });
        }
        sleep(folder::POLL).await;
    }
}
