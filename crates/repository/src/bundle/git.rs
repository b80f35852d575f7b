//! One commit of a repository, fetched by the `git` program so that the user's credentials and mirrors apply.

use std::ffi::OsStr;
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;

use super::{Cause, program, unreachable};

const PROTOCOLS: &str = "https:http:ssh:git:file";
/// Set for a hook, these would turn our commands on the user's own repository.
const LOCATIONS: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];
/// No hook runs, nothing stays in the background, and a server that falls silent is given up.
const SETTINGS: [&str; 7] = [
    "core.autocrlf=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
    "maintenance.auto=false",
];

/// Git, or a program that runs it, such that it asks nothing and no URL names a command.
pub(super) fn unattended(program: &str) -> Command {
    let mut command = Command::new(program);
    for name in LOCATIONS {
        command.env_remove(name);
    }
    // The user's own list may be narrower.
    let own = std::env::var("GIT_ALLOW_PROTOCOL").unwrap_or_else(|_| PROTOCOLS.into());
    let allowed: Vec<_> =
        PROTOCOLS.split(':').filter(|name| own.split(':').any(|its| its == *name)).collect();
    command.env("GIT_ALLOW_PROTOCOL", allowed.join(":")).envs([
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("GCM_INTERACTIVE", "never"),
        ("SSH_ASKPASS", "false"),
        ("SSH_ASKPASS_REQUIRE", "force"),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
    ]);
    command
}

async fn git(dir: &Path, verb: &str, arguments: &[impl AsRef<OsStr>]) -> Result<String, Cause> {
    let mut command = unattended("git");
    command
        .current_dir(dir)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .arg(verb)
        .args(arguments);
    let output = program::run(command, &format!("`git {verb}`"), 1 << 20).await?;
    Ok(String::from_utf8_lossy(&output).trim().into())
}

/// Git's own rules, by which a tag cannot be read as a refspec or a revision.
fn is_tag(tag: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    let is_barred = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
    !(tag.starts_with('-')
        || tag.ends_with('.')
        || tag.contains("..")
        || tag.contains("@{")
        || tag.contains(is_barred))
        && tag.split('/').all(is_part)
}

/// `home` is what a relative path to a repository starts from.
pub(super) async fn check_out(
    url: &str,
    tag: Option<&str>,
    commit: Option<&str>,
    home: Option<&Path>,
) -> Result<TempDir, Cause> {
    let is_helper = url.split_once("::").is_some_and(|(name, _)| !name.contains(['/', '[']));
    if url.starts_with('-') || url.contains(char::is_control) || is_helper {
        return Err("git must be a repository's URL (https, http, ssh, git or file) or path".into());
    }
    let wanted = match tag {
        Some(tag) if !is_tag(tag) => return Err(format!("{tag:?} cannot be the name of a tag")),
        Some(tag) => format!("refs/tags/{tag}"),
        None => commit.unwrap_or_default().into(),
    };
    let local = home.filter(|_| !url.contains(':')).and_then(|home| std::path::absolute(home.join(url)).ok());
    let url = local.as_ref().map_or(OsStr::new(url), |path| path.as_os_str());

    let checkout = tempfile::tempdir().map_err(|cause| format!("cannot make a temporary folder: {cause}"))?;
    let dir = checkout.path();
    let mut init = vec!["--quiet", "--template="];
    init.extend(commit.filter(|commit| commit.len() == 64).map(|_| "--object-format=sha256"));
    git(dir, "init", &init).await?;
    let options = ["--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--"].map(OsStr::new);
    git(dir, "fetch", &[&options[..], &[url, OsStr::new(&wanted)]].concat()).await.map_err(unreachable)?;
    let found = git(dir, "rev-parse", &["--verify", "FETCH_HEAD^{commit}"]).await?;
    if let Some(commit) = commit.filter(|commit| *commit != found) {
        return Err(format!("{} is commit {found}, and {commit} is pinned", tag.unwrap_or("it")));
    }
    git(dir, "checkout", &["--quiet", "--detach", &found]).await?;
    Ok(checkout)
}
