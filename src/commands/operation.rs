//! `davit run`.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};
use davit_admin::Goal;
use davit_api::Object;
use davit_api::operation::fields_of;
use davit_api::run::State;
use davit_package::Operation;
use serde_json::Value;

use crate::cli::{Cluster, Format, Run, Wait};
use crate::output::{self, harmless};
use crate::target::{Target, plan_command};
use crate::wait::Waiter;

pub async fn run(cluster: &Cluster, run: Run) -> Result<()> {
    let target = cluster.find(run.instance).await?;
    let package = target.found.package(&target.client).await?;
    let operation = package.find_operation(&run.operation).map_err(anyhow::Error::msg)?;
    let fields = run.arguments.of_operation(operation)?;
    let object = davit_admin::operation_object(&target.found, operation, run.name.as_deref(), &fields)?;
    let wait = Wait { wait: run.wait || !run.no_wait, wait_time: run.wait_time };
    launch(&target, operation, &object, run.approve, wait, run.output.output).await
}

/// An operation's arguments, whole, as `field: value`.
pub fn arguments_of(object: &Value) -> Vec<String> {
    fields_of(object).iter().map(|(field, value)| format!("{field}: {value}")).collect()
}

/// Makes the object, has it approved if need be, and follows it.
pub async fn launch(
    target: &Target,
    operation: &Operation,
    object: &Value,
    mut approved: bool,
    wait: Wait,
    format: Option<Format>,
) -> Result<()> {
    let key = object.key();
    if operation.destructive && !approved && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    {
        if !confirm(target, operation, object).await? {
            bail!("not approved, so {key} was not made");
        }
        approved = true;
    }
    let waiter = Waiter::new(target, wait).await?;
    let created =
        davit_admin::start_operation(&target.client, object, operation.destructive && approved).await?;
    let say = if format.is_some() { output::note } else { output::result };
    say(format!("{key} created"));

    let outcome = if operation.destructive && !approved {
        let [approve, cancel] = ["approve", "cancel"]
            .map(|verb| plan_command(verb, &target.address, &format!("--operation {}", key.name)));
        Err(anyhow::anyhow!(
            "{key} is destructive, and does not start until it is approved:\n  {approve}\nTo withdraw it:\n  {cancel}"
        ))
    } else {
        waiter.until(Goal::Operation(key.clone(), State::Succeeded)).await
    };
    match (format, &outcome) {
        (Some(format), Ok(last)) => output::data(format, last.as_ref().unwrap_or(&created)),
        (Some(format), Err(_)) => {
            target.client.get(&key).await.iter().flatten().for_each(|now| output::data(format, now))
        }
        (None, _) => outcome.iter().flatten().for_each(output::outputs),
    }
    outcome.map(drop)
}

async fn confirm(target: &Target, operation: &Operation, object: &Value) -> Result<bool> {
    let instance = &target.found.owner.key;
    let place =
        if instance.namespace.is_empty() { String::new() } else { format!(" in {}", instance.namespace) };
    output::note(
        format!("The operation {} is destructive. {}", operation.name, operation.description).trim_end(),
    );
    arguments_of(object).iter().for_each(|line| output::note(format_args!("  {line}")));
    write!(std::io::stderr(), "{}", harmless(format_args!("Run it on {instance}{place}? [y/N] ")))?;
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??;
    Ok(matches!(answer.unwrap_or_default().trim().to_lowercase().as_str(), "y" | "yes"))
}
