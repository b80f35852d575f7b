//! Finds, makes and changes instances.

use std::sync::Arc;

use davit_api::catalog::{default_version, version_key};
use davit_api::{DeletionPolicy, GroupKind, Instance, Ledger, Object, Owner, RESERVED_KEY, Request, marks};
use davit_cluster::{Client, Session};
use davit_engine::{Action, Query, operator, preview};
use davit_package::{DEPLOY, Package, ROLLBACK};
use serde_json::{Value, json};

use crate::check::{check_package, check_plan};
use crate::install::{self, Installed, amend, install, is_early};
use crate::{Error, Fields, GLANCE, refuse};

/// An instance as a user names it. The operator is needed only if two have an instance of that name.
#[derive(Clone, Debug)]
pub struct Selector {
    pub namespace: String,
    pub name: String,
    pub operator: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub owner: Owner,
    pub object: Value,
}

/// Each operator that has a CRD, with its kind.
async fn kinds(client: &Client) -> Result<Vec<(String, GroupKind)>, Error> {
    let crds = client.list(&Query { marked: true, ..Query::all(GroupKind::crd()) }).await?;
    let kinds = crds.iter().filter_map(|crd| {
        let name = crd.label(marks::OPERATOR)?;
        (crd.annotation(marks::OWNER)? == Owner::operator(name).mark())
            .then(|| (name.into(), operator::kind_of(crd)))
    });
    Ok(kinds.collect())
}

/// The instances in a namespace, or in all if it is empty.
pub async fn list(client: &Client, namespace: &str) -> Result<Vec<Found>, Error> {
    let mut found = Vec::new();
    for (operator, kind) in kinds(client).await? {
        for object in client.list(&Query { namespace: namespace.into(), ..Query::all(kind) }).await? {
            found.push(Found { owner: Owner { operator: operator.clone(), key: object.key() }, object });
        }
    }
    found.sort_by_key(|found| (found.owner.key.namespace.clone(), found.owner.key.name.clone()));
    Ok(found)
}

pub async fn find(client: &Client, selector: &Selector) -> Result<Found, Error> {
    let Selector { namespace, name, operator: wanted } = selector;
    let mut found = Vec::new();
    for (operator, kind) in kinds(client).await? {
        let key = kind.named(namespace, name);
        if wanted.as_ref().is_none_or(|wanted| *wanted == operator)
            && let Some(object) = client.get(&key).await?
        {
            found.push(Found { owner: Owner { operator, key }, object });
        }
    }
    if found.len() > 1 {
        let operators: Vec<_> = found.iter().map(|found| found.owner.operator.as_str()).collect();
        return refuse(format!(
            "{} each have an instance {name}; choose one with --operator",
            operators.join(" and ")
        ));
    }
    let of = wanted.as_ref().map_or_else(String::new, |operator| format!(" of {operator}"));
    found
        .pop()
        .map_or_else(|| refuse(format!("there is no instance {name}{of} in the namespace {namespace}")), Ok)
}

impl Found {
    /// The package of the version that it follows.
    pub async fn package(&self, client: &Client) -> Result<Package, Error> {
        let name = &self.owner.operator;
        let operator = client.get(&Owner::operator(name).key).await?;
        let version =
            operator::chosen_version(&self.object, None).or(operator.as_ref().and_then(default_version));
        let version = version.ok_or_else(|| Error::Refused(format!("{name} has no default version")))?;
        match client.get(&version_key(name, version)).await? {
            Some(object) => Package::from_object(&object).map_err(Error::Refused),
            None => refuse(format!(
                "{} follows version {version} of {name}, which is not installed",
                self.owner.key
            )),
        }
    }

    fn gone<T>(&self) -> Result<T, Error> {
        refuse(format!("{} has just been deleted", self.owner.key))
    }
}

/// Installs the package if need be, and makes an instance of it. Also returns the plan's warnings.
pub async fn create(
    client: &Client,
    package: &Package,
    namespace: &str,
    name: &str,
    fields: &Fields,
) -> Result<(Installed, Found, Vec<String>), Error> {
    if !davit_api::names::is_instance_name(name) {
        return refuse(format!(
            "the instance name {name:?} must be at most 63 lower-case letters, digits and inner dashes"
        ));
    }
    let mut warnings = check_plan(package, DEPLOY, namespace, name, fields)?;
    warnings.extend(check_package(package, fields).unwrap_or_default());
    client.require_davit().await?;
    // A tenant may not be allowed to read namespaces, and then finds out from the create.
    if let Ok(None) = client.get(&GroupKind::new("", "Namespace").named("", namespace)).await {
        return refuse(format!("there is no namespace {namespace}"));
    }
    let owner =
        Owner { operator: package.name.clone(), key: package.api.group_kind().named(namespace, name) };
    if client.get(&owner.key).await?.is_some() {
        return refuse(format!(
            "{} already exists in {namespace}; change it with `davit update` or `davit upgrade`",
            owner.key
        ));
    }

    let installed = install(client, package).await?;
    let mut object = json!({
        "apiVersion": package.api.api_version(),
        "kind": package.api.kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": fields,
    });
    if installed.default_version.as_deref() != Some(package.version.as_str()) {
        object.set(&["spec", RESERVED_KEY, "version"], package.version.as_str());
    }
    let mut attempts = 1..20;
    loop {
        match client.create(&object).await {
            Ok(object) => return Ok((installed, Found { owner, object }, warnings)),
            Err(error) if is_early(&error) && attempts.next().is_some() => tokio::time::sleep(GLANCE).await,
            Err(error) => return Err(installed.undo(client, error.into()).await),
        }
    }
}

/// The plan that this merge patch would start, if the engine would take it and that plan renders.
async fn check(
    client: &Client,
    owner: &Owner,
    package: &Package,
    live: &Value,
    patch: &Value,
) -> Result<Option<String>, Error> {
    let mut object = live.clone();
    json_patch::merge(&mut object, patch);
    let mut session = Session::new(client);
    // The version may be about to be installed.
    let version = package.version_object()?;
    if client.get(&version.key()).await?.is_none() {
        session.world.put(&version.key(), Some(Arc::new(version)));
    }
    let due = session.ask(|world| preview(world, owner, &object)).await?.map_err(Error::Refused)?;
    let fields = Instance::read(&object).map_err(|e| Error::Refused(e.0))?.fields;
    // A rollback is the departing version's plan, not this package's.
    if let Some(plan) = due.as_ref().filter(|plan| *plan != ROLLBACK) {
        check_plan(package, plan, owner.home(), &owner.key.name, &fields)?;
    }
    Ok(due)
}

/// A merge patch that sets these fields whole, where a plain one would merge maps.
fn spec_patch(live: &Value, fields: &Fields) -> Value {
    fn replacement(old: &Value, new: &Value) -> Value {
        let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else { return new.clone() };
        let dropped = old.keys().map(|key| (key.clone(), Value::Null));
        dropped
            .chain(
                new.iter()
                    .map(|(key, new)| (key.clone(), replacement(old.get(key).unwrap_or(&Value::Null), new))),
            )
            .collect()
    }
    json!({"spec": fields.iter().map(|(field, new)| (field.clone(), replacement(&live["spec"][field], new))).collect::<Value>()})
}

/// Sets arguments. Also returns the plan that is now due.
pub async fn update(
    client: &Client,
    found: &Found,
    package: &Package,
    fields: &Fields,
) -> Result<(Found, Option<String>), Error> {
    change(client, found, package, |live| spec_patch(live, fields)).await
}

async fn change(
    client: &Client,
    found: &Found,
    package: &Package,
    patch: impl Fn(&Value) -> Value,
) -> Result<(Found, Option<String>), Error> {
    let changed = amend(client, &found.owner.key, async |live| {
        let patch = patch(live);
        let due = check(client, &found.owner, package, live, &patch).await?;
        Ok((Action::patch(live, patch), due))
    });
    match changed.await? {
        Some((Some(object), due)) => Ok((Found { owner: found.owner.clone(), object }, due)),
        _ => found.gone(),
    }
}

/// Installs a later version and moves the instance to it. Also returns the fields that it has no parameter
/// for, which are removed.
pub async fn upgrade(
    client: &Client,
    found: &Found,
    package: &Package,
    fields: &Fields,
) -> Result<(Installed, Found, Vec<String>), Error> {
    let current = found.package(client).await?;
    if package.version <= current.version {
        return refuse(format!(
            "{} is on {}, and {} is not later; to go back, set spec.davit.version",
            found.owner.key, current.version, package.version
        ));
    }
    let mut given = Instance::read(&found.object).map_err(|e| Error::Refused(e.0))?.fields;
    given.retain(|field, _| package.parameters.iter().all(|parameter| parameter.field != *field));
    let (mut wanted, mut dropped) = (fields.clone(), Vec::new());
    for (field, value) in given {
        // A parameter's field changes when a new one's name collides with it.
        match current.find_parameter(&field).ok().and_then(|old| package.parameter(&old.name)) {
            Some(parameter) => drop(wanted.entry(parameter.field.clone()).or_insert(value)),
            None => dropped.push(field.clone()),
        }
        wanted.insert(field, Value::Null);
    }
    let patch = |live: &Value| {
        let mut patch = spec_patch(live, &wanted);
        patch.set(&["spec", RESERVED_KEY, "version"], package.version.as_str());
        patch
    };

    check(client, &found.owner, package, &found.object, &patch(&found.object)).await?;
    let installed = install(client, package).await?;
    match change(client, found, package, patch).await {
        Ok((found, _)) => Ok((installed, found, dropped)),
        Err(error) => Err(installed.undo(client, error).await),
    }
}

/// Asks for a plan, by the annotation that Git could set too.
pub async fn trigger(client: &Client, found: &Found, plan: &str) -> Result<Request, Error> {
    let package = found.package(client).await?;

    let request = Request { subject: plan.into(), text: format!("{plan}@{}", jiff::Timestamp::now()) };
    let changed = amend(client, &found.owner.key, async |live| {
        let ledger = Ledger::read(live, &found.owner).ok().flatten().unwrap_or_default();
        let open = Request::trigger(live)
            .filter(|open| !ledger.has_served(open) && package.plans.contains_key(&open.subject));
        if let Some(open) = open.filter(|open| open.subject != plan && !live.is_terminating()) {
            let way = format!("remove the annotation {} to withdraw it", marks::TRIGGER);
            return refuse(format!("the request for plan {} has yet to start; wait, or {way}", open.subject));
        }
        let patch = json!({"metadata": {"annotations": {marks::TRIGGER: request.text}}});
        check(client, &found.owner, &package, live, &patch).await?;
        Ok((Action::patch(live, patch), ()))
    });
    match changed.await? {
        Some(_) => Ok(request),
        None => found.gone(),
    }
}

/// Deletes the instance, and names the data that will stay.
pub async fn delete(client: &Client, found: &Found) -> Result<Vec<String>, Error> {
    install::delete(client, &found.owner.key).await?;
    let retains =
        Instance::read(&found.object).is_ok_and(|i| i.settings.deletion_policy != DeletionPolicy::Delete);
    let ledger =
        Ledger::read(&found.object, &found.owner).ok().flatten().filter(|_| retains).unwrap_or_default();
    let kept = ledger.inventory.iter().filter(|entry| entry.data || !entry.claims.is_empty());
    Ok(kept
        .map(|entry| if entry.data { entry.key.to_string() } else { format!("the claims of {}", entry.key) })
        .collect())
}
