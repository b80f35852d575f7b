//! `davit diagnostics collect`.

use std::os::unix::fs::DirBuilderExt;

use anyhow::{Result, anyhow, bail};

use crate::cli::{Cluster, Collect};
use crate::output;

pub async fn collect(cluster: &Cluster, command: Collect) -> Result<()> {
    let folder = &command.output_directory;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        bail!("{} exists; remove it, or name another folder with -O", folder.display());
    }
    let target = cluster.find(command.instance).await?;
    let dump =
        davit_admin::collect(&target.client, &target.found, command.log_since.filter(|it| !it.is_zero()))
            .await;
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|cause| anyhow!("cannot make {}: {cause}", folder.display()))?;
    for (path, text) in &dump {
        davit_repository::save(&folder.join(path), text.as_bytes(), true)?;
    }
    output::note(format_args!(
        "{} files are written. Secrets and passwords are masked, but read the logs before you pass them on.",
        dump.len()
    ));
    if let Some(missing) = dump.get("missing.txt") {
        output::note(format_args!("missing.txt lists {} that could not be had.", missing.lines().count()));
    }
    output::result(folder.display());
    Ok(())
}
