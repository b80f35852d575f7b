//! An Instance's status: its twin's, or what keeps the twin from following it, in the form that its readers expect.

use davit_api::condition::{READY, RECONCILING, STALLED, Standing, Verdict};
use davit_api::generic::{self, Form, RELEASED, Stage, spec_digest, twin_mark};
use davit_api::{Ledger, Object, Owner, RESERVED_KEY, Request};
use serde_json::{Value, json};

use super::plan_status;
use super::resolve::Wanted;
use crate::target::Checked;
use crate::{Action, Decision, Event, Need, Rest, Verb, World, preview};

/// The reasons of trouble whose end no watch reports.
pub(super) const RETRYING: &str = "Retrying";
pub(super) const REFUSED: &str = "Refused";

pub(super) struct Report<'r> {
    /// The twin, or the typed instance that was.
    pub typed: Option<(&'r Owner, &'r Value)>,
    /// What outweighs that one's own conditions.
    pub verdict: Option<Verdict>,
}

/// Why the twin's kind is not served.
pub(super) fn unpublished(world: &World, twin: &Owner) -> Result<Verdict, Need> {
    let operator = world.object(&Owner::operator(&twin.operator).key)?;
    Ok(match operator.and_then(|operator| operator.holds(STALLED)) {
        Some(stall) => Verdict::stalled(
            "InvalidPackage",
            format!("the Operator {}: {}", twin.operator, stall.text(&["message"])),
        ),
        None => Verdict::waiting("Publishing", format!("waits for the kind {}", twin.key.group_kind())),
    })
}

/// The twin's conditions, unless they are about an earlier spec or a request has yet to show in them.
fn current(world: &World, owner: &Owner, typed: &Value) -> Checked<Vec<Value>> {
    let conditions = typed.items(&["status", "conditions"]);
    let is_settled = typed.holds(READY).is_some() && typed.holds(RECONCILING).is_none();
    if conditions.is_empty()
        || typed.int(&["status", "observedGeneration"]) != typed.generation()
        || is_settled && is_respelt(world, owner, typed)?
    {
        return Ok(Err(Verdict::waiting("Starting", format!("{} has yet to take up the change", owner.key))));
    }
    let ledger = Ledger::read(typed, owner).ok().flatten().unwrap_or_default();
    Ok(match Request::trigger(typed).filter(|request| is_settled && !ledger.has_served(request)) {
        Some(Request { subject, .. }) if davit_package::LIFECYCLE.contains(&subject.as_str()) => {
            Err(Verdict::waiting("Starting", format!("plan {subject} is about to start")))
        }
        _ => Ok(conditions.to_vec()),
    })
}

/// Whether a plan is due that the twin's generation does not tell of, as after a change of a spelling. What comes from
/// `argumentsFrom` is not known here.
fn is_respelt(world: &World, owner: &Owner, typed: &Value) -> Result<bool, Need> {
    Ok(typed.items(&["spec", RESERVED_KEY, "argumentsFrom"]).is_empty()
        && !typed.is_terminating()
        && matches!(preview(world, owner, typed)?, Ok(Some(_))))
}

/// Says so if the spec of an Instance that has let go is not the one in force.
pub(super) fn ignored(wanted: &Result<Wanted, Verdict>, typed: &Value) -> Option<Verdict> {
    let is_in_force = wanted.as_ref().is_ok_and(|wanted| spec_digest(&wanted.typed) == spec_digest(typed));
    (!is_in_force).then(|| {
        Verdict::stalled(
            "Ignored",
            format!("this spec has no effect, as {} stands alone; edit that", typed.key()),
        )
    })
}

/// KUDO's `Ready` is unknown while a plan runs or has failed.
fn in_kudos_words(ready: &mut Value) {
    let (status, reason) = match ready.text(&["reason"]) {
        _ if ready["status"] == "True" => ("True", "ResourcesReady"),
        "Starting" | "PlanRunning" | "PlanBlocked" | "AwaitingApproval" | "Stopping" | "TakingOver" => {
            ("Unknown", "PlanInProgress")
        }
        "PlanFailed" | "PlanCancelled" | "RolledBack" => ("Unknown", "PlanInFatalError"),
        "Unhealthy" | "Repairing" | "RepairFailed" => ("False", "ResourceNotReady"),
        _ => return,
    };
    ready.set(&["status"], status);
    ready.set(&["reason"], reason);
}

fn released(instance: &Value, ready: &str) -> Value {
    let (status, reason, message) = match Stage::read(instance) {
        Some(Stage::Released) => (
            "True",
            RELEASED,
            "the typed instance stands alone; remove this Instance and apply the typed manifest".into(),
        ),
        _ => ("False", "Waiting", format!("do not remove this Instance yet: {ready}")),
    };
    json!({"type": RELEASED, "status": status, "reason": reason, "message": message})
}

pub(super) fn write(world: &World, form: Form, instance: &Value, report: Report) -> Result<Decision, Need> {
    let Report { typed, verdict } = report;
    let retry = verdict.as_ref().is_some_and(|verdict| [RETRYING, REFUSED].contains(&verdict.reason));
    let own = match (verdict, typed) {
        (Some(verdict), _) => Err(verdict),
        (None, Some((owner, typed))) => current(world, owner, typed)?,
        (None, None) => {
            Err(Verdict::stalled("TwinMissing", "it has let go of its twin, which no longer exists"))
        }
    };
    let mut events = Vec::new();
    if let Err(Verdict { standing: Standing::Stalled, reason, message }) = &own
        && instance.holds(STALLED).is_none_or(|old| old["message"] != *message)
    {
        events.push(Event::warning(reason, message));
    }

    let mut conditions = own.unwrap_or_else(|verdict| verdict.conditions(instance, world.now));
    if generic::is_leaving(instance) {
        let ready = conditions.iter().find(|condition| condition["type"] == READY);
        conditions.push(released(instance, ready.map_or("", |ready| ready.text(&["message"]))));
    }
    for condition in &mut conditions {
        if form == Form::Kudo && condition["type"] == READY {
            in_kudos_words(condition);
        }
        let old =
            instance.condition(condition.text(&["type"])).filter(|old| old["status"] == condition["status"]);
        let since =
            old.map_or_else(|| json!(format!("{:.0}", world.now)), |old| old["lastTransitionTime"].clone());
        condition.set(&["lastTransitionTime"], since);
        condition.set(&["observedGeneration"], instance.generation());
    }

    let mut status = json!({"conditions": conditions});
    match (form, typed) {
        (Form::Kudo, Some((owner, typed))) => {
            status.set(&["planStatus"], plan_status::of(world, instance, owner, typed, &mut events)?);
        }
        (Form::Kudo, None) if instance["status"]["planStatus"].is_null() => {}
        (Form::Kudo, None) => status.set(&["planStatus"], instance["status"]["planStatus"].clone()),
        (Form::Davit, typed) => {
            status.set(&["observedGeneration"], instance.generation());
            if let Some((owner, typed)) = typed {
                status.set(&["twin"], twin_mark(&owner.key));
                for field in ["version", "plan", "planExecution", "outputs"] {
                    typed["status"]
                        .get(field)
                        .into_iter()
                        .for_each(|value| status.set(&[field], value.clone()));
                }
            }
        }
    }
    Ok(match replace(instance, status) {
        Some(action) => Decision::one(Action { events, ..action }),
        None => Decision::Rest(Rest { retry, ..Rest::default() }),
    })
}

fn replace(instance: &Value, status: Value) -> Option<Action> {
    (instance["status"] != status).then(|| {
        let mut object = instance.clone();
        object.set(&["status"], status);
        Action::new(instance.key(), Verb::ReplaceStatus(object))
    })
}

/// The write that takes the conditions that KUDO does not know off a KUDO Instance.
pub(super) fn as_kudos(instance: &Value) -> Option<Action> {
    let mut status = instance["status"].clone();
    status.at_mut(&["conditions"])?.as_array_mut()?.retain(|condition| condition["type"] == READY);
    replace(instance, status)
}
