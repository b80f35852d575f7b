//! Lists and plan trees, in the layout that KUDO's scripts search.

use anyhow::Result;
use davit_api::{GroupKind, Object, kudo};
use davit_cluster::Client;
use davit_engine::Query;
use davit_package::{Package, Plan};
use serde_json::Value;

use crate::cli::{Get, Listing, Output};
use crate::output::{self, Branch};

const NEVER_RUN: &str = "NEVER_RUN";

pub async fn get(client: &Client, namespace: &str, get: &Get) -> Result<()> {
    let list = async |kind| {
        client
            .list(&Query { namespace: namespace.into(), ..Query::all(GroupKind::new(kudo::GROUP, kind)) })
            .await
    };
    let (kind, noun) = match get.what {
        Listing::Instances => ("Instance", "instances"),
        Listing::Operatorversions => ("OperatorVersion", "operatorversions"),
        _ => ("Operator", "operators"),
    };
    let tops = list(kind).await?;
    let (versions, instances) = if get.what == Listing::All {
        (list("OperatorVersion").await?, list("Instance").await?)
    } else {
        Default::default()
    };
    if let Some(format) = get.output.output {
        output::data(format, &[tops, versions, instances].concat().into());
        return Ok(());
    }
    let branch = |object: &Value, inner| {
        Branch(
            if namespace.is_empty() {
                format!("{}/{}", object.namespace(), object.name())
            } else {
                object.name().into()
            },
            inner,
        )
    };
    let of_version = |version: &Value| {
        let users = instances.iter().filter(|instance| kudo::version_of(instance) == version.key());
        branch(version, users.map(|instance| branch(instance, Vec::new())).collect())
    };
    let branches = tops.iter().map(|top| {
        let own = versions
            .iter()
            .filter(|it| it.namespace() == top.namespace() && it["spec"]["operator"]["name"] == top.name());
        branch(top, own.map(of_version).collect())
    });
    let place =
        if namespace.is_empty() { "all namespaces".into() } else { format!("namespace {namespace:?}") };
    output::write(&format!(
        "List of current installed {noun} in {place}:\n.\n{}",
        output::tree(&Vec::from_iter(branches), "")
    ));
    Ok(())
}

fn state(status: &Value) -> &str {
    status["status"].as_str().unwrap_or(NEVER_RUN)
}

/// The plan that is under way, or else the last that ran.
fn latest(instance: &Value) -> Option<(&String, &Value)> {
    let plans =
        instance["status"]["planStatus"].as_object()?.iter().filter(|(_, status)| state(status) != NEVER_RUN);
    plans.max_by_key(|(_, it)| {
        (!matches!(state(it), "COMPLETE" | "FATAL_ERROR"), it.text(&["lastUpdatedTimestamp"]))
    })
}

/// What the Instance is doing, if anything.
pub fn activity(instance: &Value) -> Option<String> {
    let (plan, status) = latest(instance)?;
    let mut steps = status.items(&["phases"]).iter().flat_map(|phase| phase.items(&["steps"]));
    let step = steps.find(|step| matches!(state(step), "IN_PROGRESS" | "ERROR"))?;
    let line = format!("plan {plan}, step {}: {}", step.text(&["name"]), step.text(&["message"]));
    Some(output::one_line(line.trim_end_matches([':', ' '])))
}

fn mark(status: &Value) -> String {
    let word = if state(status) == NEVER_RUN { "NOT ACTIVE" } else { state(status) };
    let message = status.text(&["message"]);
    if message.is_empty() { format!("[{word}]") } else { format!("[{word}] ({message})") }
}

fn plan_branch(name: &str, plan: &Plan, status: &Value) -> Branch {
    let phases = plan.phases.iter().enumerate().map(|(at, phase)| {
        let status = &status["phases"][at];
        let steps = phase.steps.iter().enumerate().map(|(at, step)| {
            Branch(format!("Step {} {}", step.name, mark(&status["steps"][at])), Vec::new())
        });
        Branch(
            format!("Phase {} ({} strategy) {}", phase.name, phase.strategy.word(), mark(status)),
            steps.collect(),
        )
    });
    let time = status["lastUpdatedTimestamp"].as_str().filter(|_| state(status) != NEVER_RUN);
    let time = time.map(|time| format!(", last updated {time}")).unwrap_or_default();
    Branch(
        format!("Plan {name} ({} strategy) {}{time}", plan.strategy.word(), mark(status)),
        phases.collect(),
    )
}

pub async fn status(client: &Client, instance: &Value, format: Output) -> Result<()> {
    if let Some(format) = format.output {
        output::data(format, &instance["status"]);
        return Ok(());
    }
    let Package { plans, .. } = davit_admin::kudo::package_of(client, instance).await?;
    let (name, active) = (instance.name(), latest(instance).map_or("", |(plan, _)| plan));
    let plans =
        plans.iter().map(|(name, plan)| plan_branch(name, plan, &instance["status"]["planStatus"][name]));
    let title =
        format!("{name} (Operator-Version: {:?} Active-Plan: {active:?})", kudo::version_of(instance).name);
    let tree = output::tree(&[Branch(title, plans.collect())], "");
    output::write(&format!("Plan(s) for {name:?} in namespace {:?}:\n.\n{tree}", instance.namespace()));
    if let Some(stall) = instance.holds(davit_api::condition::STALLED) {
        output::warning(format_args!("{name} is stalled: {}", stall.text(&["message"])));
    }
    Ok(())
}

pub async fn history(client: &Client, instance: &Value, format: Output) -> Result<()> {
    let all = &instance["status"]["planStatus"];
    if let Some(format) = format.output {
        output::data(format, all);
        return Ok(());
    }
    let Package { plans, .. } = davit_admin::kudo::package_of(client, instance).await?;
    let lines = plans.keys().map(|name| {
        let how = match (state(&all[name]), all[name].text(&["lastUpdatedTimestamp"])) {
            (NEVER_RUN, _) => NEVER_RUN.into(),
            (state @ ("COMPLETE" | "FATAL_ERROR"), time) => format!("last finished run at {time} ({state})"),
            (state, _) => format!("is running ({state})"),
        };
        Branch(format!("{name} ({how})"), Vec::new())
    });
    output::write(&format!(".\n{}", output::tree(&Vec::from_iter(lines), "")));
    Ok(())
}
