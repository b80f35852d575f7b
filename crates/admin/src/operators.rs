//! Changes an Operator: its arguments, its default version, and whether it is released.

use std::time::Duration;

use davit_api::catalog::{default_version, version_key};
use davit_api::condition::{READY, STALLED};
use davit_api::{Instance, Object, ObjectKey, Owner, marks};
use davit_cluster::{Client, Session};
use davit_engine::{Action, Fate, Prospect, operator};
use davit_package::Package;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::check::check_package;
use crate::follow::{REFRESH, UNSEEN};
use crate::install::{amend, delete};
use crate::instances::spec_patch;
use crate::{Error, Fields, refuse};

/// An Operator, and the packages of its usable versions, the default first.
pub struct Stored {
    pub object: Value,
    pub packages: Vec<Package>,
}

impl Stored {
    pub fn arguments(&self) -> Fields {
        Instance::of_operator(&self.object).unwrap_or_default().fields
    }

    /// The parts of those that have cluster resources.
    pub fn parts(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter_map(|package| Some(&*package.cluster.as_ref()?.part))
    }
}

pub async fn find_operator(client: &Client, name: &str) -> Result<Option<Stored>, Error> {
    let Some(object) = client.get(&Owner::operator(name).key).await? else { return Ok(None) };
    let load = |world: &_| {
        let versions =
            operator::versions(world, name)?.into_iter().filter(|version| !version.is_terminating());
        Ok(versions.filter_map(|version| Package::from_object(version).ok()).collect::<Vec<_>>())
    };
    let mut packages = Session::new(client).ask(load).await?;
    packages.sort_by_key(|package| Some(package.version.as_str()) != default_version(&object));
    Ok(Some(Stored { object, packages }))
}

/// Fails if a part's resources would stall under the Operator's arguments with these `changes`. Returns warnings.
pub fn check_resources(
    part: &Package,
    operator: Option<&Value>,
    changes: &Fields,
) -> Result<Vec<String>, Error> {
    let Instance { settings, mut fields } =
        operator.and_then(|o| Instance::of_operator(o).ok()).unwrap_or_default();
    fields.extend(changes.clone());
    fields.retain(|field, _| part.find_parameter(field).is_ok());
    let sourced = settings.arguments_from.iter().filter_map(|source| part.find_parameter(&source.name).ok());
    let sourced: Vec<_> = sourced.map(|parameter| parameter.name.clone()).collect();
    part.arguments_beside(&fields, &sourced)?;
    if sourced.is_empty() { check_package(part, &fields) } else { Ok(Vec::new()) }
}

/// The merge patch that sets these of an Operator's arguments whole.
pub fn arguments_patch(live: &Value, fields: &Fields) -> Value {
    if fields.is_empty() {
        return json!({});
    }
    json!({"spec": {"arguments": spec_patch(&json!({"spec": live["spec"]["arguments"]}), fields)["spec"]}})
}

/// The merge patch that releases an Operator or an instance, or takes that back.
pub fn release_patch(released: bool) -> Value {
    json!({"metadata": {"annotations": {marks::RELEASE: released.then_some("true")}}})
}

/// Patches an Operator or an instance, and says whether that changed it.
pub async fn patch_owner(
    client: &Client,
    key: &ObjectKey,
    patch: impl Fn(&Value) -> Value,
) -> Result<bool, Error> {
    let make =
        async |live: &Value| Ok((Action::patch(live, patch(live)), live.resource_version().to_owned()));
    match amend(client, key, make).await? {
        Some((Some(object), before)) => Ok(object.resource_version() != before),
        _ => refuse(format!("{key} has just been deleted")),
    }
}

/// The operator's other versions that no instance uses.
pub async fn spare_versions(client: &Client, package: &Package) -> Result<Vec<ObjectKey>, Error> {
    let mut session = Session::new(client);
    let spare = session.ask(|world| {
        let mut spare = Vec::new();
        for object in operator::versions(world, &package.name)? {
            let version = object.text(&["spec", "version"]);
            if version != package.version.as_str()
                && operator::users(world, &package.name, Some(version))?.is_empty()
            {
                spare.push(object.key());
            }
        }
        Ok(spare)
    });
    Ok(spare.await?)
}

/// Deletes these versions, and then the arguments that only they had parameters for, which it names.
pub async fn remove_versions(
    client: &Client,
    name: &str,
    versions: &[ObjectKey],
) -> Result<Vec<String>, Error> {
    for key in versions {
        delete(client, key).await?;
    }
    let Some(stored) = find_operator(client, name).await? else { return Ok(Vec::new()) };
    let mut dropped = stored.arguments();
    // Without any cluster resources they do no harm, and a toggle that is off should stay so.
    dropped.retain(|field, _| {
        stored.parts().next().is_some() && stored.parts().all(|part| part.find_parameter(field).is_err())
    });
    dropped.values_mut().for_each(|value| *value = Value::Null);
    if !dropped.is_empty() {
        patch_owner(client, &stored.object.key(), |live| arguments_patch(live, &dropped)).await?;
    }
    Ok(dropped.into_keys().collect())
}

/// Waits until an Operator is ready, or only this version of it, and returns the Operator.
pub async fn await_operator(
    client: &Client,
    name: &str,
    version: Option<&str>,
    patience: Duration,
    mut show: impl FnMut(&str),
) -> Result<Value, Error> {
    let (key, started) = (Owner::operator(name).key, Instant::now());
    loop {
        // The Operator's status is written last, so a version's that is read after it is no older.
        let Some(operator) = client.get(&key).await? else { return refuse(format!("{key} was deleted")) };
        let subject = version.map_or(key.clone(), |version| version_key(name, version));
        let Some(object) = client.get(&subject).await? else {
            return refuse(format!("{subject} was deleted"));
        };
        let is_listed =
            |version| operator.items(&["status", "versions"]).iter().any(|other| other == version);
        let is_current = operator.int(&["status", "observedGeneration"]) >= operator.generation()
            && version.is_none_or(is_listed);
        if let Some(stalled) = object.holds(STALLED).filter(|c| {
            is_current || version.is_some_and(|v| !is_listed(v)) && c["reason"] == "InvalidPackage"
        }) {
            return refuse(format!("{subject} is stalled: {}", stalled.text(&["message"])));
        }
        let ready = object.condition(READY).filter(|_| is_current);
        if ready.is_some_and(|ready| ready["status"] == "True") {
            return Ok(client.get(&key).await?.unwrap_or(operator));
        }
        let message = ready.map_or(UNSEEN, |ready| ready.text(&["message"]));
        if started.elapsed() >= patience {
            return refuse(format!("still not done after {} s: {message}", patience.as_secs()));
        }
        show(message);
        client.await_change(&key, operator.resource_version(), REFRESH).await;
    }
}

/// Waits until nothing is left to hand back or delete, by the account of `prospects`.
pub async fn await_release(
    client: &Client,
    key: &ObjectKey,
    patience: Duration,
    prospects: impl AsyncFn() -> Result<Vec<Prospect>, Error>,
) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let Some(object) = client.get(key).await? else { return refuse(format!("{key} was deleted")) };
        let is_due = |prospect: &Prospect| matches!(prospect.fate, Fate::HandBack | Fate::Delete);
        let awaited = match prospects().await.map(|all| all.into_iter().find(is_due)) {
            Ok(None) => return Ok(()),
            Ok(Some(prospect)) => {
                format!("{} is still Davit's; is `davit controller` running?", prospect.key)
            }
            Err(error) => error.to_string(),
        };
        let is_about_it =
            |stalled: &&Value| stalled["reason"] == "Removing" || stalled["reason"] == "Releasing";
        if let Some(stalled) = object.holds(STALLED).filter(is_about_it) {
            return refuse(format!("{key} is stalled: {}", stalled.text(&["message"])));
        }
        if started.elapsed() >= patience {
            return refuse(format!("still not done after {} s: {awaited}", patience.as_secs()));
        }
        client.await_change(key, object.resource_version(), REFRESH).await;
    }
}
