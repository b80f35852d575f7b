//! The plans of operator.yaml.

use std::collections::{BTreeMap, HashSet};

use davit_yaml::{Kind, Node};
use jiff::SignedDuration;

use super::Scope;
use super::reader::{Is, Reader, Section};
use super::tasks::Tasks;
use crate::{Control, DEPLOY, LIFECYCLE, Phase, Plan, Problem, Repeat, Retry, Step, Strategy, nearest};

const STEP_KEYS: &[&str] =
    &["name", "tasks", "when", "timeout", "retry", "uninterruptible", "approval", "forEach"];
const VARIABLES: &[&str] = &["instance", "params", "previous", "operation", "cluster", "references"];
const MAX_RETRIES: u64 = 100;
const BACKOFF: SignedDuration = SignedDuration::from_secs(10);
const MAX_BACKOFF: SignedDuration = SignedDuration::from_mins(5);

pub(super) type Plans = BTreeMap<String, Plan>;

pub(super) fn names<'n>(reader: &Reader, top: &Section<'n>) -> Result<Vec<&'n str>, Problem> {
    let names: Vec<&str> = reader.map(top, "plans")?.iter().map(|entry| entry.key.as_str()).collect();
    // Without plans, a package is its cluster resources alone.
    if names.contains(&DEPLOY) || names.is_empty() && top.get(super::shared::KEY).is_some() {
        return Ok(names);
    }
    reader.fault(top.line_of("plans"), "the package has no deploy plan, which a new instance runs")?;
    Ok(names)
}

pub(super) fn load(
    reader: &mut Reader,
    top: &Section,
    scope: &mut Scope,
    tasks: &Tasks,
) -> Result<Plans, Problem> {
    let names = names(reader, top)?;
    let mut plans = Plans::new();
    for entry in reader.map(top, "plans")? {
        let name = &entry.key;
        if reader.is_strict() && !crate::names::is_label_value(name) {
            let rule = "at most 63 letters and digits, with -, _ or . between them";
            reader.fault(entry.line, format!("the name of plan {name:?} must be {rule}"))?;
        }
        let keys = ["strategy", "phases", "onFailure", "autoRollback"];
        let section = reader.section(&entry.value, &format!("plan {name}"), &keys)?;
        let mut seen = HashSet::new();
        let phases = reader.list(&section, "phases")?;
        let phases = reader.each(phases, |reader, node| phase(reader, node, scope, tasks, &mut seen))?;
        let read = |reader: &mut Reader, node| on_failure(reader, node, name, &names);
        let plan = Plan {
            strategy: strategy(reader, &section)?,
            phases,
            on_failure: reader.added(&section, "onFailure", &[Is::Text], read)?,
            auto_rollback: reader.added_flag(&section, "autoRollback")?.unwrap_or(false),
        };
        plans.insert(name.clone(), plan);
    }
    Ok(plans)
}

fn on_failure(reader: &mut Reader, node: &Node, plan: &str, plans: &[&str]) -> Result<String, Problem> {
    let other = reader.scalar(node, "onFailure")?;
    let fault = if other == plan {
        "is that plan itself".into()
    } else if LIFECYCLE.contains(&other.as_str()) {
        "is a lifecycle plan".into()
    } else if !plans.contains(&other.as_str()) {
        format!("is not a plan{}", nearest(&other, plans.iter().copied()))
    } else {
        return Ok(other);
    };
    Err(reader.problem(node.line, format!("onFailure of plan {plan} names {other}, which {fault}")))
}

/// The name of a phase or a step, among those `seen` beside it.
fn name(
    reader: &mut Reader,
    section: &Section,
    what: &str,
    seen: &mut HashSet<String>,
) -> Result<String, Problem> {
    if !reader.is_strict() {
        return reader.text(section, "name");
    }
    let name = reader.required(section, "name")?;
    if !seen.insert(name.clone()) {
        reader.fault(section.line, format!("{what} {name} is declared twice"))?;
    }
    Ok(name)
}

fn phase(
    reader: &mut Reader,
    node: &Node,
    scope: &mut Scope,
    tasks: &Tasks,
    seen: &mut HashSet<String>,
) -> Result<Phase, Problem> {
    let section = reader.section(node, "a phase", &["name", "strategy", "steps"])?;
    let mut step_names = HashSet::new();
    let steps = reader.list(&section, "steps")?;
    let steps = reader.each(steps, |reader, node| step(reader, node, scope, tasks, &mut step_names))?;
    Ok(Phase { name: name(reader, &section, "phase", seen)?, strategy: strategy(reader, &section)?, steps })
}

fn step(
    reader: &mut Reader,
    node: &Node,
    scope: &mut Scope,
    declared: &Tasks,
    seen: &mut HashSet<String>,
) -> Result<Step, Problem> {
    let mut section = reader.section(node, "a step", STEP_KEYS)?;
    let name = name(reader, &section, "step", seen)?;
    section.title = format!("step {name}");
    let mut tasks = Vec::new();
    for node in reader.list(&section, "tasks")? {
        let task = reader.scalar(node, "a task's name")?;
        if !declared.contains_key(&task) {
            let hint = nearest(&task, declared.keys().map(String::as_str));
            reader.fault(node.line, format!("step {name} names the unknown task {task}{hint}"))?;
            continue;
        }
        // Only under forEach do tasks run in turn, where one may well come twice.
        if reader.is_strict() && section.get("forEach").is_none() && tasks.contains(&task) {
            reader.fault(node.line, format!("step {name} names task {task} twice"))?;
        }
        tasks.push(task);
    }
    let control = control(reader, &section, scope, tasks.is_empty())?;
    Ok(Step { name, tasks, control })
}

fn control(reader: &mut Reader, step: &Section, scope: &mut Scope, idle: bool) -> Result<Control, Problem> {
    let title = |key: &str| format!("{key} of {}", step.title);
    let approval = reader.added(step, "approval", &[Is::Text, Is::Flag], |reader, node| {
        match node.to_json().as_bool() {
            Some(needed) => Ok(needed.then(String::new)),
            None => reader.scalar(node, "approval").map(Some),
        }
    })?;
    // Text that is no template stays as it is.
    let is_template = approval.iter().flatten().any(|text| text.contains("{{"));
    let node = step.get("approval").filter(|_| is_template);
    Ok(Control {
        question: node.and_then(|node| scope.library.text(reader, node, &title("approval")).ok()),
        when: reader.added(step, "when", &[Is::Text, Is::Flag], |reader, node| {
            scope.rule(reader, node, &title("when"), VARIABLES)
        })?,
        timeout: reader
            .added(step, "timeout", &[Is::Text], |reader, node| reader.duration(node, &title("timeout")))?,
        retry: reader.added(step, "retry", &[Is::Number, Is::Map], |reader, node| {
            retry(reader, node, &title("retry"))
        })?,
        uninterruptible: reader.added_flag(step, "uninterruptible")?.unwrap_or(false),
        approval: approval.flatten(),
        repeat: reader.added(step, "forEach", &[Is::Map], |reader, node| match idle {
            true => {
                Err(reader.problem(node.line, format!("{} has forEach, but no task to repeat", step.title)))
            }
            false => repeat(reader, node, &title("forEach"), scope),
        })?,
    })
}

fn retry(reader: &mut Reader, node: &Node, title: &str) -> Result<Retry, Problem> {
    if !matches!(node.kind, Kind::Map(_)) {
        let limit = reader.count(node, title, 0..=MAX_RETRIES)? as u32;
        return Ok(Retry { limit, backoff: BACKOFF, max_backoff: MAX_BACKOFF });
    }
    let section = reader.section(node, title, &["limit", "backoff", "maxBackoff"])?;
    let limit =
        reader.count(reader.needed(&section, "limit")?, &format!("limit in {title}"), 0..=MAX_RETRIES)?
            as u32;
    let [first, most] = ["backoff", "maxBackoff"].map(|key| {
        section.get(key).map(|node| reader.duration(node, &format!("{key} in {title}"))).transpose()
    });
    let (first, most) = (first?, most?);
    let backoff = first.unwrap_or(BACKOFF.min(most.unwrap_or(BACKOFF)));
    let max_backoff = most.unwrap_or(MAX_BACKOFF.max(backoff));
    if max_backoff < backoff {
        return Err(reader
            .problem(section.line_of("maxBackoff"), format!("maxBackoff in {title} is less than backoff")));
    }
    Ok(Retry { limit, backoff, max_backoff })
}

fn repeat(reader: &mut Reader, node: &Node, title: &str, scope: &mut Scope) -> Result<Repeat, Problem> {
    let section = reader.section(node, title, &["statefulSet", "order", "items"])?;
    let order = reader.word(&section, "order", &["descending", "ascending"])?;
    match (section.get("statefulSet"), section.get("items")) {
        (Some(node), None) => Ok(Repeat::Pods {
            stateful_set: scope.library.name(reader, node, &format!("statefulSet in {title}"))?,
            descending: order != Some("ascending"),
        }),
        (None, Some(_)) if order.is_some() => {
            Err(reader.problem(section.line_of("order"), format!("order in {title} goes with statefulSet")))
        }
        (None, Some(Node { kind: Kind::List(_), line, .. })) => Err(reader.problem(
            *line,
            format!("items in {title} is a CEL rule, so put a list in quotes: \"['a', 'b']\""),
        )),
        (None, Some(node)) => {
            scope.rule(reader, node, &format!("items in {title}"), VARIABLES).map(Repeat::Items)
        }
        _ => Err(reader.problem(section.line, format!("{title} needs exactly one of statefulSet and items"))),
    }
}

fn strategy(reader: &mut Reader, section: &Section) -> Result<Strategy, Problem> {
    if reader.is_strict() {
        let word = reader.part(|reader| reader.word(section, "strategy", &["serial", "parallel"]))?;
        return Ok(if word == Some("parallel") { Strategy::Parallel } else { Strategy::Serial });
    }
    match reader.text(section, "strategy")?.as_str() {
        "serial" => return Ok(Strategy::Serial),
        "" | "parallel" => {}
        other => reader
            .note(section.line_of("strategy"), format!("strategy {other} is not serial, so it is parallel")),
    }
    Ok(Strategy::Parallel)
}
