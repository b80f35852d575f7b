//! `davit certs`.

use anyhow::Result;
use davit_admin::Found;
use davit_api::{Expiry, Object};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::cli::{Cluster, Output};
use crate::output;

/// It reads the instances' status, and so needs no access to Secrets.
pub async fn run(cluster: &Cluster, all_namespaces: bool, format: Output) -> Result<()> {
    let client = cluster.client().await?;
    client.require_davit().await?;
    let namespace = if all_namespaces { String::new() } else { cluster.namespace(&client) };
    let instances = davit_admin::list(&client, &namespace).await?;
    let mut all: Vec<(&Found, Expiry)> = Vec::new();
    for found in &instances {
        let listed = found.object.items(&["status", "certificates"]);
        all.extend(listed.iter().filter_map(|item| Some((found, Expiry::deserialize(item).ok()?))));
    }
    all.sort_by_key(|(_, expiry)| expiry.not_after);
    match format.output {
        Some(format) => output::data(format, &all.iter().map(as_data).collect()),
        None if all.is_empty() && all_namespaces => output::note("No certificates."),
        None if all.is_empty() => output::note(format_args!("No certificates in the namespace {namespace}.")),
        None => {
            let skipped = usize::from(!all_namespaces);
            let header = ["NAMESPACE", "SECRET", "INSTANCE", "CA", "EXPIRES", "LEFT", "RENEWAL"];
            output::table(&header[skipped..], all.iter().map(|item| row(item).split_off(skipped)).collect());
        }
    }
    Ok(())
}

fn as_data((Found { owner, .. }, expiry): &(&Found, Expiry)) -> serde_json::Value {
    let mut data = json!(expiry);
    for (key, value) in
        [("namespace", owner.home()), ("operator", &owner.operator), ("instance", &owner.key.name)]
    {
        data.set(&[key], value);
    }
    data
}

fn row((Found { owner, .. }, expiry): &(&Found, Expiry)) -> Vec<String> {
    let left = expiry.not_after.duration_since(Timestamp::now());
    vec![
        owner.home().into(),
        expiry.name.clone(),
        owner.key.to_string(),
        if expiry.is_ca { "yes" } else { "no" }.into(),
        expiry.not_after.to_string(),
        if left.is_positive() { output::duration(left) } else { "expired".into() },
        expiry.renew_at.map_or_else(|| "by its source".into(), |at| at.to_string()),
    ]
}
