//! Calling cargo from inside `cargo run`.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().take(3).last().unwrap_or(Path::new(".")).to_owned()
}

fn command(arguments: &str) -> Command {
    eprintln!("$ cargo {arguments}");
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments.split(' ')).current_dir(workspace());
    // These describe xtask. Some build scripts watch them, and would rebuild whenever they come or go.
    let is_about_xtask = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_about_xtask)) {
        command.env_remove(name);
    }
    command
}

pub fn run(arguments: &str) -> Result<()> {
    let status = command(arguments).status().context("could not start cargo")?;
    ensure!(status.success(), "`cargo {arguments}` failed");
    Ok(())
}

/// Builds `outrigger`, and tells where cargo put it.
pub fn build_binary(release: bool) -> Result<PathBuf> {
    build_with(if release { "--profile release" } else { "--profile dev" })
}

pub fn build_with(flags: &str) -> Result<PathBuf> {
    build(flags, |command| command)
}

/// From another checkout.
pub fn build_in(source: &Path, target: &Path, flags: &str) -> Result<PathBuf> {
    build(flags, |command| command.current_dir(source).env("CARGO_TARGET_DIR", target))
}

fn build(flags: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<PathBuf> {
    let arguments = format!("build --locked {flags} --message-format json-render-diagnostics");
    let output = adjust(&mut command(&arguments))
        .stderr(Stdio::inherit())
        .output()
        .context("could not start cargo")?;
    ensure!(output.status.success(), "`cargo {arguments}` failed");
    let mut messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map_while(Result::ok);
    let binary = messages.find_map(|message| {
        message["executable"].as_str().filter(|_| message["target"]["name"] == "outrigger").map(PathBuf::from)
    });
    binary.context("cargo reported no outrigger binary")
}
