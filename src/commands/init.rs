//! `davit init`.

use anyhow::{Result, bail};
use davit_admin::takeover;
use davit_api::{Object, kudo};
use davit_repository::Repositories;
use serde_json::{Value, json};

use crate::cli::{Cluster, Init};
use crate::output;

fn note_idle_flags(command: &Init) {
    let controller = "as no controller is installed in the cluster";
    let flags = [
        ("--version", command.version.is_some(), "as the CRDs are those of this binary"),
        ("--kudo-image", command.kudo_image.is_some(), controller),
        ("--kudo-image-pull-policy", command.kudo_image_pull_policy.is_some(), controller),
        ("--service-account", command.service_account.is_some(), controller),
        (
            "--unsafe-self-signed-webhook-ca",
            command.unsafe_self_signed_webhook_ca,
            "as Davit's webhooks have their own CA",
        ),
        ("--upgrade", command.upgrade, "as init always brings the CRDs up to date"),
        (
            "--wait",
            command.wait || command.wait_timeout.is_some(),
            "as init always waits until the CRDs are served",
        ),
    ];
    for (flag, _, why) in flags.iter().filter(|(_, is_given, _)| *is_given) {
        output::note(format_args!("{flag} has no effect, {why}."));
    }
}

/// What `init` writes to a cluster that has none of it.
fn objects(namespaces: &[String]) -> Result<Vec<Value>> {
    let mut objects = davit_admin::definitions()?;
    if !namespaces.is_empty() {
        objects.extend(takeover::definitions()?);
        let key = kudo::settings();
        let (metadata, data) = (
            json!({"name": key.name, "namespace": key.namespace}),
            json!({kudo::NAMESPACES: namespaces.join(", ")}),
        );
        objects.push(json!({"apiVersion": "v1", "kind": key.kind, "metadata": metadata, "data": data}));
    }
    Ok(objects)
}

pub async fn run(cluster: &Cluster, command: Init) -> Result<()> {
    note_idle_flags(&command);
    if command.client_only {
        let repositories = Repositories::load(cluster.kudo_home())?;
        if !repositories.path.exists() {
            repositories.save()?;
        }
        output::result(format_args!("The repositories are listed in {}", repositories.path.display()));
        return Ok(());
    } else if command.verify {
        return verify(cluster).await;
    } else if !command.crd_only && !cluster.as_kudo {
        bail!(
            "this release has no in-cluster controller; run `davit init --crd-only`, then `davit controller`"
        );
    }
    takeover::check_namespaces(&command.kudo_namespaces)?;
    // KUDO trusts every namespace.
    let (mut namespaces, all) = (command.kudo_namespaces, vec!["*".to_owned()]);
    let is_open = cluster.as_kudo && namespaces.is_empty();
    if command.dry_run {
        output::manifests(command.output.output, objects(if is_open { &all } else { &namespaces })?);
        return Ok(());
    }
    let client = cluster.client().await?;
    let applied = davit_admin::init(&client).await?;
    if is_open {
        namespaces = Some(Vec::from_iter(takeover::named(&client).await?))
            .filter(|named| !named.is_empty())
            .unwrap_or(all);
    }
    if command.output.output.is_some() {
        if !namespaces.is_empty() {
            takeover::init(&client, &namespaces).await?;
            super::takeover::warn_of_power(namespaces.iter().map(String::as_str));
        }
        output::manifests(command.output.output, objects(&namespaces)?);
    } else {
        applied.iter().for_each(|key| output::result(format_args!("{key} applied")));
        super::takeover::init(&client, &namespaces).await?;
    }
    if !command.crd_only {
        output::warning("no controller is installed in the cluster; keep `kubectl kudo controller` running");
    }
    Ok(())
}

async fn verify(cluster: &Cluster) -> Result<()> {
    let client = cluster.client().await?;
    let outdated: Vec<_> =
        davit_admin::outdated(&client).await?.iter().map(|crd| crd.name().to_owned()).collect();
    if !outdated.is_empty() {
        bail!("these CRDs are missing or out of date: {}; run `davit init --crd-only`", outdated.join(", "));
    }
    if cluster.as_kudo {
        takeover::require_kudo(&client).await?;
    }
    output::result("The CRDs are installed and up to date.");
    Ok(())
}
