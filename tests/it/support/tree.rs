//! A folder of files for one test, in which Davit runs with no cluster.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{DAVIT, Ran, programs, run, scratch};

pub struct Tree(tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(scratch())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    /// With kubectl on PATH, and none of the user's settings for git or proxies.
    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut path = vec![programs().kubectl.parent().unwrap().to_owned()];
        path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
        let mut command = Command::new(program);
        command.args(line.split(' ')).current_dir(self.0.path()).env_clear();
        command.env("PATH", std::env::join_paths(path).unwrap()).env("HOME", self.0.path());
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("KUBECONFIG", "/dev/null/none")
            .env("KUDO_HOME", super::KUDO_HOME);
        command
    }

    pub fn davit(&self, line: &str) -> Ran {
        run(&mut self.command(DAVIT, line))
    }

    /// In the lab's namespace.
    pub fn davit_in(&self, lab: &super::Lab, line: &str) -> Ran {
        run(self.command(DAVIT, line).args(["-n", &lab.name]).env("KUBECONFIG", lab.kubeconfig()))
    }

    /// Copies a package to this folder.
    pub fn add(&self, path: &str, package: &super::Package) -> &Self {
        fs::create_dir_all(self.path(path)).unwrap();
        run(Command::new("cp").arg("-rT").arg(package.path()).arg(self.path(path))).ok();
        self
    }

    /// With no git or kubectl to be found.
    pub fn davit_alone(&self, line: &str) -> Ran {
        run(self.command(DAVIT, line).env("PATH", self.path("no-programs")))
    }
}
