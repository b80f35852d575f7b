//! The cluster that tests run on, its controller, and what their commands find.

use std::path::Path;

use anyhow::Result;
use davit_cluster::Client;
use davit_controller::{Options, Webhook};
use davit_harness::{Config, Shell};
use davit_sandbox::{Programs, Sandbox};
use serde_json::json;
use tempfile::TempDir;

use crate::cli::Cluster;
use crate::commands::serve::{SIMULATED, prepared_sandbox};
use crate::output;

pub struct Stage {
    pub client: Client,
    pub shell: Shell,
    /// A client for the controller, unless the cluster has its own.
    controller: Option<Client>,
    sandbox: Option<Sandbox>,
    _folder: TempDir,
}

impl Stage {
    pub async fn set(given: &Cluster, config: &Config) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("davit-test-").tempdir()?;
        let (bin, own) = (folder.path().join("bin"), std::env::current_exe()?);
        std::fs::create_dir(&bin)?;
        for name in ["davit", "kubectl-davit", "kubectl-kudo"] {
            std::os::unix::fs::symlink(&own, bin.join(name))?;
        }
        let (mut cluster, mut sandbox, mut controller) = (given.clone(), None, None);
        if config.start_control_plane {
            output::note(format_args!("Starting a sandbox. {SIMULATED}"));
            std::os::unix::fs::symlink(Programs::find_or_fetch().await?.kubectl, bin.join("kubectl"))?;
            let (started, own, client) = prepared_sandbox(&folder.path().join("sandbox")).await?;
            (cluster, sandbox, controller) = (own, Some(started), Some(client));
        }
        let client = cluster.client().await?;
        if sandbox.is_none() {
            output::note(format_args!("Using the cluster at {}.", client.server()));
        }
        if sandbox.is_none() && config.start_kudo {
            davit_admin::init(&client).await?;
            controller = Some(cluster.connect(davit_api::FIELD_MANAGER).await?);
        }
        if sandbox.is_some() || config.start_kudo && given.as_kudo {
            davit_admin::takeover::init(&client, &["*".into()]).await?;
            sandbox.is_none().then(|| crate::commands::takeover::warn_of_power(["*"].into_iter()));
        }

        let inherited =
            |name| std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
        let mut kubeconfigs =
            cluster.kubeconfig.clone().map_or_else(|| inherited("KUBECONFIG"), |path| vec![path]);
        kubeconfigs.retain(|path| !path.as_os_str().is_empty());
        if kubeconfigs.is_empty() {
            kubeconfigs.extend(std::env::home_dir().map(|home| home.join(".kube/config")));
        }
        if let Some(context) = &cluster.context {
            // Of several files, the first that names a context wins.
            let (path, choice) = (
                folder.path().join("context"),
                json!({"apiVersion": "v1", "kind": "Config", "current-context": context}),
            );
            std::fs::write(&path, choice.to_string())?;
            kubeconfigs.insert(0, path);
        }
        let kubeconfigs = kubeconfigs.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let mut shell = Shell::default();
        shell.environment.extend([
            ("KUBECONFIG".into(), std::env::join_paths(kubeconfigs)?),
            ("PATH".into(), std::env::join_paths([bin].into_iter().chain(inherited("PATH")))?),
        ]);
        if let Some(home) = given.kudo_home() {
            shell.environment.insert("KUDO_HOME".into(), std::path::absolute(home)?.into());
        }
        Ok(Self { client, shell, controller, sandbox, _folder: folder })
    }

    /// Its kubeconfig, if the cluster is one.
    pub fn sandbox(&self) -> Option<&Path> {
        self.sandbox.as_ref().map(Sandbox::kubeconfig)
    }

    /// Runs the controller for as long as the work takes.
    pub async fn hold(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let Some(client) = self.controller.clone() else { return work.await };
        // On another's cluster, the webhooks' registration would outlast the tests.
        let webhook = self.sandbox().and_then(|_| Webhook::beside(client.server()));
        let failed = async {
            match &self.sandbox {
                Some(sandbox) => sandbox.failed().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            result = work => result,
            Err(error) = davit_controller::run(client, Options { webhook, ..Options::default() }) => Err(error.into()),
            error = failed => Err(error.into()),
        }
    }
}
