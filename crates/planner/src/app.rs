//! One app's planning, step by step. It has two halves, so that every app can have its active sites before
//! any takes room for a standby.

use std::{collections::BTreeSet, time::Duration};

use outrigger_model::{
    App, Claim, ClusterName, Decision, EventKind, Plan, Readiness, Role, RouteEdits, Site, Sizing, Traffic,
    WriterRole,
};

use crate::{
    capacity::FreeCapacity,
    context::Context,
    cron,
    data::Data,
    failback, former_routes, freeze, handover,
    health::judge,
    lifecycle::{self, Lifecycle},
    notes,
    order::{self, StepEnd},
    placement,
    readiness::readiness,
    reason::Waiting,
    requeue::{Requeue, Urgency},
    retire::{former_ttl, retire},
    revisions::starting_revision,
    rollout, route_edit, shift,
    sites::{Sites, Wanted},
    sizing, target,
    timers::AppTimers,
    traffic, waiting,
};

pub struct Outcome {
    /// `None` if the plan stays as it is.
    pub decision: Option<Decision>,
    pub requeue: Requeue,
}

/// An app whose sites are judged, and whose active clusters are chosen.
pub struct Draft<'a> {
    context: Context<'a>,
    sites: Sites,
    wanted: Wanted,
    data: Data<'a>,
    had_order: bool,
    order_age: Duration,
    abandoned: Option<StepEnd>,
}

impl<'a> Draft<'a> {
    /// An app that is not to be placed yet gets only the time at which to try again.
    pub fn begin(
        context: Context<'a>,
        timers: &mut AppTimers,
        capacity: &mut FreeCapacity<'_>,
    ) -> Result<Box<Self>, Requeue> {
        if placement::awaits_a_preferred_cluster(&context, timers) {
            return Err(Requeue { at: context.clock.first_deadline(), ..Requeue::default() });
        }
        let app = context.app;
        timers.sites.retain(|cluster, _| app.plan.sites.contains_key(cluster));
        let mut sites = Sites { all: app.plan.sites.clone(), ..Sites::default() };
        let mut data = Data::of(context.inputs.fleet, app, context.inputs.wall);
        placement::resume_sites(&context, &mut sites, &data);
        sites.all.retain(|cluster, site| {
            let judgement = judge(&context, cluster, site, timers.site(cluster));
            route_edit::withhold_verdict(&context, cluster, site);
            sites.judgements.insert(cluster.clone(), judgement);
            if judgement.removed {
                timers.sites.remove(cluster);
            }
            !judgement.removed
        });
        data.observe(&context, &sites);
        let had_order = timers.order.is_some() || app.order.is_some();
        let order_age = order::age(&context, timers);
        let has_given_up = lifecycle::gives_up_a_move(&context, &data, timers);
        let abandoned = order::abandoned(&context, &sites, &data, order_age, timers);
        data.order.take_if(|_| abandoned.is_some());
        let mut wanted = Wanted::default();
        if app.claim != Claim::Deleted {
            sites.handover = handover::choose(&context, &sites, &data);
            // An operator who orders the move again has presumably mended the hook.
            let is_staying = has_given_up && data.order.is_none();
            wanted = placement::choose_active(&context, &sites, &data, is_staying, capacity);
        }
        Ok(Box::new(Self { context, sites, wanted, data, had_order, order_age, abandoned }))
    }

    pub fn hold_capacity_if_failing(&mut self, capacity: &mut FreeCapacity<'_>) {
        placement::hold_capacity_if_failing(&self.context, &self.sites, capacity);
    }

    pub fn finish(self, timers: &mut AppTimers, capacity: &mut FreeCapacity<'_>) -> Outcome {
        let Self { context, mut sites, mut wanted, mut data, had_order, order_age, abandoned } = self;
        let (context, app) = (&context, context.app);
        let order = data.order;
        let mut lifecycle = Lifecycle::begin(context, &sites, &wanted, &mut data, timers);
        let mut published = BTreeSet::new();
        if app.claim != Claim::Deleted {
            placement::choose_standby(context, &sites, &data, &mut wanted, capacity);
            if app.spec.single_writer.is_some() {
                published =
                    lifecycle::published(context, &sites, &wanted, &data, lifecycle.writer_lease.as_ref());
            } else {
                published = traffic::published(context, &sites, &wanted, &data);
                if data.allows_two_sites() {
                    sites.shift = shift::advance(context, &sites, &wanted, order, &mut published, timers);
                }
            }
            data.follow_traffic(&published, &wanted.active);
        }
        assign_roles(context, &mut sites, &wanted, &published);
        if had_order && order.is_none() {
            order::retire_failed_starts(&mut sites);
        }
        let mut rollout = rollout::advance(context, &mut sites, &data, timers);
        lifecycle.upgrade(context, &sites, &mut rollout, &mut data, timers);
        let route_edit = route_edit::advance(context, &mut sites, &rollout, &mut timers.route_edit);
        let cron = cron::advance(context, &sites, lifecycle.writer_lease.as_ref(), &data, timers);
        let with_cron_jobs = cron.sites_to_keep(context, &sites, timers);
        let is_held = lifecycle.holds_removals(context, &sites, &wanted);
        let retiring = retire(context, &mut sites, &wanted, is_held, &with_cron_jobs, timers);
        let (load, shares) =
            (sizing::load(context, &sites, &wanted, timers), sizing::shares(context, &sites, capacity));
        sizing::shape_sites(context, &mut sites, &wanted, &shares, &load);
        lifecycle::assign_writer_roles(context, &mut sites, &lifecycle, &data, timers);
        note_suspended_promotions(context, &mut sites);
        let has_arrived =
            lifecycle.writer_lease.iter().all(|writer_lease| lifecycle::has_arrived(&sites, writer_lease));
        let step_end =
            abandoned.or_else(|| order::done(context, &sites, order.filter(|_| has_arrived)?, order_age));

        let homes = failback::homes(context, &published);
        let mut readiness = readiness(context, &sites, &wanted, &data, capacity);
        let mut failover_blocker = None;
        if !context.inputs.fleet.keeps_data() {
            failover_blocker =
                std::mem::take(&mut readiness.blockers).into_values().next().map(|it| it.message);
        }
        let waiting = (lifecycle.waiting.take())
            .or_else(|| waiting::waiting(context, &sites, &wanted, &data, capacity))
            .or(cron.waiting)
            .or(retiring)
            .or(app.held_placement.as_ref().map(|_| Waiting::Unfreeze))
            .or_else(|| route_edit::waiting(route_edit.as_ref()?))
            .or_else(|| lifecycle.running_hook(context));
        let mut plan = Plan {
            records: traffic::records(app, &sites),
            waiting: waiting.map(|reason| reason.to_string()),
            edits: RouteEdits {
                route_edit,
                former_routes: former_routes::advance(context, &sites),
                former_ttl: former_ttl(context, timers),
            },
            readiness: Readiness {
                blockers: readiness.blockers,
                failover_blocker,
                candidates: readiness.candidates,
            },
            cron: cron.plan,
            stays_by_order: failback::stays_by_order(context, &sites, order, &homes),
            homes,
            is_settling: freeze::is_settling(context, &sites),
            last_move: app.plan.last_move.clone(),
            failover: app.plan.failover,
            rollout,
            sizing: Sizing { shares, load },
            shift: sites.shift.clone(),
            sites: std::mem::take(&mut sites.all),
            generation: app.origin.generation,
            ..Plan::default()
        };
        let of_lifecycle = lifecycle.write_into(&mut plan);
        if let Some(expiry) = data.clock.first_deadline() {
            context.clock.requeue_after(expiry.0);
        }
        let of_data = data.write_into(&mut plan, readiness.loss);
        check_invariants(app, &plan);
        let requeue = requeue(context, &sites, &plan);
        if plan == app.plan && step_end.is_none() {
            return Outcome { decision: None, requeue };
        }
        let mut notes = notes::describe(context, &sites, order, &plan);
        if let Some(moved) = notes.iter().find(|note| note.kind == EventKind::TrafficMoved) {
            plan.last_move = Some(moved.message.clone());
        }
        notes.extend(of_lifecycle);
        notes.extend(of_data);
        notes.extend(cron.notes);
        crate::trace::mark(context, &mut plan, &mut notes);
        let ends_order = step_end.is_some();
        let next_order = step_end.and_then(|end| {
            notes.extend(end.note);
            end.next
        });
        let notes = notes.into_iter().map(|note| note.app(context.id)).collect();
        let (id, based_on) = (context.id.clone(), app.version);
        Outcome {
            decision: Some(Decision { app: id, based_on, plan, ends_order, next_order, notes }),
            requeue,
        }
    }
}

fn requeue(context: &Context<'_>, sites: &Sites, plan: &Plan) -> Requeue {
    let (fleet, app) = (context.inputs.fleet, context.app);
    // Restored hubs get a revision that they lack from whichever app declares it.
    let mut revisions =
        plan.sites.values().map(|site| &site.revision).chain(&plan.rollout.history).chain([&app.revision]);
    if fleet.restored_from.is_some() && revisions.any(|revision| !fleet.holds_revision(revision)) {
        context.depend_on_other_apps();
    }
    let in_doubt = plan
        .sites
        .iter()
        .filter(|(cluster, site)| site.has_failed() || sites.judgement(cluster).has_evidence_against);
    Requeue {
        at: context.clock.first_deadline(),
        depends_on: context.dependencies(),
        urgency: in_doubt.map(|(_, site)| Urgency::of_doubt_in(site)).max().unwrap_or_default(),
    }
}

/// The simulator and the tests build with these on.
fn check_invariants(app: &App, plan: &Plan) {
    debug_assert!(
        plan.published().all(|(_, site)| site.role == Role::Active),
        "only active sites take traffic"
    );
    debug_assert!(
        plan.sites
            .values()
            .filter(|site| matches!(site.shape.writer_role, Some(WriterRole::Write { .. })))
            .count()
            <= 1,
        "at most one site is told to write"
    );
    debug_assert!(
        app.plan
            .lifecycle
            .writer_lease
            .iter()
            .zip(&plan.lifecycle.writer_lease)
            .all(|(old, new)| old.token <= new.token),
        "fencing tokens never fall"
    );
}

/// A standby of a suspended app takes traffic as it is, since nothing may be written to it.
fn note_suspended_promotions(context: &Context<'_>, sites: &mut Sites) {
    if !context.is_suspended() {
        return;
    }
    for site in sites.all.values_mut().filter(|site| site.role == Role::Active) {
        if let Some(difference) = target::difference_from_active(context, site) {
            site.pending = Some(format!("it cannot {difference} while the suspension stops all writes"));
        }
    }
}

fn assign_roles(
    context: &Context<'_>,
    sites: &mut Sites,
    wanted: &Wanted,
    published: &BTreeSet<ClusterName>,
) {
    let (app, fleet) = (context.app, context.inputs.fleet);
    for cluster in wanted.active.iter().chain(&wanted.standby) {
        if let Some(member) = fleet.members.get(cluster) {
            sites.all.get_or_insert_with(cluster.clone(), || Site {
                // That answer may lead to this very cluster, and so to this site once it runs.
                traffic: if app.plan.keeps_last_answer() { Traffic::Withdrawn } else { Traffic::Never },
                ..Site::new(member.region.clone(), starting_revision(fleet, context.id, app).clone())
            });
        }
    }
    // A detached cluster is forgotten once it takes no traffic, and is told to remove nothing.
    sites.all.retain(|cluster, _| fleet.members.contains_key(cluster) || published.contains(cluster));

    for (cluster, site) in &mut sites.all {
        site.role = match site.role {
            _ if wanted.active.contains(cluster) || published.contains(cluster) => Role::Active,
            _ if wanted.standby.contains(cluster) => Role::Standby,
            Role::Active | Role::Standby if context.may_recover(cluster, site) => Role::Standby,
            Role::Removing => Role::Removing,
            _ => Role::Retiring,
        };
        site.traffic = match site.traffic {
            _ if published.contains(cluster) => Traffic::Published,
            Traffic::Never => Traffic::Never,
            Traffic::Published | Traffic::Withdrawn => Traffic::Withdrawn,
        };
        if let Some(member) = fleet.members.get(cluster) {
            site.region = member.region.clone();
        }
    }
}
