//! Runs git or kubectl, with limits on its time and output.

use std::io;
use std::process::Stdio;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::{Cause, PATIENCE};

const MAX_COMPLAINT: u64 = 64 << 10;
const COMPLAINT_LINES: usize = 6;

/// Returns what it printed, which may be `room` bytes at most.
pub(super) async fn run(mut command: Command, title: &str, room: usize) -> Result<Vec<u8>, Cause> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|cause| {
        let program = command.as_std().get_program().display();
        match cause.kind() {
            io::ErrorKind::NotFound => format!("{title} needs {program}, which is not on PATH"),
            _ => format!("cannot start {program}: {cause}"),
        }
    })?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let work = async {
        let output = async {
            let (bytes, _) = head(stdout, room as u64 + 1).await?;
            if bytes.len() > room {
                Err(io::Error::other("it prints more than a package may hold"))
            } else {
                Ok(bytes)
            }
        };
        let complaint = async {
            let (bytes, rest) = head(stderr, MAX_COMPLAINT).await?;
            if let Some(mut rest) = rest {
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
            }
            Ok(bytes)
        };
        tokio::try_join!(output, complaint, child.wait())
    };
    match tokio::time::timeout(PATIENCE, work).await {
        Err(_) => Err(format!("{title} was not done after {} s", PATIENCE.as_secs())),
        Ok(Err(cause)) => Err(format!("{title} failed: {cause}")),
        Ok(Ok((output, _, status))) if status.success() => Ok(output),
        Ok(Ok((_, complaint, status))) => {
            let complaint = String::from_utf8_lossy(&complaint);
            let lines: Vec<_> = complaint.lines().filter(|line| !line.trim().is_empty()).collect();
            let last = &lines[lines.len().saturating_sub(COMPLAINT_LINES)..];
            Err(match last {
                [] => format!("{title} failed ({status})"),
                _ => format!("{title} failed:\n  {}", last.join("\n  ")),
            })
        }
    }
}

/// The start of a pipe, and the pipe.
async fn head<R: AsyncRead + Unpin>(mut pipe: Option<R>, limit: u64) -> io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, pipe))
}
