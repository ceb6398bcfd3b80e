//! Changes to an agent's work or report.

use outrigger_model::session::{Delta, Dropped, Report, Work};
use outrigger_model::{AppId, InvalidName};

use super::InvalidMessage;
use crate::agent::{self, dropped::Probe};

impl From<&Delta<Work>> for agent::WorkDelta {
    fn from(Delta { changed, dropped }: &Delta<Work>) -> Self {
        Self { changed: Some(changed.into()), dropped: Some(write(dropped)) }
    }
}

impl From<&Delta<Report>> for agent::ReportDelta {
    fn from(Delta { changed, dropped }: &Delta<Report>) -> Self {
        Self { changed: Some(changed.into()), dropped: Some(write(dropped)) }
    }
}

impl TryFrom<agent::WorkDelta> for Delta<Work> {
    type Error = InvalidMessage;

    fn try_from(agent::WorkDelta { changed, dropped }: agent::WorkDelta) -> Result<Self, InvalidMessage> {
        let changed = changed.ok_or(InvalidMessage::Missing("the work"))?.try_into()?;
        Ok(Self { changed, dropped: read(dropped.unwrap_or_default())? })
    }
}

impl TryFrom<agent::ReportDelta> for Delta<Report> {
    type Error = InvalidMessage;

    fn try_from(agent::ReportDelta { changed, dropped }: agent::ReportDelta) -> Result<Self, InvalidMessage> {
        let changed = changed.ok_or(InvalidMessage::Missing("the report"))?.try_into()?;
        Ok(Self { changed, dropped: read(dropped.unwrap_or_default())? })
    }
}

fn write(Dropped { sites, probes, preflights, last_known_apps }: &Dropped) -> agent::Dropped {
    let names = |apps: &[AppId]| apps.iter().map(ToString::to_string).collect();
    let probes = probes.iter().map(|(app, cluster, digest)| Probe {
        app: app.to_string(),
        cluster: cluster.to_string(),
        digest: *digest,
    });
    agent::Dropped {
        sites: names(sites),
        probes: probes.collect(),
        preflights: names(preflights),
        last_known_apps: names(last_known_apps),
    }
}

fn read(
    agent::Dropped { sites, probes, preflights, last_known_apps }: agent::Dropped,
) -> Result<Dropped, InvalidName> {
    let apps = |names: Vec<String>| names.iter().map(|name| name.parse()).collect::<Result<_, _>>();
    let probes = probes.iter().map(|probe| Ok((probe.app.parse()?, probe.cluster.parse()?, probe.digest)));
    Ok(Dropped {
        sites: apps(sites)?,
        probes: probes.collect::<Result<_, _>>()?,
        preflights: apps(preflights)?,
        last_known_apps: apps(last_known_apps)?,
    })
}
