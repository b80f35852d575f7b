//! One of KUDO's OperatorVersions: whether it may be installed for the whole cluster, and installing it.

use std::sync::Arc;

use davit_api::catalog::version_key;
use davit_api::condition::{Standing, Verdict, clip};
use davit_api::{GroupKind, Object, Owner, kudo, marks};
use davit_package::Package;
use serde_json::Value;

use super::{kudo_is_in_charge, rest, serves};
use crate::target::{Checked, checked, stalled};
use crate::{Action, Decision, Event, Need, Rest, Verb, World, operator};

const PURPOSE: &str = "import";
const IMPORTED: &str = "Imported";
const IMPORTING: &str = "Importing";

fn title(object: &Value) -> String {
    format!("the OperatorVersion {}/{}", object.namespace(), object.name())
}

fn permit(world: &World, object: &Value) -> Checked<()> {
    let (settings, namespace) = (kudo::settings(), object.namespace());
    let named = world.source(&settings)?.map(kudo::namespaces).unwrap_or_default();
    if named.contains(namespace) || named.contains("*") {
        return Ok(Ok(()));
    }
    let message = format!(
        "{} waits for an administrator to name its namespace, with `davit init --crd-only --kudo-namespace {namespace}` or in the ConfigMap {}/{}",
        title(object),
        settings.namespace,
        settings.name
    );
    Ok(Err(Verdict::waiting("NotImported", message)))
}

/// The package in it, and whether that is installed. If so it is the installed one, which runs alike.
pub(super) fn appraise(world: &World, object: &Value) -> Checked<(Arc<Package>, bool)> {
    let package = match world.package(&object.key())? {
        Some(Ok(package)) => package,
        Some(Err(problem)) => return stalled("InvalidPackage", format!("{}: {problem}", title(object))),
        None => return stalled("VersionMissing", format!("{} does not exist", title(object))),
    };
    let (name, version) = (&package.name, &package.version);
    let key = version_key(name, version.as_str());
    world.confirmed(&key)?;
    let difference = match world.package(&key)? {
        None => {
            return match operator::admit(world, package)? {
                Some(refusal) => stalled("InvalidPackage", format!("{}: {refusal}", title(object))),
                None => Ok(Ok((package.clone(), false))),
            };
        }
        Some(Ok(installed)) if installed.name == *name => match installed.difference(package) {
            None => return Ok(Ok((installed.clone(), true))),
            Some(difference) => difference,
        },
        Some(_) => "all that it holds".into(),
    };
    let origin = world.object(&key)?.and_then(|installed| installed.annotation(marks::IMPORT));
    let origin = origin.map(|origin| format!(" from {origin}")).unwrap_or_default();
    let message = format!(
        "{name} {version} is already installed{origin}, and {} differs from it in {difference}; give it another version",
        title(object)
    );
    stalled("VersionConflict", message)
}

/// The package that its Instances run.
pub(super) fn imported(world: &World, object: &Value) -> Checked<Arc<Package>> {
    checked!(permit(world, object));
    let (package, is_installed) = checked!(appraise(world, object));
    if is_installed && world.object(&Owner::operator(&package.name).key)?.is_some() {
        return Ok(Ok(package));
    }
    let refusal = object.annotation(marks::IMPORT).and_then(|said| said.strip_prefix("Refused: "));
    match refusal {
        Some(refusal) => stalled("Refused", refusal.into()),
        None => Ok(Err(Verdict::waiting(IMPORTING, format!("{} is being imported", title(object))))),
    }
}

/// The next object that installing it lacks.
fn lacking(world: &World, object: &Value) -> Checked<Option<Value>> {
    checked!(permit(world, object));
    let (package, is_installed) = checked!(appraise(world, object));
    if !is_installed {
        return match package.version_object() {
            Ok(mut version) => {
                version.annotate(marks::IMPORT, format!("{}/{}", object.namespace(), object.name()));
                Ok(Ok(Some(version)))
            }
            Err(problem) => stalled("InvalidPackage", format!("{}: {}", title(object), problem.headline())),
        };
    }
    if world.object(&Owner::operator(&package.name).key)?.is_some() {
        return Ok(Ok(None));
    }
    let mut operator = package.operator_object();
    let own =
        world.direct(&GroupKind::new(kudo::GROUP, "Operator").named(object.namespace(), &package.name))?;
    let about = own.map_or(&Value::Null, |own| &own["spec"]);
    let texts = |from: &Value, keys: &[&str]| -> serde_json::Map<_, _> {
        keys.iter()
            .filter(|key| from[key].is_string())
            .map(|key| ((*key).into(), from[key].clone()))
            .collect()
    };
    operator.map_mut(&["spec"]).extend(texts(about, &["description", "url"]));
    if let people @ [_, ..] = about.items(&["maintainers"]) {
        let people = people.iter().map(|person| Value::Object(texts(person, &["name", "email"])));
        operator.set(&["spec", "maintainers"], people.collect::<Value>());
    }
    Ok(Ok(Some(operator)))
}

pub(super) fn decide(world: &World, object: &Value) -> Result<Decision, Need> {
    let operator = object.text(&["spec", "operator", "name"]);
    if object.is_terminating() || !serves(world, operator) || kudo_is_in_charge(world)? {
        return Ok(rest());
    }
    // Between giving a cluster back and KUDO's return there are no settings, and nothing is to be written.
    let is_ours =
        world.source(&kudo::instance_crd())?.is_some_and(|crd| crd.annotation(marks::DIGEST).is_some());
    if world.source(&kudo::settings())?.is_none() && !is_ours && world.source(&kudo::manager())?.is_some() {
        return Ok(rest());
    }
    let verdict = match lacking(world, object)? {
        Ok(None) => None,
        Ok(Some(wanted)) => match world.refusal(PURPOSE, &wanted.key()) {
            None => {
                return Ok(Decision::one(Action::new(wanted.key(), Verb::Create(wanted)).purpose(PURPOSE)));
            }
            Some(fault) => {
                Some(Verdict::stalled("Refused", format!("cannot make {}: {}", wanted.key(), fault.message)))
            }
        },
        Err(verdict) => Some(verdict),
    };
    let said = verdict.as_ref().map_or(IMPORTED.into(), |v| clip(&format!("{}: {}", v.reason, v.message)));
    if object.annotation(marks::IMPORT) == Some(&said) {
        let retry = verdict.is_some_and(|verdict| verdict.reason == "Refused");
        return Ok(Decision::Rest(Rest { retry, ..Rest::default() }));
    }
    let mut patch = Value::Null;
    patch.annotate(marks::IMPORT, said);
    let mut action = Action::patch(object, patch);
    action.events.push(match verdict {
        None => Event::normal(IMPORTED, format!("it is installed as a version of the Operator {operator}")),
        Some(Verdict { standing, reason, message }) => {
            Event { warning: standing == Standing::Stalled, ..Event::normal(reason, message) }
        }
    });
    Ok(Decision::one(action))
}
