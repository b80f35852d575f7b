//! `davit demo`: the commands that a user would type, run for real and shown as typed.

use anyhow::{Result, bail};
use clap::Parser;
use console::style;
use davit_api::{GroupKind, Object, Owner};
use davit_cluster::Client;
use davit_controller::Options;
use davit_engine::Action;
use serde_json::json;

use super::serve::{SIMULATED, interruption, prepared_sandbox};
use crate::cli::{Cli, Cluster};
use crate::output;

const PACKAGE: &str = "website";
const NAMESPACE: &str = "davit-demo";

const TOUR: [(&str, &str); 5] = [
    (
        "Installing a package gives the cluster a new kind, Website. Its first instance runs the deploy plan.",
        "install website --instance hello --wait",
    ),
    (
        "A change of arguments runs the plan that they call for. Scaling restarts no pod.",
        "update --instance hello -p REPLICAS=3 --wait",
    ),
    (
        "The servers mount their page from a ConfigMap, so a new greeting rolls them.",
        "update --instance hello -p GREETING=Ahoy --wait",
    ),
    ("Each run is a PlanExecution.", "plan history --instance hello"),
    ("All of it is plain Kubernetes, and kubectl would show the same.", "get instances"),
];
const TIDY: [&str; 2] = ["uninstall --instance hello --wait", "uninstall --operator website --wait"];

pub async fn run(cluster: &Cluster) -> Result<()> {
    let stop = interruption()?;
    let demo = async {
        if cluster.context.is_some() || cluster.kubeconfig.is_some() {
            on_cluster(cluster).await
        } else {
            in_sandbox().await
        }
    };
    tokio::select! {
        result = demo => result,
        () = stop => bail!("interrupted"),
    }
}

async fn in_sandbox() -> Result<()> {
    output::note(format_args!("Starting a sandbox. {SIMULATED}"));
    let dir = tempfile::Builder::new().prefix("davit-demo-").tempdir()?;
    let (sandbox, cluster, client) = prepared_sandbox(dir.path()).await?;
    tokio::select! {
        result = with_controller(client, tour(&cluster)) => result?,
        error = sandbox.failed() => return Err(error.into()),
    }
    drop(sandbox);
    output::note("\nThe sandbox is stopped and removed. For one that stays, run `davit sandbox up`.");
    Ok(())
}

/// Leaves nothing behind but Davit's CRDs.
async fn on_cluster(cluster: &Cluster) -> Result<()> {
    let client = cluster.client().await?;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
    for key in [Owner::operator(PACKAGE).key, namespace.key()] {
        if client.get(&key).await?.is_some() {
            bail!("the demo makes and removes {key}, and this cluster already has it");
        }
    }
    output::note(format_args!("Using the cluster at {}, in a new namespace {NAMESPACE}.", client.server()));
    if client.served(&GroupKind::run()).await?.is_none() {
        type_in(cluster, "init --crd-only").await?;
    }
    client.create(&namespace).await?;

    let cluster = Cluster { namespace: Some(NAMESPACE.into()), ..cluster.clone() };
    let visit = async {
        let toured = tour(&cluster).await;
        let mut tidied = Ok(());
        for line in TIDY {
            tidied = tidied.and(type_in(&cluster, line).await);
        }
        toured.and(tidied)
    };
    let result = with_controller(cluster.connect(davit_api::FIELD_MANAGER).await?, visit).await;
    if let Some(namespace) = client.get(&namespace.key()).await? {
        client.perform(&Action::delete(&namespace)).await?;
    }
    result
}

async fn with_controller(client: Client, work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        Err(error) = davit_controller::run(client, Options { operators: vec![PACKAGE.into()] }) => Err(error.into()),
        result = work => result,
    }
}

async fn tour(cluster: &Cluster) -> Result<()> {
    for (story, line) in TOUR {
        output::aside(format_args!("\n{}", style(format!("# {story}")).for_stderr().dim()));
        type_in(cluster, line).await?;
    }
    Ok(())
}

async fn type_in(cluster: &Cluster, line: &str) -> Result<()> {
    output::aside(style(format!("$ davit {line}")).for_stderr().bold());
    let command = Cli::try_parse_from(["davit"].into_iter().chain(line.split(' ')))?.command;
    Box::pin(super::run(Cli { cluster: cluster.clone(), command })).await
}
