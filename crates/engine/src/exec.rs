//! The Exec task. A command's result is recorded after it has ended, so one that was cut off runs again.

use std::collections::BTreeSet;

use davit_api::run::{ExecResult, StepStatus};
use davit_api::{GroupKind, Object, short_digest};
use davit_package::Pods;
use davit_render::Command;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::books::Books;
use crate::health::Health;
use crate::mask::Mask;
use crate::vault::decoded;
use crate::{Action, Exec, Execution, Need, Query, Verb, observe};

/// How much of the end of each stream is read, and masked.
const READ: usize = 64 << 10;
/// How much of each stream is kept: the first while the run holds less than the second in all, then the third.
const KEPT: usize = 4 << 10;
const KEPT_IN_ALL: usize = 192 << 10;
const KEPT_AT_LEAST: usize = 100;
pub(crate) const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(3);

pub(crate) fn tail(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}

fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && !pod.is_terminating()
}

/// Runs the command in its pods, one after another.
pub(crate) fn run(
    books: &mut Books,
    status: &mut StepStatus,
    purpose: &str,
    command: &Command,
) -> Result<Health, Need> {
    let (world, home, kind) = (books.world, books.owner.home(), GroupKind::new("", "Pod"));
    let results: Vec<_> = status.results.iter().filter(|result| result.task == command.task).collect();
    if let Some(ExecResult { pod, exit_code, stdout, stderr, .. }) = results.iter().find(|r| r.exit_code != 0)
    {
        let said =
            [stderr, stdout].into_iter().map(|text| tail(text.trim(), 300)).find(|text| !text.is_empty());
        let said = said.map(|text| format!(": {text}")).unwrap_or_default();
        return Ok(Health::Failed(format!(
            "task {} exited with {exit_code} in Pod/{pod}{said}",
            command.task
        )));
    }

    let (pod, wanted) = match &command.pods {
        Pods::Named(_) | Pods::Selected { one: true, .. } if !results.is_empty() => {
            return Ok(Health::Healthy);
        }
        Pods::Named(name) => {
            let key = observe::locate(books, &kind, name)?;
            (key.map(|key| world.source(&key)).transpose()?.flatten(), format!("Pod/{name}"))
        }
        Pods::Selected { labels, one } => {
            let used = books.ledger.inventory.iter().map(|entry| entry.key.namespace.as_str());
            let mut pods = Vec::new();
            for namespace in used.filter(|name| !name.is_empty()).chain([home]).collect::<BTreeSet<_>>() {
                let (namespace, labels) = (namespace.into(), labels.clone());
                pods.extend(world.list(&Query { namespace, labels, ..Query::all(kind.clone()) })?);
            }
            pods.retain(|pod| {
                !pod.is_terminating()
                    && !matches!(pod.text(&["status", "phase"]), "Succeeded" | "Failed")
                    && results.iter().all(|result| result.pod != pod.name())
            });
            if pods.is_empty() && !results.is_empty() {
                return Ok(Health::Healthy);
            }
            pods.sort_by_key(|pod| (!is_running(pod), *one && pod.holds("Ready").is_none()));
            // Pods come and go, and the one that has the command keeps it.
            for (position, pod) in pods.iter().enumerate() {
                if world.command(&id(purpose, command, pod))?.is_some() {
                    pods.swap(0, position);
                    break;
                }
            }
            let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            (pods.first().copied(), format!("a pod with {}", labels.join(",")))
        }
    };
    let Some(pod) = pod else {
        return Ok(Health::Waiting(format!("task {} waits for {wanted}", command.task)));
    };
    let health = in_pod(books, status, &id(purpose, command, pod), command, pod)?;
    Ok(health.about(format_args!("task {} in {}", command.task, pod.key())))
}

fn id(purpose: &str, command: &Command, pod: &Value) -> String {
    short_digest(&json!([purpose, command.task, pod.uid()]))
}

fn in_pod(
    books: &mut Books,
    status: &mut StepStatus,
    id: &str,
    command: &Command,
    pod: &Value,
) -> Result<Health, Need> {
    let names: Vec<_> = ["containers", "initContainers"]
        .iter()
        .flat_map(|list| pod.items(&["spec", list]))
        .map(|container| container.text(&["name"]))
        .collect();
    let named = Some(command.container.as_str()).filter(|name| !name.is_empty());
    let container =
        named.or(pod.annotation("kubectl.kubernetes.io/default-container")).or(names.first().copied());
    let Some(container) = container.filter(|name| names.contains(name)) else {
        return Ok(Health::Failed(format!(
            "it has no container {}, only {}",
            command.container,
            names.join(", ")
        )));
    };

    Ok(match books.world.command(id)? {
        None if !is_running(pod) => Health::Waiting("the pod is not running".into()),
        None => {
            let (arguments, stdin) = (command.arguments.clone(), command.stdin.clone());
            let exec = Exec { id: id.into(), container: container.into(), arguments, stdin, kept: READ };
            books.late_writes.push(Action::new(pod.key(), Verb::Exec(exec)).purpose(id));
            Health::Waiting("running".into())
        }
        Some(Execution::Running) => Health::Waiting("running".into()),
        Some(Execution::Broken(fault)) => {
            books.wake(books.world.now.checked_add(LOOK_AGAIN).unwrap_or(books.world.now));
            fault.into()
        }
        Some(Execution::Ended { exit_code, stdout, stderr }) => {
            let steps = books.run.iter().flat_map(|run| run.status.steps());
            let held: usize =
                steps.flat_map(|step| &step.results).map(|r| r.stdout.len() + r.stderr.len()).sum();
            let (most, mask) = (if held < KEPT_IN_ALL { KEPT } else { KEPT_AT_LEAST }, mask(books)?);
            let [stdout, stderr] = [stdout, stderr].map(|text| tail(&mask.text(text), most).into());
            let (task, pod, exit_code) = (command.task.clone(), pod.name().into(), *exit_code);
            status.results.push(ExecResult { task, pod, exit_code, stdout, stderr });
            books.milestone = true;
            Health::Waiting("ended".into())
        }
    })
}

/// A pod can also print what templates made at random.
pub(crate) fn mask(books: &Books) -> Result<Mask, Need> {
    let mut mask = books.mask.clone();
    let secrets =
        books.ledger.inventory.iter().filter(|entry| entry.data && entry.key.type_name() == ("", "Secret"));
    for entry in secrets {
        let Some(secret) = books.world.object(&entry.key)? else { continue };
        let keys = secret["data"].as_object().into_iter().flat_map(|data| data.keys());
        keys.filter_map(|key| decoded(secret, key)).for_each(|value| mask.add(&value));
    }
    Ok(mask)
}
