//! Cancel, retry, approve, rotate, pause and resume.

use anyhow::Result;
use davit_admin::{Goal, Subject};
use davit_api::Object;
use davit_api::run::State;

use super::operation;
use crate::cli::{Cluster, Control, Instance, Rotate};
use crate::target::{Target, mention_source};
use crate::wait::Waiter;
use crate::{history, output};

/// The instance, and the run or operation of it that the flags name, if they name one.
async fn named(cluster: &Cluster, control: &Control) -> Result<(Target, Option<Subject>)> {
    let target = cluster.find(control.instance.clone()).await?;
    let subject = match (&control.run, &control.operation) {
        (Some(run), _) => Some(Subject::run(&target.client, &target.found, run).await?),
        (_, Some(name)) => Some(Subject::Operation(target.found.operation(&target.client, name).await?)),
        (None, None) => None,
    };
    Ok((target, subject))
}

fn mind_the_pause(target: &Target) {
    if target.found.instance().is_ok_and(|instance| instance.settings.paused) {
        output::warning(format_args!(
            "{} is paused until: davit resume {}",
            target.found.owner.key, target.address
        ));
    }
}

pub async fn cancel(cluster: &Cluster, control: Control) -> Result<()> {
    let (target, subject) = named(cluster, &control).await?;
    let subject = match subject {
        Some(subject) => subject,
        None => Subject::active(&target.client, &target.found).await?,
    };
    let waiter = Waiter::new(&target, control.wait).await?;
    davit_admin::cancel(&target.client, &target.found, &subject).await?;
    output::result(format_args!("cancellation requested for {subject}"));
    let goal = match subject {
        Subject::Run(run) => Goal::Cancelled(run.name),
        Subject::Operation(object) => Goal::Operation(object.key(), State::Cancelled),
    };
    waiter.until(goal).await.map(drop)
}

pub async fn retry(cluster: &Cluster, control: Control) -> Result<()> {
    let (target, subject) = named(cluster, &control).await?;
    let Target { client, found, .. } = &target;
    let subject = match subject {
        Some(subject) => subject,
        None => Subject::failed(client, found).await?,
    };
    mind_the_pause(&target);
    match &subject {
        Subject::Run(run) => {
            let waiter = Waiter::new(&target, control.wait).await?;
            let goal = Goal::Settled {
                request: davit_admin::retry(client, found, run).await?,
                after: waiter.latest,
            };
            output::result(format_args!("retry requested for {subject}"));
            let deleting = found.object.is_terminating();
            waiter.until(if deleting { Goal::Gone(found.object.uid().into()) } else { goal }).await.map(drop)
        }
        Subject::Operation(ended) => {
            let package = found.package(client).await?;
            let declared = package.find_operation(ended.text(&["kind"])).map_err(anyhow::Error::msg)?;
            let object = davit_admin::repetition(found, declared, ended)?;
            operation::launch(&target, declared, &object, false, control.wait, None).await
        }
    }
}

pub async fn approve(cluster: &Cluster, control: Control) -> Result<()> {
    let (target, subject) = named(cluster, &control).await?;
    let Target { client, found, .. } = &target;
    let subject = match subject {
        Some(subject) => subject,
        None => Subject::awaiting(client, found).await?,
    };
    mind_the_pause(&target);
    let (waiter, package) = (Waiter::new(&target, control.wait).await?, found.package(client).await?);
    let approval = davit_admin::approve(client, found, &subject).await?;

    let mut lines = vec![format!("approved {subject} for {}", found.owner.key)];
    if let Some(run) = &approval.run {
        lines.push(format!("version: {}", run.spec.inputs.version));
        lines.extend(history::changes(run, &[], Some(&package)).iter().map(ToString::to_string));
        for phase in &run.status.phases {
            for step in phase.steps.iter().filter(|step| approval.tokens.contains(&step.approval)) {
                // The message has the question as it was rendered, after the token.
                let text = step.progress.message.split_once("): ").map_or("", |(_, question)| question);
                lines.push(format!(
                    "step {}/{}{}{text}",
                    phase.name,
                    step.name,
                    if text.is_empty() { "" } else { ": " }
                ));
            }
        }
    }
    if let Subject::Operation(object) = &subject {
        lines.extend(operation::arguments_of(object));
    }
    output::result(lines.iter().map(output::one_line).collect::<Vec<_>>().join("\n  "));

    match subject {
        Subject::Run(_) if found.object.is_terminating() => {
            drop(waiter.until(Goal::Gone(found.object.uid().into())).await?)
        }
        Subject::Run(_) => drop(waiter.until(Goal::Ready).await?),
        Subject::Operation(object) => waiter
            .until(Goal::Operation(object.key(), State::Succeeded))
            .await?
            .iter()
            .for_each(output::outputs),
    }
    Ok(())
}

pub async fn rotate(cluster: &Cluster, Rotate { parameter, instance, wait }: Rotate) -> Result<()> {
    let target = cluster.find(instance).await?;
    let waiter = Waiter::new(&target, wait).await?;
    let request = davit_admin::rotate(&target.client, &target.found, &parameter).await?;
    output::result(format_args!("a new {} requested for {}", request.subject, target.found.owner.key));
    mind_the_pause(&target);
    let goal = Goal::Settled { request, after: waiter.latest };
    waiter.until(goal).await.map(drop)
}

pub async fn pause(cluster: &Cluster, instance: Instance, paused: bool) -> Result<()> {
    let Target { client, found, .. } = cluster.find(instance).await?;
    let changed = davit_admin::pause(&client, &found, paused).await?;
    let outcome = match (paused, changed) {
        (true, true) => "paused",
        (true, false) => "is already paused",
        (false, true) => "resumed",
        (false, false) => "is not paused",
    };
    output::result(format_args!("{} {outcome}", found.owner.key));
    if changed {
        mention_source(&found, "changed");
    }
    Ok(())
}
