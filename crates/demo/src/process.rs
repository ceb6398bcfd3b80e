//! Processes that outlive the command that started them.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::{Layout, layout, tool::last_lines, wait};

const PATIENCE: Duration = Duration::from_secs(20);

/// One named process of a fleet, running or not.
pub(crate) struct Process {
    pub name: String,
    pid_file: PathBuf,
    log: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Started {
    pid: i32,
    /// They name the fleet's folder, so a stranger that was given the same pid since does not have them.
    arguments: String,
}

impl Process {
    pub fn new(layout: &Layout, name: String) -> Self {
        let (pid_file, log) =
            (layout.data().join(format!("{name}.pid")), layout.logs().join(format!("{name}.log")));
        Self { name, pid_file, log }
    }

    pub async fn start(&self, binary: &Path, arguments: &[OsString]) -> Result<()> {
        if !self.log.exists() {
            layout::write(&self.log, "")?;
        }
        let log = fs::File::options().append(true).open(&self.log)?;
        let mut command = Command::new(binary);
        command.args(arguments).env_remove("OUTRIGGER_TOKEN").process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut child = command.spawn().with_context(|| format!("could not start {}", binary.display()))?;
        let started = Started {
            pid: child.id().context("it has no process id")?.cast_signed(),
            arguments: arguments.join(" ".as_ref()).to_string_lossy().into_owned(),
        };
        if let Err(error) = layout::write(&self.pid_file, serde_json::to_vec(&started)?) {
            child.kill().await?;
            return Err(error);
        }
        // Its command line shows a moment after the spawn returns. Until then we could not stop it, so
        // this wait has no point at which it can be cancelled.
        let deadline = std::time::Instant::now() + PATIENCE;
        while !self.is_running() && child.try_wait()?.is_none() && std::time::Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn pid(&self) -> Option<Pid> {
        let started: Started = serde_json::from_slice(&fs::read(&self.pid_file).ok()?).ok()?;
        let is_ours = started.pid > 1 && command_line(started.pid)?.trim_end().ends_with(&started.arguments);
        is_ours.then(|| Pid::from_raw(started.pid))
    }

    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    /// Whether it was started, and is gone.
    pub fn has_ended(&self) -> bool {
        self.pid_file.exists() && !self.is_running()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        let pid = self.pid().with_context(|| format!("{} is not running", self.name))?;
        kill(pid, signal).with_context(|| format!("could not send {signal} to {} (process {pid})", self.name))
    }

    /// Kills it if it runs, and returns once it is gone.
    pub async fn stop(&self) -> Result<()> {
        wait::until(&format!("{} to end", self.name), PATIENCE, async || {
            if self.is_running() {
                self.signal(Signal::SIGKILL)?;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            ensure!(!self.is_running(), "it still runs");
            Ok(())
        })
        .await
    }

    pub fn last_words(&self) -> String {
        last_lines(&fs::read_to_string(&self.log).unwrap_or_default(), 8)
    }
}

fn command_line(pid: i32) -> Option<String> {
    let bytes = if cfg!(target_os = "linux") {
        fs::read(format!("/proc/{pid}/cmdline")).ok()?
    } else {
        std::process::Command::new("ps")
            .args(["-ww", "-o", "command=", "-p", &pid.to_string()])
            .output()
            .ok()?
            .stdout
    };
    Some(String::from_utf8_lossy(&bytes).replace('\0', " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pid_that_has_passed_to_a_stranger_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout::new(dir.path()).unwrap();
        let (stranger, stale) =
            (Process::new(&layout, "stranger".into()), Process::new(&layout, "stale".into()));
        stranger.start(Path::new("sleep"), &["60".into()]).await.unwrap();
        let reused = Started { pid: stranger.pid().unwrap().as_raw(), arguments: "hub run".into() };
        layout::write(&stale.pid_file, serde_json::to_vec(&reused).unwrap()).unwrap();

        stale.stop().await.unwrap();
        assert!(stranger.is_running());
        stranger.stop().await.unwrap();
        assert!(stranger.has_ended());
    }
}
