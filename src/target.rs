//! The instance that a command is about.

use anyhow::Result;
use davit_admin::{Found, Snapshot};
use davit_cluster::Client;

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
