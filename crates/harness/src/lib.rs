//! Runs tests in kuttl's layout: a folder for each case, with numbered steps that apply objects, run commands and
//! say what must then be so.

mod case;
mod command;
mod config;
mod manifests;
mod report;
mod run;
mod subset;

pub use case::Case;
pub use command::{Command, Running, Shell};
pub use config::Config;
pub use report::{Outcome, json, junit};
pub use run::Runner;

/// A message that names the file or the object, and the cause.
pub type Fault = String;
