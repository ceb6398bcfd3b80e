//! Running other programs: always with a deadline, and never leaving one behind.

use std::{
    env,
    ffi::OsStr,
    path::PathBuf,
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

/// Long enough for kind to pull its node image.
const DEADLINE: Duration = Duration::from_secs(900);

/// A program's name, and how to get it.
pub type Needed = (&'static str, &'static str);

pub const DOCKER: Needed = ("docker", "https://docs.docker.com/engine/install/");
pub const KIND: Needed = ("kind", "https://kind.sigs.k8s.io/docs/user/quick-start/#installation");
pub const KUBECTL: Needed = ("kubectl", "https://kubernetes.io/docs/tasks/tools/#kubectl");
pub const HELM: Needed = ("helm", "https://helm.sh/docs/intro/install/");
pub const GRPCURL: Needed = ("grpcurl", "https://github.com/fullstorydev/grpcurl#installation");
pub const KDIG: Needed = ("kdig", "the knot-dnsutils package (Debian, Ubuntu) or knot-utils (Fedora)");
pub const LDD: Needed = ("ldd", "your C library's tools, such as the libc-bin package");

/// Where a program is on `PATH`.
pub fn find((name, source): Needed) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|program| program.is_file());
    found.with_context(|| format!("{name} is not on PATH; get it from {source}"))
}

/// Names every one of `tools` that is not on `PATH`.
pub fn require(tools: &[Needed]) -> Result<()> {
    let missing: String = (tools.iter())
        .filter(|tool| find(**tool).is_err())
        .map(|(name, source)| format!("\n  {name}: get it from {source}"))
        .collect();
    ensure!(missing.is_empty(), "these programs are needed and are not on PATH:{missing}");
    Ok(())
}

#[must_use]
pub struct Tool {
    command: Command,
    input: String,
}

impl Tool {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { command: Command::new(program), input: String::new() }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Arguments separated by spaces, so not for paths.
    pub fn words(self, arguments: impl AsRef<str>) -> Self {
        self.args(arguments.as_ref().split_whitespace())
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn input(self, input: impl Into<String>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Its standard output, trimmed. A failure carries the command and what it printed.
    pub async fn run(self) -> Result<String> {
        let line = self.line();
        let output = self.output().await?;
        ensure!(output.status.success(), "`{line}` failed ({}): {}", output.status, printed(&output));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// What it printed, for a command that is meant to fail.
    pub async fn refused(self) -> Result<String> {
        let line = self.line();
        let output = self.output().await?;
        ensure!(!output.status.success(), "`{line}` should have failed, but printed: {}", printed(&output));
        Ok(printed(&output))
    }

    pub async fn output(mut self) -> Result<Output> {
        let line = self.line();
        // In its own group, Ctrl-C reaches it only through us, and so cannot break off a clean-up.
        self.command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().with_context(|| format!("could not start `{line}`"))?;
        let mut group = Group(child.id());
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program that stops reading says why in its exit status.
                let _ = stdin.write_all(self.input.as_bytes()).await;
            }
        };
        let Ok(((), output)) =
            timeout(DEADLINE, async { tokio::join!(feed, child.wait_with_output()) }).await
        else {
            bail!("`{line}` did not finish in {DEADLINE:?}");
        };
        group.0 = None;
        output.with_context(|| format!("could not read the output of `{line}`"))
    }

    fn line(&self) -> String {
        let command = self.command.as_std();
        let words = [command.get_program()].into_iter().chain(command.get_args());
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}

fn printed(output: &Output) -> String {
    let both = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    last_lines(both.concat().trim(), 40)
}

pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// Kills a program that is abandoned, with all that it started.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_missing_tools_are_named_each_with_its_source() {
        let message = require(&[("sh", "anywhere"), ("no-such-tool", "the shed")]).unwrap_err().to_string();
        assert!(message.ends_with("PATH:\n  no-such-tool: get it from the shed"), "{message}");
    }

    #[tokio::test]
    async fn a_failure_carries_what_the_program_printed() {
        let error = Tool::new("sh").args(["-c", "cat >&2; exit 3"]).input("no luck").run().await.unwrap_err();
        assert!(error.to_string().ends_with("(exit status: 3): no luck"), "{error}");
    }
}
