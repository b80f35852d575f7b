//! The flags of `takeover`.

use clap::{Args, ValueEnum};

use super::Output;

#[derive(Clone, Copy, ValueEnum)]
pub enum Predecessor {
    Kudo,
}

#[derive(Args)]
pub struct Takeover {
    /// Whom to take over from
    pub from: Predecessor,
    /// Do it. Without this, nothing is written
    #[arg(long)]
    pub apply: bool,
    /// Import the OperatorVersions of this namespace alone (repeatable) [default: each that has one in use]
    #[arg(long = "only-namespace", value_name = "NAMESPACE")]
    pub only_namespaces: Vec<String>,
    /// How long --apply waits for the controller
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    pub wait_time: u64,
    #[command(flatten)]
    pub output: Output,
}
