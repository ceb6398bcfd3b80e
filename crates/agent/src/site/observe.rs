//! Reporting one site's health, afresh whenever anything that it depends on changes.

use std::{collections::BTreeSet, time::Duration};

use outrigger_model::session::{Availability, Certificates, Check, Intent, ProbeResult, SiteReport};
use outrigger_model::{AppId, ProbeTiming};
use tokio::sync::watch;

use super::{Context, LastPass, SiteAssignment, operator_pvcs, proxies, resolve};
use crate::{
    apply::Installed,
    cron,
    health::{self, Assessment, Facts, Proxies, Resolved, RouteMemory},
    hook_runner::{self, Charge, Findings},
    member::{ApiError, View},
    notify::set_if_changed,
    probe::{Subject, TlsDoors},
};

/// How long a site that has become available may wait for its certificates. This can be added to a cold start.
const CERTIFICATE_WAIT: Duration = Duration::from_millis(500);

/// The agent's probe of its own front doors, and the number of stalls that it comes after.
type OwnProbe = Option<(u64, (Vec<Check>, ProbeResult))>;

pub(super) async fn report(
    context: &Context,
    app: &AppId,
    mut assigned: watch::Receiver<SiteAssignment>,
    mut installed: watch::Receiver<Option<Installed>>,
    mut last_pass: watch::Receiver<LastPass>,
) {
    let reporter = &context.reporter;
    let (subject, subjects) = watch::channel(Subject::default());
    let (probed, mut own_probe) = watch::channel::<OwnProbe>(None);
    let (hostnames, wanted_hostnames) = watch::channel(BTreeSet::new());
    let (resolver, mut resolved) = watch::channel(Resolved::new());
    let (proxy_sender, mut proxies) = watch::channel(Proxies::new());
    let (charge, charges) =
        watch::channel(Charge { intent: assigned.borrow().intent.clone(), is_in_place: false });
    let (finder, mut findings) = watch::channel(Findings::default());
    let (applied_cron_jobs, cron_jobs) = watch::channel(None);
    let (cron_sender, mut cron_report) = watch::channel(None);
    let (applied_resources, custom_resources) = watch::channel(None);
    let (pvc_sender, mut pvcs) = watch::channel(None);
    let (tls_doors, wanted_tls_doors) = watch::channel(TlsDoors::new());
    let (certificate_sender, mut certificates) = watch::channel(Certificates::new());
    let following =
        proxies::keep_current(&*context.member, app, assigned.clone(), installed.clone(), proxy_sender);
    let probing = context.prober.follow(subjects, |checks, result| {
        let earlier = probed
            .borrow()
            .clone()
            .filter(|(_, (before, _))| health::differ_only_in_addresses(before, checks));
        set_if_changed(
            &probed,
            result.map(|result| (reporter.stalls(), (checks.to_vec(), result))).or(earlier),
        );
    });
    let reporting = async {
        let (mut view, mut stalled) = (context.view.clone(), reporter.subscribe_to_stalls());
        let (mut previous, mut have_been_ready) = (None, BTreeSet::new());
        let mut memory = RouteMemory::default();
        loop {
            let stalls = reporter.stalls();
            let mut timing = ProbeTiming::default();
            let mut assessment = {
                let (assigned, last_pass) = (assigned.borrow_and_update(), last_pass.borrow_and_update());
                let (installed, own_probe) = (installed.borrow_and_update(), own_probe.borrow_and_update());
                let pass =
                    last_pass.as_ref().filter(|(goal, _)| *goal == assigned.goal()).map(|(_, pass)| pass);
                if let Intent::Run { timing: wanted, .. } = assigned.intent {
                    timing = wanted;
                }
                let (view, findings) = (view.borrow_and_update(), findings.borrow_and_update());
                let is_in_place = matches!(pass, Some(Ok(())))
                    && installed.as_ref().is_some_and(|known| is_in_place(known, &view));
                set_if_changed(&charge, Charge { intent: assigned.intent.clone(), is_in_place });
                let running = installed.as_ref().filter(|_| matches!(assigned.intent, Intent::Run { .. }));
                set_if_changed(&applied_cron_jobs, running.and_then(|known| known.cron.clone()));
                set_if_changed(&applied_resources, running.and_then(|known| known.custom_resources.clone()));
                match &assigned.intent {
                    Intent::Remove | Intent::Release => Assessment {
                        report: pass.map(|pass| removal(pass, findings.is_clear)),
                        ..Assessment::default()
                    },
                    Intent::Run { copy, routes, new_routes, .. } => health::assess(&Facts {
                        app,
                        wanted: &copy.revision,
                        is_strict: copy.is_strict,
                        routes,
                        new_routes,
                        addresses: &assigned.addresses,
                        probe_ranges: (copy.is_strict && !copy.trusted).then_some(&assigned.probe_ranges),
                        view: &view,
                        hook_findings: &findings,
                        resolved: &resolved.borrow_and_update(),
                        proxies: &proxies.borrow_and_update(),
                        have_been_ready: &have_been_ready,
                        memory: &memory,
                        installed: installed.as_ref(),
                        pass,
                        probe: own_probe
                            .as_ref()
                            .filter(|(after, _)| *after == stalls)
                            .map(|(_, probe)| probe),
                        previous,
                    }),
                }
            };
            let availability = assessment.report.as_ref().map(|report| report.availability);
            // A controller may show its default certificate until the app answers, so none is read before that.
            if availability == Some(Availability::Available) {
                let has_become_available = previous.is_some() && previous != availability;
                if has_become_available && !assessment.tls_doors.is_empty() {
                    // A planned move goes ahead on this report, so it should already show a wrong certificate.
                    certificates.mark_unchanged();
                    tls_doors.send_replace(assessment.tls_doors);
                    let _ = tokio::time::timeout(CERTIFICATE_WAIT, certificates.changed()).await;
                } else {
                    set_if_changed(&tls_doors, assessment.tls_doors);
                }
            }
            if let Some(report) = &mut assessment.report {
                report.cron = cron_report.borrow_and_update().clone();
                report.operator_pvcs = pvcs.borrow_and_update().clone();
                report.certificates = certificates.borrow_and_update().clone();
            }
            previous = availability;
            memory = assessment.memory;
            have_been_ready = assessment.have_been_ready;
            reporter.set_site(app, assessment.report);
            // Eager only until it passes. Endpoints that go and come back make it so again.
            set_if_changed(&subject, Subject { checks: assessment.checks, eager: true, timing });
            set_if_changed(&hostnames, assessment.hostnames);
            tokio::select! {
                Ok(()) = assigned.changed() => {}
                Ok(()) = installed.changed() => {}
                Ok(()) = last_pass.changed() => {}
                Ok(()) = view.changed() => {}
                Ok(()) = resolved.changed() => {}
                Ok(()) = proxies.changed() => {}
                Ok(()) = own_probe.changed() => {}
                Ok(()) = findings.changed() => {}
                Ok(()) = cron_report.changed() => {}
                Ok(()) = pvcs.changed() => {}
                Ok(()) = certificates.changed() => {}
                Ok(()) = stalled.changed() => {}
                else => return,
            }
        }
    };
    let running_hooks = hook_runner::run(&*context.member, app, charges, finder);
    tokio::join!(
        reporting,
        probing,
        context.prober.follow_certificates(wanted_tls_doors, certificate_sender),
        following,
        running_hooks,
        cron::follow(&*context.member, cron_jobs, cron_sender),
        operator_pvcs::keep_current(&*context.member, custom_resources, pvc_sender),
        resolve::keep_resolved(wanted_hostnames, resolver)
    );
}

/// A workload that is stopped may still start a pod until its controller has acted on that.
fn is_in_place(installed: &Installed, view: &View) -> bool {
    installed
        .writer
        .as_ref()
        .and_then(|key| Some((view.workload(key)?, installed.generations.get(key)?)))
        .is_some_and(|(seen, generation)| {
            seen.generation >= *generation && (seen.replicas > 0 || seen.rolled_out)
        })
}

fn removal(pass: &Result<(), ApiError>, is_clear: bool) -> SiteReport {
    let (availability, detail, apply_error) = match pass {
        Ok(()) if is_clear => (Availability::Removed, "", None),
        Ok(()) => (Availability::Unavailable, "its last pods are ending", None),
        Err(ApiError::Rejected(cause)) => {
            (Availability::Unavailable, "it cannot be removed", Some(cause.clone()))
        }
        Err(_) => (Availability::Unavailable, "retrying its removal", None),
    };
    SiteReport { apply_error, ..SiteReport::new(availability, detail) }
}
