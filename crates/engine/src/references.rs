//! Turns the objects that an instance refers to into inputs of its runs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use davit_api::catalog::{default_version, version_key};
use davit_api::condition::Verdict;
use davit_api::run::{Referenced, References};
use davit_api::{Arguments, GroupKind, Ledger, Object, ObjectKey, Owner, Run, short_digest};
use davit_package::{Family, Package};
use davit_render::references::{Asker, Found, Neighbours, Resolution, Resolver, Trouble};
use davit_render::{Context, Form, Scope, Situation};
use serde_json::{Value, json};

use crate::books::Books;
use crate::target::{self, Checked, Target, checked, stalled};
use crate::vault::Vault;
use crate::{Need, Query, World};

/// The ledger shares 256 KiB with all other annotations.
const MAX_REMEMBERED: usize = 16 << 10;

/// How far a pass has come with the references, which holds while what was read stands.
pub(crate) struct Kept {
    id: String,
    resolver: Resolver,
    reads: Reads,
}

#[derive(Default)]
struct Reads {
    /// With their resourceVersions, which are empty if they are absent.
    objects: BTreeMap<ObjectKey, String>,
    /// With their lengths.
    lists: Vec<(Query, usize)>,
}

impl Reads {
    fn stand(&self, world: &World) -> bool {
        let version = |key| world.object(key).ok().flatten().map_or("", Object::resource_version);
        self.objects.iter().all(|(key, known)| version(key) == known)
            && self
                .lists
                .iter()
                .all(|(query, length)| world.lists.get(query).is_some_and(|all| all.len() == *length))
    }
}

/// Why the references cannot be evaluated yet.
enum Halt {
    Need(Need),
    /// Taking a neighbour as it shows now would run a plan, and another once it is whole again.
    Unreadable(String),
}

impl From<Need> for Halt {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

struct Namespace<'w> {
    world: &'w World,
    name: &'w str,
    reads: RefCell<&'w mut Reads>,
}

impl Namespace<'_> {
    /// The family's kind and the namespace to look in, unless there is no such kind yet.
    fn place(&self, family: &Family) -> Result<Option<(GroupKind, &str)>, Need> {
        let name = match family {
            Family::Kind(kind) => {
                let is_namespaced = self.world.kind(kind)?.is_none_or(|served| served.namespaced);
                return Ok(Some((kind.clone(), if is_namespaced { self.name } else { "" })));
            }
            Family::Instances { operator } => operator,
        };
        // Without a default, what its new instances' arguments mean cannot be told.
        let operator = self.world.object(&Owner::operator(name).key)?;
        let Some(version) = operator.and_then(default_version) else { return Ok(None) };
        let package =
            self.world.package(&version_key(name, version))?.and_then(|package| package.as_ref().ok());
        Ok(package.map(|package| {
            (package.api.group_kind(), if package.shape.cluster_scoped { "" } else { self.name })
        }))
    }

    /// The package that an instance follows, or else the one that it has. None if it has never had one.
    fn package_of(&self, operator: &str, live: &Value) -> Result<Option<Arc<Package>>, Halt> {
        let (world, key) = (self.world, live.key());
        let owner = Owner { operator: operator.into(), key };
        let settled = || Ledger::read(live, &owner).ok().flatten()?.settled;
        let mut package = target::followed(world, &owner, live, None)?;
        if package.is_none()
            && let Some(settled) = settled()
        {
            let stored = world.package(&version_key(operator, &settled.version))?;
            let lost = || Halt::Unreadable(format!("the version of {} is not installed", owner.key));
            package = Some(stored.and_then(|package| package.clone().ok()).ok_or_else(lost)?);
        }
        if package.as_ref().is_some_and(|package| !package.outputs.is_empty())
            && live.int(&["status", "observedGeneration"]) <= 0
            && settled().is_some()
        {
            return Err(Halt::Unreadable(format!("{} has yet to get its status back", owner.key)));
        }
        Ok(package)
    }

    fn view(&self, family: &Family, live: &Value) -> Result<Arc<Value>, Halt> {
        let (memo, now) = (&self.world.memo, self.world.now);
        let Family::Instances { operator } = family else {
            return Ok(memo.views.of(live, || davit_render::seen(live, None, now)));
        };
        Ok(match self.package_of(operator, live)? {
            Some(package) => memo.instances.of(live, || davit_render::seen(live, Some(&package), now)),
            // Which of its arguments are secret cannot be told.
            None => {
                let metadata = json!({"name": live.name(), "namespace": live.namespace()});
                Arc::new(
                    json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata}),
                )
            }
        })
    }
}

impl Neighbours for Namespace<'_> {
    type Need = Halt;

    fn named(&self, family: &Family, names: &[String]) -> Result<Vec<Option<Arc<Value>>>, Halt> {
        let place = if names.is_empty() { None } else { self.place(family)? };
        let Some((kind, namespace)) = place else { return Ok(vec![None; names.len()]) };
        let keys: Vec<_> = names.iter().map(|name| kind.named(namespace, name)).collect();
        self.world.require(&keys, Need::Referenced)?;
        // Instances that are applied together should not stall on each other for a moment.
        let read = if matches!(family, Family::Instances { .. }) { World::confirmed } else { World::object };
        for key in &keys {
            let version = read(self.world, key)?.map_or("", Object::resource_version);
            self.reads.borrow_mut().objects.insert(key.clone(), version.into());
        }
        keys.iter()
            .map(|key| read(self.world, key)?.map(|live| self.view(family, live)).transpose())
            .collect()
    }

    fn all(&self, family: &Family) -> Result<Option<Vec<Arc<Value>>>, Halt> {
        let Some((kind, namespace)) = self.place(family)? else { return Ok(None) };
        let query = Query { namespace: namespace.into(), referenced: true, ..Query::all(kind) };
        self.world.follow(query.clone())?;
        let (all, mut reads) = (self.world.list(&query)?, self.reads.borrow_mut());
        reads.objects.extend(all.iter().map(|live| (live.key(), live.resource_version().into())));
        reads.lists.push((query, all.len()));
        all.into_iter().map(|live| self.view(family, live).map(Some)).collect()
    }
}

fn evaluate(
    world: &World,
    owner: &Owner,
    object: &Value,
    ledger: &Ledger,
    target: &Target,
) -> Result<Resolution, Need> {
    let package = &target.package;
    if package.references.is_empty() {
        return Ok(Resolution::default());
    }
    let context = Context {
        instance: owner.key.name.clone(),
        namespace: owner.home().into(),
        plan: String::new(),
        arguments: target.arguments.clone(),
        now: world.now,
        seed: [0; 32],
        form: Form::Prepared,
    };
    evaluate_in(world, object, &ledger.remembered, package, &context)
}

fn evaluate_in(
    world: &World,
    object: &Value,
    remembered: &Arguments,
    package: &Package,
    context: &Context,
) -> Result<Resolution, Need> {
    let version = package.version.as_str();
    let id = short_digest(&json!([
        object.key().id(),
        object.resource_version(),
        version,
        context.arguments,
        remembered
    ]));
    let mut kept = world.memo.resolver.lock().unwrap_or_else(PoisonError::into_inner);
    kept.take_if(|kept| kept.id != id || !kept.reads.stand(world));
    let Kept { resolver, reads, .. } = kept.get_or_insert_with(|| {
        let situation = Situation { references: Some(BTreeMap::new()), ..Situation::default() };
        let mut variables = Scope::new(package, context, &situation).variables(false);
        variables.set(&["self"], davit_render::seen(object, Some(package), world.now));
        Kept { id, resolver: Resolver::new(variables), reads: Reads::default() }
    });
    let asker = Asker { package, remembered, given: &Arguments::new() };
    match resolver.run(&asker, &Namespace { world, name: &context.namespace, reads: RefCell::new(reads) }) {
        Ok(resolution) => Ok(resolution.clone()),
        Err(Halt::Need(need)) => Err(need),
        Err(Halt::Unreadable(why)) => {
            Ok(Resolution { troubles: vec![Trouble::Unreadable(why)], ..Resolution::default() })
        }
    }
}

/// For a dry run: the references that `object` would have, or why it would stall.
pub fn forecast(
    world: &World,
    owner: &Owner,
    object: &Value,
    package: &Package,
    context: &Context,
) -> Result<Result<BTreeMap<String, Found>, String>, Need> {
    let ledger = Ledger::read(object, owner).ok().flatten().unwrap_or_default();
    let mut object = object.clone();
    object.set_default(
        &["metadata"],
        json!({"name": owner.key.name, "namespace": owner.key.namespace, "uid": "UID"}),
    );
    let Resolution { found, troubles } = evaluate_in(world, &object, &ledger.remembered, package, context)?;
    Ok(match troubles.into_iter().next() {
        Some(
            Trouble::Missing(why) | Trouble::Unreadable(why) | Trouble::Fault(why) | Trouble::Error(why),
        ) => Err(why),
        None => Ok(found),
    })
}

fn frozen(found: &Found, secret: Option<String>, is_watched: bool) -> Referenced {
    Referenced {
        digest: if is_watched { short_digest(&json!([found.value, secret])) } else { String::new() },
        value: found.value.clone(),
        objects: found.objects.iter().map(ObjectKey::id).collect(),
        secret,
    }
}

pub(crate) fn digests(references: &References) -> BTreeMap<String, String> {
    let watched = references.iter().filter(|(_, reference)| !reference.digest.is_empty());
    watched.map(|(name, reference)| (name.clone(), reference.digest.clone())).collect()
}

/// The references as they are now. Their secret parts are stored.
pub(crate) fn resolve(books: &mut Books, target: &Target) -> Checked<References> {
    let Resolution { found, troubles } =
        evaluate(books.world, books.owner, books.object, &books.ledger, target)?;
    books.references = found.iter().map(|(name, found)| (name.clone(), found.value.clone())).collect();
    found.values().flat_map(|found| found.hidden.values()).for_each(|value| books.mask.add_value(value));
    match troubles.into_iter().next() {
        Some(Trouble::Missing(message)) => return stalled("ReferenceMissing", message),
        Some(Trouble::Unreadable(message)) => {
            return Ok(Err(Verdict::waiting("ReferenceUnreadable", message)));
        }
        Some(Trouble::Fault(message) | Trouble::Error(message)) => {
            return stalled("InvalidReference", message);
        }
        None => {}
    }
    let mut references = References::new();
    for relation in &target.package.references {
        let (name, Some(found)) = (&relation.name, found.get(&relation.name)) else { continue };
        if relation.remember && (!found.hidden.is_empty() || found.value.to_string().len() > MAX_REMEMBERED) {
            let message = format!("the reference {name} is to be remembered, but is secret or over 16 KiB");
            return stalled("InvalidReference", message);
        }
        let mut secret = None;
        if !found.hidden.is_empty() {
            let hidden = Arguments::from([(format!("reference-{name}"), json!(found.hidden))]);
            secret = checked!(checked!(Vault::open(books)).seal(books, &hidden, &[])).into_values().next();
        }
        references.insert(name.clone(), frozen(found, secret, relation.watch));
    }
    Ok(Ok(references))
}

/// For a deletion: brings the target's references up to date where that takes no write, or says which is lost.
pub(crate) fn refresh(books: &Books, target: &mut Target) -> Result<Result<(), String>, Need> {
    let Resolution { found, troubles } =
        evaluate(books.world, books.owner, books.object, &books.ledger, target)?;
    for trouble in troubles {
        if let Trouble::Missing(message) = trouble {
            return Ok(Err(message));
        }
    }
    for relation in &target.package.references {
        if let Some(found) = found.get(&relation.name).filter(|found| found.hidden.is_empty()) {
            target.references.insert(relation.name.clone(), frozen(found, None, relation.watch));
        }
    }
    target.inputs.references = digests(&target.references);
    Ok(Ok(()))
}

/// A run's references with their secret parts, or the key that the instance's Secret has lost.
pub(crate) fn thaw<'r>(
    references: &'r References,
    vault: Option<&Vault>,
) -> Result<BTreeMap<String, Found>, &'r str> {
    let thawed = references.iter().map(|(name, Referenced { value, secret, objects, .. })| {
        let hidden = match secret.as_deref().map(|key| (key, vault.and_then(|vault| vault.value(key)))) {
            Some((_, Some(Value::Object(hidden)))) => hidden,
            Some((key, _)) => return Err(key),
            None => Default::default(),
        };
        let objects = objects.iter().filter_map(|id| ObjectKey::from_id(id)).collect();
        Ok((name.clone(), Found { value: value.clone(), hidden, objects }))
    });
    thawed.collect()
}

/// Keeps what the package wants remembered of a run that is about to write, or has succeeded.
pub(crate) fn remember(books: &mut Books, package: &Package, run: &Run) {
    let names = package.references.iter().filter(|relation| relation.remember).map(|relation| &relation.name);
    let values: Arguments = names
        .filter_map(|name| Some((name.clone(), run.spec.inputs.references.get(name)?.value.clone())))
        .collect();
    if !run.is_aside() && run.spec.plan_version.is_none() && values != books.ledger.remembered {
        (books.ledger.remembered, books.milestone) = (values, true);
    }
}
