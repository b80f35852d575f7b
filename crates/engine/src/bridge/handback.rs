//! What a KUDO Instance must remember when it loses its twin, so that no edit is lost and no request runs twice.

use davit_api::generic::spec_digest;
use davit_api::{Object, Request, Run, kudo};
use serde_json::{Value, json};

use super::plan_status::asked_plan;
use super::resolve::{Twin, resolve};
use crate::{Need, Query, World, inputs, preview, target};

/// The request in `spec.planExecution`, as `plan@uid`, if the twin has started its plan.
pub(super) fn served(instance: &Value, twin: &Twin) -> Option<String> {
    let (plan, uid) = asked_plan(instance)?;
    let is_open = Request::trigger(twin.object)
        .is_some_and(|request| request.subject == plan && !twin.ledger().has_served(&request));
    let request = format!("{plan}@{uid}");
    (super::twin::has_passed_on(&twin.link, &request) && !is_open).then_some(request)
}

/// The Instance's spec as far as its plans have run, in the form of [`kudo::spec_mark`].
pub(super) fn standing_spec(world: &World, instance: &Value, twin: &Twin) -> Result<String, Need> {
    let (Twin { owner, object, .. }, ledger) = (twin, twin.ledger());
    let wanted = resolve(world, instance)?.ok();
    let is_followed = wanted.as_ref().is_some_and(|wanted| spec_digest(&wanted.typed) == spec_digest(object));
    let settled = match &ledger.settled {
        Some(settled) if !is_followed || preview(world, owner, object)? != Ok(None) => settled,
        _ => return Ok(kudo::spec_mark(instance)),
    };
    let Ok(package) = target::package(world, owner, &settled.version)? else {
        return Ok(kudo::spec_mark(instance));
    };
    let mut reference = instance["spec"]["operatorVersion"].clone();
    if wanted.is_none_or(|wanted| wanted.package.version != package.version) {
        reference.set(&["name"], kudo::version_name(&package.name, &package.app_version, &settled.version));
    }
    let runs = Run::all_of(owner, world.list(&Query::runs(owner))?);
    let (arguments, ..) = inputs::recall(&ledger, &runs, settled, &package);
    let texts = arguments
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), json!(package.parameter(name)?.kudo_text(value)))));
    let spec = json!({"operatorVersion": reference, "parameters": texts.collect::<serde_json::Map<_, _>>()});
    Ok(kudo::spec_mark(&json!({"spec": spec})))
}
