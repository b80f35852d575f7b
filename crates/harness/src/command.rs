//! The programs that a test runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;

use crate::Fault;

/// Of a command's output, the end is kept.
const MAX_OUTPUT: u64 = 64 << 10;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Command {
    pub(crate) command: String,
    script: String,
    namespaced: bool,
    ignore_failure: bool,
    background: bool,
    skip_log_output: bool,
    /// In seconds. Below 0, there is no limit.
    timeout: i64,
}

/// Where commands run.
#[derive(Clone, Default)]
pub struct Shell {
    /// Beside the process's own.
    pub environment: BTreeMap<String, OsString>,
}

/// Dropping it ends the program, and all that it has started.
pub struct Running(tokio::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Once it has been waited for it has no id, which may be another's by then.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Command {
    pub(crate) fn plain(command: String) -> Self {
        Self { command, ..Self::default() }
    }

    pub(crate) fn kubectl(words: &str) -> Self {
        let words = words.strip_prefix("kubectl ").unwrap_or(words);
        Self { namespaced: true, ..Self::plain(format!("kubectl {words}")) }
    }

    fn title(&self) -> &str {
        let text = if self.script.is_empty() { &self.command } else { &self.script };
        text.trim().lines().next().unwrap_or_default()
    }

    /// A variable's value is one word, whatever it holds.
    fn words(&self, variable: impl Fn(&str) -> String) -> Result<Vec<String>, Fault> {
        if self.script.is_empty() == self.command.is_empty() {
            return Err("a command needs exactly one of command and script".into());
        } else if self.command.is_empty() && self.namespaced {
            return Err("a script cannot be namespaced; use $NAMESPACE in it".into());
        } else if self.command.is_empty() {
            return Ok(vec!["sh".into(), "-c".into(), self.script.clone()]);
        }
        let words = shlex::split(&self.command)
            .ok_or_else(|| format!("`{}` has a quote that is not closed", self.title()))?;
        let mut words: Vec<_> = words.iter().map(|word| expand(word, &variable)).collect();
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        let names_one =
            words[..end].iter().any(|word| word.starts_with("-n") || word.starts_with("--namespace"));
        if self.namespaced && !names_one {
            words.insert(end, format!("--namespace={}", variable("NAMESPACE")));
        }
        Ok(words)
    }
}

/// Replaces `$NAME` and `${NAME}`. `$$` is a dollar.
fn expand(word: &str, variable: impl Fn(&str) -> String) -> String {
    let (mut out, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        let bare = after
            .split_at(after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()));
        let (name, next) = after.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or(bare);
        out += before;
        out += &if name.is_empty() { "$".into() } else { variable(name) };
        rest = if name.is_empty() { next.strip_prefix('$').unwrap_or(next) } else { next };
    }
    out + rest
}

impl Shell {
    /// Adds the command and its output to the log. One that is to run in the background is returned.
    pub async fn run(
        &self,
        command: &Command,
        folder: &Path,
        limit: Duration,
        log: &mut String,
    ) -> Result<Option<Running>, Fault> {
        let variable = |name: &str| {
            let value = self.environment.get(name).cloned().or_else(|| std::env::var_os(name));
            value.unwrap_or_default().to_string_lossy().into_owned()
        };
        let (words, title) = (command.words(variable)?, command.title());
        let broken = |cause: std::io::Error| format!("cannot run `{title}`: {cause}");
        let (program, arguments) = words.split_first().ok_or("a command is empty")?;
        let mut output = tempfile::tempfile().map_err(broken)?;
        let mut process = tokio::process::Command::new(program);
        process
            .args(arguments)
            .current_dir(folder)
            .envs(&self.environment)
            .stdin(Stdio::null())
            .process_group(0);
        process.stdout(output.try_clone().map_err(broken)?).stderr(output.try_clone().map_err(broken)?);
        *log += &format!("$ {title}\n");
        let mut running = Running(process.spawn().map_err(broken)?);
        if command.background {
            return Ok(Some(running));
        }
        let limit = match command.timeout {
            0 => limit,
            seconds => u64::try_from(seconds).map_or(Duration::MAX, Duration::from_secs),
        };
        let ended = tokio::time::timeout(limit, running.0.wait()).await;
        drop(running);
        if !command.skip_log_output {
            let (start, mut bytes) =
                (output.metadata().map_err(broken)?.len().saturating_sub(MAX_OUTPUT), Vec::new());
            output
                .seek(SeekFrom::Start(start))
                .and_then(|_| output.take(MAX_OUTPUT).read_to_end(&mut bytes))
                .map_err(broken)?;
            log.extend(String::from_utf8_lossy(&bytes).lines().map(|line| format!("  {line}\n")));
        }
        match ended {
            Ok(Ok(status)) if status.success() || command.ignore_failure => Ok(None),
            Ok(Ok(status)) => Err(format!("`{title}` failed ({status})")),
            Ok(Err(cause)) => Err(broken(cause)),
            Err(_) => Err(format!("`{title}` did not end in {} s", limit.as_secs())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_split_before_its_variables_are_filled_in() {
        let words = |command: Command| command.words(|name| format!("<{name} x>")).unwrap();
        assert_eq!(
            words(Command::plain("a 'b c' $X.y ${Y}z $$Z $".into())),
            ["a", "b c", "<X x>.y", "<Y x>z", "$Z", "$"]
        );
        assert_eq!(
            words(Command::kubectl("exec p -- ls -n")),
            ["kubectl", "exec", "p", "--namespace=<NAMESPACE x>", "--", "ls", "-n"]
        );
        assert_eq!(words(Command::kubectl("kubectl get po -n a")), ["kubectl", "get", "po", "-n", "a"]);
    }
}
