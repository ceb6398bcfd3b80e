//! An agent's report. Its text ends up in the raft log, so it is bounded in both directions.

use std::time::Duration;

use outrigger_model::session::{
    Availability, Certificate, Certificates, Drift, PreflightResult, ProbeResult, Report, ReportVersion,
    RevisionFailure, SiteReport,
};
use outrigger_model::{AppId, Capacity, FeatureLevel, FencingToken, MAX_NAMED, Resources, WallTime};

use super::{
    InvalidMessage, cron, lifecycle, read_counts, read_front_door, read_shape, write_front_door, write_shape,
};
use crate::agent;

const MAX_TEXT_BYTES: usize = 1024;
/// For the lists in one site's report.
const MAX_ENTRIES: usize = 64;

pub fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

impl From<&Report> for agent::Report {
    fn from(report: &Report) -> Self {
        let probes = report.probes.iter().map(|((app, cluster, digest), result)| agent::ProbeResult {
            app: app.to_string(),
            cluster: cluster.to_string(),
            digest: *digest,
            faltering: *result == ProbeResult::Faltering,
            failure: match result {
                ProbeResult::Pass | ProbeResult::Faltering => None,
                ProbeResult::Fail { cause } => Some(bounded(cause)),
            },
        });
        let preflights = report.preflights.iter().map(|(app, result)| agent::PreflightResult {
            app: app.to_string(),
            revision: result.revision.to_string(),
            problem: result.problem.as_deref().map(bounded),
            unknown: result.unknown.as_deref().map(bounded),
            certificates: write_certificates(&result.certificates),
        });
        Self {
            boot: report.version.boot,
            sequence: report.version.sequence,
            api_reachable: report.api_reachable,
            reached_regions: report.reached_regions.iter().map(ToString::to_string).collect(),
            sites: report.sites.iter().map(|(app, site)| write_site(app, site)).collect(),
            probes: probes.collect(),
            capacity: report.capacity.as_ref().map(write_capacity),
            preflights: preflights.collect(),
            only_namespaces: report.only_namespaces.clone(),
            trust_generation: report.trust_generation,
            feature_level: report.feature_level.number(),
            last_known_state_problem: report.last_known_state_problem.as_deref().map(bounded),
        }
    }
}

fn write_capacity(capacity: &Capacity) -> agent::Capacity {
    let write = |&Resources { millicores, bytes, pods }| agent::Resources { millicores, bytes, pods };
    agent::Capacity {
        free: Some(write(&capacity.free)),
        roomiest: capacity.roomiest.iter().map(write).collect(),
        used: capacity.used.iter().map(|(app, used)| (app.to_string(), write(used))).collect(),
        tainted: capacity.tainted.iter().map(|(taint, free)| (taint.clone(), write(free))).collect(),
    }
}

fn read_capacity(message: agent::Capacity) -> Result<Capacity, InvalidMessage> {
    let read = |agent::Resources { millicores, bytes, pods }| Resources { millicores, bytes, pods };
    let used = message.used.into_iter().map(|(app, used)| app.parse().map(|app| (app, read(used))));
    Ok(Capacity {
        free: read(message.free.unwrap_or_default()),
        roomiest: message.roomiest.into_iter().map(read).collect(),
        used: used.collect::<Result<_, _>>()?,
        tainted: message.tainted.into_iter().map(|(taint, free)| (taint, read(free))).collect(),
    })
}

fn write_certificates(certificates: &Certificates) -> Vec<agent::Certificate> {
    let write = |(host, certificate): (&String, &Certificate)| agent::Certificate {
        host: bounded(host),
        names_host: certificate.names_host,
        trusted: certificate.is_trusted,
        root_issuer: bounded(&certificate.root_issuer),
        not_before_ms: certificate.not_before.0,
        not_after_ms: certificate.not_after.0,
    };
    certificates.iter().take(MAX_ENTRIES).map(write).collect()
}

fn read_certificates(messages: &[agent::Certificate]) -> Certificates {
    let read = |message: &agent::Certificate| {
        let certificate = Certificate {
            names_host: message.names_host,
            is_trusted: message.trusted,
            root_issuer: bounded(&message.root_issuer),
            not_before: WallTime(message.not_before_ms),
            not_after: WallTime(message.not_after_ms),
        };
        (bounded(&message.host), certificate)
    };
    messages.iter().take(MAX_ENTRIES).map(read).collect()
}

fn read_failure(message: agent::RevisionFailure) -> Result<RevisionFailure, InvalidMessage> {
    Ok(RevisionFailure { revision: message.revision.parse()?, cause: bounded(&message.cause) })
}

fn write_site(app: &AppId, site: &SiteReport) -> agent::SiteReport {
    let availability = match site.availability {
        Availability::Available => agent::Availability::Available,
        Availability::NoEndpoints => agent::Availability::NoEndpoints,
        Availability::Unavailable => agent::Availability::Unavailable,
        Availability::Removed => agent::Availability::Removed,
    };
    agent::SiteReport {
        app: app.to_string(),
        availability: availability.into(),
        detail: bounded(&site.detail),
        converged: site.converged.as_ref().map(ToString::to_string),
        apply_error: site.apply_error.as_deref().map(bounded),
        shape: Some(write_shape(&site.shape)),
        pending: site.pending.as_deref().map(bounded),
        load: site.load.clone(),
        fenced: site.fenced.map(|token| token.0),
        hooks: lifecycle::write_results(&site.hooks),
        lag_ms: site.lag.map(|lag| lag.as_millis().try_into().unwrap_or(u64::MAX)),
        operator_pvcs: site
            .operator_pvcs
            .as_ref()
            .map(|names| agent::Pvcs { names: names.iter().cloned().collect() }),
        cron: site.cron.as_ref().map(cron::write_report),
        missing_backends: site.missing_backends.iter().take(MAX_ENTRIES).map(|name| bounded(name)).collect(),
        certificates: write_certificates(&site.certificates),
        failure: site.failure.as_ref().map(|failure| agent::RevisionFailure {
            revision: failure.revision.to_string(),
            cause: bounded(&failure.cause),
        }),
        ran_on_volume: site.ran_on_volume.as_ref().map(ToString::to_string),
        awaits_prune: site.awaits_prune,
        drift: site
            .drift
            .as_ref()
            .map(|drift| agent::Drift { id: drift.id, description: bounded(&drift.description) }),
        front_doors: site
            .front_doors
            .iter()
            .map(|(hostname, door)| write_front_door(hostname, door))
            .collect(),
    }
}

impl TryFrom<agent::Report> for Report {
    type Error = InvalidMessage;

    fn try_from(message: agent::Report) -> Result<Self, InvalidMessage> {
        let mut report = Report {
            version: ReportVersion { boot: message.boot, sequence: message.sequence },
            api_reachable: message.api_reachable,
            reached_regions: message
                .reached_regions
                .iter()
                .map(|name| name.parse())
                .collect::<Result<_, _>>()?,
            capacity: message.capacity.map(read_capacity).transpose()?,
            only_namespaces: message.only_namespaces,
            trust_generation: message.trust_generation,
            feature_level: FeatureLevel::from_wire(message.feature_level),
            last_known_state_problem: message.last_known_state_problem.as_deref().map(bounded),
            ..Report::default()
        };
        for agent::PreflightResult { app, revision, problem, unknown, certificates } in message.preflights {
            let result = PreflightResult {
                revision: revision.parse()?,
                problem: problem.as_deref().map(bounded),
                unknown: unknown.as_deref().map(bounded),
                certificates: read_certificates(&certificates),
            };
            report.preflights.insert(app.parse()?, result);
        }
        for site in message.sites {
            report.sites.extend(read_site(site)?.map(|(app, site)| (app, site.into())));
        }
        for probe in message.probes {
            let pass = if probe.faltering { ProbeResult::Faltering } else { ProbeResult::Pass };
            let result = probe.failure.map_or(pass, |cause| ProbeResult::Fail { cause: bounded(&cause) });
            report.probes.insert((probe.app.parse()?, probe.cluster.parse()?, probe.digest), result);
        }
        Ok(report)
    }
}

/// `None` for an availability from a later release, which is evidence of nothing.
fn read_site(site: agent::SiteReport) -> Result<Option<(AppId, SiteReport)>, InvalidMessage> {
    let availability = match site.availability() {
        agent::Availability::Unspecified => return Ok(None),
        agent::Availability::Available => Availability::Available,
        agent::Availability::NoEndpoints => Availability::NoEndpoints,
        agent::Availability::Unavailable => Availability::Unavailable,
        agent::Availability::Removed => Availability::Removed,
    };
    let report = SiteReport {
        availability,
        detail: bounded(&site.detail),
        converged: site.converged.map(|revision| revision.parse()).transpose()?,
        apply_error: site.apply_error.as_deref().map(bounded),
        front_doors: site.front_doors.into_iter().map(read_front_door).collect::<Result<_, _>>()?,
        shape: read_shape(site.shape)?,
        pending: site.pending.as_deref().map(bounded),
        load: read_counts(site.load)?,
        fenced: site.fenced.map(FencingToken),
        hooks: lifecycle::read_results(site.hooks),
        lag: site.lag_ms.map(Duration::from_millis),
        operator_pvcs: site
            .operator_pvcs
            .map(|pvcs| pvcs.names.iter().take(MAX_NAMED).map(|name| bounded(name)).collect()),
        cron: site.cron.map(cron::read_report).transpose()?,
        missing_backends: site.missing_backends.iter().take(MAX_ENTRIES).map(|name| bounded(name)).collect(),
        certificates: read_certificates(&site.certificates),
        failure: site.failure.map(read_failure).transpose()?,
        ran_on_volume: site.ran_on_volume.map(|revision| revision.parse()).transpose()?,
        awaits_prune: site.awaits_prune,
        drift: site.drift.map(|drift| Drift { id: drift.id, description: bounded(&drift.description) }),
    };
    Ok(Some((site.app.parse()?, report)))
}
