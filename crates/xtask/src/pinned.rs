//! The earlier release that upgrades are tried from.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use outrigger_demo::{Fleet, progress, tool::Tool};

use crate::cargo;

/// Release 0.1.0.
const COMMIT: &str = "85fc4c1a94bee7666190f2e05a9b14934b1ed857";

/// With that release's own binary, image and chart. The binary is built unless it is given.
pub async fn start_fleet(dir: &Path, given_binary: Option<&Path>) -> Result<Fleet> {
    let binary = match given_binary {
        Some(binary) => binary.to_owned(),
        None => build().await?,
    };
    progress(format!("starting a fleet of {}", binary.display()));
    Tool::new(binary).words("demo up --kind --dir").arg(dir).run().await?;
    Fleet::open(dir)
}

async fn build() -> Result<PathBuf> {
    let pinned = cargo::workspace().join("target/pinned");
    let source = pinned.join(COMMIT);
    let archive = pinned.join("source.tar");
    fs::create_dir_all(&source)?;
    let git = Tool::new("git").arg("-C").arg(cargo::workspace()).args(["archive", COMMIT, "--output"]);
    git.arg(&archive).run().await.context("this needs the project's git history")?;
    Tool::new("tar").arg("-xf").arg(archive).arg("-C").arg(&source).run().await?;
    cargo::build_in(&source, &pinned.join("target"), "--workspace --bin outrigger")
}
