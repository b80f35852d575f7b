//! `davit dev`: installs a folder and deploys it, again on each save.
//!
//! The files are read and compared rather than watched, which is right however an editor saves them and on
//! any file system.

use std::time::Duration;

use anyhow::{Result, bail};
use davit_admin::Goal;
use davit_api::Owner;
use davit_cluster::Client;
use davit_package::Package;
use davit_repository::{Found, Intake, Place, Sources, Stamp};

use super::arguments::advise;
use super::lifecycle::report_dropped;
use super::operator;
use super::serve::interruption;
use super::source::show_warnings;
use crate::cli::{Cluster, Dev, Source, Wait};
use crate::output;
use crate::target::{Target, mention_source};
use crate::wait::Waiter;

const GLANCE: Duration = Duration::from_millis(200);
/// A run is followed until it ends or the next save comes.
const FOLLOW: Wait = Wait { wait: true, wait_time: u64::MAX };

/// All that a save can change.
#[derive(PartialEq)]
struct Content {
    files: Result<Sources, String>,
    arguments: Vec<Option<String>>,
    bundles: Stamp,
}

impl Content {
    fn read(dev: &Dev, bundles: Stamp) -> Self {
        Self {
            files: Sources::read(&dev.dir).map_err(|error| error.to_string()),
            arguments: dev
                .arguments
                .parameter_files
                .iter()
                .map(|path| davit_repository::read_text(path).ok())
                .collect(),
            bundles,
        }
    }

    /// The package, with its bundles. From now on the folders that those came from are watched too.
    async fn package(&mut self, cluster: &Cluster, dev: &Dev, intake: &mut Intake) -> Result<Package> {
        let package = self.files.clone().map_err(anyhow::Error::msg)?.load()?;
        let whole = intake.complete(package, Some(&dev.dir)).await;
        self.bundles = intake.stamp();
        let found = Found { package: whole?, place: Place::Folder(dev.dir.clone()) };
        let Package { files, needs, .. } = Source::default().finder(cluster).resolve(found).await?;
        let mut package = davit_admin::dev_package(files)?;
        package.needs = needs;
        Ok(package)
    }

    /// The next content that is different and has stayed for a moment: a save may write several files.
    async fn next(&self, dev: &Dev) -> Self {
        let mut seen = None;
        loop {
            tokio::time::sleep(GLANCE).await;
            let now = Self::read(dev, self.bundles.renewed());
            if now != *self && seen.as_ref() == Some(&now) {
                return now;
            }
            seen = Some(now);
        }
    }
}

pub async fn run(cluster: &Cluster, dev: &Dev) -> Result<()> {
    let stop = interruption()?;
    if !dev.dir.is_dir() {
        bail!("{} is not a folder", dev.dir.display());
    }
    let mut deployed = None;
    tokio::select! {
        Err(error) = watch(cluster, dev, &mut deployed) => return Err(error),
        () = stop => {}
    }
    if let Some(address) = deployed {
        output::note(format_args!("\nThe instance stays. To remove it: davit uninstall {address}"));
    }
    Ok(())
}

async fn watch(
    cluster: &Cluster,
    dev: &Dev,
    deployed: &mut Option<String>,
) -> Result<std::convert::Infallible> {
    let client = cluster.client().await?;
    client.require_davit().await?;
    let (mut content, mut intake) = (Content::read(dev, Stamp::default()), dev.bundles.intake());
    loop {
        // A save cuts short the showing of a run, but never an installation.
        let package = content.package(cluster, dev, &mut intake).await;
        let begun = async {
            match package? {
                package if package.has_instances() => begin(cluster, &client, dev, package, deployed)
                    .await
                    .map(|begun| Started::Instance(begun.into())),
                package => begin_alone(&client, dev, &package).await.map(|()| Started::Alone(package.into())),
            }
        }
        .await;
        let show = async {
            let outcome = match begun {
                Ok(Started::Instance(begun)) => follow(*begun).await,
                Ok(Started::Alone(package)) => follow_alone(&client, &package).await,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                output::error(error);
            }
            output::note(format_args!("Watching {} for changes. Ctrl-C stops.", dev.dir.display()));
            std::future::pending().await
        };
        content = tokio::select! {
            next = content.next(dev) => next,
            never = show => never,
        };
        output::note("");
    }
}

enum Started {
    Instance(Box<Begun>),
    /// A package of cluster resources alone.
    Alone(Box<Package>),
}

struct Begun {
    target: Target,
    package: Package,
    goal: Goal,
    /// The runs that had ended before.
    past: Vec<davit_api::Run>,
}

async fn begin(
    cluster: &Cluster,
    client: &Client,
    dev: &Dev,
    package: Package,
    deployed: &mut Option<String>,
) -> Result<Begun> {
    show_warnings(&package);
    let name = dev.instance.clone().unwrap_or_else(|| format!("{}-dev", package.name));
    let namespace = cluster.namespace(client);
    davit_admin::await_reusable(client, &package).await?;

    let (target, goal, past) = match davit_admin::find_of(client, &package, &namespace, &name).await? {
        None => {
            let fields = dev.arguments.fields(&package)?;
            advise(&package, &fields);
            let (_, found, warnings) =
                davit_admin::create(client, &package, &namespace, &name, &fields).await?;
            warnings.iter().for_each(output::warning);
            output::result(format_args!("{} created at {}", found.owner.key, package.version));
            (cluster.target(client.clone(), found, false), Goal::Ready, Vec::new())
        }
        Some(found) => {
            let target = cluster.target(client.clone(), found, false);
            let (fields, past) =
                (dev.arguments.changes(&package, &target.found)?, target.snapshot().await?.runs);
            advise(&package, &fields);
            let (request, dropped, warnings) =
                davit_admin::redeploy(client, &target.found, &package, &fields).await?;
            report_dropped(&package, &dropped);
            warnings.iter().for_each(output::warning);
            output::result(format_args!("{} moves to {}", target.found.owner.key, package.version));
            mention_source(&target.found, "changed");
            let after = past.last().map_or(0, |run| run.spec.sequence);
            (target, Goal::Settled { request, after }, past)
        }
    };
    *deployed = Some(target.address.clone());
    davit_admin::prefer_dev_version(client, &package).await?;
    Ok(Begun { target, package, goal, past })
}

async fn follow(Begun { target, package, goal, past }: Begun) -> Result<()> {
    let outcome = Waiter::after(&target, FOLLOW, &past).until(goal).await;
    outcome.iter().flatten().for_each(output::outputs);
    if let Err(error) =
        davit_admin::remove_dev_versions(&target.client, &target.found.owner, &package.version).await
    {
        output::warning(format_args!("cannot remove the earlier versions: {error}"));
    }
    outcome.map(drop)
}

/// As [`begin`], for a package of cluster resources alone.
async fn begin_alone(client: &Client, dev: &Dev, package: &Package) -> Result<()> {
    show_warnings(package);
    davit_admin::await_reusable(client, package).await?;
    let (fields, _) = operator::changes(client, package, &dev.arguments).await?;
    operator::report(package, &davit_admin::install_with(client, package, &fields).await?);
    davit_admin::prefer_dev_version(client, package).await?;
    Ok(davit_admin::remove_dev_versions(client, &Owner::operator(&package.name), &package.version).await?)
}

async fn follow_alone(client: &Client, package: &Package) -> Result<()> {
    operator::await_ready(client, &package.name, Some(package.version.as_str()), FOLLOW.wait_time).await
}
