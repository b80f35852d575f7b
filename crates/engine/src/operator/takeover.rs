//! Taking over a CRD that Davit did not make, in place, for a package with `api.adopt`.

use davit_api::condition::some_of;
use davit_api::names::is_instance_name;
use davit_api::{GroupKind, Instance, Object, marks};
use davit_package::Package;
use serde_json::{Value, json};

use super::kind_of;
use crate::{Action, Need, Query, World};

/// It holds the old schema, which would outweigh the CRD and mislead a later `kubectl apply`.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The CRD that has the name of `wanted`, if one of the packages adopts it and no other owner of Davit's has it.
pub(super) fn candidate<'w>(
    world: &'w World,
    packages: &[&Package],
    wanted: &Value,
) -> Result<Option<&'w Value>, Need> {
    if !packages.iter().any(|package| package.api.adopt) {
        return Ok(None);
    }
    let is_held = |crd: &Value| {
        [marks::OWNER, marks::HOLDERS]
            .iter()
            .any(|mark| crd.annotation(mark).is_some_and(|who| !who.is_empty()))
    };
    Ok(Some(world.whole(&GroupKind::crd().named("", wanted.name()))?)
        .filter(|crd| !crd.is_null() && !is_held(crd)))
}

/// Why `live` cannot become `wanted`, the CRD of these packages.
pub(super) fn obstacle(
    world: &World,
    packages: &[&Package],
    live: &Value,
    wanted: &Value,
) -> Result<Option<String>, Need> {
    let cause = match unfit(world, live, wanted)? {
        Some(cause) => Some(cause),
        None => {
            let objects = world.list(&Query { fresh: true, ..Query::all(kind_of(live)) })?;
            let schema = &wanted["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            let faults: Vec<_> =
                objects.into_iter().filter_map(|object| fault(packages, schema, object)).collect();
            let more = if faults.len() > 5 {
                format!("; and {} more objects", faults.len() - 5)
            } else {
                String::new()
            };
            (!faults.is_empty()).then(|| faults[..faults.len().min(5)].join("; ") + &more)
        }
    };
    Ok(cause.map(|cause| format!("the CRD {} cannot be adopted: {cause}", live.name())))
}

/// What rules it out, whatever objects it has.
fn unfit(world: &World, live: &Value, wanted: &Value) -> Result<Option<String>, Need> {
    for (what, path) in [("kind", &["spec", "names", "kind"][..]), ("scope", &["spec", "scope"])] {
        let (old, new) = (live.text(path), wanted.text(path));
        if old != new {
            return Ok(Some(format!("its {what} is {old}, and the package's is {new}")));
        }
    }
    if live.is_terminating() {
        return Ok(Some("it is being deleted".into()));
    }
    if live["spec"]["conversion"]["strategy"] == "Webhook" {
        return Ok(Some("it has a conversion webhook, and Davit converts nothing".into()));
    }
    let Some(read_as) = world.kind(&kind_of(live))?.and_then(|served| served.versions.first()) else {
        return Ok(Some("it is not served, so its objects cannot be checked".into()));
    };
    let versions = live.items(&["spec", "versions"]);
    let schema =
        versions.iter().find(|version| version["name"] == *read_as).map(|version| &version["schema"]);
    let stored =
        versions.iter().find(|version| version["storage"] == true && Some(&version["schema"]) != schema);
    Ok(stored.map(|stored| {
        let stored = stored.text(&["name"]);
        format!(
            "its objects are stored as {stored} but read as {read_as}, whose other schema may hide fields"
        )
    }))
}

/// What this object would lose, or why no version would take it.
fn fault(packages: &[&Package], schema: &Value, object: &Value) -> Option<String> {
    let mut lost = Vec::new();
    for (field, value) in object.as_object().into_iter().flatten() {
        if !matches!(field.as_str(), "apiVersion" | "kind" | "metadata" | "status") {
            pruned(schema, field, value, field, &mut lost);
        }
    }
    let cause = if !lost.is_empty() {
        format!("would lose {}, which the package does not declare", some_of(&lost, 5))
    } else if !is_instance_name(object.name()) {
        "has a name of more than 63 characters".into()
    } else {
        format!("would be refused: {}", refusal(packages, object)?)
    };
    let name = [object.namespace(), object.name()].join("/");
    Some(format!("{} {} {cause}", object.text(&["kind"]), name.trim_start_matches('/')))
}

fn refusal(packages: &[&Package], object: &Value) -> Option<String> {
    let Instance { settings, fields } = match Instance::read(object) {
        Ok(instance) => instance,
        Err(error) => return Some(error.0),
    };
    let elsewhere: Vec<_> = settings.arguments_from.into_iter().map(|source| source.name).collect();
    let refusals = (packages.iter().filter(|package| package.has_instances()))
        .map(|package| package.arguments_beside(&fields, &elsewhere).err().map(|error| error.0));
    refusals.collect::<Option<Vec<_>>>()?.pop()
}

/// Adds the paths that the API server would drop from this field of an object with the schema `parent`.
fn pruned(parent: &Value, field: &str, value: &Value, path: &str, lost: &mut Vec<String>) {
    let others = &parent["additionalProperties"];
    match parent["properties"].get(field).or(others.is_object().then_some(others)) {
        Some(schema) => pruned_within(schema, value, path, lost),
        None if value.is_null() || *others == true || keeps_unknown(parent) => {}
        None => lost.push(path.into()),
    }
}

fn pruned_within(schema: &Value, value: &Value, path: &str, lost: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(field, value)| pruned(schema, field, value, &format!("{path}.{field}"), lost));
        }
        Value::Array(items) if !keeps_unknown(schema) && schema["items"].is_object() => {
            for (index, item) in items.iter().enumerate() {
                pruned_within(&schema["items"], item, &format!("{path}[{index}]"), lost);
            }
        }
        _ => {}
    }
}

fn keeps_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

/// Gives `wanted` the other versions that `live` has, since objects may be stored in them and manifests name them.
/// They get the same schema, as nothing converts.
pub(super) fn keep_versions(wanted: &mut Value, live: &Value) {
    let own = wanted["spec"]["versions"][0].clone();
    let others = live.items(&["spec", "versions"]).iter().filter(|other| other["name"] != own["name"]);
    let others = others.map(|other| {
        let mut version = own.clone();
        version.set(&["name"], other["name"].clone());
        version.set(&["served"], other["served"] == true);
        version.set(&["storage"], false);
        version
    });
    wanted.set(&["spec", "versions"], [own.clone()].into_iter().chain(others).collect::<Value>());
}

/// The one write that marks `live` and replaces its versions whole. An owner reference would have it collected,
/// and every object with it, when the old operator is removed.
pub(super) fn claim(live: &Value, mut wanted: Value) -> Action {
    wanted.annotate(marks::KEEP, "true");
    wanted.annotate(LAST_APPLIED, Value::Null);
    wanted.set(&["metadata", "ownerReferences"], Value::Null);
    wanted.set(&["spec", "preserveUnknownFields"], false);
    Action::patch(live, wanted)
}

/// Whether this CRD of an operator outlives it.
pub fn is_kept(crd: &Value) -> bool {
    crd.annotation(marks::KEEP) == Some("true")
}

/// Takes Davit's marks off a CRD that outlives its operator.
pub fn release(crd: &Value) -> Action {
    let metadata = json!({
        "labels": {marks::MANAGED: null, marks::OPERATOR: null},
        "annotations": {marks::OWNER: null, marks::DIGEST: null, marks::KEEP: null},
    });
    Action::patch(crd, json!({"metadata": metadata}))
}
