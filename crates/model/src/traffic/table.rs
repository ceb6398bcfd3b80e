//! All that a name server or a publisher needs of the fleet, and what each traffic policy makes of it.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    App, AppId, Claim, Epoch, Fleet, Hostname, Region, Route, TrafficPolicy, Zone, timers, traffic::Pins,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrafficTable {
    pub epoch: Epoch,
    /// Without their publishers and grants.
    pub zones: Vec<Zone>,
    /// One that has not changed keeps its allocation.
    pub records: Vec<Arc<Record>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub hostname: Hostname,
    pub ttl: Duration,
    pub policy: Policy,
    /// None until the app's first site is verified.
    pub targets: Vec<Target>,
    /// During a shift: the share of answers that leave out the sites that traffic is leaving.
    pub shifted_percent: u32,
    /// The one that led to these targets. It is only logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failover: Option<crate::FailoverTrace>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    All,
    Weighted,
    Nearest(Vec<Region>),
}

/// One site's front door.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub addresses: BTreeSet<IpAddr>,
    pub region: Option<Region>,
    pub weight: u32,
    pub side: Side,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Staying,
    Leaving,
    Entering,
}

/// One possible answer, and the share of queries that get it.
pub type Choice = (f64, BTreeSet<IpAddr>);

impl Record {
    pub fn plain(hostname: Hostname, ttl: Duration, addresses: BTreeSet<IpAddr>) -> Self {
        let target = Target { addresses, region: None, weight: 1, side: Side::Staying };
        let targets = Vec::from_iter(Some(target).filter(|target| !target.addresses.is_empty()));
        Self { hostname, ttl, policy: Policy::All, targets, shifted_percent: 0, failover: None }
    }

    pub fn of_route(fleet: &Fleet, app: &App, route: &Route) -> Self {
        let (hostname, plan) = (&route.hostname, &app.plan);
        let given = plan.records.get(hostname).cloned().unwrap_or_default();
        let targets = plan.published().filter_map(|(cluster, site)| {
            let addresses = &site.front_doors.get(hostname)?.addresses & &given;
            let side = match &plan.shift {
                Some(shift) if shift.from.contains(cluster) => Side::Leaving,
                Some(shift) if shift.to.contains(cluster) => Side::Entering,
                _ => Side::Staying,
            };
            let weight = match &route.traffic {
                TrafficPolicy::Weighted(weights) => fleet.weight_of(cluster, weights),
                _ => 1,
            };
            (!addresses.is_empty()).then(|| Target {
                addresses,
                region: Some(site.region.clone()),
                weight,
                side,
            })
        });
        let targets = Vec::from_iter(targets);
        if targets.is_empty() {
            // Its last answer, if it has had one, leads to no site that is known.
            return Self::plain(hostname.clone(), route.ttl, given);
        }
        let policy = match &route.traffic {
            TrafficPolicy::All => Policy::All,
            TrafficPolicy::Weighted(_) => Policy::Weighted,
            TrafficPolicy::Nearest(fallback) => Policy::Nearest(fallback.clone()),
        };
        let shifted_percent = plan.shift.as_ref().map_or(0, |shift| shift.percent);
        let failover = plan.failover.map(|latest| latest.trace);
        Self { hostname: hostname.clone(), ttl: route.ttl, policy, targets, shifted_percent, failover }
    }

    /// Those that may be answered with, on one side of a shift. A weight of 0 counts only when no other is left.
    fn usable(&self, left_out: Side) -> impl Iterator<Item = &Target> {
        let on_this_side = self.targets.iter().filter(move |target| target.side != left_out);
        let has_weight = on_this_side.clone().any(|target| target.weight > 0);
        on_this_side.filter(move |target| target.weight > 0 || !has_weight)
    }

    /// Every address that any client may be given.
    pub fn addresses(&self) -> BTreeSet<IpAddr> {
        let usable = self.usable(Side::Entering).chain(self.usable(Side::Leaving));
        usable.flat_map(|target| &target.addresses).copied().collect()
    }

    /// The answers for one address family, to a client to whom `nearest` are the nearest regions.
    pub fn choices(&self, is_v4: bool, nearest: &[Region]) -> Vec<Choice> {
        let is_able = |target: &&Target| target.addresses.iter().any(|one| one.is_ipv4() == is_v4);
        let [old, new] =
            [Side::Entering, Side::Leaving].map(|side| Vec::from_iter(self.usable(side).filter(is_able)));
        let after = f64::from(self.shifted_percent) / 100.0;
        let mut choices = Vec::new();
        for (share, among, others) in [(1.0 - after, &old, &new), (after, &new, &old)] {
            let among = if among.is_empty() { others } else { among }.clone();
            for (part, targets) in self.choose(among, nearest).into_iter().filter(|_| share > 0.0) {
                let addresses = targets.iter().flat_map(|target| &target.addresses);
                choices
                    .push((share * part, addresses.filter(|one| one.is_ipv4() == is_v4).copied().collect()));
            }
        }
        choices
    }

    fn choose<'a>(&self, mut among: Vec<&'a Target>, nearest: &[Region]) -> Vec<(f64, Vec<&'a Target>)> {
        match &self.policy {
            _ if among.is_empty() => Vec::new(),
            Policy::All => vec![(1.0, among)],
            Policy::Weighted => {
                let weight = |target: &Target| f64::from(target.weight.max(1));
                let sum: f64 = among.iter().map(|target| weight(target)).sum();
                among.into_iter().map(|target| (weight(target) / sum, vec![target])).collect()
            }
            Policy::Nearest(fallback) => {
                let has_site =
                    |region: &&Region| among.iter().any(|target| target.region.as_ref() == Some(region));
                if let Some(region) = nearest.iter().chain(fallback).find(has_site) {
                    among.retain(|target| target.region.as_ref() == Some(region));
                }
                vec![(1.0, among)]
            }
        }
    }
}

impl Fleet {
    /// The routes that are in DNS, or will be once a site is verified.
    pub fn granted_routes<'a>(&'a self, id: &'a AppId, app: &'a App) -> impl Iterator<Item = &'a Route> {
        let routes = app.spec.routes.iter().filter(|_| app.claim != Claim::Deleted);
        routes.filter(|route| self.denier_of(id, &route.hostname).is_none())
    }
}

impl TrafficTable {
    pub fn zone_of(&self, hostname: &Hostname) -> Option<&Zone> {
        let covering = self.zones.iter().filter(|zone| hostname.is_within(&zone.domain));
        covering.max_by_key(|zone| zone.domain.as_str().len())
    }

    pub fn records_in<'a>(&'a self, domain: &'a Hostname) -> impl Iterator<Item = &'a Record> {
        let records = self.records.iter().map(|record| &**record);
        records
            .filter(move |record| self.zone_of(&record.hostname).is_some_and(|zone| zone.domain == *domain))
    }

    pub fn with_pins(&self, pins: &Pins) -> Self {
        let is_pinned = |name| pins.0.get(name).is_some_and(|pin| !pin.addresses.is_empty());
        let others = self.records.iter().filter(|record| !is_pinned(&record.hostname)).cloned();
        let pinned = pins
            .in_force()
            .map(|(name, pin)| Record::plain(name.clone(), timers::TTL, pin.addresses.clone()));
        Self {
            epoch: self.epoch,
            zones: self.zones.clone(),
            records: others.chain(pinned.map(Arc::new)).collect(),
        }
    }
}
