//! The commands `demo`, `demo up` and `demo down`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{Fault, Fleet, Layout, Options, Summary, Timeline, progress, record::Record, start};

/// Starts a fleet, kills the region that serves its app, times the failover and cleans up.
pub async fn run(options: &Options) -> Result<Timeline> {
    let fleet = Fleet::up_in_temporary_dir(options, &own_binary()?).await?;
    fleet.run_then_down(show_failover(&fleet)).await
}

pub async fn up(options: &Options, dir: &Path) -> Result<Summary> {
    Ok(Fleet::up(options, &own_binary()?, dir).await?.summary())
}

pub async fn down(dir: &Path) -> Result<()> {
    let layout = Layout::new(dir)?;
    start::remove(&layout, &Record::load(&layout)?).await
}

async fn show_failover(fleet: &Fleet) -> Result<Timeline> {
    let web = fleet.web();
    let visit = async || {
        let (region, page) = fleet.visit(&web).await?;
        progress(format!("client: {} is {}, which answers {page:?}", web.hostname(), region.address));
        anyhow::Ok(region)
    };
    let active = visit().await?;
    progress(format!("killing region {}: its hub, its agent, its cluster and the source", active.name));
    let timeline = fleet.lose(active, Fault::Killed, &web).await?;
    visit().await?;
    Ok(timeline)
}

fn own_binary() -> Result<PathBuf> {
    env::current_exe().context("could not find the running binary")
}
