//! An agent's work. The readers give `None` for a kind from a later release: an older agent leaves
//! that one app alone, and carries on with the rest.

use std::{sync::Arc, time::Duration};

use outrigger_model::access::Revoked;
use outrigger_model::session::{Assignment, Intent, Preflight, ProbeTarget, SiteCopy, Work};
use outrigger_model::{
    ApplyPolicy, FailoverTrace, HookCall, HookEpoch, LastKnownApps, ProbeTiming, WallTime,
};

use super::{
    InvalidMessage, Known, cron, lifecycle, read_contacts, read_shape,
    route::{read_check, read_route, write_check, write_route},
    write_contacts, write_shape,
};
use crate::agent::{self, assignment};

impl From<&Work> for agent::Work {
    fn from(work: &Work) -> Self {
        Self {
            epoch: Some(work.epoch.into()),
            hubs: write_contacts(&work.hubs),
            last_known_apps: work.last_known_apps.as_ref().map(write_last_known_apps).unwrap_or_default(),
            trust_generation: work.trust_generation,
            addresses: work.addresses.clone(),
            probe_ranges: work.probe_ranges.iter().map(ToString::to_string).collect(),
            revoked: work.revoked.entries().to_vec(),
            assignments: work.assignments.iter().map(|one| write_assignment(one)).collect(),
            probes: work.probes.iter().map(|one| write_target(one)).collect(),
            labels: work.labels.clone(),
            preflights: work.preflights.iter().map(|one| write_preflight(one)).collect(),
        }
    }
}

pub fn write_last_known_apps(last_known_apps: &LastKnownApps) -> Vec<u8> {
    serde_json::to_vec(last_known_apps).expect("every map in the model is keyed by text")
}

pub fn read_last_known_apps(json: &[u8]) -> Result<LastKnownApps, InvalidMessage> {
    serde_json::from_slice(json).map_err(|_| InvalidMessage::Invalid("the last known state"))
}

fn write_assignment(Assignment { app, intent, failover }: &Assignment) -> agent::Assignment {
    let intent = match intent {
        Intent::Run { copy, routes, new_routes, timing, hooks } => {
            let run = agent::Run {
                revision: copy.revision.to_string(),
                routes: routes.iter().map(write_route).collect(),
                new_routes: new_routes.iter().map(ToString::to_string).collect(),
                trusted: copy.trusted,
                shape: Some(write_shape(&copy.shape)),
                apply_policy: Some(write_apply_policy(&copy.apply_policy)),
                timing: Some(write_timing(*timing)),
                hooks: hooks.as_deref().map(lifecycle::write_calls),
                lease_key: copy.lease_key.clone(),
                cron: copy.cron.as_ref().map(cron::write_order),
                strict: copy.is_strict,
            };
            if copy.shape.writer_role.is_some() {
                assignment::Intent::RunWithWriterRole(run)
            } else {
                assignment::Intent::Run(run)
            }
        }
        Intent::Remove => assignment::Intent::Remove(agent::Remove {}),
        Intent::Release => assignment::Intent::Release(agent::Release {}),
    };
    let (failover_id, failover_began_ms) = failover.map_or((0, 0), |trace| (trace.id, trace.began.0));
    agent::Assignment { app: app.to_string(), intent: Some(intent), failover_id, failover_began_ms }
}

fn write_timing(ProbeTiming { interval, timeout, failures }: ProbeTiming) -> agent::ProbeTiming {
    let milliseconds = |duration: Duration| duration.as_millis().try_into().unwrap_or(u32::MAX);
    agent::ProbeTiming { interval_ms: milliseconds(interval), timeout_ms: milliseconds(timeout), failures }
}

fn write_apply_policy(apply_policy: &ApplyPolicy) -> agent::ApplyPolicy {
    let ApplyPolicy { service_account, adopts, is_suspended, is_restricted, prune_delay } =
        apply_policy.clone();
    let prune_delay_ms = prune_delay.as_millis().try_into().unwrap_or(u64::MAX);
    agent::ApplyPolicy {
        service_account,
        adopts,
        suspended: is_suspended,
        restricted: is_restricted,
        prune_delay_ms,
    }
}

fn write_preflight(preflight: &Preflight) -> agent::Preflight {
    let Preflight { app, copy, is_running, hooks, routes, ignores_capacity } = preflight;
    let calls = hooks.iter().map(|(hook, spec)| HookCall {
        hook: *hook,
        epoch: HookEpoch::default(),
        spec: spec.clone(),
        environment: Default::default(),
    });
    agent::Preflight {
        app: app.to_string(),
        revision: copy.revision.to_string(),
        trusted: copy.trusted,
        apply_policy: Some(write_apply_policy(&copy.apply_policy)),
        running: *is_running,
        strict: copy.is_strict,
        hooks: Some(lifecycle::write_calls(&Vec::from_iter(calls))),
        routes: routes.iter().map(write_route).collect(),
        ignores_capacity: *ignores_capacity,
        shape: Some(write_shape(&copy.shape)),
    }
}

fn write_target(target: &ProbeTarget) -> agent::ProbeTarget {
    agent::ProbeTarget {
        app: target.app.to_string(),
        cluster: target.cluster.to_string(),
        checks: target.checks.iter().map(write_check).collect(),
        digest: target.digest,
        eager: target.eager,
        timing: Some(write_timing(target.timing)),
    }
}

impl TryFrom<agent::Work> for Work {
    type Error = InvalidMessage;

    fn try_from(message: agent::Work) -> Result<Self, InvalidMessage> {
        let epoch = message.epoch.ok_or(InvalidMessage::Missing("the epoch"))?.into();
        let mut work = Work { epoch, addresses: message.addresses, ..Work::default() };
        work.labels.extend(message.labels);
        work.preflights = message
            .preflights
            .into_iter()
            .map(|one| read_preflight(one).map(Arc::new))
            .collect::<Result<_, _>>()?;
        work.hubs = read_contacts(message.hubs)?;
        // Those of a later release must not keep the rest of the work from an agent.
        work.last_known_apps = read_last_known_apps(&message.last_known_apps).ok();
        work.trust_generation = message.trust_generation;
        work.revoked = Revoked::from_entries(message.revoked);
        let ranges = message.probe_ranges.iter().map(|range| range.parse());
        work.probe_ranges =
            ranges.collect::<Result<_, _>>().map_err(|_| InvalidMessage::Invalid("a probe range"))?;
        for assignment in message.assignments {
            work.assignments.extend(read_assignment(assignment)?.map(Arc::new));
        }
        for target in message.probes {
            work.probes.extend(read_target(target)?.map(Arc::new));
        }
        Ok(work)
    }
}

fn read_assignment(message: agent::Assignment) -> Known<Assignment> {
    let intent = match message.intent {
        None => return Ok(None),
        Some(assignment::Intent::Remove(_)) => Intent::Remove,
        Some(assignment::Intent::Release(_)) => Intent::Release,
        Some(assignment::Intent::Run(run) | assignment::Intent::RunWithWriterRole(run)) => {
            let Some(routes) = run.routes.into_iter().map(read_route).collect::<Known<_>>()? else {
                return Ok(None);
            };
            let new_routes = run.new_routes.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
            let copy = SiteCopy {
                revision: run.revision.parse()?,
                shape: read_shape(run.shape)?,
                trusted: run.trusted,
                apply_policy: read_apply_policy(run.apply_policy),
                lease_key: run.lease_key,
                cron: run.cron.map(cron::read_order),
                is_strict: run.strict,
            };
            Intent::Run {
                copy,
                routes,
                new_routes,
                timing: read_timing(run.timing)?,
                hooks: run.hooks.map(lifecycle::read_calls),
            }
        }
    };
    let trace = FailoverTrace { id: message.failover_id, began: WallTime(message.failover_began_ms) };
    Ok(Some(Assignment { app: message.app.parse()?, intent, failover: (trace.id != 0).then_some(trace) }))
}

fn read_timing(message: Option<agent::ProbeTiming>) -> Result<ProbeTiming, InvalidMessage> {
    let Some(agent::ProbeTiming { interval_ms, timeout_ms, failures }) = message else {
        return Ok(ProbeTiming::default());
    };
    if [interval_ms, timeout_ms, failures].contains(&0) {
        return Err(InvalidMessage::Invalid("a probe's timing"));
    }
    let [interval, timeout] = [interval_ms, timeout_ms].map(|count| Duration::from_millis(count.into()));
    Ok(ProbeTiming { interval, timeout, failures })
}

fn read_apply_policy(message: Option<agent::ApplyPolicy>) -> ApplyPolicy {
    let agent::ApplyPolicy { service_account, adopts, suspended, restricted, prune_delay_ms } =
        message.unwrap_or_default();
    let prune_delay = Duration::from_millis(prune_delay_ms);
    ApplyPolicy { service_account, adopts, is_suspended: suspended, is_restricted: restricted, prune_delay }
}

fn read_preflight(message: agent::Preflight) -> Result<Preflight, InvalidMessage> {
    let (revision, apply_policy) = (message.revision.parse()?, read_apply_policy(message.apply_policy));
    let copy = SiteCopy {
        revision,
        shape: read_shape(message.shape)?,
        trusted: message.trusted,
        apply_policy,
        lease_key: None,
        cron: None,
        is_strict: message.strict,
    };
    let calls = message.hooks.map(lifecycle::read_calls).unwrap_or_default();
    let routes = message.routes.into_iter().map(read_route).collect::<Result<Vec<_>, _>>()?;
    Ok(Preflight {
        app: message.app.parse()?,
        copy,
        is_running: message.running,
        hooks: calls.into_iter().map(|call| (call.hook, call.spec)).collect(),
        routes: routes.into_iter().flatten().collect(),
        ignores_capacity: message.ignores_capacity,
    })
}

fn read_target(message: agent::ProbeTarget) -> Known<ProbeTarget> {
    let Some(checks) = message.checks.into_iter().map(read_check).collect::<Known<_>>()? else {
        return Ok(None);
    };
    Ok(Some(ProbeTarget {
        app: message.app.parse()?,
        cluster: message.cluster.parse()?,
        checks,
        digest: message.digest,
        eager: message.eager,
        timing: read_timing(message.timing)?,
    }))
}
