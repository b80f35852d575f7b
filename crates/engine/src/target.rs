//! The inputs that an instance's spec asks for today: a version, and arguments that it accepts.

use std::sync::Arc;

use davit_api::catalog::{default_version, version_key};
use davit_api::condition::Verdict;
use davit_api::ledger::InputSet;
use davit_api::{Arguments, GroupKind, Instance, Ledger, Object, Owner, marks};
use davit_package::{Package, Parameter};
use serde_json::Value;

use crate::select::{fingerprint, input_set};
use crate::{Need, World, operator};

/// The engine's answer, or why the instance cannot go on.
pub(crate) type Checked<T> = Result<Result<T, Verdict>, Need>;

/// Returns early with the verdict of a [`Checked`] that has one.
macro_rules! checked {
    ($result:expr) => {
        match $result? {
            Ok(value) => value,
            Err(verdict) => return Ok(Err(verdict)),
        }
    };
}
pub(crate) use checked;

#[derive(Clone)]
pub(crate) struct Target {
    pub package: Arc<Package>,
    /// With the pinned defaults among them.
    pub arguments: Arguments,
    pub pinned: Arguments,
    pub inputs: InputSet,
}

fn stalled<T>(reason: &'static str, message: String) -> Checked<T> {
    Ok(Err(Verdict::stalled(reason, message)))
}

pub(crate) fn package(world: &World, owner: &Owner, version: &str) -> Checked<Arc<Package>> {
    let (operator, key) = (&owner.operator, version_key(&owner.operator, version));
    world.confirmed(&key)?;
    match world.package(&key)? {
        Some(Ok(package)) if package.name == *operator => Ok(Ok(package.clone())),
        Some(Err(problem)) => {
            stalled("InvalidPackage", format!("{operator} {version} cannot be loaded: {problem}"))
        }
        _ => {
            let versions = operator::versions(world, operator)?;
            let installed: Vec<_> = versions.iter().map(|object| object.text(&["spec", "version"])).collect();
            let known = if installed.is_empty() {
                "none is".into()
            } else {
                format!("these are: {}", installed.join(", "))
            };
            stalled("VersionMissing", format!("version {version} of {operator} is not installed; {known}"))
        }
    }
}

/// The version that an instance follows, unless that is still its operator's default.
pub fn chosen_version<'a>(object: &'a Value, ledger: Option<&'a Ledger>) -> Option<&'a str> {
    let named = [object.at(&["spec", "davit", "version"]).as_str(), object.annotation(marks::VERSION)];
    named
        .into_iter()
        .chain([ledger.map(|ledger| ledger.version.as_str())])
        .flatten()
        .find(|version| !version.is_empty())
}

pub(crate) fn resolve(
    world: &World,
    owner: &Owner,
    object: &Value,
    instance: &Instance,
    ledger: &Ledger,
) -> Checked<Target> {
    let name = &owner.operator;
    let operator = world.confirmed(&GroupKind::operator().named("", name))?;
    if ledger.sequence == 0 && operator.is_none_or(Object::is_terminating) {
        let state = if operator.is_none() {
            "does not exist"
        } else {
            "is being removed, and takes no new instances"
        };
        return stalled("OperatorMissing", format!("the Operator {name} {state}"));
    }
    let Some(version) = chosen_version(object, Some(ledger)).or(operator.and_then(default_version)) else {
        return Ok(Err(Verdict::waiting(
            "VersionMissing",
            format!("the Operator {name} has no default version yet"),
        )));
    };
    let package = checked!(package(world, owner, version));
    let stands = ledger.version == version || ledger.standing().any(|set| set.version == version);
    if !stands {
        if world.object(&version_key(name, version))?.is_some_and(Object::is_terminating) {
            return stalled("VersionMissing", format!("version {version} of {name} is being removed"));
        }
        if let Some(refusal) = operator::refusal(world, &package)? {
            return stalled("InvalidPackage", refusal);
        }
    }
    let mut arguments = match package.arguments(&instance.fields) {
        Ok(arguments) => arguments,
        Err(error) => return stalled("InvalidArguments", error.0),
    };

    let mut pinned = Arguments::new();
    for parameter in package.parameters.iter().filter(|parameter| parameter.immutable) {
        if let Some(fault) = hold(world, owner, ledger, parameter, &mut arguments, &mut pinned)? {
            return stalled("ImmutableParameter", fault);
        }
    }
    let inputs = input_set(version, &arguments);
    Ok(Ok(Target { package, arguments, pinned, inputs }))
}

/// Whether immutable parameters are fixed. A first deploy that failed may be corrected in any way.
pub(crate) fn is_bound(ledger: &Ledger) -> bool {
    ledger.settled.is_some() || ledger.failure.is_none()
}

/// Pins an immutable parameter's default, which KUDO would write into the spec, and checks that its value
/// is the one that stands.
fn hold(
    world: &World,
    owner: &Owner,
    ledger: &Ledger,
    parameter: &Parameter,
    arguments: &mut Arguments,
    pinned: &mut Arguments,
) -> Result<Option<String>, Need> {
    let name = &parameter.name;
    // For each standing set whose version has the parameter: what it was given, and its default there.
    let mut standing = Vec::new();
    for set in ledger.standing().filter(|_| is_bound(ledger)) {
        if let Ok(package) = package(world, owner, &set.version)?
            && let Some(declared) = package.parameter(name)
        {
            standing.push((set.arguments.get(name), declared.default.clone()));
        }
    }

    let mut pin = ledger.pinned.get(name).filter(|_| is_bound(ledger)).cloned();
    if pin.is_none() && !arguments.contains_key(name) {
        pin = match standing.first() {
            Some((None, default)) => default.clone(),
            _ => parameter.default.clone(),
        };
    }
    if let Some(value) = pin {
        arguments.entry(name.clone()).or_insert_with(|| value.clone());
        pinned.insert(name.clone(), value);
    }

    let wanted = fingerprint(arguments.get(name));
    let mut values = standing
        .iter()
        .map(|(given, default)| given.cloned().unwrap_or_else(|| fingerprint(default.as_ref())));
    Ok(values.find(|value| *value != wanted).map(|value| {
        let was = if value.starts_with('#') { "its first value".into() } else { format!("{value:?}") };
        format!("{} is immutable; set it back to {was}", parameter.title())
    }))
}
