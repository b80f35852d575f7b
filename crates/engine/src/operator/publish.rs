//! An operator's CRD. Whoever has a kind first keeps it, and an operator's own kind never changes.

use std::sync::Arc;

use davit_api::{GroupKind, Object, Owner, marks, short_digest};
use davit_package::{Api, Package, definition};
use serde_json::Value;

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
    }
}

fn mismatch(package: &Package, fixed: &Api) -> Option<String> {
    let title = |api: &Api| format!("{} in {} ({})", api.kind, api.api_version(), api.plural);
    let (wanted, fixed) = (title(&package.api), title(fixed));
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
    Ok(crd_of(world, &package.name)?.and_then(|crd| mismatch(package, &api_of(crd))))
}

type Appraisal<'w> = (&'w Value, Result<Arc<Package>, String>);

/// Each version, with its package or why it is not usable.
pub(super) fn appraise<'w>(world: &'w World, operator: &str) -> Result<Vec<Appraisal<'w>>, Need> {
    let mut appraisals: Vec<Appraisal> = Vec::new();
    for object in super::versions(world, operator)? {
        let Some(mut package) = world.package(&object.key())?.cloned() else { continue };
        if let Ok(loaded) = &package {
            let first = appraisals.iter().find_map(|(_, package)| package.as_ref().ok());
            let refusal = refusal(world, loaded)?.or_else(|| mismatch(loaded, &first?.api));
            package = refusal.map_or(package, Err);
        }
        appraisals.push((object, package));
    }
    Ok(appraisals)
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

/// Why installing this package would come to nothing.
pub fn admit(world: &World, package: &Package) -> Result<Option<String>, Need> {
    match refusal(world, package)? {
        None if crd_of(world, &package.name)?.is_none() => taken(world, &package.api),
        refusal => Ok(refusal),
    }
}

/// The next step towards a CRD that fits all usable versions.
pub fn publish(world: &World, operator: &str) -> Result<Publication, Need> {
    let versions = appraise(world, operator)?;
    let packages: Vec<_> = versions.iter().filter_map(|(_, package)| package.as_deref().ok()).collect();
    let (Some(first), Some(mut wanted)) = (packages.first(), definition(&packages)) else {
        return Ok(Publication::Waiting(format!("no usable version of {operator} is installed")));
    };
    let live = crd_of(world, operator)?;
    if live.is_none()
        && let Some(refusal) = taken(world, &first.api)?
    {
        return Ok(Publication::Refused(refusal));
    }

    let digest = short_digest(&wanted);
    let health = match (live, world.outcome(PURPOSE, &wanted.key())) {
        (Some(crd), _) if crd.is_terminating() => health::terminating(crd),
        (Some(crd), _) if crd.annotation(marks::DIGEST) == Some(&digest) => health::definition(crd),
        (_, Some(Outcome::Refused(fault))) if fault.kind != FaultKind::Transient => fault.into(),
        (_, outcome) => {
            wanted.set(&["metadata", "labels", marks::MANAGED], "true");
            wanted.set(&["metadata", "labels", marks::OPERATOR], operator);
            wanted.annotate(marks::OWNER, Owner::operator(operator).mark());
            wanted.annotate(marks::DIGEST, digest);
            // After one transient failure the next ends the pass, which is then retried with a delay.
            let purpose = outcome.is_none().then(|| PURPOSE.into());
            return Ok(Publication::Write(Box::new(Action {
                purpose,
                ..Action::apply(wanted, live, false)
            })));
        }
    };
    Ok(match health.about(format_args!("the CRD {}", first.api.crd_name())) {
        Health::Healthy => Publication::Served(first.api.group_kind()),
        Health::Waiting(message) => Publication::Waiting(message),
        Health::Blocked(message) | Health::Failed(message) => Publication::Refused(message),
    })
}
