//! Chooses the one site that runs an app's CronJobs, and hands them over: suspend there, then resume here.
//! `missed` accounts for the times that fall in between.

mod missed;

use outrigger_model::{
    ActiveCount, Bug, Claim, ClusterName, CronPlan, CronReport, EventKind, Note, PAST_STARTING_DEADLINE,
    Role, Site, Traffic, WriterLease,
};

use crate::{
    context::Context, data::Data, evidence::own_report, reason::Waiting, sites::Sites, timers::AppTimers,
};

/// This part of the plan being made.
#[derive(Default)]
pub struct Cron {
    pub plan: Option<CronPlan>,
    pub waiting: Option<Waiting>,
    pub notes: Vec<Note>,
}

fn report_of<'a>(context: &Context<'a>, cluster: &ClusterName) -> Option<&'a CronReport> {
    own_report(context, cluster)?.cron.as_ref()
}

/// Comes after traffic has been decided.
pub fn advance(
    context: &Context<'_>,
    sites: &Sites,
    writer: Option<&WriterLease>,
    data: &Data<'_>,
    timers: &mut AppTimers,
) -> Cron {
    let (fleet, app) = (context.inputs.fleet, context.app);
    let mut next = Cron { plan: app.plan.cron.clone(), ..Cron::default() };
    if app.claim == Claim::Deleted {
        if let Some(plan) = next.plan.as_mut().filter(|_| !app.spec.outlives_deletion()) {
            // No time is due while it is deleted.
            plan.jobs.clear();
            if plan.owner.take_if(|owner| sites.judgement(owner).removed).is_some() {
                *plan = CronPlan::default();
            }
        }
        return next;
    }
    let has_cron_jobs = fleet.contents_of(app).any(|contents| contents.has_cron_jobs);
    // An owner that is not a site just now may still have those of an earlier revision.
    let has_stray_owner = next
        .plan
        .iter()
        .flat_map(|plan| &plan.owner)
        .any(|owner| sites.all.get(owner).is_none_or(|site| !site.is_converged()));
    if !(has_cron_jobs || has_stray_owner) || Bug::RunCronJobsEverywhere.is_on() {
        return Cron::default();
    }
    if context.is_suspended() && next.plan.is_some() {
        return next;
    }
    let mut plan = next.plan.take().unwrap_or_default();
    if data.is_local() && app.spec.placement.active != ActiveCount::Exactly(1) {
        next.plan = Some(CronPlan { runs_in_each_active_site: true, term: plan.term, ..CronPlan::default() });
        return next;
    }
    plan.runs_in_each_active_site = false;

    let wanted = best_owner(sites, writer, plan.owner.as_ref());
    if plan.owner.is_some() && plan.owner.as_ref() != wanted && !plan.is_suspending {
        plan.is_suspending = true;
        plan.term = app.version;
    }
    next.note_failed_owner(context, sites, &mut plan);
    next.await_suspension(context, sites, &mut plan, wanted, timers);
    // An app of this name may have run a time just before it was deleted, and have left a CronJob that could start it again.
    let was_serving = app.plan.cron.is_none() && app.plan.published().next().is_some();
    let is_new = plan.term == 0 && !was_serving;
    let is_too_new = !timers.cron.new.has_held(is_new, PAST_STARTING_DEADLINE, &context.clock) && is_new;
    if let Some(cluster) = wanted.filter(|_| plan.owner.is_none() && !is_too_new) {
        // Its controller runs only the latest time that it missed, so earlier ones must be noticed first.
        if plan.jobs.is_empty() || report_of(context, cluster).is_some() || !has_cron_jobs {
            plan.owner = Some(cluster.clone());
            plan.term = app.version;
            let note = Note::new(EventKind::CronJobsMoved, format!("its CronJobs run in {cluster}"));
            next.notes.push(note.cluster(cluster));
        } else {
            next.waiting = Some(Waiting::CronAgent(cluster.clone()));
        }
    }
    next.account_for_missed_times(context, sites, &mut plan, timers);
    next.plan = Some(plan);
    next
}

/// The present owner for as long as it takes traffic, and otherwise another site that does.
fn best_owner<'a>(
    sites: &'a Sites,
    writer: Option<&WriterLease>,
    owner: Option<&ClusterName>,
) -> Option<&'a ClusterName> {
    // While a single writer moves, a Job would find no database to write to.
    let has_the_writer = |cluster: &ClusterName| {
        writer.is_none_or(|writer| writer.step == outrigger_model::Step::Write && writer.cluster == *cluster)
    };
    let is_published = |site: &Site| site.traffic == Traffic::Published;
    let has_served = sites.all.values().any(is_published);
    let candidates = sites.all.iter().filter(|(cluster, site)| {
        // An app that is declared again keeps its owner until some site is verified.
        let is_owner = owner == Some(cluster);
        (is_published(site) || (is_owner && !has_served))
            && has_the_writer(cluster)
            && (is_owner || !site.has_failed())
    });
    let best = candidates.min_by_key(|(cluster, site)| {
        (site.has_failed(), owner != Some(cluster), !sites.is_verified(cluster))
    });
    best.map(|(cluster, _)| cluster)
}

impl Cron {
    /// Clears the owner once it has suspended its CronJobs, or has been lost for long enough.
    fn await_suspension(
        &mut self,
        context: &Context<'_>,
        sites: &Sites,
        plan: &mut CronPlan,
        wanted: Option<&ClusterName>,
        timers: &mut AppTimers,
    ) {
        let patience = context.app.spec.failover.start_timeout;
        let Some(owner) = plan.owner.clone().filter(|_| plan.is_suspending) else {
            timers.cron.start_handover_afresh();
            return;
        };
        let report = report_of(context, &owner);
        let suspended = report.filter(|report| report.term == plan.term && report.is_suspended);
        let would_overlap = suspended.is_some_and(|report| {
            report.jobs.values().any(|job| job.forbids_concurrency && job.has_active_job)
        });
        let has_waited_for_jobs = timers.cron.overlapping.has_held(would_overlap, patience, &context.clock);

        // Silence alone is no loss: the cluster goes on running them, and no other must.
        let is_lost = match sites.all.get(&owner) {
            Some(site) => {
                site.has_failed() && !sites.judgement(&owner).takes_clients && !context.is_reporting(&owner)
            }
            None => timers.cron.disconnected.has_held(
                !context.is_reporting(&owner),
                context.app.spec.failover.tolerate,
                &context.clock,
            ),
        };
        if is_lost {
            timers.cron.lost_at.get_or_insert(context.inputs.wall);
        } else {
            timers.cron.lost_at = None;
        }
        // Until then the next owner could still start a time that this one ran just before it was lost.
        let is_long_lost = timers.cron.lost.has_held(is_lost, PAST_STARTING_DEADLINE, &context.clock);

        if wanted == Some(&owner) && !is_lost {
            plan.is_suspending = false;
            plan.term = context.app.version;
            self.take_over_accounts(context, plan, &owner, false);
            return;
        } else if suspended.is_some() && (!would_overlap || has_waited_for_jobs) {
            self.take_over_accounts(context, plan, &owner, false);
        } else if is_long_lost || Bug::SkipCronHandover.is_on() {
            plan.lost_at = timers.cron.lost_at;
            self.take_over_accounts(context, plan, &owner, true);
        } else {
            self.waiting = Some(if !context.inputs.fleet.members.contains_key(&owner) {
                Waiting::CronDetached(owner)
            } else if would_overlap {
                Waiting::CronJobsRunning(owner)
            } else {
                Waiting::CronSuspension(owner)
            });
            return;
        }
        plan.owner = None;
        plan.is_suspending = false;
    }

    /// The sites that are no longer wanted and must stay, since removing a CronJob would end its Jobs.
    pub fn sites_to_keep(
        &self,
        context: &Context<'_>,
        sites: &Sites,
        timers: &mut AppTimers,
    ) -> Vec<ClusterName> {
        let Some(plan) = self.plan.as_ref().filter(|_| context.app.claim != Claim::Deleted) else {
            return Vec::new();
        };
        let mut kept = Vec::new();
        for (cluster, _) in sites.all.iter().filter(|(_, site)| site.role == Role::Retiring) {
            let is_busy = report_of(context, cluster)
                .is_some_and(|report| report.jobs.values().any(|job| job.has_active_job));
            let patience = context.app.spec.failover.start_timeout;
            let has_waited = timers.site(cluster).running_jobs.has_held(is_busy, patience, &context.clock);
            if plan.owner.as_ref() == Some(cluster) || (is_busy && !has_waited) {
                kept.push(cluster.clone());
            }
        }
        kept
    }
}
