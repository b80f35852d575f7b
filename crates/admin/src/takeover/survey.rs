//! What a takeover would do, and what stands in its way. Nothing is written.

use std::collections::BTreeSet;

use davit_api::catalog::version_key;
use davit_api::generic::twin_mark;
use davit_api::{Object, ObjectKey, kudo, marks};
use davit_cluster::{Client, Session};
use davit_engine::{Heirloom, Query, Takeover, forecast_takeover};
use davit_package::Package;
use serde::Serialize;
use serde_json::Value;

use super::follow::is_taken_over;
use super::settings::{self, ALL};
use super::{Manager, Webhook, title};
use crate::{Error, refuse};

#[derive(Debug, Serialize)]
pub struct Survey {
    pub managers: Vec<Manager>,
    pub webhook: Webhook,
    pub namespaces: Vec<NamespaceReport>,
    pub packages: Vec<PackageReport>,
    pub instances: Vec<InstanceReport>,
    pub blockers: Vec<String>,
}

/// A namespace whose OperatorVersions would be imported.
#[derive(Debug, Serialize)]
pub struct NamespaceReport {
    pub name: String,
    /// Whether the settings name it already.
    pub named: bool,
}

#[derive(Debug, Serialize)]
pub struct PackageReport {
    pub namespace: String,
    pub name: String,
    pub operator: String,
    pub version: String,
    /// How many Instances use it.
    pub instances: usize,
    /// Why it may not be imported.
    pub problem: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceReport {
    pub namespace: String,
    pub name: String,
    /// As `namespace/name`.
    pub operator_version: String,
    pub state: State,
    /// What happens to it.
    pub note: String,
    /// As `Kind.group/name`.
    pub twin: Option<String>,
    pub objects: Vec<ObjectReport>,
    /// What it could do under KUDO, and cannot under Davit.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    Idle,
    /// KUDO has run no plan for it.
    New,
    InProgress,
    Failed,
    /// Since KUDO stopped.
    Edited,
    Deleting,
    TakingOver,
    TakenOver,
    LeftOut,
    Blocked,
}

#[derive(Debug, Serialize)]
pub struct ObjectReport {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub role: &'static str,
}

impl Survey {
    /// The Instances that the takeover covers.
    pub fn covered(&self) -> Vec<ObjectKey> {
        let covered = self.instances.iter().filter(|instance| instance.state != State::LeftOut);
        covered.map(|it| davit_api::generic::Form::Kudo.kind().named(&it.namespace, &it.name)).collect()
    }
}

/// `only` is the namespaces to name. If it is empty, they are those whose OperatorVersions are in use.
pub async fn survey(client: &Client, only: &[String]) -> Result<Survey, Error> {
    settings::check_namespaces(only)?;
    super::require_kudo(client).await?;
    let (instances, mut versions) =
        (super::instances(client).await?, client.list(&Query::all(kudo::version_kind())).await?);
    let is_empty =
        |name: &&String| *name != ALL && versions.iter().all(|version| version.namespace() != *name);
    if let Some(name) = only.iter().find(is_empty) {
        return refuse(format!("the namespace {name} has no OperatorVersion of KUDO's"));
    }

    let named = settings::named(client).await?;
    let mut trusted: BTreeSet<_> = named.iter().chain(only).cloned().collect();
    if only.is_empty() && !named.contains(ALL) {
        // A namespace is not trusted just because someone's Instance points at it.
        let used: BTreeSet<_> = instances.iter().map(kudo::version_of).collect();
        trusted.extend(versions.iter().filter(|it| used.contains(&it.key())).map(|it| it.namespace().into()));
    }
    let is_trusted = |namespace: &str| trusted.contains(ALL) || trusted.contains(namespace);
    versions.retain(|version| is_trusted(version.namespace()));

    let managers = Manager::find(client).await?;
    let mut blockers: Vec<_> = managers.iter().filter_map(Manager::blocker).collect();
    let packages = packages(client, &versions, &instances, &mut blockers).await?;
    let (mut session, mut reports) = (Session::new(client), Vec::new());
    for instance in &instances {
        let is_left_out = !only.is_empty() && !is_trusted(&kudo::version_of(instance).namespace);
        let report = report(client, &mut session, instance, is_left_out).await?;
        if report.state == State::Blocked {
            blockers.push(format!("the Instance {}: {}", title(&instance.key()), report.note));
        }
        reports.push(report);
    }
    Ok(Survey {
        managers,
        webhook: Webhook::find(client).await?,
        namespaces: trusted
            .iter()
            .map(|name| NamespaceReport { name: name.clone(), named: named.contains(name) })
            .collect(),
        packages,
        instances: reports,
        blockers,
    })
}

/// The engine's forecast tells of each package alone. Of two that differ, whichever is imported first would win.
async fn packages(
    client: &Client,
    versions: &[Value],
    instances: &[Value],
    blockers: &mut Vec<String>,
) -> Result<Vec<PackageReport>, Error> {
    let loaded: Vec<_> =
        versions.iter().map(|version| (version.key(), Package::from_kudo(version))).collect();
    let mut reports = Vec::new();
    for (object, (key, package)) in versions.iter().zip(&loaded) {
        let users = instances.iter().filter(|instance| kudo::version_of(instance) == *key).count();
        let problem = match package {
            Err(fault) => Some(format!("it does not load: {fault}")),
            Ok(package) => match client.get(&version_key(&package.name, package.version.as_str())).await? {
                Some(installed) => Package::from_object(&installed)
                    .map_or_else(Some, |installed| package.difference(&installed))
                    .map(|what| format!("it differs from the installed {} in {what}", installed.key())),
                None => {
                    let rival = rival(package, &loaded);
                    let blocker = rival.iter().filter(|_| users > 0).map(|rival| {
                        format!("the OperatorVersion {}: {rival}; give one another spec.version, or delete one that is not in use", title(key))
                    });
                    blockers.extend(blocker);
                    rival
                }
            },
        };
        reports.push(PackageReport {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            operator: object.text(&["spec", "operator", "name"]).into(),
            version: object.text(&["spec", "version"]).into(),
            instances: users,
            problem,
        });
    }
    Ok(reports)
}

fn rival(package: &Package, all: &[(ObjectKey, Result<Package, String>)]) -> Option<String> {
    let (name, version) = (&package.name, package.version.as_str());
    all.iter().find_map(|(key, other)| {
        let other =
            other.as_ref().ok().filter(|other| other.name == *name && other.version.as_str() == version)?;
        let what = package.difference(other)?;
        Some(format!("{} is {name} {version} too, and differs in {what}", title(key)))
    })
}

async fn report(
    client: &Client,
    session: &mut Session,
    instance: &Value,
    is_left_out: bool,
) -> Result<InstanceReport, Error> {
    let version = kudo::version_of(instance);
    let bare = |state, note: String| InstanceReport {
        namespace: instance.namespace().into(),
        name: instance.name().into(),
        operator_version: title(&version),
        state,
        note,
        twin: instance.annotation(marks::TWIN).map(Into::into),
        objects: Vec::new(),
        warnings: Vec::new(),
    };
    if is_taken_over(client, instance).await? {
        return Ok(bare(State::TakenOver, "it is Davit's".into()));
    }
    if is_left_out {
        return Ok(bare(State::LeftOut, format!("the namespace {} is not named", version.namespace)));
    }
    if instance.has_finalizer(marks::TWIN_FINALIZER) {
        let trouble = super::follow::trouble(instance).unwrap_or("the controller has begun");
        return Ok(bare(State::TakingOver, trouble.into()));
    }
    let takeover = match session.ask(|world| forecast_takeover(world, instance)).await? {
        Ok(takeover) => takeover,
        Err(why) => return Ok(bare(State::Blocked, why)),
    };
    let (state, note) = outlook(instance, &takeover);
    let object = |(key, heirloom): &(ObjectKey, Heirloom)| ObjectReport {
        key: key.clone(),
        role: match heirloom {
            Heirloom::Rendered => "Rendered",
            Heirloom::Child => "Child",
            Heirloom::Pipe => "Pipe",
            Heirloom::Leftover => "Leftover",
        },
    };
    let objects = takeover.objects.iter().map(object).collect();
    let failing = takeover.unrunnable.iter().map(|(plan, why)| format!("plan {plan} would fail: {why}"));
    let blocked = takeover.contested.iter().map(|(key, other)| {
        format!("a plan that applies {key} would be blocked, as that belongs to the Instance {other}")
    });
    let warnings = failing.chain(blocked).collect();
    Ok(InstanceReport { twin: Some(twin_mark(&takeover.twin)), objects, warnings, ..bare(state, note) })
}

fn outlook(instance: &Value, Takeover { handover, obstacle, .. }: &Takeover) -> (State, String) {
    if let Some(obstacle) = obstacle {
        (State::Blocked, format!("{obstacle}; let KUDO finish the plan first"))
    } else if instance.is_terminating() {
        (State::Deleting, "Davit finishes its deletion".into())
    } else if handover.earlier.is_some() {
        (State::Edited, "the plan for its edit runs".into())
    } else if let Some(unfinished) = &handover.unfinished {
        (State::InProgress, format!("Davit finishes plan {}", unfinished.plan))
    } else if let Some((plan, why)) = &handover.failed {
        (State::Failed, format!("it stalls, as plan {plan} failed: {why}"))
    } else if !handover.deployed {
        (State::New, "plan deploy runs".into())
    } else {
        (State::Idle, "no plan runs".into())
    }
}
