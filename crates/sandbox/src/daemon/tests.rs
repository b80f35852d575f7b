use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{getpgid, getsid};

use super::*;
use crate::group::Group;

const HOLD_IN: &str = "DAVIT_SANDBOX_TEST_HOLD_IN";

/// The life-cycle test again, as the holder of `dir`.
fn holder(dir: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "daemon::tests::a_holder_is_started_once_and_leaves_nothing"]).env(HOLD_IN, dir);
    command
}

/// Holds one program, started by a thread that has ended. Gives up in time if the test has failed.
async fn hold_a_program(dir: &Path) {
    let holder = Holder::claim(dir).unwrap();
    let mut group = Group::new(dir).await.unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| group.spawn("sleep", Path::new("/bin/sleep"), &["120".into()]).unwrap());
    });
    assert_ne!(getpgid(Some(group.pids()[0])).unwrap(), getpgid(None).unwrap(), "Ctrl-C would reach it");
    holder.ready().unwrap();
    wait_while(Duration::from_secs(120), || group_lives(dir)).await.unwrap();
}

fn group_lives(dir: &Path) -> Result<bool, Error> {
    Ok(!folder::try_lock(&File::open(dir.join("programs.lock")).unwrap()).unwrap())
}

#[tokio::test]
async fn a_holder_is_started_once_and_leaves_nothing() {
    if let Some(dir) = std::env::var_os(HOLD_IN) {
        return hold_a_program(Path::new(&dir)).await;
    }
    let root = tempfile::tempdir().unwrap();
    let dir = &root.path().join("sandbox");

    let (first, second) = tokio::try_join!(up(dir, holder(dir)), up(dir, holder(dir))).unwrap();
    assert_ne!(first.already_running, second.already_running);
    assert_eq!(first.kubeconfig, dir.join("kubeconfig"));
    assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(matches!(Holder::claim(dir), Err(Error::InUse { .. })));
    assert!(group_lives(dir).unwrap());

    let pid = owner(dir, HOLDER).unwrap().unwrap();
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
    kill_process(pid, Signal::KILL).unwrap();
    wait_while(STOP_TIME, || Ok(group_lives(dir)? || test_kill_process(pid).is_ok())).await.unwrap();
    assert!(!group_lives(dir).unwrap(), "a program outlived its holder");

    assert!(!up(dir, holder(dir)).await.unwrap().already_running);
    let pid = owner(dir, HOLDER).unwrap().unwrap();
    assert!(down(dir).await.unwrap());
    assert_eq!(test_kill_process(pid), Err(Errno::SRCH));
    assert!(!dir.exists());
    assert!(!down(dir).await.unwrap());
}

#[tokio::test]
async fn a_holder_that_dies_is_reported_with_its_log() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "echo no luck >&2; exit 3"]);
    let error = up(dir.path(), command).await.unwrap_err().to_string();
    assert!(error.contains("exit status: 3") && error.ends_with("no luck"), "{error}");
    assert!(!down(dir.path()).await.unwrap());
    assert!(!dir.path().exists());
}

#[tokio::test]
async fn a_folder_with_other_files_is_left_alone() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path();
    fs::write(dir.join("kubeconfig"), "mine").unwrap();
    assert!(matches!(up(dir, Command::new("true")).await, Err(Error::NotASandbox { .. })));
    assert!(matches!(down(dir).await, Err(Error::NotASandbox { .. })));
    assert_eq!(fs::read_dir(dir).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(dir.join("kubeconfig")).unwrap(), "mine");
}
