//! `davit plan`.

use anyhow::Result;
use console::Style;
use davit_admin::{Found, Goal, Snapshot};
use davit_api::condition::{READY, STALLED};
use davit_api::{Object, Run};
use serde_json::{Value, json};

use crate::cli::{Cluster, Output, Plan};
use crate::{output, tree, wait};

pub async fn run(cluster: &Cluster, command: Plan) -> Result<()> {
    match command {
        Plan::Status { instance, wait, output } => {
            let (client, found) = cluster.find(instance).await?;
            let horizon = wait::horizon(&client, &found.owner, wait).await?;
            let waited = wait::until(&client, &found.owner, Goal::Ready, horizon, wait).await;
            status(&found, &Snapshot::take(&client, &found.owner).await?, output);
            waited
        }
        Plan::History { instance, output } => {
            let (client, found) = cluster.find(instance).await?;
            history(&Snapshot::take(&client, &found.owner).await?.runs, output);
            Ok(())
        }
        Plan::Trigger { instance, name, wait } => {
            let (client, found) = cluster.find(instance).await?;
            let horizon = wait::horizon(&client, &found.owner, wait).await?;
            let request = davit_admin::trigger(&client, &found, &name).await?;
            output::result(format_args!("plan {name} requested for {}", found.owner.key));
            let goal = if found.object.is_terminating() {
                Goal::Gone(found.object.uid().into())
            } else {
                Goal::Served(request)
            };
            wait::until(&client, &found.owner, goal, horizon, wait).await
        }
    }
}

fn as_data(run: &Run) -> Value {
    json!({"name": run.name, "spec": run.spec, "status": run.status})
}

fn status(found: &Found, snapshot: &Snapshot, format: Output) {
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
    output::result(format_args!("{} in {}{version}\n{state}\n", found.owner.key, instance.namespace()));
    let Some(run) = run else { return output::result("No plan has run.") };
    output::write(&(tree::lines(run, &Style::new()).join("\n") + "\n"));
    run.status.warnings.iter().for_each(output::warning);
}

fn history(runs: &[Run], format: Output) {
    if let Some(format) = format.output {
        return output::data(format, &runs.iter().map(as_data).collect());
    }
    if runs.is_empty() {
        return output::note("No plan has run.");
    }
    let row = |run: &Run| {
        vec![
            run.spec.sequence.to_string(),
            run.spec.plan.clone(),
            run.spec.inputs.version.clone(),
            run.state().to_string(),
            format!("{} ago", output::age(run.spec.inputs.start_time)),
            tree::elapsed(&run.status.progress),
            run.spec.cause.to_string(),
        ]
    };
    output::table(
        &["RUN", "PLAN", "VERSION", "STATE", "STARTED", "TOOK", "CAUSE"],
        runs.iter().map(row).collect(),
    );
}
