//! One app's planning, step by step.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_model::{
    App, AppId, Claim, ClusterName, Decision, Health, Link, Member, Plan, Role, Site, Traffic,
};

use crate::{
    Inputs, explain,
    health::{Judgement, judge},
    notes, order,
    placement::{self, Wanted},
    probers::Probers,
    retire::retire,
    timers::AppTimers,
    traffic,
};

pub struct Context<'a> {
    pub inputs: Inputs<'a>,
    pub probers: &'a Probers<'a>,
    pub id: &'a AppId,
    pub app: &'a App,
}

impl<'a> Context<'a> {
    pub fn new(inputs: Inputs<'a>, probers: &'a Probers<'a>, id: &'a AppId, app: &'a App) -> Self {
        Self { inputs, probers, id, app }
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

    let abandoned = app.order.as_ref().and_then(|order| order::abandoned(context, &sites, order, timers));
    let order = app.order.as_ref().filter(|_| abandoned.is_none());
    let (wanted, published) = if app.claim == Claim::Deleted {
        (Wanted::default(), BTreeSet::new())
    } else {
        let wanted = placement::choose(context, &sites, order);
        let published = traffic::published(&sites, &wanted);
        (wanted, published)
    };
    assign_roles(context, &mut sites, &wanted, &published);
    let retiring = retire(context, &mut sites, &wanted, timers);
    let order_ended = abandoned.or_else(|| order::done(&sites, order?));

    let plan = Plan {
        records: traffic::records(app, &sites),
        waiting: explain::waiting(context, &sites, &wanted).or(retiring),
        failover_blocker: explain::failover_blocker(context, &sites, &wanted),
        sites: std::mem::take(&mut sites.all),
    };
    if plan == app.plan && order_ended.is_none() {
        return None;
    }
    let ends_order = order_ended.is_some();
    let notes = notes::describe(context, &sites, &plan).into_iter().chain(order_ended);
    let notes = notes.map(|note| note.app(context.id)).collect();
    Some(Decision { app: context.id.clone(), based_on: app.version, plan, ends_order, notes })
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
        let may_recover = site.has_failed() && is_eligible && app.claim != Claim::Deleted;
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
        if matches!(site.role, Role::Active | Role::Standby) {
            site.revision = app.revision.clone();
        }
    }
}

fn new_site(app: &App, member: &Member) -> Site {
    Site {
        region: member.region.clone(),
        role: Role::Standby,
        traffic: Traffic::Never,
        health: Health::Starting,
        reason: "no word from its agent".to_owned(),
        overdue: false,
        revision: app.revision.clone(),
        converged: None,
        apply_error: None,
        front_doors: BTreeMap::new(),
    }
}
