//! `davit plan`.

use anyhow::Result;
use console::Style;
use davit_admin::{Goal, Snapshot};
use davit_api::condition::{READY, STALLED};
use davit_api::run::Cause;
use davit_api::{Object, Run};
use serde_json::{Value, json};

use super::control;
use crate::cli::{Cluster, Output, Plan};
use crate::target::Target;
use crate::wait::Waiter;
use crate::{history, output, tree};

pub async fn run(cluster: &Cluster, command: Plan) -> Result<()> {
    match command {
        Plan::Status { instance, wait, output } => {
            let target = cluster.find(instance).await?;
            let waited = Waiter::new(&target, wait).await?.until(Goal::Ready).await;
            status(&target, &target.snapshot().await?, output);
            waited.map(drop)
        }
        Plan::History { instance, output } => list(&cluster.find(instance).await?, output).await,
        Plan::Preview(instance) => {
            let Target { client, found, .. } = cluster.find(instance).await?;
            super::dry_run::show(&davit_admin::dry_run_rest(&client, &found).await?);
            Ok(())
        }
        Plan::Trigger { instance, name, wait } => {
            let target = cluster.find(instance).await?;
            let (waiter, found) = (Waiter::new(&target, wait).await?, &target.found);
            let request = davit_admin::trigger(&target.client, found, &name).await?;
            output::result(format_args!("plan {name} requested for {}", found.owner.key));
            let goal = if found.object.is_terminating() {
                Goal::Gone(found.object.uid().into())
            } else {
                Goal::Served(request)
            };
            waiter.until(goal).await.map(drop)
        }
        Plan::Cancel(arguments) => control::cancel(cluster, arguments).await,
        Plan::Retry(arguments) => control::retry(cluster, arguments).await,
        Plan::Approve(arguments) => control::approve(cluster, arguments).await,
    }
}

fn as_data(run: &Run) -> Value {
    json!({"name": run.name, "spec": run.spec, "status": run.status})
}

fn status(target: &Target, snapshot: &Snapshot, format: Output) {
    let found = &target.found;
    let (instance, run) = (snapshot.instance.as_ref().unwrap_or(&found.object), snapshot.runs.last());
    if let Some(format) = format.output {
        let data = json!({
            "operator": found.owner.operator,
            "instance": instance.name(),
            "namespace": instance.namespace(),
            "status": instance["status"],
            "run": run.map(as_data),
        });
        return output::data(format, &data);
    }
    let version = run.map_or_else(String::new, |run| format!(", version {}", run.spec.inputs.version));
    let holds =
        |kind| instance.holds(kind).is_some_and(|c| c.int(&["observedGeneration"]) == instance.generation());
    let state = if holds(READY) {
        "Ready".into()
    } else {
        format!("{}: {}", if holds(STALLED) { "Stalled" } else { "Not ready" }, snapshot.message())
    };
    let place =
        if instance.namespace().is_empty() { String::new() } else { format!(" in {}", instance.namespace()) };
    output::result(format_args!("{}{place}{version}\n{state}", found.owner.key));
    output::outputs(instance);
    let Some(latest) = run else { return output::result("\nNo plan has run.") };
    // An earlier run may still await approval, and an onFailure plan is no use without the failure.
    let is_shown = |run: &&Run| {
        let led_here = matches!(&latest.spec.cause, Cause::PlanFailed { run: failed } | Cause::RolledBack { run: failed } if *failed == run.name);
        run.name == latest.name || !run.state().has_ended() || led_here
    };
    for run in snapshot.runs.iter().filter(is_shown) {
        output::write(&format!("\n{}\n", tree::lines(run, &target.address, &Style::new()).join("\n")));
        run.status.warnings.iter().for_each(output::warning);
    }
}

async fn list(target: &Target, format: Output) -> Result<()> {
    let runs = target.snapshot().await?.runs;
    // A parameter may have become secret since an earlier version's run. The history is of use without that
    // knowledge too, as when the version is missing.
    let package = target.found.package(&target.client).await.ok();
    let changes = |run: &Run| history::changes(run, &runs, package.as_ref());
    match format.output {
        Some(format) => {
            let with_changes = |run| {
                let mut data = as_data(run);
                data.set(&["changes"], changes(run).iter().map(history::Change::as_data).collect::<Value>());
                data
            };
            output::data(format, &runs.iter().map(with_changes).collect());
        }
        None if runs.is_empty() => output::note("No plan has run."),
        None => history::print(&runs, changes),
    }
    Ok(())
}
