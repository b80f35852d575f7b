//! The writes that let the controller take over.

use davit_api::{GroupKind, NAMESPACE, Object, kudo, marks};
use davit_cluster::Client;
use serde_json::{Value, json};

use super::{Survey, Webhook, annotate, settings, specs, title, webhook};
use crate::install::delete;
use crate::{Error, init, refresh, refuse};

/// Refuses if the survey found a blocker. `say` is told of each thing done.
pub async fn begin(client: &Client, survey: &Survey, mut say: impl FnMut(String)) -> Result<(), Error> {
    if !survey.blockers.is_empty() {
        return refuse(format!("nothing was written, as\n  {}", survey.blockers.join("\n  ")));
    }
    let mut is_installed = client.get(&GroupKind::new("", "Namespace").named("", NAMESPACE)).await?.is_some();
    for kind in [GroupKind::operator(), GroupKind::operator_version(), GroupKind::run()] {
        is_installed = is_installed && client.served(&kind).await?.is_some();
    }
    for key in if is_installed { refresh(client).await? } else { init(client).await? } {
        say(format!("{key} applied"));
    }

    let instances = super::instances(client).await?;
    if let Some(live) = client.get(&kudo::webhook()).await? {
        specs::save(client, &instances).await?;
        webhook::save(client, live).await?;
        delete(client, &kudo::webhook()).await?;
        say(format!("{} saved in the ConfigMap {}, and deleted", kudo::webhook(), title(&Webhook::copy())));
    }

    // Those that are left out get their spec recorded too, for the day when they are not.
    let (saved, covered) = (specs::saved(client).await?, survey.covered());
    for instance in &instances {
        let spec = saved.get(instance.uid()).cloned().unwrap_or_else(|| kudo::spec_mark(instance));
        let wanted = |live: &Value| {
            let is_due = !live.has_finalizer(marks::TWIN_FINALIZER)
                && [marks::KUDO_SPEC, marks::STAGE].iter().all(|name| live.annotation(name).is_none());
            let release = covered.contains(&live.key()).then_some((marks::RELEASE, Value::Null));
            is_due.then(|| (marks::KUDO_SPEC, json!(spec))).into_iter().chain(release).collect()
        };
        annotate(client, instance, wanted).await?;
    }
    specs::discard(client).await?;

    let new: Vec<_> = survey.namespaces.iter().filter(|it| !it.named).map(|it| it.name.clone()).collect();
    if !new.is_empty() {
        settings::name(client, &new).await?;
        say(format!("{} named in the ConfigMap {}", new.join(", "), title(&kudo::settings())));
    }
    Ok(())
}
