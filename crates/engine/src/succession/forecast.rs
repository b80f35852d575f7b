//! What a takeover would do for one KUDO Instance, before anything is imported.

use std::sync::Arc;

use davit_api::generic::{self, Form, Link};
use davit_api::kudo::Handover;
use davit_api::{Instance, Object, ObjectKey};
use davit_package::Package;
use serde_json::Value;

use super::estate::{Estate, Heirloom, Surveyor};
use crate::bridge::{self, Wanted};
use crate::{Need, World};

#[derive(Clone, Debug)]
pub struct Takeover {
    pub package: Arc<Package>,
    pub twin: ObjectKey,
    pub objects: Vec<(ObjectKey, Heirloom)>,
    pub handover: Handover,
    /// Why the plan that is in progress cannot be finished.
    pub obstacle: Option<String>,
    /// The plans that would fail before their first step, each with the reason.
    pub unrunnable: Vec<(String, String)>,
    /// What its plans render and another Instance owns, with that one's name.
    pub contested: Vec<(ObjectKey, String)>,
}

/// The inner error says why the Instance cannot be taken over.
pub fn forecast_takeover(world: &World, instance: &Value) -> Result<Result<Takeover, String>, Need> {
    let Wanted { package, owner, typed } = match bridge::wanted(world, instance)? {
        Ok(wanted) => wanted,
        Err(verdict) => return Ok(Err(verdict.message)),
    };
    let is_its = |typed: &Value| {
        Link::read(typed).is_some_and(|link| link.group == Form::Kudo)
            || generic::Stage::read(instance).is_some()
    };
    if world.object(&owner.key)?.is_some_and(|typed| !is_its(typed)) {
        return Ok(Err(format!("{} already exists, and is not its twin", owner.key)));
    }
    let fields = Instance::read(&typed).map(|read| read.fields).unwrap_or_default();
    let mut arguments = package.arguments(&fields).unwrap_or_default();
    package.respell(&mut arguments, &generic::spellings(&typed).unwrap_or_default());

    let handover = bridge::handover(world, instance, &package)?;
    let Estate { items, contested, .. } =
        Estate::survey(world, &owner, &package, &arguments, &handover, Vec::new())?;
    let pipes =
        items.iter().filter(|item| item.heirloom == Heirloom::Pipe).map(|item| item.live.name().into());
    let mut surveyor = Surveyor::new(&owner, &package, &arguments, pipes.collect());
    let (mut obstacle, mut unrunnable) = (None, Vec::new());
    for plan in package.plans.keys() {
        let rendered = surveyor.plan(world, plan)?;
        let unsupported = rendered.and_then(|rendered| rendered.unsupported()).map(String::from);
        if handover.unfinished.as_ref().is_some_and(|open| open.plan == *plan) {
            obstacle = unsupported.or(rendered.is_none().then(|| format!("plan {plan} does not render")));
        } else {
            unrunnable.extend(unsupported.map(|reason| (plan.clone(), reason)));
        }
    }
    let objects = items.iter().map(|item| (item.live.key(), item.heirloom)).collect();
    Ok(Ok(Takeover { package, twin: owner.key, objects, handover, obstacle, unrunnable, contested }))
}
