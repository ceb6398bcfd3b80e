//! What would go wrong for clients if a cluster took an app's traffic. `FailoverReady`, the choice among standbys,
//! and the refusal of a planned move all ask here.

use std::{collections::BTreeSet, time::Duration};

use outrigger_model::session::{Certificate, Certificates, PreflightResult, SiteReport};
use outrigger_model::status::{Blocker, BlockerKind};
use outrigger_model::{Bug, ClusterName, Division, RevisionId, Site, Traffic, WallTime, listed};

use crate::{
    context::Context,
    evidence::own_report,
    restarts,
    revisions::starting_revision,
    sizing::{changes_on_promotion, has_overrides_by_role},
};

/// A certificate with less left than this is as good as expired: nobody could replace it in time.
const EXPIRY_MARGIN: Duration = Duration::from_secs(3600);

/// `site` is the one that the cluster has, if any. Whether that is verified, and has the data, is asked elsewhere.
pub fn check(context: &Context<'_>, cluster: &ClusterName, site: Option<&Site>) -> Result<(), Blocker> {
    match site {
        Some(site) => check_site(context, cluster, site),
        None => check_cold_start(context, cluster),
    }
}

/// The same, leaving out what is merely unknown. That is no reason to refuse a cluster, or to prefer another.
pub fn fault(context: &Context<'_>, cluster: &ClusterName, site: Option<&Site>) -> Option<String> {
    let blocker = check(context, cluster, site).err()?;
    (blocker.kind != BlockerKind::Unknown).then_some(blocker.message)
}

fn check_cold_start(context: &Context<'_>, cluster: &ClusterName) -> Result<(), Blocker> {
    let revision = starting_revision(context.inputs.fleet, context.id, context.app);
    let Some(result) = preflight_result(context, cluster, revision) else {
        return Err(BlockerKind::Unknown.because(format!("{cluster} is checking that it could start it")));
    };
    if let Some(problem) = problem_of(result) {
        return Err(Blocker::blocked(format!("{cluster} could not start it: {problem}")));
    }
    check_certificates(context, cluster, &result.certificates)?;
    check_has_worked(context, revision)?;
    check_known(cluster, result)
}

/// An app may serve from the pods of an earlier revision, with none that has ever rolled out.
fn check_has_worked(context: &Context<'_>, revision: &RevisionId) -> Result<(), Blocker> {
    let plan = &context.app.plan;
    let has_rolled_out = |site: &Site| site.converged.as_ref() == Some(revision);
    if plan.rollout.history.contains(revision) || plan.sites.values().any(has_rolled_out) {
        return Ok(());
    }
    Err(BlockerKind::Unknown.because(format!(
        "a new site would start on revision {}, which has not rolled out anywhere",
        revision.short()
    )))
}

/// A site that is about to go down for an update may be doing so when it is needed.
fn check_stays_up(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> Result<(), Blocker> {
    let next = restarts::coming_restart(context, cluster, site)
        .or(restarts::is_restarting(context, cluster, site).then_some(&site.revision));
    if let Some(next) = next {
        return Err(BlockerKind::Unknown
            .because(format!("{cluster} has no pod for a while when it takes revision {}", next.short())));
    }
    let rollout = &context.app.plan.rollout;
    let untried = rollout.target.as_ref().filter(|next| !rollout.has_passed && !rollout.is_halted(next));
    if let Some((next, trial)) = untried.zip(rollout.trial.as_ref())
        && site.revision != *next
        && !context.is_reporting(&trial.cluster)
    {
        return Err(BlockerKind::Unknown.because(format!(
            "{cluster} may be the first to run revision {}, since {} is silent",
            next.short(),
            trial.cluster
        )));
    }
    // A writer counts as started only once all of its site has rolled out.
    let report = own_report(context, cluster).filter(|_| context.app.spec.single_writer.is_some());
    match report.filter(|report| report.converged.as_ref() != Some(&site.revision)) {
        Some(report) => {
            Err(BlockerKind::Unknown.because(format!("{cluster} has not rolled out yet: {}", report.detail)))
        }
        None => Ok(()),
    }
}

/// Every fault is looked for before anything is called unknown.
fn check_site(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> Result<(), Blocker> {
    let cannot_take_over = |cause: &str| Blocker::blocked(format!("{cluster} could not take over: {cause}"));
    if let Some(error) = &site.apply_error {
        return Err(Blocker::blocked(format!("{cluster} cannot apply the app: {error}")));
    }
    if let Some(write) = suspended_write(context, site) {
        return Err(BlockerKind::Suspended.because(format!(
            "the suspension stops all writes, so {cluster} could not {write}; resume the app"
        )));
    }
    let is_published = site.traffic == Traffic::Published;
    let result = preflight_result(context, cluster, &site.revision).filter(|_| !is_published);
    if let Some(problem) = result.and_then(problem_of) {
        return Err(cannot_take_over(problem));
    }
    if context.app.plan.rollout.is_halted(&site.revision) && !is_published {
        return Err(cannot_take_over(&format!(
            "it runs revision {}, which has failed",
            site.revision.short()
        )));
    }
    let failure = own_report(context, cluster).and_then(|report| report.failure.as_ref());
    if let Some(failure) = failure.filter(|failure| failure.revision == site.revision) {
        return Err(cannot_take_over(&failure.cause));
    }
    check_answers(context, cluster, site)?;
    check_has_certificates(context, cluster, site)?;
    check_stays_up(context, cluster, site)?;
    // What runs already is its own proof. What a promotion would add is not.
    let adds_pods =
        changes_on_promotion(context, site) || !context.app.spec.hooks.is_empty() || site.is_stopped();
    match result {
        Some(result) => check_known(cluster, result),
        None if adds_pods && !is_published => {
            Err(BlockerKind::Unknown.because(format!("{cluster} is checking that it could take over")))
        }
        None => Ok(()),
    }
}

/// The faults that a client would meet in the site as it runs now.
pub fn check_answers(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> Result<(), Blocker> {
    let Some(report) = own_report(context, cluster) else { return Ok(()) };
    let lacking = backends_lacked(context, cluster, site, report);
    if !lacking.is_empty() {
        let lacking = listed(lacking);
        return Err(Blocker::blocked(format!(
            "{cluster} could not take over: {lacking} has no ready endpoint there"
        )));
    }
    check_certificates(context, cluster, &report.certificates)
}

/// How the certificate of a site that runs is worse than the one that clients get now, if it is.
pub fn certificate_fault(context: &Context<'_>, cluster: &ClusterName) -> Option<String> {
    let report = own_report(context, cluster)?;
    Some(check_certificates(context, cluster, &report.certificates).err()?.message)
}

/// A front door that completes no handshake shows no certificate to compare. So does one that has yet to be asked.
fn check_has_certificates(context: &Context<'_>, cluster: &ClusterName, site: &Site) -> Result<(), Blocker> {
    // An agent of the first release reads none, and a stopped writer has no front door to read.
    if !context.inputs.fleet.keeps_data() || site.is_stopped() {
        return Ok(());
    }
    let Some(report) = own_report(context, cluster) else { return Ok(()) };
    let mut served = serving_reports(context, cluster).flat_map(|(_, serving)| serving.certificates.keys());
    // An override may give each cluster's Ingress a host of its own.
    let is_for_every_site = |host: &str| {
        report.certificates.is_empty()
            || context.app.spec.routes.iter().any(|route| route.hostname.as_str() == host)
    };
    match served.find(|host| !report.certificates.contains_key(*host) && is_for_every_site(host)) {
        Some(host) => Err(BlockerKind::Unknown.because(format!(
            "{cluster} has shown no certificate for {host}; does its front door serve TLS?"
        ))),
        None => Ok(()),
    }
}

fn check_known(cluster: &ClusterName, result: &PreflightResult) -> Result<(), Blocker> {
    match &result.unknown {
        Some(unknown) => Err(BlockerKind::Unknown
            .because(format!("it is unknown whether {cluster} could take over: {unknown}"))),
        None => Ok(()),
    }
}

fn preflight_result<'a>(
    context: &Context<'a>,
    cluster: &ClusterName,
    revision: &RevisionId,
) -> Option<&'a PreflightResult> {
    let latest = context.inputs.observations.fresh(cluster, context.inputs.now)?;
    latest.report.preflights.get(context.id).filter(|result| result.revision == *revision)
}

fn problem_of(result: &PreflightResult) -> Option<&str> {
    result.problem.as_deref().filter(|_| !Bug::IgnorePreflights.is_on())
}

/// What a takeover would have the site's agent do, if the app is suspended.
fn suspended_write(context: &Context<'_>, site: &Site) -> Option<&'static str> {
    let app = context.app;
    if !context.is_suspended() {
        None
    } else if app.spec.single_writer.is_some() {
        Some("become the writer")
    } else if let Some(difference) = difference_from_active(context, site) {
        Some(difference)
    } else if app.spec.placement.division != Division::Copied {
        Some("grow to its new share")
    } else if app.plan.cron.as_ref().is_some_and(|cron| cron.owner.is_some()) {
        Some("resume the CronJobs")
    } else {
        None
    }
}

/// What is left to do before a site that was shaped as a standby is a whole active one.
pub fn difference_from_active(context: &Context<'_>, site: &Site) -> Option<&'static str> {
    let placement = &context.app.spec.placement;
    let is_small = placement.standby_percent < 100 && placement.division == Division::Copied;
    if site.shape.as_standby && site.shape.writer_role.is_none() {
        Some("drop the overrides for standbys")
    } else if is_small && !site.shape.replicas.is_empty() {
        Some("grow to its active size")
    } else {
        None
    }
}

/// The reports of the other sites that take traffic, however old: a site that is lost still shows what clients had.
fn serving_reports<'a>(
    context: &Context<'a>,
    except: &ClusterName,
) -> impl Iterator<Item = (&'a ClusterName, &'a SiteReport)> {
    let (observations, id) = (context.inputs.observations, context.id);
    let serving = context.app.plan.published().filter(move |(cluster, _)| *cluster != except);
    serving.filter_map(move |(cluster, _)| Some((cluster, observations.last_site_report(cluster, id)?)))
}

/// The backends that a site is missing, and that a site which takes traffic has.
pub fn backends_lacked<'a>(
    context: &Context<'_>,
    cluster: &ClusterName,
    site: &Site,
    report: &'a SiteReport,
) -> BTreeSet<&'a String> {
    // A stopped writer has no pod, and an override for standbys may well leave a backend out until a promotion.
    if site.is_stopped() || (site.shape.as_standby && has_overrides_by_role(context, &site.revision)) {
        return BTreeSet::new();
    }
    let is_served = |backend: &&String| {
        serving_reports(context, cluster).any(|(_, serving)| !serving.missing_backends.contains(*backend))
    };
    report.missing_backends.iter().filter(is_served).collect()
}

fn check_certificates(
    context: &Context<'_>,
    cluster: &ClusterName,
    own: &Certificates,
) -> Result<(), Blocker> {
    if Bug::IgnoreCertificates.is_on() {
        return Ok(());
    }
    for (serving, report) in serving_reports(context, cluster) {
        for (host, served) in &report.certificates {
            let Some(own) = own.get(host) else { continue };
            requeue_when_validity_changes(context, own);
            requeue_when_validity_changes(context, served);
            if let Some(flaw) = certificate_flaw(own, served, context.inputs.wall) {
                return Err(Blocker::blocked(format!(
                    "the certificate for {host} in {cluster} {flaw}, unlike the one in {serving}; replace it"
                )));
            }
        }
    }
    Ok(())
}

fn requeue_when_validity_changes(context: &Context<'_>, certificate: &Certificate) {
    let now = context.inputs.wall;
    let left = certificate.not_after.since(now);
    let waits = [
        certificate.not_before.since(now),
        (left + Duration::from_millis(1)).saturating_sub(EXPIRY_MARGIN),
        left,
    ];
    for wait in waits.into_iter().filter(|wait| !wait.is_zero()) {
        context.clock.requeue_after(wait);
    }
}

/// How a certificate is worse than the one that clients get now. Nobody knows which authorities they trust, so a flaw
/// that both share is none.
fn certificate_flaw(own: &Certificate, served: &Certificate, now: WallTime) -> Option<String> {
    let time_left = |certificate: &Certificate| certificate.not_after.since(now);
    if served.names_host && !own.names_host {
        Some("is not valid for that name".to_owned())
    } else if own.not_after <= now && served.not_after > now {
        Some("has expired".to_owned())
    } else if time_left(own) < EXPIRY_MARGIN && time_left(served) >= EXPIRY_MARGIN {
        Some("expires within an hour".to_owned())
    } else if own.not_before > now && served.not_before <= now {
        Some("is not valid yet".to_owned())
    } else if served.is_trusted && !own.is_trusted {
        Some("does not lead to a trusted authority".to_owned())
    } else if !served.is_trusted && !own.is_trusted && own.root_issuer != served.root_issuer {
        Some(format!("has a chain that ends at {:?}", own.root_issuer))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 24 * 3600 * 1000;
    const NOW: u64 = 10 * DAY;

    #[test]
    fn a_certificate_is_flawed_only_where_it_is_worse_than_the_one_that_is_served() {
        type Edit = fn(&mut Certificate);
        let same: Edit = |_| {};
        let misnamed: Edit = |it| it.names_host = false;
        let expired: Edit = |it| it.not_after = WallTime(NOW);
        let private: Edit = |it| it.is_trusted = false;
        let other_private: Edit = |it| (it.is_trusted, it.root_issuer) = (false, "CN=Other".into());
        let rows: [(&str, Edit, Edit, &str); 12] = [
            ("alike", same, same, ""),
            ("another name", misnamed, same, "is not valid for that name"),
            ("neither has the name", misnamed, misnamed, ""),
            ("expired", expired, same, "has expired"),
            ("both expired", expired, expired, ""),
            (
                "just under an hour",
                |it| it.not_after = WallTime(NOW + 3_599_999),
                same,
                "expires within an hour",
            ),
            ("an hour", |it| it.not_after = WallTime(NOW + 3_600_000), same, ""),
            ("from tomorrow", |it| it.not_before = WallTime(NOW + DAY), same, "is not valid yet"),
            ("a chain that is cut short", private, same, "does not lead to a trusted authority"),
            ("another public authority", |it| it.root_issuer = "CN=Other".into(), same, ""),
            ("the same private authority", private, private, ""),
            ("another private authority", other_private, private, "has a chain that ends at \"CN=Other\""),
        ];
        let certificate = |edit: Edit| {
            let mut certificate = Certificate {
                names_host: true,
                is_trusted: true,
                root_issuer: "CN=Root".into(),
                not_before: WallTime(DAY),
                not_after: WallTime(90 * DAY),
            };
            edit(&mut certificate);
            certificate
        };
        for (name, own, served, expected) in rows {
            let flaw = certificate_flaw(&certificate(own), &certificate(served), WallTime(NOW));
            assert_eq!(flaw.unwrap_or_default(), expected, "{name}");
        }
    }
}
