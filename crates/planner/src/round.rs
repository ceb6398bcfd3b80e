//! One round of planning: a batch of the apps that are due is planned, and the others keep the capacity that they had.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use outrigger_model::{
    App, AppId, ClusterName, Decision, Fleet, HubName, Link, Moment, Resources, side_by_side,
};

use crate::{
    Inputs,
    app::Draft,
    capacity::{FreeCapacity, Reservations},
    context::Context,
    dirty::Seen,
    observations::link_of,
    probers::Probers,
    requeue::{Dependencies, Requeue, Urgency},
    timers::AppTimers,
};

/// Each app is planned at least this often, as a controller resyncs. That catches a jump of the wall clock.
const RESYNC: Duration = Duration::from_secs(60);

/// What should change. An idle fleet gives nothing.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub connected_hubs: Vec<(HubName, bool)>,
    pub links: Vec<(ClusterName, Link)>,
    pub decisions: Vec<Decision>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.connected_hubs.is_empty() && self.links.is_empty() && self.decisions.is_empty()
    }
}

/// What a leader carries from one round to the next.
#[derive(Debug, Default)]
pub struct Planner {
    apps: BTreeMap<AppId, Box<Tracked>>,
    seen: Seen,
    /// How many apps the last round planned, and how many that were due it left for the next.
    pub planned: usize,
    pub left_over: usize,
    /// When a round is needed even if no input changes.
    pub wake_at: Option<Moment>,
}

#[derive(Debug, Default)]
struct Tracked {
    timers: AppTimers,
    /// As the last round found it.
    app: Option<Arc<App>>,
    priority: i32,
    due_since: Option<Moment>,
    planned_at: Moment,
    requeue: Requeue,
    /// What its sites have yet to get of each cluster.
    owed: Vec<(ClusterName, Resources)>,
    reservations: Reservations,
}

struct Turn<'a, 'b> {
    id: &'a AppId,
    app: &'a App,
    tracked: &'b mut Tracked,
    is_in_batch: bool,
    draft: Option<Box<Draft<'a>>>,
}

impl Planner {
    /// Plans every app whose traffic is at risk, and fills up to `batch` with the most urgent others, and then with
    /// those that have been due longest.
    pub fn round(&mut self, inputs: Inputs<'_>, batch: usize) -> Changes {
        let Inputs { fleet, observations, now, .. } = inputs;
        let mut capacity = FreeCapacity::as_reported(inputs);
        self.find_due(inputs, &mut capacity);

        let mut turns = Vec::new();
        for ((id, app), tracked) in fleet.apps.iter().zip(self.apps.values_mut()) {
            if tracked.due_since.is_some() || !tracked.reservations.is_empty() {
                turns.push(Turn { id, app, tracked, is_in_batch: false, draft: None });
            }
        }
        let probers = Probers::of(fleet);
        choose_batch(&mut turns, batch);
        let decisions = plan(inputs, &probers, &mut turns, &mut capacity);
        self.planned = turns.iter().filter(|turn| turn.is_in_batch).count();
        self.left_over =
            turns.iter().filter(|turn| !turn.is_in_batch && turn.tracked.due_since.is_some()).count();
        drop(turns);

        let deadlines = self.apps.values().filter_map(|tracked| tracked.due_since.or(tracked.requeue.at));
        self.wake_at = deadlines.chain(observations.next_silence(now)).min();
        let hubs = fleet.voters().map(|(hub, _)| (hub.clone(), inputs.connected_hubs.contains(hub)));
        let connected_hubs =
            hubs.filter(|(hub, is_connected)| *is_connected == fleet.absent_hubs.contains(hub)).collect();
        Changes { connected_hubs, links: changed_links(inputs), decisions }
    }

    /// Has the next round take every app as due.
    pub fn forget_what_was_seen(&mut self) {
        self.apps.values_mut().for_each(|tracked| tracked.app = None);
    }

    pub(crate) fn timers_of(&mut self, id: &AppId) -> &mut AppTimers {
        &mut self.apps.entry(id.clone()).or_default().timers
    }

    /// Also counts what every app's sites are owed.
    fn find_due(&mut self, inputs: Inputs<'_>, capacity: &mut FreeCapacity<'_>) {
        let Inputs { fleet, now, .. } = inputs;
        let mut any_app_changed = self.follow_apps(fleet);
        let dirty = self.seen.catch_up(inputs);
        let mut reported = dirty.apps.iter().filter(|(id, _)| fleet.apps.contains_key(*id)).peekable();
        for ((id, app), tracked) in fleet.apps.iter().zip(self.apps.values_mut()) {
            let report = reported.next_if(|(other, _)| *other == id);
            let is_dirty = dirty.all
                || report.is_some()
                || tracked.app.as_ref().is_none_or(|seen| !Arc::ptr_eq(seen, app))
                || (!dirty.clusters.is_empty()
                    && app.plan.sites.keys().any(|cluster| dirty.clusters.contains(cluster)));
            if is_dirty {
                tracked.app = Some(app.clone());
                tracked.priority = app.spec.priority;
                tracked.owed = capacity.count_sites(fleet, id, app);
                tracked.requeue.urgency =
                    tracked.requeue.urgency.max(report.map_or(Urgency::Routine, |(_, it)| *it));
            } else {
                capacity.count_owed(&tracked.owed);
            }
            if is_dirty || tracked.requeue.at.take_if(|at| *at <= now).is_some() {
                tracked.due_since.get_or_insert(now);
                any_app_changed = true;
            }
        }

        let other_clusters = !dirty.clusters.is_empty();
        let other_apps = any_app_changed || dirty.capacity || other_clusters;
        let changed = Dependencies { other_clusters, other_apps, dns: dirty.dns };
        for tracked in self.apps.values_mut() {
            if tracked.requeue.depends_on.overlap(changed) || now.since(tracked.planned_at) >= RESYNC {
                tracked.due_since.get_or_insert(now);
            }
        }
    }

    /// Returns whether an app has come or gone.
    fn follow_apps(&mut self, fleet: &Fleet) -> bool {
        if self.apps.keys().eq(fleet.apps.keys()) {
            return false;
        }
        let ids = fleet.apps.keys().map(|id| (id.clone(), ()));
        let both =
            side_by_side(std::mem::take(&mut self.apps), ids).filter(|(.., is_there)| is_there.is_some());
        self.apps = both.map(|(id, tracked, _)| (id, tracked.unwrap_or_default())).collect();
        true
    }
}

fn choose_batch(turns: &mut [Turn<'_, '_>], batch: usize) {
    let mut due = Vec::from_iter(turns.iter_mut().filter(|turn| turn.tracked.due_since.is_some()));
    due.sort_by_cached_key(|turn| (Reverse(turn.tracked.requeue.urgency), turn.tracked.due_since));
    let mut lowest_priority = i32::MAX;
    for (place, turn) in due.into_iter().enumerate() {
        if place < batch || turn.tracked.requeue.urgency == Urgency::TrafficAtRisk {
            lowest_priority = lowest_priority.min(turn.tracked.priority);
            turn.is_in_batch = true;
        } else {
            // Capacity goes by priority, so an app is never left behind for a lower one.
            turn.is_in_batch = turn.tracked.priority > lowest_priority;
        }
    }
}

/// Capacity goes by priority: first to every app's active sites, and then to standbys.
fn plan<'a>(
    inputs: Inputs<'a>,
    probers: &'a Probers,
    turns: &mut [Turn<'a, '_>],
    capacity: &mut FreeCapacity<'_>,
) -> Vec<Decision> {
    turns.sort_by_key(|turn| Reverse(turn.tracked.priority));
    for turn in turns.iter_mut() {
        if turn.is_in_batch {
            turn.begin(inputs, probers, capacity);
        }
        turn.hold(capacity);
    }

    let mut decisions = Vec::new();
    for turn in turns {
        if turn.tracked.due_since.is_none() && !capacity.still_fit(&turn.tracked.reservations) {
            // Its hold, if it has one, is counted already.
            let reservations = std::mem::take(&mut turn.tracked.reservations);
            turn.begin(inputs, probers, capacity);
            turn.tracked.reservations = reservations.only_the_hold();
        }
        let Some(draft) = turn.draft.take() else {
            capacity.repeat_reservations(&turn.tracked.reservations);
            continue;
        };
        let Tracked { reservations, timers, requeue, .. } = &mut *turn.tracked;
        let outcome = capacity.record(reservations, |capacity| draft.finish(timers, capacity));
        *requeue = outcome.requeue;
        if let Some(decision) = outcome.decision {
            // It may not be committed, and then nothing else would have it made again.
            requeue.at = Some(inputs.now);
            decisions.push(decision);
        }
    }
    decisions
}

impl<'a> Turn<'a, '_> {
    fn begin(&mut self, inputs: Inputs<'a>, probers: &'a Probers, capacity: &mut FreeCapacity<'_>) {
        self.is_in_batch = true;
        self.tracked.due_since = None;
        self.tracked.planned_at = inputs.now;
        self.tracked.reservations = Reservations::default();
        match Draft::begin(
            Context::new(inputs, probers, self.id, self.app),
            &mut self.tracked.timers,
            capacity,
        ) {
            Ok(draft) => self.draft = Some(draft),
            Err(requeue) => self.tracked.requeue = requeue,
        }
    }

    fn hold(&mut self, capacity: &mut FreeCapacity<'_>) {
        match &mut self.draft {
            Some(draft) => capacity
                .record(&mut self.tracked.reservations, |capacity| draft.hold_capacity_if_failing(capacity)),
            None => capacity.repeat_hold(&self.tracked.reservations),
        }
    }
}

fn changed_links(Inputs { fleet, observations, now, .. }: Inputs<'_>) -> Vec<(ClusterName, Link)> {
    let mut links = Vec::new();
    for (cluster, agent, report) in side_by_side(&fleet.agents, observations.all_fresh(now)) {
        let (Some(agent), link) = (agent, link_of(report)) else { continue };
        let has_never_connected = agent.link == Link::NotJoined && link == Link::Silent;
        if link != agent.link && !has_never_connected {
            links.push((cluster.clone(), link));
        }
    }
    links
}
