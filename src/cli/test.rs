//! The flags of `test`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Test {
    /// Packages, or folders of test cases [default: those of the TestSuite, else the package here]
    pub dirs: Vec<PathBuf>,
    /// A file with a TestSuite [default: davit-test.yaml, kuttl-test.yaml or kudo-test.yaml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Run only the case of this name
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,
    /// First install the CRDs in this folder
    #[arg(long, value_name = "DIR")]
    pub crd_dir: Option<PathBuf>,
    /// Then apply the manifests in this folder (repeatable)
    #[arg(long = "manifest-dir", value_name = "DIR", value_delimiter = ',')]
    pub manifest_dirs: Vec<PathBuf>,
    /// Use a sandbox, which is the default without --context and --kubeconfig
    #[arg(long)]
    pub start_control_plane: bool,
    /// On a given cluster, install the CRDs and run a controller for the time of the tests
    #[arg(long, visible_alias = "start-controller")]
    pub start_kudo: bool,
    /// The time for each step [default: 30]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u64>,
    /// How many cases run at once [default: 8]
    #[arg(long, value_name = "COUNT")]
    pub parallel: Option<usize>,
    /// Write a report: JUnit's XML, or JSON
    #[arg(long, ignore_case = true, value_name = "FORMAT")]
    pub report: Option<Report>,
    /// The folder for the report [default: .]
    #[arg(long, value_name = "DIR")]
    pub artifacts_dir: Option<PathBuf>,
    /// Leave what the tests have made. A sandbox stays until Ctrl-C
    #[arg(long)]
    pub skip_delete: bool,
    /// Keep the sandbox until Ctrl-C
    #[arg(long)]
    pub skip_cluster_delete: bool,
    #[command(flatten)]
    pub bundles: super::Bundles,
    #[arg(long, hide = true)]
    pub start_kind: bool,
    #[arg(long, hide = true)]
    pub kind_config: Option<String>,
    #[arg(long, hide = true)]
    pub kind_context: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Report {
    #[value(alias = "junit")]
    Xml,
    Json,
}
