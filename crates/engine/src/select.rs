//! Which plan is due. Selection is level-triggered: it compares today's inputs with every set that may
//! still be standing, so it does not matter which edits the controller saw, or in what order.
//!
//! A plan answers for some of the inputs: a parameter's trigger for that parameter, the upgrade plan for
//! the version. When it succeeds, those are [brought forward](advanced) in every standing set, and what
//! still differs selects the next plan. There is no queue to keep.

use davit_api::ledger::InputSet;
use davit_api::run::Cause;
use davit_api::{Arguments, Ledger, Owner, Run, short_digest};
use davit_package::{DEPLOY, Package, Parameter, ROLLBACK, UPDATE, UPGRADE, Version, text_of};
use serde_json::{Value, json};

use crate::target::{self, Target};
use crate::{Need, World};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choice {
    pub plan: String,
    /// The version whose plan it is, if not the target's.
    pub plan_version: Option<String>,
    pub cause: Cause,
}

impl Choice {
    pub fn new(plan: &str, cause: Cause) -> Self {
        Self { plan: plan.into(), plan_version: None, cause }
    }
}

/// A value's text if it is short, else `#` and a digest.
pub(crate) fn fingerprint(value: Option<&Value>) -> String {
    let text = value.map(text_of).unwrap_or_default();
    if text.len() <= 40 && !text.starts_with('#') { text } else { format!("#{}", short_digest(&json!(text))) }
}

pub(crate) fn input_set(version: &str, arguments: &Arguments) -> InputSet {
    let arguments = arguments.iter().map(|(name, value)| (name.clone(), fingerprint(Some(value)))).collect();
    InputSet { version: version.into(), arguments, rolled_back: false }
}

/// Both sides fall back on the same default, so neither spelling a default out nor a new version's
/// different default counts as an edit.
fn differs(parameter: &Parameter, a: &InputSet, b: &InputSet) -> bool {
    match (a.arguments.get(&parameter.name), b.arguments.get(&parameter.name)) {
        (None, None) => false,
        (Some(a), Some(b)) => a != b,
        (Some(given), None) | (None, Some(given)) => *given != fingerprint(parameter.default.as_ref()),
    }
}

pub(crate) fn same(package: &Package, a: &InputSet, b: &InputSet) -> bool {
    a.version == b.version && !package.parameters.iter().any(|parameter| differs(parameter, a, b))
}

fn version_plan(package: &Package) -> &'static str {
    package.first_plan(&[UPGRADE, UPDATE])
}

pub(crate) fn select(
    world: &World,
    owner: &Owner,
    ledger: &Ledger,
    target: &Target,
) -> Result<Option<Choice>, Need> {
    let package = &target.package;
    if ledger.settled.is_none() {
        return Ok(Some(Choice::new(DEPLOY, Cause::Created)));
    }

    let mut departing: Vec<_> =
        ledger.standing().filter(|set| set.version != target.inputs.version).collect();
    departing.sort_by_key(|set| std::cmp::Reverse(Version::parse(&set.version)));
    for set in departing.iter().filter(|set| !set.rolled_back) {
        if let Ok(old) = target::package(world, owner, &set.version)?
            && old.version > package.version
            && old.plans.contains_key(ROLLBACK)
        {
            let choice = Choice::new(ROLLBACK, Cause::VersionChanged { from: set.version.clone() });
            return Ok(Some(Choice { plan_version: Some(set.version.clone()), ..choice }));
        }
    }
    // A rollback that has run leaves its version standing in part, even if the user then returns to it.
    if let Some(set) = departing.first().copied().or_else(|| ledger.standing().find(|set| set.rolled_back)) {
        return Ok(Some(Choice::new(
            version_plan(package),
            Cause::VersionChanged { from: set.version.clone() },
        )));
    }

    let changed: Vec<_> = (package.parameters.iter())
        .filter(|parameter| ledger.standing().any(|set| differs(parameter, set, &target.inputs)))
        .collect();
    // Triggers go first: packages use one that never finishes to forbid a change.
    let first = changed.iter().find(|parameter| parameter.trigger.is_some()).or(changed.first());
    Ok(first.map(|first| {
        let plan = package.plan_for(first);
        let reasons = changed.iter().filter(|parameter| package.plan_for(parameter) == plan);
        Choice::new(plan, Cause::ArgumentsChanged { arguments: reasons.map(|p| p.name.clone()).collect() })
    }))
}

/// `set`, with what `run` answers for brought up to the run's inputs. `package` holds the run's plan.
fn advanced(
    world: &World,
    owner: &Owner,
    set: &InputSet,
    run: &Run,
    package: &Package,
) -> Result<InputSet, Need> {
    let (plan, inputs) =
        (run.spec.plan.as_str(), input_set(&run.spec.inputs.version, &run.spec.inputs.arguments));
    let mut next = set.clone();
    if let Some(departing) = &run.spec.plan_version {
        next.rolled_back |= set.version == *departing;
        return Ok(next);
    }
    let moves = set.version != inputs.version || set.rolled_back;
    if moves && plan != version_plan(package) {
        return Ok(next);
    }
    let old = if moves { target::package(world, owner, &set.version)?.ok() } else { None };
    next = InputSet { version: inputs.version.clone(), ..InputSet::default() };
    for parameter in &package.parameters {
        let due = package.plan_for(parameter);
        let is_new = old.as_ref().is_none_or(|old| old.parameter(&parameter.name).is_none());
        // As in KUDO, an upgrade stands in for `deploy`, and sets the parameters that it brings.
        let answered = due == plan || moves && (due == DEPLOY || is_new);
        let source = if answered { &inputs } else { set };
        next.arguments
            .extend(source.arguments.get_key_value(&parameter.name).map(|(k, v)| (k.clone(), v.clone())));
    }
    Ok(next)
}

/// Records that `run` is about to write. Until it does, replacing it leaves nothing to undo.
pub(crate) fn touch(
    world: &World,
    owner: &Owner,
    ledger: &mut Ledger,
    run: &Run,
    package: &Package,
) -> Result<bool, Need> {
    let set = match &ledger.settled {
        _ if run.spec.plan_version.is_some() || run.spec.cause == Cause::Deleted => return Ok(false),
        Some(settled) => advanced(world, owner, settled, run, package)?,
        None => input_set(&run.spec.inputs.version, &run.spec.inputs.arguments),
    };
    let known = ledger.standing().any(|other| *other == set);
    if !known {
        ledger.partial.push(set);
    }
    Ok(!known)
}

/// Records that `run` has succeeded.
pub(crate) fn settle(
    world: &World,
    owner: &Owner,
    ledger: &mut Ledger,
    run: &Run,
    package: &Package,
) -> Result<(), Need> {
    if run.spec.plan_version.is_none() {
        ledger.settled_by = run.spec.sequence;
    }
    let Some(settled) = &ledger.settled else {
        if run.spec.plan == DEPLOY {
            ledger.settled = Some(input_set(&run.spec.inputs.version, &run.spec.inputs.arguments));
            ledger.partial.clear();
        }
        return Ok(());
    };
    let settled = advanced(world, owner, settled, run, package)?;
    let mut partial = Vec::new();
    for set in &ledger.partial {
        let set = advanced(world, owner, set, run, package)?;
        let redundant = set == settled
            || set.version == package.version.as_str() && !set.rolled_back && same(package, &set, &settled);
        if !redundant && !partial.contains(&set) {
            partial.push(set);
        }
    }
    (ledger.settled, ledger.partial) = (Some(settled), partial);
    Ok(())
}
