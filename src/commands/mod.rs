//! One function for each command.

mod demo;
mod get;
mod lifecycle;
mod offline;
mod plan;
mod serve;

use std::path::Path;

use anyhow::{Result, bail};
use davit_admin::{Fields, Found, Selector};
use davit_cluster::{Client, Connection};
use davit_package::Package;
use serde_json::json;

use crate::cli::{self, Cli, Command};
use crate::output;

/// The CLI writes users' specs for them, and so is not the controller's field manager.
const FIELD_MANAGER: &str = "davit-cli";

pub async fn run(Cli { cluster, command }: Cli) -> Result<()> {
    match command {
        Command::Demo => demo::run(&cluster).await,
        Command::Sandbox(command) => serve::sandbox(command).await,
        Command::Init { crd_only } => init(&cluster, crd_only).await,
        Command::Controller { operators } => serve::controller(&cluster, operators).await,
        Command::Install(arguments) => lifecycle::install(&cluster, arguments).await,
        Command::Update(arguments) => lifecycle::update(&cluster, arguments).await,
        Command::Upgrade(arguments) => lifecycle::upgrade(&cluster, arguments).await,
        Command::Uninstall(arguments) => lifecycle::uninstall(&cluster, arguments).await,
        Command::Get(arguments) => get::run(&cluster, &arguments).await,
        Command::Plan(command) => plan::run(&cluster, command).await,
        Command::Render(arguments) => offline::render(&cluster, &arguments),
        Command::Package(cli::Package::Manifest { package, output }) => offline::manifest(&package, output),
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

async fn init(cluster: &cli::Cluster, crd_only: bool) -> Result<()> {
    if !crd_only {
        bail!(
            "this release has no in-cluster controller; run `davit init --crd-only`, then `davit controller`"
        );
    }
    for key in davit_admin::init(&cluster.client().await?).await? {
        output::result(format_args!("{key} applied"));
    }
    Ok(())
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

    async fn find(&self, instance: cli::Instance) -> Result<(Client, Found)> {
        let client = self.client().await?;
        let selector = Selector {
            namespace: self.namespace(&client),
            name: instance.instance,
            operator: instance.operator,
        };
        let found = davit_admin::find(&client, &selector).await?;
        Ok((client, found))
    }
}

impl cli::Arguments {
    fn fields(&self, package: &Package) -> Result<Fields> {
        let mut fields = Fields::new();
        for path in &self.parameter_files {
            let source = davit_repository::read_text(path)?;
            let warnings = package.read_argument_file(&path.to_string_lossy(), &source, &mut fields)?;
            warnings.iter().for_each(|warning| output::warning(warning.headline()));
        }
        for pair in &self.parameters {
            let Some((name, text)) = pair.split_once('=').filter(|(name, _)| !name.is_empty()) else {
                bail!("-p {pair} must have the form NAME=VALUE");
            };
            let parameter = package.find_parameter(name)?;
            fields.insert(parameter.field.clone(), parameter.parse(text)?);
        }
        Ok(fields)
    }
}

/// Loads a package, and shows what is doubtful in it.
fn open(source: &Path) -> Result<Package> {
    let package = davit_repository::open(source)?;
    package.warnings.iter().for_each(|warning| output::warning(warning.headline()));
    Ok(package)
}

fn instance_name(given: Option<&str>, package: &Package) -> String {
    given.map_or_else(|| format!("{}-instance", package.name), Into::into)
}
