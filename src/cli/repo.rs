//! The commands for repositories and registries.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Bundles, Output, Source};

#[derive(Args)]
pub struct Search {
    /// A part of the name
    pub text: Option<String>,
    /// The repository's name or URL [default: the one in use]
    #[arg(long, value_name = "NAME")]
    pub repo: Option<String>,
    /// List every version, and not only the latest
    #[arg(short, long)]
    pub all_versions: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Subcommand)]
pub enum Repo {
    /// Add a repository
    #[command(after_help = "Example: davit repo add team https://packages.example.com")]
    Add {
        name: String,
        /// It starts with http://, https:// or file:
        url: String,
        /// Add it without reading its index
        #[arg(short = 'f', long)]
        skip_check: bool,
    },
    /// List the repositories; a star marks the one in use
    #[command(after_help = "Example: davit repo list")]
    List(Output),
    /// Remove a repository from the list
    #[command(visible_alias = "rm", after_help = "Example: davit repo remove team")]
    Remove { name: String },
    /// Use this repository unless --repo names another
    #[command(after_help = "Example: davit repo context team")]
    Context { name: String },
    /// Write index.yaml for the archives in a folder
    #[command(after_help = "Example: davit repo index dist --url https://packages.example.com -w")]
    Index(Index),
}

#[derive(Args)]
pub struct Index {
    pub dir: PathBuf,
    /// Where the folder is served [default: links are relative, which KUDO cannot follow]
    #[arg(long, conflicts_with = "url_repo")]
    pub url: Option<String>,
    /// Take --url from this repository
    #[arg(long, value_name = "NAME")]
    pub url_repo: Option<String>,
    /// Also list what the repository at this URL has
    #[arg(long, value_name = "URL", conflicts_with = "merge_repo")]
    pub merge: Option<String>,
    /// Take --merge from this repository
    #[arg(long, value_name = "NAME")]
    pub merge_repo: Option<String>,
    /// Replace index.yaml
    #[arg(short = 'w', long)]
    pub overwrite: bool,
}

#[derive(Args)]
pub struct Push {
    #[command(flatten)]
    pub source: Source,
    /// oci://HOST/PATH[:TAG]. A slash at its end adds the package's name [default tag: its version]
    pub target: String,
    /// Replace what the tag holds
    #[arg(short = 'w', long)]
    pub overwrite: bool,
    #[command(flatten)]
    pub bundles: Bundles,
}

#[derive(Args)]
pub struct Pull {
    #[command(flatten)]
    pub source: Source,
    /// The folder to write it in
    #[arg(short, long, default_value = ".", value_name = "DIR")]
    pub destination: PathBuf,
    /// Replace an archive of the same name
    #[arg(short = 'w', long)]
    pub overwrite: bool,
}
