//! `davit package list` and `davit package docs`.

use anyhow::Result;
use davit_package::{Package, Parameter, Plan, text_of};
use serde_json::{Value, json};

use crate::cli::{Cluster, List, Source};
use crate::output::{self, Branch};

pub async fn docs(cluster: &Cluster, source: &Source) -> Result<()> {
    let packages = match source.suite(cluster)? {
        Some(members) => members.packages,
        None => vec![source.find(cluster).await?.package],
    };
    output::result(packages.iter().map(Package::reference).collect::<Vec<_>>().join("\n").trim_end());
    Ok(())
}

pub async fn list(cluster: &Cluster, command: List) -> Result<()> {
    let (List::Parameters { of, .. } | List::Plans { of, .. } | List::Tasks(of)) = &command;
    let package = &of.source.find(cluster).await?.package;
    let (data, text): (Value, String) = match command {
        List::Parameters { descriptions, required, names, .. } => {
            let own =
                package.cluster.as_ref().filter(|_| !package.has_instances()).map_or(package, |it| &it.part);
            let mut chosen: Vec<_> = own.parameters.iter().filter(|it| !required || is_needed(it)).collect();
            chosen.sort_by_key(|it| &it.name);
            let lines = if names {
                chosen.iter().map(|it| output::one_line(&it.name)).collect()
            } else {
                parameters(&chosen, descriptions)
            };
            (
                chosen.into_iter().map(parameter).collect(),
                lines.iter().map(|line| format!("{line}\n")).collect(),
            )
        }
        List::Plans { with_tasks, .. } => {
            let branches: Vec<_> =
                package.plans.iter().map(|(name, it)| plan_branch(package, name, it, with_tasks)).collect();
            (package.plans.iter().map(plan).collect(), format!("plans\n{}", output::tree(&branches, "")))
        }
        List::Tasks(_) => {
            let branches: Vec<_> = package.tasks.keys().map(|name| task_branch(package, name)).collect();
            let tasks = package
                .tasks
                .iter()
                .map(|(name, it)| json!({"name": name, "kind": it.kind(), "uses": it.subjects()}));
            (tasks.collect(), format!("tasks\n{}", output::tree(&branches, "")))
        }
    };
    match of.output.output {
        Some(format) => output::data(format, &data),
        None => output::write(&text),
    }
    Ok(())
}

fn is_needed(parameter: &Parameter) -> bool {
    parameter.required && parameter.default.is_none() && parameter.generate.is_none()
}

fn parameter(it: &Parameter) -> Value {
    json!({
        "name": it.name, "field": it.field, "type": it.kind.word(), "default": it.default, "required": is_needed(it),
        "immutable": it.immutable, "trigger": it.trigger, "description": it.description,
    })
}

fn parameters(all: &[&Parameter], descriptions: bool) -> Vec<String> {
    let columns = if descriptions { 6 } else { 5 };
    let row = |it: &&Parameter| {
        let default = console::truncate_str(
            &output::one_line(it.default.as_ref().map(text_of).unwrap_or_default()),
            50,
            "…",
        )
        .into();
        let (needed, immutable) = (is_needed(it).to_string(), it.immutable.to_string());
        [it.name.clone(), it.kind.word().into(), default, needed, immutable, it.description.clone()]
            .into_iter()
            .take(columns)
            .collect()
    };
    output::table_lines(
        &["NAME", "TYPE", "DEFAULT", "REQUIRED", "IMMUTABLE", "DESCRIPTION"][..columns],
        all.iter().map(row).collect(),
    )
}

fn plan((name, plan): (&String, &Plan)) -> Value {
    let phases = plan.phases.iter().map(|phase| {
        let steps: Value =
            phase.steps.iter().map(|step| json!({"name": step.name, "tasks": step.tasks})).collect();
        json!({"name": phase.name, "strategy": phase.strategy.word(), "steps": steps})
    });
    json!({"name": name, "strategy": plan.strategy.word(), "phases": phases.collect::<Value>()})
}

fn task_branch(package: &Package, name: &str) -> Branch {
    let task = package.tasks.get(name);
    let subjects = task.into_iter().flat_map(|task| task.subjects()).map(|it| Branch(it.into(), Vec::new()));
    Branch(format!("{name} ({})", task.map_or("", |task| task.kind())), subjects.collect())
}

fn plan_branch(package: &Package, name: &str, plan: &Plan, with_tasks: bool) -> Branch {
    let phases = plan.phases.iter().map(|phase| {
        let steps = phase.steps.iter().map(|step| {
            let tasks = step.tasks.iter().filter(|_| with_tasks).map(|task| task_branch(package, task));
            Branch(format!("[step] {}", step.name), tasks.collect())
        });
        Branch(format!("[phase] {} ({})", phase.name, phase.strategy.word()), steps.collect())
    });
    Branch(format!("{name} ({})", plan.strategy.word()), phases.collect())
}
