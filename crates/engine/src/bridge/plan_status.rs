//! KUDO's `status.planStatus` and `spec.planExecution`: what they say when Davit takes over, and from then on.

use davit_api::generic::Form;
use davit_api::kudo::{self, EarlierInputs, Handover, Unfinished};
use davit_api::run::{Cause, Progress, State};
use davit_api::{Ledger, Object, Owner, Request, Run, marks};
use davit_package::{DEPLOY, Package, Plan, UPDATE, UPGRADE};
use serde_json::{Map, Value, json};

use crate::{Event, Need, Query, World, target};

const NEVER_RUN: &str = "NEVER_RUN";
const PENDING: &str = "PENDING";
const COMPLETE: &str = "COMPLETE";
const FATAL_ERROR: &str = "FATAL_ERROR";

fn has_ended(status: &Value) -> bool {
    status["status"] == COMPLETE || status["status"] == FATAL_ERROR
}

/// The plans that have been started, by name.
fn started(instance: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let plans = instance["status"]["planStatus"].as_object().into_iter().flatten();
    plans.filter(|(_, plan)| !["", NEVER_RUN].contains(&plan.text(&["status"])))
}

pub(super) fn has_run(instance: &Value) -> bool {
    started(instance).next().is_some()
}

/// The plan and the `uid` in a KUDO Instance's `spec.planExecution`.
pub(crate) fn asked_plan(instance: &Value) -> Option<(&str, &str)> {
    let asked = &instance["spec"]["planExecution"];
    let plan = asked.text(&["planName"]);
    (!plan.is_empty() && !has_ended(asked)).then(|| (plan, asked.text(&["uid"])))
}

/// Whether that request has been run to its end, or by an earlier twin.
pub(super) fn is_answered(instance: &Value, plan: &str, uid: &str) -> bool {
    let status = &instance["status"]["planStatus"][plan];
    !uid.is_empty() && status["uid"] == uid && has_ended(status)
        || instance.annotation(marks::SERVED) == Some(&format!("{plan}@{uid}"))
}

fn steps(plan: &Value) -> impl Iterator<Item = (String, &Value)> {
    plan.items(&["phases"]).iter().flat_map(|phase| {
        phase
            .items(&["steps"])
            .iter()
            .map(|step| (format!("{}/{}", phase.text(&["name"]), step.text(&["name"])), step))
    })
}

/// The inputs that KUDO last saw, unless they are today's.
fn earlier(world: &World, instance: &Value, package: &Package) -> Result<Option<EarlierInputs>, Need> {
    let seen =
        instance.annotation(marks::KUDO_SPEC).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let Some(seen) = seen else { return Ok(None) };
    let key = kudo::version_of(&json!({"metadata": instance["metadata"], "spec": seen}));
    let stored = world.package(&key)?.and_then(|package| package.as_deref().ok());
    let is_same = key == kudo::version_of(instance);
    let old = if is_same { package } else { stored.unwrap_or(package) };
    let read = |parameters: &Value| {
        let given = parameters.as_object().into_iter().flatten();
        let typed = given.filter_map(|(name, text)| old.typed_argument(Form::Kudo, name, text).ok());
        typed
            .filter_map(|it| Some((it.parameter.name.clone(), it.spelling.map(Value::from).or(it.value)?)))
            .collect()
    };
    // A version that has gone is at least known to be another.
    let version = if is_same || stored.is_some() { old.version.to_string() } else { key.name };
    let arguments = read(&seen["parameters"]);
    let is_edited = !is_same || arguments != read(&instance["spec"]["parameters"]);
    Ok(is_edited.then_some(EarlierInputs { version, arguments }))
}

/// How KUDO left an Instance of this package.
pub(crate) fn handover(world: &World, instance: &Value, package: &Package) -> Result<Handover, Need> {
    let Some((last, status)) =
        started(instance).max_by_key(|(_, plan)| (plan.text(&["lastUpdatedTimestamp"]), !has_ended(plan)))
    else {
        return Ok(Handover::default());
    };
    let asked = asked_plan(instance).filter(|(plan, uid)| !is_answered(instance, plan, uid));
    let open = asked.or_else(|| (!has_ended(status)).then(|| (last.as_str(), status.text(&["uid"]))));
    let unfinished = open.filter(|(plan, _)| package.plans.contains_key(*plan)).map(|(plan, uid)| {
        let status = &instance["status"]["planStatus"][plan];
        let done = steps(status).filter(|(_, step)| status["uid"] == uid && step["status"] == COMPLETE);
        Unfinished { plan: plan.into(), uid: uid.into(), done: done.map(|(path, _)| path).collect() }
    });

    let is_trigger = package.parameters.iter().any(|parameter| parameter.trigger.as_ref() == Some(last));
    let is_owed = [DEPLOY, UPDATE, UPGRADE].contains(&last.as_str())
        || is_trigger && package.operations_of(last).next().is_none();
    let failed = (unfinished.is_none() && is_owed && status["status"] == FATAL_ERROR).then(|| {
        let step = steps(status).find(|(_, step)| step["status"] == FATAL_ERROR);
        let why = step.map_or_else(
            || status.text(&["message"]).into(),
            |(path, step)| format!("step {path}: {}", step.text(&["message"])),
        );
        (last.clone(), davit_api::condition::clip(&format!("under KUDO: {why}")))
    });
    let deployed = started(instance).any(|(name, plan)| name != DEPLOY || plan["status"] == COMPLETE);
    Ok(Handover { deployed, earlier: earlier(world, instance, package)?, unfinished, failed })
}

fn blank(name: &str, plan: &Plan, status: &str) -> Value {
    let phases = plan.phases.iter().map(|phase| {
        let steps: Value =
            phase.steps.iter().map(|step| json!({"name": step.name, "status": status})).collect();
        json!({"name": phase.name, "status": status, "steps": steps})
    });
    json!({"name": name, "status": status, "phases": phases.collect::<Value>()})
}

fn part(name: &str, progress: &Progress, is_blocked: bool) -> Value {
    let status = match progress.state {
        State::Pending => PENDING,
        State::Running if is_blocked => "ERROR",
        State::Running => "IN_PROGRESS",
        State::Succeeded => COMPLETE,
        State::Failed | State::Cancelled | State::Superseded => FATAL_ERROR,
    };
    let mut part = json!({"name": name, "status": status});
    if !progress.message.is_empty() {
        part.set(&["message"], progress.message.as_str());
    }
    part
}

fn of_run(run: &Run, uid: &str) -> Value {
    let phases = run.status.phases.iter().map(|phase| {
        let mut status = part(&phase.name, &phase.progress, false);
        let steps = phase.steps.iter().map(|step| part(&step.name, &step.progress, step.blocked));
        status.set(&["steps"], steps.collect::<Value>());
        status
    });
    let all = run.status.steps().map(|step| &step.progress).chain([&run.status.progress]);
    let latest = all.flat_map(|progress| [progress.started_at, progress.finished_at]).flatten().max();
    let mut status = part(&run.spec.plan, &run.status.progress, false);
    status.set(&["phases"], phases.collect::<Value>());
    status.set(&["uid"], uid);
    status.set(&["lastUpdatedTimestamp"], format!("{:.0}", latest.unwrap_or(run.spec.inputs.start_time)));
    status
}

/// The last run of each plan. One that Davit has not run stays as KUDO left it.
pub(super) fn of(
    world: &World,
    instance: &Value,
    owner: &Owner,
    twin: &Value,
    events: &mut Vec<Event>,
) -> Result<Map<String, Value>, Need> {
    let before = &instance["status"]["planStatus"];
    let mut plans = before.as_object().cloned().unwrap_or_default();
    let ledger = Ledger::read(twin, owner).ok().flatten().unwrap_or_default();
    let package =
        target::package(world, owner, target::chosen_version(twin, Some(&ledger)).unwrap_or_default())?.ok();
    for (name, plan) in package.iter().flat_map(|package| &package.plans) {
        plans.entry(name).or_insert_with(|| blank(name, plan, NEVER_RUN));
    }

    let finisher = ledger.succession.as_ref().and_then(|succession| succession.finisher.as_ref());
    for run in Run::all_of(owner, world.list(&Query::runs(owner))?) {
        let uid = match (&run.spec.cause, finisher) {
            (_, Some((sequence, uid))) if *sequence == run.spec.sequence && !uid.is_empty() => uid,
            (Cause::Requested { request }, _) if let Some((_, token)) = request.split_once('@') => token,
            _ => world.object(&owner.run_key(run.spec.sequence))?.map_or("", Object::uid),
        };
        plans.insert(run.spec.plan.clone(), of_run(&run, uid));
    }
    if let Some(Request { subject, text }) =
        Request::trigger(twin).filter(|request| !ledger.has_served(request))
        && let Some(plan) = package.as_ref().and_then(|package| package.plans.get(&subject))
        && let Some((_, uid)) = text.split_once('@').filter(|(_, uid)| plans[&subject]["uid"] != *uid)
    {
        let mut pending = blank(&subject, plan, PENDING);
        let since =
            before[&subject]["lastUpdatedTimestamp"].as_str().filter(|_| before[&subject]["uid"] == uid);
        pending.set(&["lastUpdatedTimestamp"], since.map_or_else(|| format!("{:.0}", world.now), Into::into));
        pending.set(&["uid"], uid);
        plans.insert(subject, pending);
    }

    for (name, plan) in plans.iter().filter(|(_, plan)| plan["status"] != NEVER_RUN) {
        let is_new = before[name]["uid"] != plan["uid"];
        events.extend(is_new.then(|| Event::normal("PlanStarted", format!("plan {name} started"))));
        if has_ended(plan) && (is_new || !has_ended(&before[name])) {
            events.push(Event::normal(
                "PlanFinished",
                format!("plan {name} ended as {}", plan.text(&["status"])),
            ));
        }
    }
    Ok(plans)
}
