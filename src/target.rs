//! The instance that a command is about.

use anyhow::Result;
use davit_admin::{Found, Snapshot};
use davit_cluster::Client;

use crate::output;

pub struct Target {
    pub client: Client,
    pub found: Found,
    /// The flags that lead another command to it, fit for a shell.
    pub address: String,
}

impl Target {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::take(&self.client, &self.found.owner).await?)
    }
}

/// `davit plan VERB` for the instance at this address, as a user would type it.
pub fn plan_command(verb: &str, address: &str, subject: &str) -> String {
    format!("davit plan {verb} {address} {subject}")
}

/// Says where a change was made, if it was aimed at a twin.
pub fn mention_source(found: &Found, verb: &str) {
    if let Some(source) = found.source() {
        let (key, title) = (&found.owner.key, davit_admin::instance_title(&source));
        output::note(format_args!(
            "{key} follows {title}, so that was {verb}. If it is kept in Git, do the same there."
        ));
    }
}
