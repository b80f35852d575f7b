//! Installs and removes operators and their versions.

use davit_api::catalog::{Files, VersionSpec, default_version, version_key};
use davit_api::condition::some_of;
use davit_api::{GroupKind, Object, ObjectKey, Owner, marks};
use davit_cluster::{Client, Session};
use davit_engine::operator::{self, Publication};
use davit_engine::{Action, Need, Query, World};
use davit_package::{LOCK, Package};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{Error, Fields, GLANCE, PUBLISHING, arguments_patch, await_gone, patch_owner, refuse};

/// How long to wait for a removal that nobody asked to wait for.
pub(crate) const UNDOING: std::time::Duration = std::time::Duration::from_secs(20);

pub struct Installed {
    /// What was not there before.
    pub created: Vec<ObjectKey>,
    /// The version that an instance gets unless it names one.
    pub default_version: Option<String>,
    /// Whether it was there with other versions of its dependencies, which it keeps.
    pub has_other_needs: bool,
}

/// Makes sure that the package is installed and its kind is served. This needs no controller.
pub async fn install(client: &Client, package: &Package) -> Result<Installed, Error> {
    install_with(client, package, &Fields::new()).await
}

/// The Operator and the version as they are stored, unless the package cannot be installed.
pub async fn require_installable(client: &Client, package: &Package) -> Result<[Option<Value>; 2], Error> {
    let operator = client.get(&Owner::operator(&package.name).key).await?;
    let version = client.get(&version_key(&package.name, package.version.as_str())).await?;
    if let Some(stored) = operator.iter().chain(&version).find(|stored| stored.is_terminating()) {
        return refuse(format!("{} is being removed; install it once it has gone", stored.key()));
    }
    if let Some(stored) = &version {
        require_same(package, stored)?;
    }
    if let Some(refusal) = Session::new(client).ask(|world| operator::admit(world, package)).await? {
        return refuse(format!("cannot install {} {}: {refusal}", package.name, package.version));
    }
    Ok([operator, version])
}

/// As [`install`], and the Operator gets these arguments first, so that no resource is made without them.
pub async fn install_with(
    client: &Client,
    package: &Package,
    arguments: &Fields,
) -> Result<Installed, Error> {
    if package.needs.is_empty() {
        return install_alone(client, package, arguments).await;
    }
    let [_, stored] = require_installable(client, package).await?;
    let lock = stored.and_then(|stored| stored_files(&stored).remove(LOCK));
    let has_other_needs = lock.is_some_and(|lock| Some(&lock) != package.files.get(LOCK));
    let needs = if has_other_needs { Vec::new() } else { package.all_needs() };
    for need in &needs {
        require_installable(client, need).await?;
    }
    let (mut all, none) =
        (Installed { created: Vec::new(), default_version: None, has_other_needs }, Fields::new());
    for (each, arguments) in needs.into_iter().map(|need| (need, &none)).chain([(package, arguments)]) {
        match install_alone(client, each, arguments).await {
            Ok(installed) => {
                all.created.extend(installed.created);
                all.default_version = installed.default_version;
            }
            Err(error) => return Err(all.undo(client, package, error).await),
        }
    }
    Ok(all)
}

async fn install_alone(client: &Client, package: &Package, arguments: &Fields) -> Result<Installed, Error> {
    let (mut operator, version) = (package.operator_object(), package.version_object()?);
    let [stored_operator, stored_version] = require_installable(client, package).await?;
    match &stored_operator {
        _ if arguments.is_empty() => {}
        Some(_) => drop(patch_owner(client, &operator.key(), |live| arguments_patch(live, arguments)).await?),
        None => operator.set(&["spec", "arguments"], json!(arguments)),
    }
    let mut session = Session::new(client);
    if session.ask(|world| Ok(operator::versions(world, &package.name)?.is_empty())).await? {
        operator.annotate(marks::DEFAULT_VERSION, package.version.as_str());
    }
    let default_version = default_version(stored_operator.as_ref().unwrap_or(&operator)).map(String::from);
    let mut installed = Installed { created: Vec::new(), default_version, has_other_needs: false };
    let work = async {
        for (object, stored) in [(&operator, &stored_operator), (&version, &stored_version)] {
            if stored.is_some() {
                continue;
            }
            match client.create(object).await {
                Ok(created) => installed.created.push(created.key()),
                // Someone else is installing it too.
                Err(error) if error.code() == Some(409) => {}
                Err(error) => return Err(error.into()),
            }
        }
        client.get(&version.key()).await?.map_or(Ok(()), |stored| require_same(package, &stored))?;
        publish(client, package).await
    };
    match work.await {
        Ok(()) => Ok(installed),
        Err(error) => Err(installed.undo(client, package, error).await),
    }
}

impl Installed {
    /// Takes back what was created, so that a failure leaves nothing half-installed.
    pub(crate) async fn undo(&self, client: &Client, package: &Package, error: Error) -> Error {
        let keys: Vec<_> = self.created.iter().rev().cloned().collect();
        let is_adopted =
            |world: &World| Ok(operator::crd_of(world, &package.name)?.is_some_and(operator::is_kept));
        let is_first = keys.iter().any(|key| key.group_kind() == GroupKind::operator());
        let has_adopted = package.cluster.iter().any(|c| !c.part.adopt.is_empty())
            || package.needs.iter().any(|need| need.may_adopt())
            || is_first && package.api.adopt && Session::new(client).ask(is_adopted).await.unwrap_or(true);
        if let Some(version) = keys.first().filter(|_| has_adopted) {
            return Error::Refused(format!(
                "{error}\n{version} stays installed, as it may have adopted objects by now."
            ));
        }
        match remove(client, &keys).await {
            Ok(()) => {
                // So that a corrected package can be installed at once. They will go in any case.
                let _ = await_gone(client, &keys, UNDOING).await;
                error
            }
            Err(second) => {
                Error::Refused(format!("{error}\nWhat was installed could not be removed again: {second}"))
            }
        }
    }
}

/// Deletes these, and the CRDs of an Operator among them: there may be no controller to do that.
async fn remove(client: &Client, keys: &[ObjectKey]) -> Result<(), Error> {
    for key in keys {
        delete(client, key).await?;
        if key.group_kind() == GroupKind::operator() && client.get(key).await?.is_none() {
            let mut deleted = Vec::new();
            for crd in Session::new(client).ask(|world| empty_crds(world, &key.name)).await? {
                if operator::is_kept(&crd) {
                    amend(client, &crd.key(), async |live| Ok((operator::release(live), ()))).await?;
                } else {
                    delete(client, &crd.key()).await?;
                    deleted.push(crd.key());
                }
            }
            await_gone(client, &deleted, UNDOING).await?;
        }
    }
    Ok(())
}

/// An operator's CRDs that have no objects.
fn empty_crds(world: &World, name: &str) -> Result<Vec<Value>, Need> {
    let operations = operator::operation_crds(world, name)?.into_iter().map(|(_, crd)| crd);
    let mut empty = Vec::new();
    for crd in operations.chain(operator::crd_of(world, name)?) {
        if world.list(&Query::all(operator::kind_of(crd)))?.is_empty() {
            empty.push(crd.clone());
        }
    }
    Ok(empty)
}

fn stored_files(version: &Value) -> Files {
    VersionSpec::read(version).and_then(|spec| spec.files()).unwrap_or_default()
}

fn require_same(package: &Package, stored: &Value) -> Result<(), Error> {
    let files = stored_files(stored);
    let mut changed: Vec<_> = files.keys().chain(package.files.keys()).collect();
    changed.retain(|path| *path != LOCK && files.get(*path) != package.files.get(*path));
    changed.sort();
    changed.dedup();
    // KUDO does not store operator.yaml and params.yaml as they were written.
    let is_imported = || {
        stored.annotation(marks::IMPORT).is_some()
            && Package::from_object(stored).is_ok_and(|imported| package.is_source_of(&imported))
    };
    if changed.is_empty() || is_imported() {
        return Ok(());
    }
    refuse(format!(
        "{} {} is already installed with other content in {}; a version is immutable, so raise operatorVersion",
        package.name,
        package.version,
        some_of(&changed, 5)
    ))
}

async fn publish(client: &Client, package: &Package) -> Result<(), Error> {
    let deadline = Instant::now() + PUBLISHING;
    loop {
        let mut session = Session::new(client);
        let mut publication = session.ask(|world| operator::publish(world, &package.name)).await?;
        while let Publication::Write(action) = &publication {
            let done = session.perform(action).await?;
            publication = session.ask(|world| operator::publish(world, &package.name)).await?;
            if !done || Instant::now() > deadline {
                break;
            }
        }
        let mut unserved = None;
        for api in package.operations.values().map(|operation| &operation.api).chain([&package.api]) {
            if unserved.is_none() && client.served(&api.group_kind()).await?.is_none() {
                unserved = Some(api.group_kind());
            }
        }
        let awaited = match (publication, unserved) {
            (Publication::Refused(refusal), _) => return refuse(refusal),
            (Publication::Needless, _) => return Ok(()),
            (Publication::Served(_), _) if !package.has_instances() => return Ok(()),
            (Publication::Served(_), None) => break,
            (Publication::Waiting(reason), _) => reason,
            (_, kind) => format!("the cluster has yet to serve {}", kind.unwrap_or(package.api.group_kind())),
        };
        if Instant::now() > deadline {
            return refuse(format!("gave up after {} s: {awaited}", PUBLISHING.as_secs()));
        }
        sleep(GLANCE).await;
    }
    // So that `kubectl explain` works as the next command. Nothing else depends on it.
    for _ in 0..50 {
        if client.explains(&package.api.group, &package.api.version).await {
            break;
        }
        sleep(GLANCE).await;
    }
    Ok(())
}

/// Reads the object and performs the action made from it, again if someone else wrote in between.
pub(crate) async fn amend<T>(
    client: &Client,
    key: &ObjectKey,
    mut make: impl AsyncFnMut(&Value) -> Result<(Action, T), Error>,
) -> Result<Option<(Option<Value>, T)>, Error> {
    let mut attempts = 1..20;
    loop {
        let Some(live) = client.get(key).await? else { return Ok(None) };
        let (action, extra) = make(&live).await?;
        match client.perform(&action).await {
            Err(error) if is_early(&error) && attempts.next().is_some() => sleep(GLANCE).await,
            result => return Ok(Some((result?.object, extra))),
        }
    }
}

/// Creates an object whose CRD may have only just changed.
pub(crate) async fn create_patiently(client: &Client, object: &Value) -> Result<Value, Error> {
    let mut attempts = 1..20;
    loop {
        match client.create(object).await {
            Err(error) if is_early(&error) && attempts.next().is_some() => sleep(GLANCE).await,
            result => return Ok(result?),
        }
    }
}

/// Whether a write lost a race: with another writer, or with the server taking up a changed schema.
fn is_early(error: &davit_cluster::Error) -> bool {
    let message = error.to_string();
    error.code() == Some(409) && !message.contains("already exists") || message.contains("unknown field")
}

pub(crate) async fn delete(client: &Client, key: &ObjectKey) -> Result<(), Error> {
    match amend(client, key, async |live| Ok((Action::delete(live), ()))).await {
        // It went between the read and the write.
        Err(Error::Cluster(error)) if error.code() == Some(404) => Ok(()),
        result => result.map(drop),
    }
}

/// Removes one version, or the operator with all of its versions, unless instances use them.
pub async fn uninstall_operator(
    client: &Client,
    name: &str,
    version: Option<&str>,
) -> Result<Vec<ObjectKey>, Error> {
    let keys = removable(client, name, version).await?;
    // The Operator goes first, so that its deletion policy is what counts for its resources.
    let operator = keys.last().filter(|key| key.group_kind() == GroupKind::operator());
    if let Some(key) = operator
        && client.get(key).await?.is_some_and(|live| live.annotation(marks::LEDGER).is_some())
    {
        delete(client, key).await?;
    }
    remove(client, &keys).await?;
    Ok(keys)
}

/// What [`uninstall_operator`] would delete.
pub async fn removable(client: &Client, name: &str, version: Option<&str>) -> Result<Vec<ObjectKey>, Error> {
    let operator = Owner::operator(name).key;
    let mut session = Session::new(client);
    let (keys, users) = session
        .ask(|world| {
            let mut objects = operator::versions(world, name)?;
            objects.retain(|object| version.is_none_or(|version| object["spec"]["version"] == version));
            objects.extend(world.object(&operator)?.filter(|_| version.is_none()));
            Ok((
                objects.into_iter().map(Object::key).collect::<Vec<_>>(),
                operator::users(world, name, version)?,
            ))
        })
        .await?;
    let title = version
        .map_or_else(|| format!("the {} {name}", GroupKind::operator().kind), |v| format!("{name} {v}"));
    if keys.is_empty() {
        return refuse(format!("{title} is not installed"));
    }
    if !users.is_empty() {
        return refuse(format!("{title} is in use by {}", some_of(&users, 10)));
    }
    Ok(keys)
}

/// Every version that is installed and loads.
pub async fn installed_packages(client: &Client) -> Result<Vec<Package>, Error> {
    let versions = client.list(&Query::all(GroupKind::operator_version())).await?;
    Ok(versions.iter().filter_map(|version| Package::from_object(version).ok()).collect())
}
