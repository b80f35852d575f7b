//! A sandbox that outlives the command that started it.
//!
//! [`up`] starts a detached process, the holder, and [`down`] stops it. All that they know of it
//! comes from locks in its folder, which the kernel releases when a process ends, so nothing is
//! stale after a crash or a reboot:
//!
//! - `holder.lock` is held while the holder lives, and `ready.lock` once it serves. These are POSIX
//!   record locks: the kernel names their owner, so no pid is stored and a reused one is never hit.
//! - The folder itself is locked by `up` and `down` while they change who runs in it.
//!
//! A process does not see its own record locks, and loses them by looking. So a holder must not call
//! `up` or `down` on its own folder.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, Pid, Signal, fcntl_getlk, kill_process, test_kill_process};
use tokio::time::sleep;

use crate::control_plane::KUBECONFIG;
use crate::folder::{self, POLL};
use crate::{Error, LogTail, group};

/// The file in the sandbox's folder that takes the holder's output.
pub const LOG: &str = "sandbox.log";
const HOLDER: &str = "holder.lock";
const READY: &str = "ready.lock";

/// How long the holder has to act on each signal.
const STOP_TIME: Duration = Duration::from_secs(10);
/// How long to wait for a dead holder to be reaped. In a container, nothing may ever do it.
const REAP_TIME: Duration = Duration::from_secs(2);

/// A sandbox that is serving.
#[derive(Clone, Debug)]
pub struct Started {
    pub kubeconfig: PathBuf,
    pub already_running: bool,
}

/// The folder of this user's sandbox: `davit/sandbox` under `$XDG_STATE_HOME` or `~/.local/state`.
pub fn default_dir() -> Result<PathBuf, Error> {
    Ok(folder::per_user("XDG_STATE_HOME", ".local/state")?.join("sandbox"))
}

/// The calling process's claim to a folder. It lasts until the process ends, even if this is
/// dropped, so that `down` can still find a holder that hangs on its way out.
#[derive(Debug)]
pub struct Holder {
    dir: PathBuf,
    ready: File,
}

impl Holder {
    /// Claims `dir`, which must be missing, empty or a sandbox's that nobody holds.
    pub fn claim(dir: &Path) -> Result<Self, Error> {
        let dir = folder::adopt(dir)?;
        let claim = folder::open(&dir.join(HOLDER))?;
        hold(&claim, &dir)?;
        std::mem::forget(claim);
        Ok(Self { ready: folder::open(&dir.join(READY))?, dir })
    }

    /// Lets [`up`] return. The sandbox counts as ready until this holder is dropped.
    pub fn ready(&self) -> Result<(), Error> {
        hold(&self.ready, &self.dir)
    }
}

/// Makes sure that a holder is ready in `dir`, running `command` if there is none.
///
/// The command must itself call [`Holder::claim`] on `dir`, then [`Holder::ready`]. Its output goes
/// to [`LOG`], so fetch the programs beforehand if the user is to see the progress.
pub async fn up(dir: &Path, command: Command) -> Result<Started, Error> {
    let (dir, gate) = loop {
        let dir = folder::adopt(dir)?;
        if let Some(gate) = enter(&dir).await? {
            break (folder::adopt(&dir)?, gate);
        }
    };
    let already_running = owner(&dir, HOLDER)?.is_some();
    let mut child = if already_running { None } else { Some(Detached::spawn(&dir, command)?) };

    let mut gate = Some(gate);
    while owner(&dir, READY)?.is_none() {
        let claimed = owner(&dir, HOLDER)?.is_some();
        if claimed {
            // Others can see the holder now, and `down` may stop one that is slow to start.
            drop(gate.take());
        }
        let status = match &mut child {
            Some(child) => child.status(),
            None => (!claimed).then(|| "before it was ready".to_owned()),
        };
        if let Some(status) = status {
            return Err(Error::Exited { program: "the sandbox", status, log: LogTail::read(&dir.join(LOG)) });
        }
        sleep(POLL).await;
    }
    Ok(Started { kubeconfig: dir.join(KUBECONFIG), already_running })
}

/// Stops the sandbox in `dir` and removes the folder. Returns whether one was running.
///
/// The holder gets SIGTERM, then SIGKILL. A folder with other contents is an error, and is left alone.
pub async fn down(dir: &Path) -> Result<bool, Error> {
    let _gate = loop {
        if !folder::is_sandbox(dir)? {
            return Ok(false);
        }
        if let Some(gate) = enter(dir).await? {
            break gate;
        }
    };
    let holder = owner(dir, HOLDER)?;
    for signal in [Signal::TERM, Signal::KILL] {
        let Some(pid) = owner(dir, HOLDER)? else { break };
        match kill_process(pid, signal) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(Error::io("stop the sandbox in", dir)(error)),
        }
        wait_while(STOP_TIME, || Ok(owner(dir, HOLDER)?.is_some())).await?;
    }
    if owner(dir, HOLDER)?.is_some() {
        return Err(Error::InUse { dir: dir.to_owned() });
    }
    drop(group::vacated(dir).await?);
    // Locks go a moment before their process does.
    wait_while(REAP_TIME, || Ok(holder.is_some_and(|pid| test_kill_process(pid).is_ok()))).await?;
    folder::remove(dir)?;
    Ok(holder.is_some())
}

async fn wait_while(limit: Duration, condition: impl Fn() -> Result<bool, Error>) -> Result<(), Error> {
    let started = Instant::now();
    while condition()? && started.elapsed() < limit {
        sleep(POLL).await;
    }
    Ok(())
}

/// Locks the folder itself. None if a `down` removed it while we waited.
async fn enter(dir: &Path) -> Result<Option<File>, Error> {
    let gate = match File::open(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        gate => gate.map_err(Error::io("open", dir))?,
    };
    folder::lock(&gate).await.map_err(Error::io("lock", dir))?;
    let locked = gate.metadata().map_err(Error::io("read", dir))?;
    Ok(dir.metadata().is_ok_and(|current| current.ino() == locked.ino()).then_some(gate))
}

fn hold(file: &File, dir: &Path) -> Result<(), Error> {
    match fcntl_lock(file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN | Errno::ACCESS) => Err(Error::InUse { dir: dir.to_owned() }),
        locked => locked.map_err(Error::io("lock", dir)),
    }
}

/// The process that holds the record lock `name`.
fn owner(dir: &Path, name: &str) -> Result<Option<Pid>, Error> {
    let path = dir.join(name);
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.map_err(Error::io("open", &path))?,
    };
    let lock = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)).map_err(Error::io("examine", &path))?;
    // A holder in another pid namespace has no pid that we could signal.
    lock.map(|lock| lock.pid.ok_or_else(|| Error::InUse { dir: dir.to_owned() })).transpose()
}

/// A child in a session of its own, which is left running on drop.
struct Detached(Option<Child>);

impl Detached {
    fn spawn(dir: &Path, mut command: Command) -> Result<Self, Error> {
        let path = dir.join(LOG);
        let log = folder::replace(&path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone().map_err(Error::io("open", &path))?).stderr(log);
        #[allow(unsafe_code, reason = "std has no stable way to start a child in a new session")]
        // SAFETY: the closure makes one async-signal-safe system call and does not allocate.
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
        let child = command.spawn().map_err(Error::io("run", Path::new(command.get_program())))?;
        Ok(Self(Some(child)))
    }

    /// How it ended, if it has.
    fn status(&mut self) -> Option<String> {
        match self.0.as_mut()?.try_wait() {
            Ok(status) => status.map(|status| status.to_string()),
            Err(error) => Some(error.to_string()),
        }
    }
}

impl Drop for Detached {
    /// A caller that lives on would otherwise be left with a zombie when the holder stops.
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}
