//! The inputs that an instance's spec asks for today: a version, and arguments that it accepts.

use std::sync::Arc;

use davit_api::catalog::{default_version, version_key};
use davit_api::condition::Verdict;
use davit_api::ledger::InputSet;
use davit_api::{Arguments, GroupKind, Instance, Ledger, Object, Owner, Run, marks};
use davit_package::{Package, Parameter};
use serde_json::Value;

use crate::books::Books;
use crate::select::{imprint, input_set, sealed, unsealed};
use crate::vault::{Keys, Vault, decoded};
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
    /// With the pinned defaults among them, and without the secret ones.
    pub arguments: Arguments,
    pub secrets: Keys,
    /// The names of the arguments that came from a ConfigMap.
    pub external: Vec<String>,
    /// The names of the secret arguments that were generated.
    pub generated: Vec<String>,
    pub pinned: Arguments,
    pub inputs: InputSet,
}

pub(crate) fn stalled<T>(reason: &'static str, message: String) -> Checked<T> {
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

/// The version that the instance asks for, if it may have it.
fn version(world: &World, owner: &Owner, object: &Value, ledger: &Ledger) -> Checked<Arc<Package>> {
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
    for set in ledger.standing().filter(|set| set.version != version && ledger.settled.is_some()) {
        if let Ok(later) = self::package(world, owner, &set.version)?
            && !later.allow_rollback
            && later.version.is_later_than(&package.version)
        {
            let message =
                format!("{name} {} does not allow going back, so {version} cannot follow it", later.version);
            return stalled("RollbackForbidden", message);
        }
    }
    Ok(Ok(package))
}

/// The parameter of each entry of `argumentsFrom`.
fn sourced<'p>(package: &'p Package, instance: &Instance) -> Result<Vec<&'p Parameter>, String> {
    let mut parameters: Vec<&Parameter> = Vec::new();
    for source in &instance.settings.arguments_from {
        let parameter = package.find_parameter(&source.name).map_err(|e| format!("argumentsFrom: {e}"))?;
        if instance.fields.contains_key(&parameter.field)
            || parameters.iter().any(|p| p.name == parameter.name)
        {
            return Err(format!(
                "{} is given twice; keep it in the spec or in argumentsFrom",
                parameter.title()
            ));
        }
        parameters.push(parameter);
    }
    Ok(parameters)
}

/// The target as far as the spec alone tells it, the secret arguments in the spec, and the parameters of
/// `argumentsFrom`.
fn draft<'p>(
    package: &'p Arc<Package>,
    instance: &Instance,
) -> Checked<(Target, Arguments, Vec<&'p Parameter>)> {
    let read = sourced(package, instance).and_then(|sourced| {
        let names: Vec<_> = sourced.iter().map(|parameter| parameter.name.clone()).collect();
        Ok((package.arguments_beside(&instance.fields, &names).map_err(|e| e.0)?, sourced))
    });
    let (arguments, sourced) = match read {
        Ok(read) => read,
        Err(message) => return stalled("InvalidArguments", message),
    };
    let is_given =
        |p: &Parameter| arguments.contains_key(&p.name) || sourced.iter().any(|other| other.name == p.name);
    let generated = package.parameters.iter().filter(|p| p.generate.is_some() && !is_given(p));
    let generated = generated.map(|parameter| parameter.name.clone()).collect();
    let (hidden, arguments) =
        arguments.into_iter().partition(|(name, _)| package.parameter(name).is_some_and(|p| p.secret));
    let (secrets, external, pinned, inputs) = Default::default();
    let target = Target { package: package.clone(), arguments, secrets, external, generated, pinned, inputs };
    Ok(Ok((target, hidden, sourced)))
}

/// Reads `argumentsFrom`, and stores the secret arguments.
pub(crate) fn resolve(books: &mut Books, instance: &Instance) -> Checked<Target> {
    let Books { world, owner, object, .. } = *books;
    let package = checked!(version(world, owner, object, &books.ledger));
    let (mut target, mut hidden, sourced) = checked!(draft(&package, instance));
    for (source, parameter) in instance.settings.arguments_from.iter().zip(sourced) {
        let (kind, reference) = match (&source.secret_key_ref, &source.config_map_key_ref) {
            (Some(reference), None) => ("Secret", reference),
            (None, Some(reference)) => ("ConfigMap", reference),
            _ => {
                let message =
                    format!("argumentsFrom: {} needs one of secretKeyRef and configMapKeyRef", source.name);
                return stalled("InvalidArguments", message);
            }
        };
        let key = GroupKind::new("", kind).named(owner.home(), &reference.name);
        let text = world.source(&key)?.map(|live| match kind {
            "Secret" => decoded(live, &reference.key),
            _ => live["data"][&reference.key].as_str().map(String::from),
        });
        let about = format!("the key {} of {key}", reference.key);
        let Some(text) = text.clone().flatten() else {
            let fault = if text.is_some() {
                "is missing or is not text"
            } else {
                "cannot be read, as there is no such object"
            };
            let message = format!("{} comes from {about}, which {fault}", parameter.title());
            return Ok(Err(Verdict::waiting("ArgumentMissing", message)));
        };
        let value = match parameter.parse_hidden(&text) {
            Ok(_) if text.is_empty() && (parameter.required || parameter.generate.is_some()) => {
                return stalled(
                    "InvalidArguments",
                    format!("{} is required, and {about} is empty", parameter.title()),
                );
            }
            Ok(value) => value,
            Err(error) => return stalled("InvalidArguments", format!("{about}: {error}")),
        };
        if kind == "Secret" || parameter.secret {
            hidden.insert(parameter.name.clone(), value);
        } else {
            target.external.push(parameter.name.clone());
            target.arguments.insert(parameter.name.clone(), value);
        }
    }

    hidden.values().for_each(|value| books.mask.add_value(value));
    if !hidden.is_empty() || !target.generated.is_empty() {
        let generated: Vec<_> = target.generated.iter().filter_map(|name| package.parameter(name)).collect();
        target.secrets = checked!(checked!(Vault::open(books)).seal(books, &hidden, &generated));
    }
    if let Some(vault) = Vault::peek(books)? {
        follow_moves(books, &vault, &target, &hidden);
    }
    finish(world, owner, &books.ledger, target)
}

/// A value that moves from the spec to a Secret, or back, is no change, though its fingerprint is another.
fn follow_moves(books: &mut Books, vault: &Vault, target: &Target, hidden: &Arguments) {
    let Ledger { settled, partial, running, .. } = &mut books.ledger;
    for set in settled.iter_mut().chain(partial).chain(running) {
        for (name, value) in hidden.iter().chain(&target.arguments) {
            let parameter = target.package.parameter(name);
            let (plain, secret) = (imprint(parameter, Some(value)), sealed(&vault.key_for(name, value)));
            let (from, to) = if hidden.contains_key(name) { (plain, secret) } else { (secret, plain) };
            if set.arguments.get(name).cloned().unwrap_or_else(|| imprint(parameter, None)) == from {
                set.arguments.insert(name.clone(), to);
            }
        }
    }
}

/// As [`resolve`], but it reads no Secret and writes nothing: what is not in the spec is as it last was.
pub(crate) fn assume(
    world: &World,
    owner: &Owner,
    object: &Value,
    instance: &Instance,
    ledger: &Ledger,
    runs: &[Run],
) -> Checked<Target> {
    let package = checked!(version(world, owner, object, ledger));
    let (mut target, hidden, sourced) = checked!(draft(&package, instance));
    let names = hidden.keys().chain(&target.generated).chain(sourced.iter().map(|parameter| &parameter.name));
    for name in names {
        let settled = ledger.settled.as_ref().and_then(|set| unsealed(set.arguments.get(name)?));
        let last = runs.last().map(|run| &run.spec.inputs);
        if let Some(key) = last.and_then(|inputs| inputs.secrets.get(name)).map(String::as_str).or(settled) {
            target.secrets.insert(name.clone(), key.into());
        } else if let Some(value) = last.and_then(|inputs| inputs.arguments.get(name)) {
            target.arguments.insert(name.clone(), value.clone());
        }
    }
    finish(world, owner, ledger, target)
}

fn finish(world: &World, owner: &Owner, ledger: &Ledger, mut target: Target) -> Checked<Target> {
    let package = target.package.clone();
    for parameter in package.parameters.iter().filter(|parameter| parameter.immutable) {
        if let Some(fault) = hold(world, owner, ledger, parameter, &mut target)? {
            return stalled("ImmutableParameter", fault);
        }
    }
    target.inputs = input_set(&package, &target.arguments, &target.secrets);
    Ok(Ok(target))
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
    target: &mut Target,
) -> Result<Option<String>, Need> {
    let Target { arguments, pinned, secrets, .. } = target;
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

    let secret = secrets.get(name);
    let mut pin = ledger.pinned.get(name).filter(|_| is_bound(ledger) && secret.is_none()).cloned();
    if pin.is_none() && !arguments.contains_key(name) && secret.is_none() {
        pin = match standing.first() {
            Some((None, default)) => default.clone(),
            _ => parameter.default.clone(),
        };
    }
    if let Some(value) = pin {
        arguments.entry(name.clone()).or_insert_with(|| value.clone());
        pinned.insert(name.clone(), value);
    }

    let print = |value: Option<&Value>| {
        value.map_or_else(
            || imprint(Some(parameter).filter(|p| p.default.is_none()), None),
            |value| imprint(Some(parameter), Some(value)),
        )
    };
    let wanted = secret.map_or_else(|| print(arguments.get(name)), |key| sealed(key));
    let mut values =
        standing.iter().map(|(given, default)| given.cloned().unwrap_or_else(|| print(default.as_ref())));
    Ok(values.find(|value| *value != wanted).map(|value| {
        let was = if value.starts_with('#') { "its first value".into() } else { format!("{value:?}") };
        format!("{} is immutable; set it back to {was}", parameter.title())
    }))
}
