//! The flags of `init`.

use clap::Args;

use super::Output;

const IDLE: &str = "KUDO's flags that have no effect";

#[derive(Args)]
pub struct Init {
    /// Install no controller; run one with `davit controller`
    #[arg(long)]
    pub crd_only: bool,
    /// Import KUDO's OperatorVersions from this namespace (repeatable), which makes its editors administrators
    #[arg(long = "kudo-namespace", value_name = "NAMESPACE")]
    pub kudo_namespaces: Vec<String>,
    /// Only write the list of repositories, if there is none
    #[arg(short, long, conflicts_with_all = ["crd_only", "verify", "dry_run"])]
    pub client_only: bool,
    /// Print the objects, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Fail unless the CRDs are installed and up to date, and write nothing
    #[arg(long, conflicts_with = "dry_run")]
    pub verify: bool,
    #[command(flatten)]
    pub output: Output,
    /// It always brings the CRDs up to date
    #[arg(long, help_heading = IDLE)]
    pub upgrade: bool,
    /// It always waits until the CRDs are served
    #[arg(short, long, help_heading = IDLE)]
    pub wait: bool,
    #[arg(long, value_name = "SECONDS", help_heading = IDLE)]
    pub wait_timeout: Option<u64>,
    #[arg(long, help_heading = IDLE)]
    pub version: Option<String>,
    #[arg(short = 'i', long, value_name = "IMAGE", help_heading = IDLE)]
    pub kudo_image: Option<String>,
    #[arg(long, value_name = "POLICY", help_heading = IDLE)]
    pub kudo_image_pull_policy: Option<String>,
    #[arg(long, value_name = "NAME", help_heading = IDLE)]
    pub service_account: Option<String>,
    #[arg(long, help_heading = IDLE)]
    pub unsafe_self_signed_webhook_ca: bool,
}
