//! Programs that end with the tests, even if a static holds them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Becomes the program, and leaves a shell that kills it once its input is closed.
const GUARD: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL $$) & exec "$@""#;

/// Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Runs in the folder of its log, and adds to that log.
    pub fn start(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>], log: &Path) -> Self {
        let file = fs::File::options().create(true).append(true).open(log).unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", GUARD, "sh"]).arg(program).args(arguments).current_dir(log.parent().unwrap());
        let child = command.stdin(Stdio::piped()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.unwrap(), log: log.into() }
    }

    /// Its log, if it has stopped.
    pub fn failure(&mut self) -> Option<String> {
        self.child.try_wait().unwrap().map(|_| fs::read_to_string(&self.log).unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// An empty folder that stays until the next run.
pub fn folder(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kcp").join(name);
    let _ = fs::remove_dir_all(&path);
    fs::create_dir_all(&path).unwrap();
    path
}
