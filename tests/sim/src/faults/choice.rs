//! The kinds of fault, and what each strikes.

use super::{CUT, Fault};
use crate::{
    certificate::FLAWS,
    counts::Count,
    disk::DiskFault,
    env::Env,
    layout::{Node, has_routes},
    network::Damage,
};

#[derive(Clone, Copy)]
pub enum Kind {
    KillHub,
    KillAllHubs,
    KillAgent,
    KillRegion,
    Pause,
    PauseRegion,
    Isolate,
    OneWay,
    Partial,
    BadLinks,
    Disk,
    ApiDown,
    DoorClosed,
    AppCrash,
    Flap,
    Crowd,
    Quota,
    BadCertificate,
    NoBackend,
}

/// All but `Disk`.
pub const KINDS: [Kind; 18] = {
    use Kind::*;
    [
        KillHub,
        KillAllHubs,
        KillAgent,
        KillRegion,
        Pause,
        PauseRegion,
        Isolate,
        OneWay,
        Partial,
        BadLinks,
        ApiDown,
        DoorClosed,
        AppCrash,
        Flap,
        Crowd,
        Quota,
        BadCertificate,
        NoBackend,
    ]
};

/// Half of all faults aim at the leader or at a site that takes traffic. Those of disks and bad links
/// are counted only when they bite.
pub fn choose(kind: Kind, env: &mut Env) -> (Fault, Option<Count>) {
    let Env { random, truth, judge, .. } = env;
    let layout = &truth.layout;
    let app = random.index(layout.apps.len());
    let plan = judge.fleet().apps.get(&layout.apps[app]).map(|app| &app.plan);
    let serving = plan.and_then(|plan| plan.published().next()).map(|(name, _)| layout.cluster(name));
    let cluster = serving.filter(|_| random.percent(50)).unwrap_or(random.index(layout.clusters.len()));
    let hub = judge.leader().filter(|_| random.percent(50)).unwrap_or(random.index(layout.hubs.len()));
    let region = random.pick(&[hub, layout.region(Node::Door(cluster))]);

    let mut group = || match random.index(4) {
        0 => vec![Node::Hub(hub)],
        1 => vec![random.pick(&[Node::Agent(cluster), Node::Door(cluster)])],
        2 => layout.nodes().filter(|node| layout.region(*node) == region).collect(),
        _ => layout.nodes().filter(|_| random.percent(40)).collect(),
    };
    let from: Vec<_> = group();
    let share = random.pick(&[30, 60, 100]);
    let to = Vec::from_iter(layout.nodes().filter(|node| !from.contains(node) && random.percent(share)));
    let (from, to) = if random.percent(50) { (from, to) } else { (to, from) };
    let links = |both_ways, damage| Fault::Links { from, to, both_ways, damage };

    let (fault, count) = match kind {
        Kind::KillHub => (Fault::Kill(Node::Hub(hub)), Count::HubCrash),
        Kind::KillAllHubs => (Fault::KillAllHubs, Count::AllHubsCrash),
        Kind::KillAgent => (Fault::Kill(Node::Agent(cluster)), Count::AgentCrash),
        Kind::KillRegion => (Fault::KillRegion(region), Count::RegionLoss),
        Kind::Pause => (Fault::Pause(random.pick(&[Node::Hub(hub), Node::Agent(cluster)])), Count::Pause),
        Kind::PauseRegion => (Fault::PauseRegion(region), Count::Pause),
        Kind::Isolate => (Fault::Isolate(region), Count::Isolation),
        Kind::OneWay => (links(false, CUT), Count::OneWayPartition),
        Kind::Partial => (links(true, CUT), Count::PartialPartition),
        Kind::ApiDown => (Fault::ApiDown(cluster), Count::ApiOutage),
        Kind::DoorClosed => (Fault::DoorClosed(cluster), Count::DoorOutage),
        Kind::AppCrash => (Fault::AppCrash { cluster, app }, Count::AppCrash),
        Kind::Flap => (Fault::AppCrash { cluster, app }, Count::Flap),
        Kind::Crowd => {
            let (cluster, limit) = (random.index(layout.clusters.len()), random.pick(&[0, 2, 4, 6]));
            (Fault::Crowded { cluster, limit }, Count::Crowding)
        }
        Kind::Quota | Kind::BadCertificate | Kind::NoBackend => return (obstacle(kind, app, env), None),
        Kind::BadLinks => {
            let (loss, duplication) = (random.pick(&[0, 5, 30]), random.pick(&[0, 20]));
            let damage = Damage { is_cut: false, loss, duplication, delay: random.pick(&[50, 400, 1500]) };
            return (links(true, damage), None);
        }
        Kind::Disk => {
            let fault = random.pick(&[DiskFault::PowerCut, DiskFault::FailedSync, DiskFault::Full]);
            return (Fault::Disk(hub, fault), None);
        }
    };
    (fault, Some(count))
}

/// A fault of one app in one cluster that no probe notices. Most are put where a failover would go.
pub fn obstacle(kind: Kind, app: usize, env: &mut Env) -> Fault {
    let Env { random, truth, judge, counts, .. } = env;
    let layout = &truth.layout;
    let mut cluster = random.index(layout.clusters.len());
    if let Some(plan) = judge.fleet().apps.get(&layout.apps[app]).map(|app| &app.plan) {
        let standbys = plan.sites.keys().filter(|name| !plan.is_published(name));
        let targets = Vec::from_iter(standbys.chain(&plan.readiness.candidates));
        if !targets.is_empty() && random.percent(60) {
            cluster = layout.cluster(random.pick(&targets));
        }
    }
    let (fault, count) = match kind {
        Kind::BadCertificate if has_routes(app) => {
            (Fault::BadCertificate { cluster, app, flaw: random.pick(&FLAWS) }, Count::BadCertificate)
        }
        Kind::NoBackend if has_routes(app) => (Fault::NoBackend { cluster, app }, Count::NoBackend),
        _ => (Fault::Quota { cluster, app }, Count::Quota),
    };
    counts.note(count);
    fault
}
