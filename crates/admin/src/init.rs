//! Installs Davit's CRDs and namespace, or brings them up to date.

use davit_api::{DEFINITIONS, Object, ObjectKey};
use davit_cluster::Client;

use crate::Error;

pub async fn init(client: &Client) -> Result<Vec<ObjectKey>, Error> {
    let documents =
        davit_yaml::parse(DEFINITIONS).map_err(|e| Error::Refused(format!("Davit's own CRDs: {e}")))?;
    let mut applied = Vec::new();
    for document in documents {
        applied.push(client.apply(&document.to_json()).await?.key());
    }
    let deadline = tokio::time::Instant::now() + crate::PUBLISHING;
    loop {
        match client.require_davit().await {
            Err(davit_cluster::Error::NotInstalled) if tokio::time::Instant::now() < deadline => {}
            result => return Ok(result.map(|()| applied)?),
        }
    }
}
