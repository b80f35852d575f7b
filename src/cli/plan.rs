//! `davit plan`.

use clap::{Args, Subcommand};

use super::{Instance, Output, Wait};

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
    /// List the runs, with what changed and how long each step took
    #[command(after_help = "Example: davit plan history --instance zk")]
    History {
        #[command(flatten)]
        instance: Instance,
        #[command(flatten)]
        output: Output,
    },
    /// List what the run under way has yet to create, adopt, change and delete
    #[command(after_help = "Example: davit plan preview --instance zk")]
    Preview(Instance),
    /// Run a plan from its start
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
    /// Cancel the run that is under way, or an operation
    #[command(
        after_help = "Examples:\n  davit plan cancel --instance db --wait\n  davit plan cancel --instance db --operation db-backup-3f9a1"
    )]
    Cancel(Control),
    /// Go on from the step that failed, or run a failed operation again
    #[command(
        after_help = "Examples:\n  davit plan retry --instance db --wait\n  davit plan retry --instance db --operation db-backup-3f9a1"
    )]
    Retry(Control),
    /// Approve a step that waits for it, or a destructive operation
    #[command(
        after_help = "Examples:\n  davit plan approve --instance db --wait\n  davit plan approve --instance db --operation db-restore-3f9a1"
    )]
    Approve(Control),
}

#[derive(Args)]
pub struct Control {
    #[command(flatten)]
    pub instance: Instance,
    /// The run, by name or number
    #[arg(long, value_name = "NAME", conflicts_with = "operation")]
    pub run: Option<String>,
    /// The operation, as NAME or KIND/NAME
    #[arg(long, value_name = "NAME")]
    pub operation: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
}
