//! One app's planning, step by step.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{
    App, AppId, Claim, ClusterName, Decision, EventKind, FailoverMode, Health, Hold, Link, Member, Plan,
    Role, Site, Traffic,
};

use crate::{
    Inputs, failback, freeze,
    health::{Judgement, judge},
    notes, order,
    placement::{self, Wanted},
    probers::Probers,
    retire::{former_ttl, retire},
    timers::AppTimers,
    traffic, waiting,
};

pub struct Context<'a> {
    pub inputs: Inputs<'a>,
    pub probers: &'a Probers<'a>,
    pub id: &'a AppId,
    pub app: &'a App,
    pub freeze: Option<&'a Hold>,
}

impl<'a> Context<'a> {
    pub fn new(inputs: Inputs<'a>, probers: &'a Probers<'a>, id: &'a AppId, app: &'a App) -> Self {
        Self { inputs, probers, id, app, freeze: inputs.fleet.freeze_of(id) }
    }

    /// Whether traffic may leave a failed site with no order.
    pub fn is_automatic(&self) -> bool {
        self.app.spec.failover.mode == FailoverMode::Automatic && self.freeze.is_none()
    }

    pub fn is_draining(&self, cluster: &ClusterName) -> bool {
        self.inputs.fleet.drain_of(cluster).is_some()
    }

    /// Whether a new site could be started there.
    pub fn is_open(&self, cluster: &ClusterName) -> bool {
        self.is_reporting(cluster) && self.inputs.fleet.cordons_of(cluster).next().is_none()
    }

    pub fn eligible(&self) -> impl Iterator<Item = (&'a ClusterName, &'a Member)> {
        let members = self.inputs.fleet.members.iter().map(|(name, member)| (name, &**member));
        members.filter(|(name, member)| self.app.spec.placement.selects(name, member))
    }

    pub fn link(&self, cluster: &ClusterName) -> Link {
        match self.inputs.fleet.link(cluster) {
            Link::NotJoined => Link::NotJoined,
            _ => self.inputs.observations.link(cluster, self.inputs.now),
        }
    }

    pub fn is_reporting(&self, cluster: &ClusterName) -> bool {
        self.link(cluster) == Link::Reporting
    }
}

/// The sites of the plan being made.
pub struct Sites {
    pub all: BTreeMap<ClusterName, Site>,
    pub judgements: BTreeMap<ClusterName, Judgement>,
}

impl Sites {
    pub fn is_verified(&self, cluster: &ClusterName) -> bool {
        self.judgements.get(cluster).is_some_and(|judgement| judgement.verified)
    }
}

/// The next plan, if it differs from the current one.
pub fn decide(context: &Context<'_>, timers: &mut AppTimers) -> Option<Decision> {
    if placement::awaits_a_preferred_cluster(context, timers) {
        return None;
    }
    let app = context.app;
    let mut sites = Sites { all: app.plan.sites.clone(), judgements: BTreeMap::new() };
    sites.all.retain(|cluster, site| {
        let judgement = judge(context, cluster, site, timers.site(cluster));
        sites.judgements.insert(cluster.clone(), judgement);
        if judgement.removed {
            timers.sites.remove(cluster);
        }
        !judgement.removed
    });

    let had_order = timers.order.is_some() || app.order.is_some();
    let age = order::age(context, timers);
    let abandoned = app.order.as_ref().and_then(|order| order::abandoned(context, &sites, order, age));
    let order = app.order.as_ref().filter(|_| abandoned.is_none());
    let (wanted, published) = if app.claim == Claim::Deleted {
        (Wanted::default(), BTreeSet::new())
    } else {
        let wanted = placement::choose(context, &sites, order);
        let published = traffic::published(context, &sites, &wanted);
        (wanted, published)
    };
    assign_roles(context, &mut sites, &wanted, &published);
    if had_order && order.is_none() {
        order::retire_failed_starts(&mut sites);
    }
    let retiring = retire(context, &mut sites, &wanted, timers);
    let step_end = abandoned.or_else(|| order::done(context, &sites, order?, age));

    let homes = failback::homes(context, &published);
    let mut plan = Plan {
        records: traffic::records(app, &sites),
        waiting: waiting::waiting(context, &sites, &wanted)
            .or(retiring)
            .or_else(|| waiting::held_edit(context)),
        failover_blocker: waiting::failover_blocker(context, &sites, &wanted),
        stays_by_order: failback::stays_by_order(context, &sites, order, &homes),
        homes,
        is_settling: freeze::is_settling(context, &sites),
        last_move: app.plan.last_move.clone(),
        former_ttl: former_ttl(context, timers),
        sites: std::mem::take(&mut sites.all),
    };
    if plan == app.plan && step_end.is_none() {
        return None;
    }
    let mut notes = notes::describe(context, &sites, order, &plan);
    if let Some(moved) = notes.iter().find(|note| note.kind == EventKind::TrafficMoved) {
        plan.last_move = Some(moved.message.clone());
    }
    let ends_order = step_end.is_some();
    let next_order = step_end.and_then(|end| {
        notes.extend(end.note);
        end.next
    });
    let notes = notes.into_iter().map(|note| note.app(context.id)).collect();
    Some(Decision { app: context.id.clone(), based_on: app.version, plan, ends_order, next_order, notes })
}

fn assign_roles(
    context: &Context<'_>,
    sites: &mut Sites,
    wanted: &Wanted,
    published: &BTreeSet<ClusterName>,
) {
    let (app, members) = (context.app, &context.inputs.fleet.members);
    for cluster in wanted.active.iter().chain(&wanted.standby) {
        if let Some(member) = members.get(cluster) {
            sites.all.entry(cluster.clone()).or_insert_with(|| new_site(app, member));
        }
    }
    // A detached cluster is forgotten once it takes no traffic, and is told to remove nothing.
    sites.all.retain(|cluster, _| members.contains_key(cluster) || published.contains(cluster));

    for (cluster, site) in &mut sites.all {
        let member = members.get(cluster);
        let is_eligible = member.is_some_and(|member| app.spec.placement.selects(cluster, member));
        // A failed site keeps its workload, so that it can be examined and can recover.
        let may_recover =
            site.has_failed() && is_eligible && app.claim != Claim::Deleted && !context.is_draining(cluster);
        site.role = match site.role {
            _ if wanted.active.contains(cluster) || published.contains(cluster) => Role::Active,
            _ if wanted.standby.contains(cluster) => Role::Standby,
            Role::Active | Role::Standby if may_recover => Role::Standby,
            Role::Removing => Role::Removing,
            _ => Role::Retiring,
        };
        site.traffic = match site.traffic {
            _ if published.contains(cluster) => Traffic::Published,
            Traffic::Never => Traffic::Never,
            Traffic::Published | Traffic::Withdrawn => Traffic::Withdrawn,
        };
        if let Some(member) = member {
            site.region = member.region.clone();
        }
        // A failed site that is retiring may be the only place for its own replacement, so it gets fixes too.
        if matches!(site.role, Role::Active | Role::Standby) || (site.role == Role::Retiring && may_recover) {
            site.revision = app.revision.clone();
        }
    }
}

fn new_site(app: &App, member: &Member) -> Site {
    Site {
        region: member.region.clone(),
        role: Role::Standby,
        // That answer may lead to this very cluster, and so to this site once it runs.
        traffic: if app.plan.keeps_last_answer() { Traffic::Withdrawn } else { Traffic::Never },
        health: Health::Starting,
        reason: "no word from its agent".to_owned(),
        overdue: false,
        revision: app.revision.clone(),
        converged: None,
        apply_error: None,
        front_doors: BTreeMap::new(),
    }
}
