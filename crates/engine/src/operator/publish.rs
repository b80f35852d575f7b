//! An operator's CRD. Whoever has a kind first keeps it unless it is adopted, and an operator's own kind never changes.

use std::sync::Arc;

use davit_api::{GroupKind, Object, Owner, marks, short_digest};
use davit_package::{Api, Package, definition, operation_definitions};
use serde_json::Value;

use super::takeover;
use crate::health::{self, Health};
use crate::ownership::describe;
use crate::{Action, FaultKind, Need, Outcome, Query, World};

const PURPOSE: &str = "publish";

#[derive(Clone, Debug, PartialEq)]
pub enum Publication {
    Write(Box<Action>),
    Waiting(String),
    Refused(String),
    Served(GroupKind),
    /// The usable versions have cluster resources alone.
    Needless,
}

/// The CRD that was generated for an operator.
pub fn crd_of<'w>(world: &'w World, operator: &str) -> Result<Option<&'w Value>, Need> {
    Ok(crds_of(world, operator)?.into_iter().find(|crd| crd.label(marks::OPERATION).is_none()))
}

/// The CRDs of an operator's operations, each with the operation's name.
pub fn operation_crds<'w>(world: &'w World, operator: &str) -> Result<Vec<(&'w str, &'w Value)>, Need> {
    Ok(crds_of(world, operator)?
        .into_iter()
        .filter_map(|crd| Some((crd.label(marks::OPERATION)?, crd)))
        .collect())
}

fn crds_of<'w>(world: &'w World, operator: &str) -> Result<Vec<&'w Value>, Need> {
    let mark = Owner::operator(operator).mark();
    let labels = [(marks::OPERATOR.into(), operator.into())].into();
    let mut all = world.list(&Query { marked: true, labels, ..Query::all(GroupKind::crd()) })?;
    all.retain(|crd| crd.annotation(marks::OWNER) == Some(&mark));
    Ok(all)
}

/// The kind that a CRD defines.
pub fn kind_of(crd: &Value) -> GroupKind {
    api_of(crd).group_kind()
}

pub(super) fn api_of(crd: &Value) -> Api {
    Api {
        group: crd.text(&["spec", "group"]).into(),
        version: crd["spec"]["versions"][0].text(&["name"]).into(),
        kind: crd.text(&["spec", "names", "kind"]).into(),
        plural: crd.text(&["spec", "names", "plural"]).into(),
        short_names: Vec::new(),
        adopt: false,
        finalizers: Vec::new(),
    }
}

fn mismatch(package: &Package, fixed: &Api, cluster_scoped: bool) -> Option<String> {
    let title = |api: &Api, cluster_scoped| {
        let scope = if cluster_scoped { ", cluster-scoped" } else { "" };
        format!("{} in {} ({}{scope})", api.kind, api.api_version(), api.plural)
    };
    let (wanted, fixed) = (title(&package.api, package.shape.cluster_scoped), title(fixed, cluster_scoped));
    (wanted != fixed).then(|| {
        format!(
            "{} {} wants the kind {wanted}, but the operator's is fixed as {fixed}",
            package.name, package.version
        )
    })
}

/// Why this cluster cannot use a version that loads.
pub(crate) fn refusal(world: &World, package: &Package) -> Result<Option<String>, Need> {
    if let Some(oldest) = &package.kubernetes_version {
        let (major, minor) = world.server_version.ok_or(Need::ServerVersion)?;
        if (major, minor) < oldest.major_minor() {
            let needs = format!("needs Kubernetes {oldest} or later, and this cluster has {major}.{minor}");
            return Ok(Some(format!("{} {} {needs}", package.name, package.version)));
        }
    }
    let Some(crd) = crd_of(world, &package.name)?.filter(|_| package.has_instances()) else {
        return Ok(None);
    };
    Ok(mismatch(package, &api_of(crd), crd["spec"]["scope"] == "Cluster"))
}

pub(super) type Appraisal<'w> = (&'w Value, Result<Arc<Package>, String>);

/// Each version, with its package or why it is not usable.
pub(crate) fn appraise<'w>(world: &'w World, operator: &str) -> Result<Vec<Appraisal<'w>>, Need> {
    let mut appraisals: Vec<Appraisal> = Vec::new();
    for object in super::versions(world, operator)? {
        let Some(mut package) = world.package(&object.key())?.cloned() else { continue };
        if let Ok(loaded) = &package {
            let mut earlier = appraisals.iter().filter_map(|(_, package)| package.as_ref().ok());
            let first = earlier.find(|first| first.has_instances() && loaded.has_instances());
            let refusal = refusal(world, loaded)?
                .or_else(|| mismatch(loaded, &first?.api, first?.shape.cluster_scoped));
            package = refusal.map_or(package, Err);
        }
        appraisals.push((object, package));
    }
    Ok(appraisals)
}

/// The operator's own CRD for this kind. The command line and the controller both publish, so the other may make
/// it between two reads. It is read last, and thus found if its kind is seen to be served.
fn own_crd<'w>(world: &'w World, operator: &str, api: &Api) -> Result<Option<&'w Value>, Need> {
    if let Some(listed) = crds_of(world, operator)?.into_iter().find(|crd| crd.name() == api.crd_name()) {
        return Ok(Some(listed));
    }
    world.list(&Query { marked: true, ..Query::all(GroupKind::crd()) })?;
    world.kind(&api.group_kind())?;
    let mark = Owner::operator(operator).mark();
    let crd = world.object(&GroupKind::crd().named("", &api.crd_name()))?;
    Ok(crd.filter(|crd| crd.annotation(marks::OWNER) == Some(&mark)))
}

/// Who has this kind already, given that the operator that wants it has no CRD.
fn taken(world: &World, api: &Api) -> Result<Option<String>, Need> {
    let mut crds = world.list(&Query { marked: true, ..Query::all(GroupKind::crd()) })?;
    crds.retain(|crd| kind_of(crd) == api.group_kind());
    let holder = match world.object(&GroupKind::crd().named("", &api.crd_name()))?.or(crds.first().copied()) {
        Some(crd) => crd
            .annotation(marks::OWNER)
            .map_or_else(|| format!("the CRD {}", crd.name()), |mark| format!("the {}", describe(mark))),
        None if world.kind(&api.group_kind())?.is_some() => "another CRD".into(),
        None => return Ok(None),
    };
    Ok(Some(format!("the kind {} ({}) already belongs to {holder}", api.group_kind(), api.plural)))
}

/// For an operator that lacks the CRD `wanted`: the one to adopt, if any, or why it cannot have the kind.
fn vacancy<'w>(
    world: &'w World,
    packages: &[&Package],
    wanted: &Value,
) -> Result<Result<Option<&'w Value>, String>, Need> {
    Ok(match takeover::candidate(world, packages, wanted)? {
        Some(crd) => takeover::obstacle(world, packages, crd, wanted)?.map_or(Ok(Some(crd)), Err),
        None => taken(world, &api_of(wanted))?.map_or(Ok(None), Err),
    })
}

/// Why installing this package would come to nothing.
pub fn admit(world: &World, package: &Package) -> Result<Option<String>, Need> {
    let mut refusal = refusal(world, package)?;
    for api in [&package.api].into_iter().chain(package.operations.values().map(|operation| &operation.api)) {
        if refusal.is_none() && package.has_instances() && own_crd(world, &package.name, api)?.is_none() {
            let wanted = api.adopt.then(|| definition(&[package])).flatten();
            refusal = match wanted {
                Some(wanted) => vacancy(world, &[package], &wanted)?.err(),
                None => taken(world, api)?,
            };
        }
    }
    Ok(refusal)
}

/// The next step towards CRDs that fit all usable versions: the instances' first, then each operation's.
pub fn publish(world: &World, operator: &str) -> Result<Publication, Need> {
    let versions = appraise(world, operator)?;
    let packages: Vec<_> = versions.iter().filter_map(|(_, package)| package.as_deref().ok()).collect();
    let Some(wanted) = definition(&packages) else {
        if !packages.is_empty() {
            return Ok(Publication::Needless);
        }
        return Ok(Publication::Waiting(format!("no usable version of {operator} is installed")));
    };
    let mut all = vec![publish_one(world, operator, None, &packages, wanted)?];
    if !matches!(all[0], Publication::Refused(_)) {
        for (name, wanted) in operation_definitions(&packages) {
            all.push(publish_one(world, operator, Some(&name), &[], wanted)?);
        }
    }
    let urgency = |publication: &Publication| match publication {
        Publication::Write(_) => 0,
        Publication::Refused(_) => 1,
        Publication::Waiting(_) => 2,
        Publication::Served(_) | Publication::Needless => 3,
    };
    all.sort_by_key(urgency);
    Ok(all.swap_remove(0))
}

/// `packages` are those that may adopt it.
fn publish_one(
    world: &World,
    operator: &str,
    operation: Option<&str>,
    packages: &[&Package],
    mut wanted: Value,
) -> Result<Publication, Need> {
    let api = api_of(&wanted);
    let live = own_crd(world, operator, &api)?;
    let adopted = match if live.is_none() { vacancy(world, packages, &wanted)? } else { Ok(None) } {
        Ok(adopted) => adopted,
        Err(refusal) => return Ok(Publication::Refused(refusal)),
    };

    let digest = short_digest(&wanted);
    let health = match (live, world.outcome(PURPOSE, &wanted.key())) {
        (Some(crd), _) if crd.is_terminating() => health::terminating(crd),
        (Some(crd), _) if crd.annotation(marks::DIGEST) == Some(&digest) => health::definition(crd),
        (_, Some(Outcome::Refused(fault))) if fault.kind != FaultKind::Transient => fault.into(),
        (_, outcome) => {
            wanted.set(&["metadata", "labels", marks::MANAGED], "true");
            wanted.set(&["metadata", "labels", marks::OPERATOR], operator);
            operation
                .into_iter()
                .for_each(|name| wanted.set(&["metadata", "labels", marks::OPERATION], name));
            wanted.annotate(marks::OWNER, Owner::operator(operator).mark());
            wanted.annotate(marks::DIGEST, digest);
            // After one transient failure the next ends the pass, which is then retried with a delay.
            let purpose = outcome.is_none().then(|| PURPOSE.into());
            if let Some(crd) = adopted.or(live.filter(|crd| takeover::is_kept(crd))) {
                takeover::keep_versions(&mut wanted, crd);
            }
            let action = match adopted {
                Some(crd) => takeover::claim(crd, wanted),
                None => Action::apply(wanted, live, false),
            };
            return Ok(Publication::Write(Box::new(Action { purpose, ..action })));
        }
    };
    Ok(match health.about(format_args!("the CRD {}", api.crd_name())) {
        Health::Healthy => Publication::Served(api.group_kind()),
        Health::Waiting(message) => Publication::Waiting(message),
        Health::Blocked(message) | Health::Failed(message) => Publication::Refused(message),
    })
}
