//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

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
    },
    /// Run the controller in the foreground
    #[command(after_help = "DAVIT_LOG=debug logs every write.")]
    Controller {
        /// Serve only this operator (repeatable) [default: all]
        #[arg(long = "operator", value_name = "NAME")]
        operators: Vec<String>,
    },
    /// Install a package, and make an instance of it
    #[command(after_help = "Example: davit install ./zookeeper --instance zk -p NODE_COUNT=5 --wait")]
    Install(Install),
    /// Change an instance's arguments
    #[command(after_help = "Example: davit update --instance zk -p NODE_COUNT=5 --wait")]
    Update(Update),
    /// Install a later version, and move an instance to it
    #[command(after_help = "Example: davit upgrade ./zookeeper --instance zk --wait")]
    Upgrade(Upgrade),
    /// Delete an instance, or an operator that has none
    #[command(
        after_help = "Examples:\n  davit uninstall --instance zk --wait\n  davit uninstall --operator zookeeper"
    )]
    Uninstall(Uninstall),
    /// List instances, operators, versions or runs
    #[command(after_help = "Example: davit get instances -A")]
    Get(Get),
    /// Show or start an instance's plans
    #[command(subcommand)]
    Plan(Plan),
    /// Print what a plan applies, without a cluster
    #[command(after_help = "Example: davit render ./zookeeper --instance zk -p NODE_COUNT=5")]
    Render(Render),
    /// Work on a package
    #[command(subcommand)]
    Package(Package),
    /// Print Davit's version
    Version {
        #[command(flatten)]
        output: Output,
    },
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
pub struct Install {
    /// A folder, or the name of a built-in package
    pub package: PathBuf,
    /// The instance's name [default: <operator>-instance]
    #[arg(long)]
    pub instance: Option<String>,
    /// Make no instance
    #[arg(long, conflicts_with_all = ["instance", "parameters", "parameter_files"])]
    pub skip_instance: bool,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Update {
    #[command(flatten)]
    pub instance: Instance,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Upgrade {
    /// A folder, or the name of a built-in package
    pub package: PathBuf,
    /// The instance's name
    #[arg(long)]
    pub instance: String,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Uninstall {
    /// The instance to delete
    #[arg(long, required_unless_present = "operator")]
    pub instance: Option<String>,
    /// The instance's operator; without --instance, the operator to remove
    #[arg(long)]
    pub operator: Option<String>,
    /// Remove only this version of the operator
    #[arg(long, requires = "operator", conflicts_with = "instance", value_name = "VERSION")]
    pub operator_version: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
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
    #[value(alias = "operator")]
    Operators,
    #[value(alias = "operatorversion", alias = "versions")]
    Operatorversions,
    #[value(alias = "planexecution", alias = "pe")]
    Planexecutions,
    All,
}

#[derive(Subcommand)]
pub enum Plan {
    /// Show the latest run as a tree, with each step's reason for waiting
    #[command(after_help = "Example: davit plan status --instance zk")]
    Status {
        #[command(flatten)]
        instance: Instance,
        #[command(flatten)]
        wait: Wait,
        #[command(flatten)]
        output: Output,
    },
    /// List the runs
    #[command(after_help = "Example: davit plan history --instance zk")]
    History {
        #[command(flatten)]
        instance: Instance,
        #[command(flatten)]
        output: Output,
    },
    /// Run a plan, or retry one that failed
    #[command(after_help = "Example: davit plan trigger --instance zk --name validation --wait")]
    Trigger {
        #[command(flatten)]
        instance: Instance,
        /// The plan
        #[arg(long)]
        name: String,
        #[command(flatten)]
        wait: Wait,
    },
}

#[derive(Args)]
pub struct Render {
    /// A folder, or the name of a built-in package
    pub package: PathBuf,
    /// The instance's name [default: <operator>-instance]
    #[arg(long)]
    pub instance: Option<String>,
    /// The plan
    #[arg(long, default_value = "deploy")]
    pub plan: String,
    /// As the templates wrote it, with nothing added or translated
    #[arg(long)]
    pub plain: bool,
    #[command(flatten)]
    pub arguments: Arguments,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Subcommand)]
pub enum Package {
    /// Print the Operator and OperatorVersion that install a package, for Git
    #[command(after_help = "Example: davit package manifest ./zookeeper | kubectl apply -f -")]
    Manifest {
        /// A folder, or the name of a built-in package
        package: PathBuf,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args, Clone)]
pub struct Instance {
    /// The instance's name
    #[arg(long)]
    pub instance: String,
    /// Its operator, if two have an instance of that name
    #[arg(long)]
    pub operator: Option<String>,
}

#[derive(Args, Default)]
pub struct Arguments {
    /// An argument (repeatable); wins over files
    #[arg(short = 'p', long = "parameter", value_name = "NAME=VALUE")]
    pub parameters: Vec<String>,
    /// A YAML map of arguments (repeatable); later files win
    #[arg(short = 'P', long = "parameter-file", value_name = "FILE")]
    pub parameter_files: Vec<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Wait {
    /// Show progress until it is done, and fail as soon as it does
    #[arg(long)]
    pub wait: bool,
    /// How long to wait
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    pub wait_time: u64,
}

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// The format of the result
    #[arg(short, long)]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}
