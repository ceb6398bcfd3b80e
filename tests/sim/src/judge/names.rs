//! What resolvers are told: `never-empty`, `explicit-deletes`, `static`, and the drain in `make-before-break`.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_model::traffic::Record;
use outrigger_model::{
    AppId, Claim, Control, Declaration, Fleet, Route,
    timers::{DETECTION_WINDOW, SILENCE},
};
use outrigger_state::Change;

use super::fail;
use crate::{
    clock::{Time, at_least, at_most, millis},
    counts::Count,
    env::Env,
    layout::address,
};

/// One hub's name server.
#[derive(Default)]
pub struct Server {
    /// None while it is dead or answers SERVFAIL.
    pub fleet: Option<Arc<Fleet>>,
    /// The app and the cluster of each address that it gives, and how long a client may use that.
    leads_to: Vec<(usize, usize, Time)>,
    told_of_newer_at: Option<Time>,
}

pub fn check_change(env: &mut Env, change: &Change, before: &Fleet, after: &Fleet) {
    let asks_to_delete = |id: &AppId| match change {
        Change::Declare { declaration: Declaration::DeleteApp { id: meant, .. }, .. }
        | Change::Control { control: Control::ForgetApp { app: meant, .. }, .. } => meant == id,
        _ => false,
    };
    for (id, old) in before.apps.iter().filter(|(id, app)| app.claim != Claim::Deleted && !asks_to_delete(id))
    {
        let Some(new) = after.apps.get(id).filter(|app| app.claim != Claim::Deleted) else {
            return fail(
                env,
                "explicit-deletes",
                format!("{id} is being deleted, and nobody asked for that"),
            );
        };
        for route @ Route { hostname, .. } in &new.spec.routes {
            let was_answered = old.plan.records.get(hostname).is_some_and(|addresses| !addresses.is_empty());
            let is_empty = |(_, addresses): &(f64, BTreeSet<_>)| addresses.is_empty();
            let choices = Record::of_route(after, new, route).choices(true, &[]);
            if was_answered && (choices.is_empty() || choices.iter().any(is_empty)) {
                return fail(env, "never-empty", format!("{hostname} has lost its last address"));
            }
        }
    }
}

pub fn told_of_newer_epoch(env: &mut Env, hub: usize) {
    env.judge.servers[hub].told_of_newer_at = Some(env.now);
}

/// The hub is dead, is about to be removed, or was restored and has yet to take over.
pub fn stopped_serving(env: &mut Env, hub: usize) {
    let server = &mut env.judge.servers[hub];
    *server = Server { told_of_newer_at: server.told_of_newer_at, ..Server::default() };
}

/// Called whenever a hub decides what to answer from, which is at least on each of its ticks.
pub fn serving(env: &mut Env, hub: usize, started: Time, fleet: Option<&Arc<Fleet>>) {
    let (now, server) = (env.now, &mut env.judge.servers[hub]);
    for (app, cluster, lasting) in &server.leads_to {
        let site = &mut env.judge.sites[*app][*cluster];
        site.in_use_until = site.in_use_until.max(now + lasting);
    }
    if server.fleet.as_ref().map(Arc::as_ptr) != fleet.map(Arc::as_ptr) {
        server.fleet = fleet.cloned();
        server.leads_to.clear();
        for (id, app) in
            fleet.iter().flat_map(|fleet| &fleet.apps).filter(|(_, app)| app.claim != Claim::Deleted)
        {
            for route in &app.spec.routes {
                let Some(addresses) = app.plan.records.get(&route.hostname) else { continue };
                let lasting = at_least(millis(route.ttl + app.spec.failover.drain));
                let clusters = (0..env.truth.clusters.len()).filter(|at| addresses.contains(&address(*at)));
                server.leads_to.extend(clusters.map(|cluster| (env.truth.layout.app(id), cluster, lasting)));
            }
        }
    }
    let is_starting = now <= started + at_most(millis(DETECTION_WINDOW));
    let is_behind = server.told_of_newer_at.is_some_and(|at| now <= at + at_most(millis(SILENCE)));
    if fleet.is_none() && !is_starting && !is_behind {
        let hub = &env.truth.layout.hubs[hub];
        fail(env, "static", format!("hub {hub} answers SERVFAIL, and knows of no newer epoch"));
    }
}

/// An agent is about to delete a workload.
pub fn removing(env: &mut Env, cluster: usize, app: usize) {
    let (id, name) = (env.truth.layout.apps[app].clone(), env.truth.layout.clusters[cluster].clone());
    env.tell(format_args!("{name} deletes its copy of {id}"));
    env.counts.note(Count::Removal);
    let site = &env.judge.sites[app][cluster];
    if env.now < site.in_use_until && !site.may_be_cut_off {
        let early = site.in_use_until - env.now;
        fail(
            env,
            "make-before-break",
            format!("{name} deleted {id} {early} ms before its TTL and drain ran out"),
        );
    }
}
