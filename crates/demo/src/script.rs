//! The commands `demo`, `demo up` and `demo down`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Fault, Fleet, Layout, Options, Summary, Timeline, progress,
    record::{Names, Record},
    start,
};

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

impl Fleet {
    /// Like [`Fleet::up`], in a new folder that goes when the fleet does.
    pub async fn up_in_temporary_dir(options: &Options, binary: &Path) -> Result<Self> {
        Self::up(options, binary, &temporary_dir()).await
    }

    /// Kind clusters with names and a Docker network of their own. Other fleets may come and go beside
    /// them, and a revived node still gets its address back.
    pub async fn up_apart(binary: &Path, dir: Option<&Path>) -> Result<Self> {
        let names = Names { network: Some(format!("outrigger-{:06x}", rand::random::<u32>() >> 8)) };
        let dir = dir.map_or_else(temporary_dir, Path::to_owned);
        Self::up_named(&Options { kind: true, image: None }, binary, &dir, names).await
    }
}

fn temporary_dir() -> PathBuf {
    env::temp_dir().join(format!("outrigger-demo-{:016x}", rand::random::<u64>()))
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

/// Runs `work`, but abandons it with an error on Ctrl-C, SIGTERM or a closed terminal. From the first
/// call on, those signals no longer end the process, so the caller gets to clean up.
pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        () = interruption()? => bail!("interrupted"),
        outcome = work => outcome,
    }
}

pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).context("could not listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
