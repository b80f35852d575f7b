//! The command line.

mod flags;
mod instances;
mod migrate;
mod plan;
mod takeover;
mod webhook;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use flags::*;
pub use instances::*;
pub use migrate::*;
pub use plan::*;
pub use takeover::*;
pub use webhook::*;

/// Turns a folder of YAML into a Kubernetes operator.
#[derive(Parser)]
#[command(name = "davit", version, after_help = "To see it work, with no cluster of your own: davit demo")]
pub struct Cli {
    #[command(flatten)]
    pub cluster: Cluster,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a sandbox, install a package, change it, and show the plans run
    #[command(after_help = "With --context it runs on that cluster, in a namespace of its own.")]
    Demo,
    /// Run a local control plane with simulated pods
    #[command(subcommand)]
    Sandbox(Sandbox),
    /// Install Davit's CRDs and namespace
    #[command(after_help = "Example: davit init --crd-only")]
    Init {
        /// Install no controller; run one with `davit controller`
        #[arg(long)]
        crd_only: bool,
        /// Import KUDO's OperatorVersions from this namespace (repeatable), which makes its editors administrators
        #[arg(long = "kudo-namespace", value_name = "NAMESPACE")]
        kudo_namespaces: Vec<String>,
    },
    /// Run the controller in the foreground
    #[command(after_help = "DAVIT_LOG=debug logs every write.")]
    Controller(Controller),
    /// Install a package, and make an instance of it
    #[command(after_help = "Example: davit install ./zookeeper --instance zk -p NODE_COUNT=5 --wait")]
    Install(Install),
    /// Change the arguments of an instance, or of an operator's cluster resources
    #[command(
        after_help = "Examples:\n  davit update --instance zk -p NODE_COUNT=5 --wait\n  davit update --operator zookeeper -p monitoring=false"
    )]
    Update(Update),
    /// Install another version, and move an instance or the cluster resources to it
    #[command(
        after_help = "Examples:\n  davit upgrade ./zookeeper --instance zk --wait\n  davit upgrade ./zookeeper --skip-instance --dry-run"
    )]
    Upgrade(Upgrade),
    /// Delete an instance, or an operator that has none
    #[command(
        after_help = "Examples:\n  davit uninstall --instance zk --wait\n  davit uninstall --operator zookeeper"
    )]
    Uninstall(Uninstall),
    /// Run one of an instance's operations, and follow it
    #[command(
        after_help = "Examples:\n  davit run backup --instance db\n  davit run restore --instance db -p file=monday.sql.gz --approve"
    )]
    Run(Run),
    /// Put an instance's version and arguments back to the last that worked
    #[command(
        after_help = "Examples:\n  davit rollback --instance db --wait\n  davit rollback --instance db --to 3"
    )]
    Rollback(Rollback),
    /// Take over all of a cluster's KUDO instances, with no restart
    #[command(
        after_help = "Examples:\n  davit takeover kudo\n  davit takeover kudo --apply\n\n`davit release kudo` gives everything back."
    )]
    Takeover(Takeover),
    /// Hand what an instance or an operator adopted back to its earlier owner, or everything to KUDO
    #[command(
        after_help = "Examples:\n  davit release --instance db --wait\n  davit release --operator zookeeper --dry-run\n  davit release kudo"
    )]
    Release(Release),
    /// Give a generated parameter a new value
    #[command(after_help = "Example: davit rotate password --instance db --wait")]
    Rotate(Rotate),
    /// Hold an instance's plans and operations until it is resumed
    #[command(after_help = "Example: davit pause --instance db")]
    Pause(Instance),
    /// Let a paused instance go on
    #[command(after_help = "Example: davit resume --instance db")]
    Resume(Instance),
    /// Install a folder and deploy it, again on each save
    #[command(
        after_help = "Example: davit dev ./zookeeper -p NODE_COUNT=1\n\nCtrl-C stops watching, and leaves the instance."
    )]
    Dev(Dev),
    /// List instances, operations, schedules, operators, versions or runs
    #[command(after_help = "Example: davit get instances -A")]
    Get(Get),
    /// Show, start, cancel, retry or approve an instance's plans
    #[command(subcommand)]
    Plan(Plan),
    /// Print what a plan applies, without a cluster
    #[command(after_help = "Example: davit render ./zookeeper --instance zk -p NODE_COUNT=5")]
    Render(Render),
    /// Rewrite Instance manifests as typed ones, or back
    #[command(after_help = "A cut-over takes two steps, since a prune looks like any deletion:
  davit migrate --write --step 1 apps/   Annotate. Apply that, and wait for Released
  davit migrate --write apps/            Rewrite. Removing the Instance now deletes nothing

`davit migrate --live apps/` takes step 1 in the cluster, and waits. Nothing else needs a cluster.")]
    Migrate(Migrate),
    /// Work on a package
    #[command(subcommand)]
    Package(Package),
    /// Print Davit's version
    Version {
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args, Default)]
pub struct Controller {
    /// Serve only this operator (repeatable) [default: all]
    #[arg(long = "operator", value_name = "NAME")]
    pub operators: Vec<String>,
    /// Take the default packages' bundles from this folder, instead of the binary
    #[arg(long, value_name = "DIR")]
    pub bundle_from: Option<PathBuf>,
    /// Install no built-in package unasked
    #[arg(long)]
    pub no_default_packages: bool,
    #[command(flatten)]
    pub webhook: Webhook,
}

#[derive(Subcommand)]
pub enum Sandbox {
    /// Start it in the background with the controller running, and print its kubeconfig
    #[command(after_help = "Example: export KUBECONFIG=$(davit sandbox up)")]
    Up(SandboxDir),
    /// Stop it, and remove all that it holds
    Down(SandboxDir),
    /// Hold it in the foreground
    #[command(hide = true)]
    Serve(SandboxDir),
}

#[derive(Args)]
pub struct SandboxDir {
    /// The folder for its state [default: davit/sandbox in your state folder]
    #[arg(long)]
    pub dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Get {
    pub what: Listing,
    /// List in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Listing {
    #[value(alias = "instance")]
    Instances,
    #[value(alias = "operation")]
    Operations,
    #[value(alias = "schedule", alias = "planschedule", alias = "planschedules")]
    Schedules,
    #[value(alias = "operator")]
    Operators,
    #[value(alias = "operatorversion", alias = "versions")]
    Operatorversions,
    #[value(alias = "planexecution", alias = "pe")]
    Planexecutions,
    All,
}

#[derive(Args)]
pub struct Render {
    /// A folder, an archive, or the name of a built-in package
    pub package: PathBuf,
    /// The instance's name [default: <operator>-instance]
    #[arg(long)]
    pub instance: Option<String>,
    /// The plan
    #[arg(long, default_value = "deploy")]
    pub plan: String,
    /// Print the cluster resources instead; -p and -P are then the administrator's
    #[arg(long, conflicts_with_all = ["instance", "plan"])]
    pub cluster_resources: bool,
    /// As the templates wrote it, with nothing added or translated
    #[arg(long)]
    pub plain: bool,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub bundles: Bundles,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Subcommand)]
pub enum Package {
    /// Print the Operator and OperatorVersion that install a package, for Git
    #[command(after_help = "Example: davit package manifest ./zookeeper | kubectl apply -f -")]
    Manifest {
        /// A folder, an archive, or the name of a built-in package
        package: PathBuf,
        #[command(flatten)]
        bundles: Bundles,
        #[command(flatten)]
        output: Output,
    },
    /// Check a package, take its bundles in, and write it as an archive
    #[command(after_help = "Example: davit package create ./zookeeper -d dist")]
    Create(Create),
}

#[derive(Args)]
pub struct Create {
    /// A folder, an archive, or the name of a built-in package
    pub package: PathBuf,
    /// The folder to write it in
    #[arg(short, long, default_value = ".", value_name = "DIR")]
    pub destination: PathBuf,
    /// Replace an archive of the same name
    #[arg(short = 'w', long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub bundles: Bundles,
}
