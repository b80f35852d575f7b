//! Gives Instances back to KUDO.

use std::time::Duration;

use anyhow::Result;
use davit_admin::takeover::{self, Progress, Webhook};
use davit_api::generic::named_twin;
use davit_api::{Ledger, Object, ObjectKey, Owner};
use davit_cluster::Client;
use davit_engine::{Fate, Prospect};

use crate::cli::{Cluster, Wait};
use crate::commands::dry_run;
use crate::output;

fn show(progress: Progress) {
    match progress {
        Progress::Warning(text) => output::warning(text),
        Progress::Done(it) => {
            output::result(format_args!("Instance {}/{} given back", it.namespace(), it.name()))
        }
    }
}

pub async fn all(cluster: &Cluster, client: &Client, dry_run: bool, wait: Wait) -> Result<()> {
    if cluster.namespace.is_some() {
        output::warning("-n has no effect, as this gives back the whole cluster; --instance gives back one");
    }
    let survey = takeover::survey_return(client).await?;
    survey.warnings.iter().for_each(output::warning);
    for key in &survey.typed {
        output::warning(format_args!(
            "{key} in {} stays Davit's, as it has no KUDO Instance to go back to",
            key.namespace
        ));
    }
    if dry_run {
        let row = |(key, objects): &(ObjectKey, usize)| {
            vec![key.namespace.clone(), key.name.clone(), objects.to_string()]
        };
        if !survey.instances.is_empty() {
            output::table(&["NAMESPACE", "INSTANCE", "OBJECTS"], survey.instances.iter().map(row).collect());
        }
        super::report::blockers(&survey.blockers);
        let webhook = if survey.webhook == Webhook::Saved { ", and the webhook to restore" } else { "" };
        output::note(format_args!(
            "Dry run: {} to give back{webhook}. Nothing was written.",
            survey.instances.len()
        ));
        return Ok(());
    }
    takeover::give_back(client, &survey, Duration::from_secs(wait.wait_time), show, output::result).await?;
    match survey.managers.first() {
        Some(manager) if manager.blocker().is_some() => output::note("Done."),
        Some(manager) => output::note(format_args!(
            "Done. No Instance can be written until KUDO's manager runs, so start it now:\n  {}",
            manager.scale(1)
        )),
        None => output::note("Done. KUDO's manager is not installed; `kubectl kudo init` installs it."),
    }
    output::note(
        "Davit's CRDs and the imported packages stay; `davit uninstall --operator NAME` removes a package.\n\
         While they do, write `kubectl get instances.kudo.dev` for KUDO's kind.",
    );
    Ok(())
}

/// What the Instance's twin holds.
async fn prospects(client: &Client, instance: &ObjectKey) -> Result<Vec<Prospect>> {
    let Some(key) = client.get(instance).await?.as_ref().and_then(named_twin) else { return Ok(Vec::new()) };
    let twin = client.get(&key).await?.unwrap_or_default();
    let ledger =
        Ledger::read(&twin, &Owner { operator: String::new(), key: key.clone() })?.unwrap_or_default();
    let back = ledger.inventory.into_iter().map(|entry| Prospect {
        fate: Fate::HandBack,
        key: entry.key,
        note: "to KUDO".into(),
    });
    Ok(back.chain([Prospect { fate: Fate::Delete, key, note: "the twin".into() }]).collect())
}

pub async fn one(client: &Client, key: &ObjectKey, dry_run: bool, wait: Wait) -> Result<()> {
    let due = prospects(client, key).await?;
    if dry_run {
        dry_run::show(&due);
        return Ok(());
    }
    takeover::release_instance(client, key).await?;
    output::result(format_args!("{key} released; {}", dry_run::summary(&due)));
    output::warning("no controller runs it until `davit release kudo`, or this command with --undo");
    if wait.wait {
        let patience = Duration::from_secs(wait.wait_time);
        takeover::await_family(client, key, patience, show).await?;
    }
    Ok(())
}

pub async fn undo(client: &Client, instance: &ObjectKey, wait: Wait) -> Result<()> {
    let patience = Duration::from_secs(wait.wait_time);
    let warn = |progress: Progress| {
        if let Progress::Warning(text) = progress {
            output::warning(text);
        }
    };
    let family = takeover::undo_release(client, instance, patience, warn).await?;
    if wait.wait {
        takeover::await_taken_over(client, family.clone(), patience, warn).await?;
    }
    family.iter().for_each(|key| output::result(format_args!("{key} is taken over again")));
    Ok(())
}
