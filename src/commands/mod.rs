//! One function for each command.

mod arguments;
mod control;
mod demo;
mod dev;
mod dry_run;
mod get;
mod lifecycle;
mod migrate;
mod offline;
mod operation;
mod operator;
mod plan;
mod release;
mod serve;
mod takeover;

use std::path::Path;

use anyhow::{Result, bail};
use davit_admin::{Found, Selector};
use davit_cluster::{Client, Connection};
use davit_package::Package;
use davit_repository::Intake;
use serde_json::json;

use crate::cli::{self, Cli, Command};
use crate::output::{self, shell_word};
use crate::target::Target;

/// The CLI writes users' specs for them, and so is not the controller's field manager.
const FIELD_MANAGER: &str = "davit-cli";

pub async fn run(Cli { cluster, command }: Cli) -> Result<()> {
    match command {
        Command::Demo => demo::run(&cluster).await,
        Command::Sandbox(command) => serve::sandbox(command).await,
        Command::Init { crd_only, kudo_namespaces } => init(&cluster, crd_only, &kudo_namespaces).await,
        Command::Controller(arguments) => serve::controller(&cluster, arguments).await,
        Command::Install(arguments) => lifecycle::install(&cluster, arguments).await,
        Command::Update(arguments) => lifecycle::update(&cluster, arguments).await,
        Command::Upgrade(arguments) => lifecycle::upgrade(&cluster, arguments).await,
        Command::Uninstall(arguments) => lifecycle::uninstall(&cluster, arguments).await,
        Command::Run(arguments) => operation::run(&cluster, arguments).await,
        Command::Rollback(arguments) => lifecycle::rollback(&cluster, arguments).await,
        Command::Takeover(arguments) => takeover::run(&cluster, arguments).await,
        Command::Release(arguments) => release::run(&cluster, arguments).await,
        Command::Rotate(arguments) => control::rotate(&cluster, arguments).await,
        Command::Pause(instance) => control::pause(&cluster, instance, true).await,
        Command::Resume(instance) => control::pause(&cluster, instance, false).await,
        Command::Dev(arguments) => dev::run(&cluster, &arguments).await,
        Command::Get(arguments) => get::run(&cluster, &arguments).await,
        Command::Plan(command) => plan::run(&cluster, command).await,
        Command::Migrate(arguments) => migrate::run(&cluster, &arguments).await,
        Command::Render(arguments) => offline::render(&cluster, &arguments).await,
        Command::Package(cli::Package::Manifest { package, bundles, output }) => {
            offline::manifest(&package, &bundles, output).await
        }
        Command::Package(cli::Package::Create(arguments)) => offline::create(&arguments).await,
        Command::Version { output } => {
            let version = env!("CARGO_PKG_VERSION");
            match output.output {
                Some(format) => output::data(format, &json!({"version": version})),
                None => output::result(format_args!("davit {version}")),
            }
            Ok(())
        }
    }
}

async fn init(cluster: &cli::Cluster, crd_only: bool, kudo_namespaces: &[String]) -> Result<()> {
    if !crd_only {
        bail!(
            "this release has no in-cluster controller; run `davit init --crd-only`, then `davit controller`"
        );
    }
    davit_admin::takeover::check_namespaces(kudo_namespaces)?;
    let client = cluster.client().await?;
    for key in davit_admin::init(&client).await? {
        output::result(format_args!("{key} applied"));
    }
    takeover::init(&client, kudo_namespaces).await
}

impl cli::Cluster {
    async fn connect(&self, field_manager: &'static str) -> Result<Client> {
        let connection = Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        Ok(Client::connect(&connection, field_manager).await?)
    }

    async fn client(&self) -> Result<Client> {
        self.connect(FIELD_MANAGER).await
    }

    fn namespace(&self, client: &Client) -> String {
        let named = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        named.unwrap_or(client.default_namespace()).into()
    }

    async fn find(&self, instance: cli::Instance) -> Result<Target> {
        let client = self.client().await?;
        let selector = Selector {
            namespace: self.namespace(&client),
            name: instance.instance,
            operator: instance.operator.clone(),
        };
        let found = davit_admin::find(&client, &selector).await?;
        Ok(self.target(client, found, instance.operator.is_some()))
    }

    fn target(&self, client: Client, found: Found, name_operator: bool) -> Target {
        let key = &found.owner.key;
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.to_string_lossy());
        let flags = [
            ("--instance", Some(key.name.as_str())),
            ("--operator", name_operator.then_some(found.owner.operator.as_str())),
            ("-n", self.namespace.as_deref().filter(|namespace| *namespace == key.namespace)),
            ("--context", self.context.as_deref()),
            ("--kubeconfig", kubeconfig.as_deref()),
        ];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(value?))));
        Target { address: flags.collect::<Vec<_>>().join(" "), client, found }
    }
}

/// Loads a package, and shows what is doubtful in it.
fn open(source: &Path) -> Result<Package> {
    let package = davit_repository::open(source)?;
    package.warnings.iter().for_each(|warning| output::warning(warning.headline()));
    Ok(package)
}

/// As [`open`], with its bundles, which may take a download.
async fn open_with_bundles(source: &Path, bundles: &cli::Bundles) -> Result<Package> {
    let package = bundles.intake().open(source).await?;
    package.warnings.iter().for_each(|warning| output::warning(warning.headline()));
    if bundles.bundle_from.is_some() && package.cluster.iter().all(|cluster| cluster.bundles().count() == 0) {
        output::warning(format_args!("--bundle-from is not used, as {} has no bundle", package.name));
    }
    Ok(package)
}

impl cli::Bundles {
    fn intake(&self) -> Intake {
        let announce = |source: &str| output::note(format_args!("Fetching {source}"));
        Intake::new(self.bundle_from.clone(), self.allow_empty_bundle, announce)
    }
}

fn instance_name(given: Option<&str>, package: &Package) -> String {
    given.map_or_else(|| format!("{}-instance", package.name), Into::into)
}
