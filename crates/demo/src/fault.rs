//! Taking a whole region away, and giving it back.

use std::fmt;

use anyhow::Result;
use nix::sys::signal::Signal;
use serde::Serialize;

use crate::{Fleet, Region, kind, local};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// Everything in the region dies at once, as in a power cut.
    Killed,
    /// Everything stops where it is, and no connection is closed.
    Frozen,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Killed => "killed",
            Self::Frozen => "frozen",
        })
    }
}

impl Fleet {
    pub async fn inflict(&self, fault: Fault, region: &Region) -> Result<()> {
        match fault {
            Fault::Killed => self.kill(region).await,
            Fault::Frozen => self.freeze(region).await,
        }
    }

    pub async fn heal(&self, fault: Fault, region: &Region) -> Result<()> {
        match fault {
            Fault::Killed => self.revive(region).await,
            Fault::Frozen => self.thaw(region).await,
        }
    }

    pub async fn kill(&self, region: &Region) -> Result<()> {
        self.signal(region, Signal::SIGKILL, "kill").await
    }

    pub async fn freeze(&self, region: &Region) -> Result<()> {
        self.signal(region, Signal::SIGSTOP, "pause").await
    }

    pub async fn thaw(&self, region: &Region) -> Result<()> {
        self.signal(region, Signal::SIGCONT, "unpause").await
    }

    /// Starts a killed region again from its disks. Returns before it is serving.
    pub async fn revive(&self, region: &Region) -> Result<()> {
        match self.is_simulated() {
            true => local::revive(&self.layout, &self.record.binary, region).await,
            false => kind::revive(region).await,
        }
    }

    async fn signal(&self, region: &Region, signal: Signal, docker_command: &str) -> Result<()> {
        match self.is_simulated() {
            true => local::signal(&self.layout, region, signal),
            false => kind::docker(docker_command, &region.node()).run().await.map(drop),
        }
    }
}
