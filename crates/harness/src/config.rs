//! A TestSuite: the settings that a file holds in place of flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::{Command, Fault, manifests};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    pub test_dirs: Vec<PathBuf>,
    pub crd_dir: Option<PathBuf>,
    pub manifest_dirs: Vec<PathBuf>,
    pub commands: Vec<Command>,
    pub start_control_plane: bool,
    #[serde(rename = "startKUDO")]
    pub start_kudo: bool,
    pub skip_delete: bool,
    pub skip_cluster_delete: bool,
    /// For each step, in seconds.
    pub timeout: Option<u64>,
    pub parallel: Option<usize>,
    pub namespace: Option<String>,
    pub artifacts_dir: Option<PathBuf>,
    pub report_format: Option<String>,
    pub report_name: Option<String>,
    /// The keys that have no effect here.
    #[serde(flatten)]
    pub unused: BTreeMap<String, Value>,
}

impl Config {
    pub const FILES: [&str; 3] = ["davit-test.yaml", "kuttl-test.yaml", "kudo-test.yaml"];

    pub fn read(path: &Path) -> Result<Self, Fault> {
        let suite = manifests::read(path)?.iter().find_map(|manifest| manifest.own("TestSuite"));
        suite.unwrap_or_else(|| Err(format!("{} has no TestSuite", path.display())))
    }
}
