//! Install, update, upgrade and uninstall.

use std::time::Duration;

use anyhow::{Result, bail};
use davit_admin::{Fields, Goal, Installed};
use davit_api::Object;
use davit_package::Package;

use super::{instance_name, open};
use crate::cli::{Cluster, Install, Instance, Uninstall, Update, Upgrade};
use crate::{output, wait};

fn report(package: &Package, installed: &Installed) {
    if installed.created.is_empty() {
        output::result(format_args!("{} {} is already installed", package.name, package.version));
    }
    installed.created.iter().for_each(|key| output::result(format_args!("{key} created")));
}

pub async fn install(cluster: &Cluster, arguments: Install) -> Result<()> {
    let package = open(&arguments.package)?;
    if arguments.skip_instance {
        davit_admin::check_package(&package, &Fields::new())?.iter().for_each(output::warning);
        let client = cluster.client().await?;
        client.require_davit().await?;
        report(&package, &davit_admin::install(&client, &package).await?);
        output::note(format_args!(
            "Its instances have apiVersion: {} and kind: {}",
            package.api.api_version(),
            package.api.kind
        ));
        return Ok(());
    }
    let fields = arguments.arguments.fields(&package)?;
    package.arguments(&fields)?;
    let name = instance_name(arguments.instance.as_deref(), &package);
    let client = cluster.client().await?;
    let (installed, found, warnings) =
        davit_admin::create(&client, &package, &cluster.namespace(&client), &name, &fields).await?;
    warnings.iter().for_each(output::warning);
    report(&package, &installed);
    output::result(format_args!("{} created", found.owner.key));
    wait::until(&client, &found.owner, Goal::Ready, 0, arguments.wait).await
}

pub async fn update(cluster: &Cluster, Update { instance, arguments, wait }: Update) -> Result<()> {
    if arguments.parameters.is_empty() && arguments.parameter_files.is_empty() {
        bail!("nothing to update; give -p NAME=VALUE or -P FILE");
    }
    let (client, found) = cluster.find(instance).await?;
    let package = found.package(&client).await?;
    let horizon = wait::horizon(&client, &found.owner, wait).await?;
    let (changed, due) = davit_admin::update(&client, &found, &package, &arguments.fields(&package)?).await?;
    let verb = if changed.object.generation() == found.object.generation() { "unchanged" } else { "updated" };
    let next = due.map_or_else(|| "no plan is due".into(), |plan| format!("plan {plan} is due"));
    output::result(format_args!("{} {verb}; {next}", found.owner.key));
    wait::until(&client, &found.owner, Goal::Ready, horizon, wait).await
}

pub async fn upgrade(
    cluster: &Cluster,
    Upgrade { package, instance, arguments, wait }: Upgrade,
) -> Result<()> {
    let package = open(&package)?;
    let fields = arguments.fields(&package)?;
    let (client, found) = cluster.find(Instance { instance, operator: Some(package.name.clone()) }).await?;
    let horizon = wait::horizon(&client, &found.owner, wait).await?;
    let (installed, _, dropped) = davit_admin::upgrade(&client, &found, &package, &fields).await?;
    for field in dropped {
        output::warning(format_args!(
            "spec.{field} is removed, as {} has no such parameter",
            package.version
        ));
    }
    report(&package, &installed);
    output::result(format_args!("{} moves to {}", found.owner.key, package.version));
    wait::until(&client, &found.owner, Goal::Ready, horizon, wait).await
}

pub async fn uninstall(
    cluster: &Cluster,
    Uninstall { instance, operator, operator_version, wait }: Uninstall,
) -> Result<()> {
    let Some(instance) = instance else {
        let client = cluster.client().await?;
        let name = operator.unwrap_or_default();
        let keys = davit_admin::uninstall_operator(&client, &name, operator_version.as_deref()).await?;
        keys.iter().for_each(|key| output::result(format_args!("{key} deleted")));
        if wait.wait {
            davit_admin::await_gone(&client, &keys, Duration::from_secs(wait.wait_time)).await?;
        }
        return Ok(());
    };
    let (client, found) = cluster.find(Instance { instance, operator }).await?;
    let horizon = wait::horizon(&client, &found.owner, wait).await?;
    let kept = davit_admin::delete(&client, &found).await?;
    output::result(format_args!("{} deleted", found.owner.key));
    if !kept.is_empty() {
        output::note(format_args!("Its data is kept: {}", davit_api::condition::some_of(&kept, 5)));
    }
    wait::until(&client, &found.owner, Goal::Gone(found.object.uid().into()), horizon, wait).await
}
