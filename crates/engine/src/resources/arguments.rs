//! The administrator's arguments for one version, with its toggles as they stand.

use std::collections::{BTreeMap, BTreeSet};

use davit_api::{Arguments, GroupKind, Instance, Object};
use davit_package::{Binding, ClusterResources, Package, nearest, parse_bool, text_of};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::books::Books;
use crate::select::imprint;
use crate::target::{self, Checked, checked, stalled};
use crate::{Need, Query, World};

/// Discovery can lag behind the CRD whose change woke us.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(15);

#[derive(Default)]
pub(super) struct Given {
    pub arguments: Arguments,
    pub secret: BTreeSet<String>,
    /// The values of the immutable parameters.
    pub pinned: Arguments,
    /// For each toggle that is off: who says so.
    pub off: BTreeMap<String, String>,
}

/// An argument that no version has a parameter for. It may be a misspelt toggle, so nothing is done.
pub(super) fn unknown(settings: &Instance, parts: &[&Package]) -> Option<String> {
    let mut names =
        settings.fields.keys().chain(settings.settings.arguments_from.iter().map(|source| &source.name));
    let name = names.find(|name| parts.iter().all(|part| part.find_parameter(name).is_err()))?;
    let known = parts.iter().flat_map(|part| &part.parameters).map(|parameter| parameter.field.as_str());
    Some(format!("no installed version's cluster resources have a parameter {name}{}", nearest(name, known)))
}

pub(super) fn resolve(books: &mut Books, settings: &Instance, cluster: &ClusterResources) -> Checked<Given> {
    let (part, mut own) = (&cluster.part, settings.clone());
    own.fields.retain(|field, _| part.find_parameter(field).is_ok());
    own.settings.arguments_from.retain(|source| part.find_parameter(&source.name).is_ok());
    let read = target::sourced(part, &own).and_then(|sourced| {
        let names: Vec<_> = sourced.iter().map(|parameter| parameter.name.clone()).collect();
        Ok((part.arguments_beside(&own.fields, &names).map_err(|e| e.0)?, sourced))
    });
    let (arguments, sourced) = match read {
        Ok(read) => read,
        Err(message) => return stalled("InvalidArguments", message),
    };
    let mut given = Given { arguments, ..Given::default() };
    for (source, parameter) in own.settings.arguments_from.iter().zip(sourced) {
        let (value, is_secret) = checked!(target::fetch(books.world, books.owner, source, parameter));
        given.secret.extend(is_secret.then(|| parameter.name.clone()));
        given.arguments.insert(parameter.name.clone(), value);
    }

    for parameter in
        part.parameters.iter().filter(|p| p.immutable && !p.secret && !given.secret.contains(&p.name))
    {
        let (name, pinned) = (&parameter.name, books.ledger.pinned.get(&parameter.name));
        let value =
            given.arguments.get(name).or(pinned).or(parameter.default.as_ref()).cloned().unwrap_or_default();
        let print = |value: &Value| (!value.is_null()).then(|| imprint(Some(parameter), Some(value)));
        if let Some(pinned) = pinned.filter(|pinned| print(pinned) != print(&value)) {
            let how = if pinned.is_null() { "remove it".into() } else { format!("set it back to {pinned}") };
            return stalled("ImmutableParameter", format!("{} is immutable; {how}", parameter.title()));
        }
        given.arguments.extend((!value.is_null()).then(|| (name.clone(), value.clone())));
        given.pinned.insert(name.clone(), value);
    }

    for toggle in cluster.groups.iter().filter_map(|group| group.toggle.as_ref()) {
        let name = &toggle.parameter;
        let mut said =
            given.arguments.get(name).map(|value| (text_of(value), format!("the argument {name}")));
        for binding in &toggle.follows {
            if said.is_none() {
                said = checked!(follow(books, binding));
            }
        }
        let default = || part.parameter(name).and_then(|parameter| parameter.default.as_ref()).map(text_of);
        let (text, who) =
            said.clone().unwrap_or((default().unwrap_or_default(), format!("the default of {name}")));
        let on = parse_bool(&text) == Some(true);
        given.arguments.extend(said.map(|_| (name.clone(), json!(on))));
        if !on {
            given.off.entry(name.clone()).or_insert(who);
        }
    }
    Ok(Ok(given))
}

/// What a binding says, and where, if it is set. Among several objects, off wins.
fn follow(books: &mut Books, binding: &Binding) -> Checked<Option<(String, String)>> {
    let world = books.world;
    let Some(served) = world.kind(&binding.kind)? else {
        world.follow(Query::all(GroupKind::crd()))?;
        books.wake(world.now.checked_add(LOOK_AGAIN).unwrap_or(world.now));
        return Ok(Ok(None));
    };
    let namespace = if served.namespaced { binding.namespace.clone() } else { String::new() };
    let query = Query { namespace, prefix: binding.name.clone(), ..Query::all(binding.kind.clone()) };
    world.follow(query.clone())?;
    let path: Vec<_> = binding.field.iter().map(String::as_str).collect();
    let mut said = Vec::new();
    for object in
        world.list(&query)?.into_iter().filter(|o| binding.name.is_empty() || o.name() == binding.name)
    {
        let (value, place) = (object.at(&path), format!("{} of {}", path.join("."), object.key()));
        match parse_bool(&text_of(value)) {
            Some(on) => said.push((on, place)),
            None if value.is_null() => {}
            None => {
                return stalled(
                    "InvalidToggle",
                    format!("{place} toggles a group, and is neither true nor false"),
                );
            }
        }
    }
    Ok(Ok(said.into_iter().min().map(|(on, place)| (on.to_string(), place))))
}

/// What keeps the required CRDs from being used, if anything does.
pub(super) fn unmet(world: &World, cluster: &ClusterResources) -> Result<Option<String>, Need> {
    let keys: Vec<_> =
        cluster.requires.iter().map(|required| GroupKind::crd().named("", &required.name)).collect();
    world.require(&keys, Need::Sources)?;
    let mut faults = Vec::new();
    for (required, key) in cluster.requires.iter().zip(&keys) {
        let fault = match world.object(key)? {
            None => Some("is not installed".into()),
            Some(crd) if crd.is_terminating() => Some("is being deleted".into()),
            Some(crd) if crd.holds("Established").is_none() => Some("is not yet established".into()),
            Some(crd) => {
                let versions = crd.items(&["spec", "versions"]);
                let is_served =
                    |name: &&String| versions.iter().any(|v| v["name"] == **name && v["served"] == true);
                required
                    .versions
                    .iter()
                    .find(|name| !is_served(name))
                    .map(|name| format!("does not serve {name}"))
            }
        };
        faults.extend(fault.map(|fault| format!("the required CRD {} {fault}", required.name)));
    }
    Ok((!faults.is_empty()).then(|| faults.join("; ")))
}
