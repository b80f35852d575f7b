//! `davit migrate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Migrate {
    /// Files, folders, or - for standard input
    #[arg(value_name = "FILE|DIR|-", required_unless_present = "live")]
    pub paths: Vec<PathBuf>,
    /// Write the files instead of printing a diff; for -, print the new text
    #[arg(long)]
    pub write: bool,
    /// The step of the cut-over: 1 annotates each instance, 2 rewrites it
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=2))]
    pub step: u8,
    /// Go from typed manifests back to Instances
    #[arg(long)]
    pub reverse: bool,
    /// The kind of Instance to go back to [default: the one that each came from]
    #[arg(long, requires = "reverse")]
    pub form: Option<InstanceForm>,
    /// A folder, an archive, or the name of a built-in package (repeatable) [default: the OperatorVersions among the
    /// files, then the built-in packages]
    #[arg(long = "package", value_name = "PKG")]
    pub packages: Vec<PathBuf>,
    /// Take step 1 in the cluster, for the instances in the files or those that --instance, -n or -A choose
    #[arg(long, conflicts_with_all = ["write", "step", "form", "packages"])]
    pub live: bool,
    /// With --live: this instance (repeatable)
    #[arg(long = "instance", value_name = "NAME", requires = "live", conflicts_with = "paths")]
    pub instances: Vec<String>,
    /// With --live: in all namespaces
    #[arg(short = 'A', long, requires = "live", conflicts_with = "paths")]
    pub all_namespaces: bool,
    /// With --live: how long to wait until all are released
    #[arg(long, default_value_t = 300, value_name = "SECONDS", requires = "live")]
    pub wait_time: u32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum InstanceForm {
    /// davit.dev/v1
    Davit,
    /// kudo.dev/v1beta1
    Kudo,
}
