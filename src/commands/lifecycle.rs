//! Install, update, upgrade, rollback and uninstall.

use std::time::Duration;

use anyhow::{Result, bail};
use davit_admin::{Fields, Goal, Installed};
use davit_api::Object;
use davit_package::Package;

use super::arguments::advise;
use super::{instance_name, open_with_bundles};
use crate::cli::{Cluster, Install, Instance, Rollback, Uninstall, Update, Upgrade};
use crate::output::{self, brief};
use crate::wait::Waiter;

fn report(package: &Package, installed: &Installed) {
    if installed.created.is_empty() {
        output::result(format_args!("{} {} is already installed", package.name, package.version));
    }
    installed.created.iter().for_each(|key| output::result(format_args!("{key} created")));
}

pub fn report_dropped(package: &Package, fields: &[String]) {
    for field in fields {
        output::warning(format_args!(
            "spec.{field} is removed, as {} has no such parameter",
            package.version
        ));
    }
}

fn next(due: Option<String>) -> String {
    due.map_or_else(|| "no plan is due".into(), |plan| format!("plan {plan} is due"))
}

pub async fn install(cluster: &Cluster, arguments: Install) -> Result<()> {
    let package = open_with_bundles(&arguments.package, &arguments.bundles).await?;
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
    advise(&package, &fields);
    let name = instance_name(arguments.instance.as_deref(), &package);
    let client = cluster.client().await?;
    let (installed, found, warnings) =
        davit_admin::create(&client, &package, &cluster.namespace(&client), &name, &fields).await?;
    warnings.iter().for_each(output::warning);
    report(&package, &installed);
    output::result(format_args!("{} created", found.owner.key));
    let target = cluster.target(client, found, false);
    if let Some(instance) = Waiter::after(&target, arguments.wait, &[]).until(Goal::Ready).await? {
        output::outputs(&instance);
    }
    Ok(())
}

pub async fn update(cluster: &Cluster, Update { instance, arguments, wait }: Update) -> Result<()> {
    if arguments.parameters.is_empty() && arguments.parameter_files.is_empty() {
        bail!("nothing to update; give -p NAME=VALUE or -P FILE");
    }
    let target = cluster.find(instance).await?;
    let (client, found) = (&target.client, &target.found);
    let package = found.package(client).await?;
    let fields = arguments.changes(&package, found)?;
    advise(&package, &fields);
    let waiter = Waiter::new(&target, wait).await?;
    let (changed, due) = davit_admin::update(client, found, &package, &fields).await?;
    let verb = if changed.object.generation() == found.object.generation() { "unchanged" } else { "updated" };
    output::result(format_args!("{} {verb}; {}", found.owner.key, next(due)));
    waiter.until(Goal::Ready).await.map(drop)
}

pub async fn upgrade(
    cluster: &Cluster,
    Upgrade { package, instance, arguments, bundles, wait }: Upgrade,
) -> Result<()> {
    let package = open_with_bundles(&package, &bundles).await?;
    let target = cluster.find(Instance { instance, operator: Some(package.name.clone()) }).await?;
    let (client, found) = (&target.client, &target.found);
    let fields = arguments.changes(&package, found)?;
    let waiter = Waiter::new(&target, wait).await?;
    let (installed, moved, dropped) = davit_admin::upgrade(client, found, &package, &fields).await?;
    report_dropped(&package, &dropped);
    advise(&package, &moved.instance()?.fields);
    report(&package, &installed);
    output::result(format_args!("{} moves to {}", found.owner.key, package.version));
    waiter.until(Goal::Ready).await.map(drop)
}

pub async fn rollback(cluster: &Cluster, Rollback { instance, to, wait }: Rollback) -> Result<()> {
    let target = cluster.find(instance).await?;
    let waiter = Waiter::new(&target, wait).await?;
    let done = davit_admin::rollback(&target.client, &target.found, to.as_deref()).await?;
    output::result(format_args!(
        "{} goes back to {}; {}",
        target.found.owner.key,
        done.origin,
        next(done.due)
    ));
    if let Some((from, to)) = done.versions {
        output::result(format_args!("  spec.davit.version: {from} -> {to}"));
    }
    for davit_admin::Change { field, from, to } in &done.changes {
        output::result(match (from, to) {
            (None, None) => format!("  spec.{field} is removed"),
            _ => format!("  spec.{field}: {} -> {}", brief(from.as_ref()), brief(to.as_ref())),
        });
    }
    waiter.until(Goal::Ready).await.map(drop)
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
    let target = cluster.find(Instance { instance, operator }).await?;
    let (waiter, found) = (Waiter::new(&target, wait).await?, &target.found);
    let kept = davit_admin::delete(&target.client, found).await?;
    output::result(format_args!("{} deleted", found.owner.key));
    if !kept.is_empty() {
        output::note(format_args!("Its data is kept: {}", davit_api::condition::some_of(&kept, 5)));
    }
    waiter.until(Goal::Gone(found.object.uid().into())).await.map(drop)
}
