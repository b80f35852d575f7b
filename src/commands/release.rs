//! Hands adopted objects back.

use std::time::Duration;

use anyhow::Result;
use davit_admin::{Proposal, release_patch};
use davit_api::Owner;

use super::dry_run::{show, summary};
use super::operator::require;
use crate::cli::{Cluster, Instance, Release, Subject};
use crate::output;

pub async fn run(cluster: &Cluster, Release { subject, undo, dry_run, wait }: Release) -> Result<()> {
    let (client, Subject { instance, operator }) = (&cluster.client().await?, subject);
    let found = match instance {
        Some(instance) => Some(cluster.find(Instance { instance, operator: operator.clone() }).await?.found),
        None => None,
    };
    let owner = found
        .as_ref()
        .map_or_else(|| Owner::operator(&operator.unwrap_or_default()), |found| found.owner.clone());
    if found.is_none() {
        require(client, &owner.operator).await?;
    }
    let proposal = Proposal { patch: release_patch(true), ..Proposal::default() };
    let prospects = async || match &found {
        Some(found) => davit_admin::dry_run_end(client, found, true).await,
        None => davit_admin::dry_run_operator(client, &owner.operator, &proposal).await,
    };
    if undo {
        let changed = davit_admin::patch_owner(client, &owner.key, |_| release_patch(false)).await?;
        output::result(format_args!(
            "{} {}",
            owner.key,
            if changed { "adopts again" } else { "was not released" }
        ));
        return Ok(());
    }
    let due = prospects().await?;
    if dry_run.dry_run {
        show(&due);
        return Ok(());
    }
    davit_admin::patch_owner(client, &owner.key, |_| release_patch(true)).await?;
    output::result(format_args!("{} released; {}", owner.key, summary(&due)));
    if wait.wait {
        davit_admin::await_release(client, &owner.key, Duration::from_secs(wait.wait_time), prospects)
            .await?;
    }
    Ok(())
}
