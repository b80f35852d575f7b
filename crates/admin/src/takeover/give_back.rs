//! Gives Instances back to KUDO.

use std::time::Duration;

use davit_api::condition::READY;
use davit_api::generic::{Form, Link, Stage, is_leaving, named_twin};
use davit_api::{Object, ObjectKey, kudo, marks};
use davit_cluster::Client;
use davit_engine::{Action, Query};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::follow::{await_given_back, heir_ledger, is_held};
use super::{Manager, Progress, Webhook, amend, annotate, specs, title, webhook};
use crate::install::delete;
use crate::{Error, refuse};

/// What giving everything back would do.
#[derive(Debug)]
pub struct Return {
    pub managers: Vec<Manager>,
    pub webhook: Webhook,
    /// The Instances that are Davit's, each with the number of its objects.
    pub instances: Vec<(ObjectKey, usize)>,
    /// The typed instances that have no KUDO Instance to go back to.
    pub typed: Vec<ObjectKey>,
    pub warnings: Vec<String>,
    pub blockers: Vec<String>,
}

pub(super) async fn instances_in(client: &Client, namespace: &str) -> Result<Vec<Value>, Error> {
    Ok(client.list(&Query { namespace: namespace.into(), ..Query::all(Form::Kudo.kind()) }).await?)
}

pub async fn survey_return(client: &Client) -> Result<Return, Error> {
    super::require_kudo(client).await?;
    let (managers, webhook) = (Manager::find(client).await?, Webhook::find(client).await?);
    let (mut instances, mut warnings, mut blockers) = (Vec::new(), Vec::new(), Vec::new());
    let typed: Vec<_> = crate::list(client, "").await?.into_iter().map(|found| found.object).collect();
    for instance in super::instances(client).await?.iter().filter(|instance| is_held(instance)) {
        let name = title(&instance.key());
        if is_leaving(instance) || Stage::read(instance) == Some(Stage::Released) {
            blockers.push(format!(
                "the Instance {name} is in a cut-over, so KUDO and Davit would both run it; finish that, or remove its annotation {}",
                marks::MIGRATE
            ));
        } else if let Some(ready) = instance.condition(READY).filter(|ready| ready["status"] != "True")
            && instance.annotation(marks::RELEASE).is_none()
        {
            warnings.push(format!(
                "the Instance {name} is not ready, and KUDO will not finish a plan that Davit began: {}",
                ready.text(&["message"])
            ));
        }
        let twin = typed.iter().find(|typed| Some(typed.key()) == named_twin(instance));
        instances
            .push((instance.key(), twin.and_then(heir_ledger).map_or(0, |ledger| ledger.inventory.len())));
    }
    // The controller does nothing while KUDO is there.
    if !instances.is_empty() {
        blockers.extend(managers.iter().filter_map(Manager::blocker));
        if webhook == Webhook::Present {
            blockers.push(
                "KUDO's webhook is back before its Instances are; `davit takeover kudo --apply` removes it"
                    .into(),
            );
        }
    }
    match webhook {
        Webhook::Saved => blockers.extend(webhook::saved(client).await.err().map(|error| error.to_string())),
        Webhook::Absent => {
            warnings.push("there is no copy of KUDO's webhook; `kubectl kudo init` installs it".into())
        }
        Webhook::Present => {}
    }
    let is_cut_over = |typed: &&Value| {
        heir_ledger(typed).is_some() && Link::read(typed).is_none_or(|link| link.group != Form::Kudo)
    };
    let typed = typed.iter().filter(is_cut_over).map(Object::key).collect();
    Ok(Return { managers, webhook, instances, typed, warnings, blockers })
}

/// Refuses if the survey found a blocker. `say` is told of each thing done.
pub async fn give_back(
    client: &Client,
    survey: &Return,
    patience: Duration,
    mut show: impl FnMut(Progress),
    mut say: impl FnMut(String),
) -> Result<(), Error> {
    if !survey.blockers.is_empty() {
        return refuse(format!("nothing was written, as\n  {}", survey.blockers.join("\n  ")));
    }
    let is_open = survey.webhook != Webhook::Present;
    let release_all = async |show: &mut dyn FnMut(Progress)| {
        // Until the settings have gone, the controller would take any Instance that is not marked.
        let is_wanted = is_open && client.get(&kudo::settings()).await?.is_some();
        let mut held = Vec::new();
        for instance in super::instances(client).await?.iter().filter(|it| is_wanted || is_held(it)) {
            annotate(client, instance, |_| vec![(marks::RELEASE, json!("true"))]).await?;
            held.extend(is_held(instance).then(|| instance.key()));
        }
        await_given_back(client, "", held, patience, show).await
    };
    release_all(&mut show).await?;
    if client.get(&kudo::settings()).await?.is_some() {
        delete(client, &kudo::settings()).await?;
        say(format!("ConfigMap {} deleted", title(&kudo::settings())));
    }
    // One may have been made meanwhile.
    release_all(&mut show).await?;

    let saved = specs::saved(client).await?;
    for instance in super::instances(client).await?.iter().filter(|_| is_open) {
        let seen = instance.annotation(marks::KUDO_SPEC).or(saved.get(instance.uid()).map(String::as_str));
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        if seen.is_some_and(|seen| parse(seen) != parse(&kudo::spec_mark(instance))) {
            show(Progress::Warning(&format!(
                "the Instance {} has an edit whose plan has not run; ask KUDO for it with `kubectl kudo plan trigger`",
                title(&instance.key())
            )));
        }
        if clear_request(client, instance).await? {
            say(format!(
                "spec.planExecution of the Instance {} cleared, as it has run",
                title(&instance.key())
            ));
        }
        let names = [marks::RELEASE, marks::KUDO_SPEC, marks::TWIN, marks::SERVED];
        annotate(client, instance, |_| names.map(|name| (name, Value::Null)).into()).await?;
    }
    specs::discard(client).await?;
    for version in client.list(&Query::all(kudo::version_kind())).await? {
        annotate(client, &version, |_| vec![(marks::IMPORT, Value::Null)]).await?;
    }
    if webhook::restore(client).await? {
        say(format!("{} restored", kudo::webhook()));
    }
    Ok(())
}

/// Takes out a `spec.planExecution` that Davit has run, as KUDO's webhook would have. KUDO would run it again.
async fn clear_request(client: &Client, instance: &Value) -> Result<bool, Error> {
    let is_served = |live: &Value| {
        let asked = &live["spec"]["planExecution"];
        live.annotation(marks::SERVED)
            == Some(&format!("{}@{}", asked.text(&["planName"]), asked.text(&["uid"])))
    };
    if !is_served(instance) {
        return Ok(false);
    }
    let clear = async |live: &Value| {
        let patch = if is_served(live) { json!({"spec": {"planExecution": null}}) } else { Value::Null };
        Ok((Action::patch(live, patch), ()))
    };
    Ok(amend(client, &instance.key(), clear).await?.is_some())
}

/// Asks the controller to give one Instance back.
pub async fn release_instance(client: &Client, key: &ObjectKey) -> Result<(), Error> {
    let Some(instance) = client.get(key).await? else {
        return refuse(format!("the Instance {} has gone, so there is none to give back to", title(key)));
    };
    annotate(client, &instance, |_| vec![(marks::RELEASE, json!("true"))]).await.map(drop)
}

/// The KUDO Instance of this name and operator, if it has been released.
pub async fn released_instance(client: &Client, selector: &crate::Selector) -> Result<Option<Value>, Error> {
    let instance = match client.get(&Form::Kudo.kind().named(&selector.namespace, &selector.name)).await {
        Err(error) if error.code() == Some(403) => None,
        instance => instance?.filter(|instance| instance.annotation(marks::RELEASE).is_some()),
    };
    let (Some(found), Some(operator)) = (&instance, &selector.operator) else { return Ok(instance) };
    let version = client.get(&kudo::version_of(found)).await?.unwrap_or_default();
    Ok(instance.filter(|_| version.text(&["spec", "operator", "name"]) == operator))
}

/// An Instance and its descendants, parents first. Only one that has been given back names its parent.
async fn family(client: &Client, key: &ObjectKey) -> Result<Vec<Value>, Error> {
    let mut others = instances_in(client, &key.namespace).await?;
    let mut family: Vec<_> = others.extract_if(.., |it| it.name() == key.name).collect();
    let mut next = 0;
    while let Some(uid) = family.get(next).map(|parent| parent.uid().to_owned()) {
        let is_child = |it: &mut Value| {
            it.items(&["metadata", "ownerReferences"]).iter().any(|owner| owner["uid"] == uid)
        };
        family.extend(others.extract_if(.., is_child));
        next += 1;
    }
    Ok(family)
}

/// Waits until this Instance has been given back, and its descendants, which follow it.
pub async fn await_family(
    client: &Client,
    key: &ObjectKey,
    patience: Duration,
    mut show: impl FnMut(Progress),
) -> Result<(), Error> {
    let (started, mut seen) = (Instant::now(), Vec::new());
    loop {
        let mut keys: Vec<_> = family(client, key).await?.iter().map(Object::key).collect();
        keys.retain(|key| !seen.contains(key));
        if keys.is_empty() {
            return Ok(());
        }
        seen.extend(keys.clone());
        await_given_back(client, &key.namespace, keys, patience.saturating_sub(started.elapsed()), &mut show)
            .await?;
    }
}

/// Lets the controller take this Instance over again, and the children that were released with it. Names them.
pub async fn undo_release(
    client: &Client,
    key: &ObjectKey,
    patience: Duration,
    show: impl FnMut(Progress),
) -> Result<Vec<ObjectKey>, Error> {
    // A release that is under way would go on to children that are not yet known here.
    await_family(client, key, patience, show).await?;
    let family = family(client, key).await?;
    // The parent goes last, so that it is still found if this is cut short.
    for member in family.iter().rev() {
        annotate(client, member, |_| vec![(marks::RELEASE, Value::Null)]).await?;
    }
    Ok(family.iter().map(Object::key).collect())
}
