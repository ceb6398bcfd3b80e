//! The three kind clusters that a measurement or a trial runs on.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use outrigger_demo::{
    Fleet, Options,
    tool::{self, DOCKER, HELM, KIND, KUBECTL},
};

use crate::cargo;

#[derive(Args)]
pub struct OnKind {
    /// Use this binary, in place of a fresh build
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Use the fleet that `demo up --kind` started in this folder, and leave it up
    #[arg(long, conflicts_with = "binary")]
    dir: Option<PathBuf>,
}

impl OnKind {
    pub fn run<T>(&self, release: bool, work: impl AsyncFnOnce(&Fleet) -> Result<T>) -> Result<T> {
        tool::require(&[DOCKER, KIND, KUBECTL, HELM])?;
        tokio::runtime::Runtime::new()?.block_on(async {
            if let Some(dir) = &self.dir {
                let fleet = Fleet::open(dir)?;
                ensure!(
                    !fleet.is_simulated(),
                    "the fleet in {} is simulated; start one with --kind",
                    dir.display()
                );
                return work(&fleet).await;
            }
            let binary = self.binary.clone().map_or_else(|| cargo::build_binary(release), Ok)?;
            let fleet = Fleet::up_in_temporary_dir(&Options { kind: true, image: None }, &binary).await?;
            fleet.run_then_down(work(&fleet)).await
        })
    }
}
