//! The earlier release that upgrades are tried from.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use outrigger_demo::{Fleet, progress, tool::Tool};

use crate::cargo;

/// The last whose hubs read stored format 2 at most.
const COMMIT: &str = "88efc9e82e052024396f714d58872cb16dea4ba6";

/// With that release's own binary, image and chart.
pub async fn start_fleet(dir: &Path) -> Result<Fleet> {
    let (workspace, pinned) = (cargo::workspace(), cargo::workspace().join("target/pinned"));
    let (source, archive) = (pinned.join(COMMIT), pinned.join("source.tar"));
    fs::create_dir_all(&source)?;
    let git = Tool::new("git").arg("-C").arg(workspace).args(["archive", COMMIT, "--output"]).arg(&archive);
    git.run().await.context("this needs the project's git history")?;
    Tool::new("tar").arg("-xf").arg(archive).arg("-C").arg(&source).run().await?;
    let binary = cargo::build_in(&source, &pinned.join("target"), "--workspace --bin outrigger")?;
    progress(format!("starting a fleet of {}", &COMMIT[..7]));
    Tool::new(binary).words("demo up --kind --dir").arg(dir).run().await?;
    Fleet::open(dir)
}
