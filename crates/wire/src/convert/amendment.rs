//! Changes to an agent's work or report.

use outrigger_model::{Amendment, AppId, Dropped, InvalidName, Report, Work};

use super::InvalidMessage;
use crate::agent::{self, dropped::Probe};

impl From<&Amendment<Work>> for agent::WorkAmendment {
    fn from(Amendment { changed, dropped }: &Amendment<Work>) -> Self {
        Self { changed: Some(changed.into()), dropped: Some(write(dropped)) }
    }
}

impl From<&Amendment<Report>> for agent::ReportAmendment {
    fn from(Amendment { changed, dropped }: &Amendment<Report>) -> Self {
        Self { changed: Some(changed.into()), dropped: Some(write(dropped)) }
    }
}

impl TryFrom<agent::WorkAmendment> for Amendment<Work> {
    type Error = InvalidMessage;

    fn try_from(
        agent::WorkAmendment { changed, dropped }: agent::WorkAmendment,
    ) -> Result<Self, InvalidMessage> {
        let changed = changed.ok_or(InvalidMessage::Missing("the work"))?.try_into()?;
        Ok(Self { changed, dropped: read(dropped.unwrap_or_default())? })
    }
}

impl TryFrom<agent::ReportAmendment> for Amendment<Report> {
    type Error = InvalidMessage;

    fn try_from(
        agent::ReportAmendment { changed, dropped }: agent::ReportAmendment,
    ) -> Result<Self, InvalidMessage> {
        let changed = changed.ok_or(InvalidMessage::Missing("the report"))?.try_into()?;
        Ok(Self { changed, dropped: read(dropped.unwrap_or_default())? })
    }
}

fn write(Dropped { sites, probes, preflights, memories }: &Dropped) -> agent::Dropped {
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
        memories: names(memories),
    }
}

fn read(
    agent::Dropped { sites, probes, preflights, memories }: agent::Dropped,
) -> Result<Dropped, InvalidName> {
    let apps = |names: Vec<String>| names.iter().map(|name| name.parse()).collect::<Result<_, _>>();
    let probes = probes.iter().map(|probe| Ok((probe.app.parse()?, probe.cluster.parse()?, probe.digest)));
    Ok(Dropped {
        sites: apps(sites)?,
        probes: probes.collect::<Result<_, _>>()?,
        preflights: apps(preflights)?,
        memories: apps(memories)?,
    })
}
