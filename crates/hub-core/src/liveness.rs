//! What a hub has heard lately from agents and other hubs, and whether it was awake to hear it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use outrigger_model::session::Report;
use outrigger_model::{
    ClusterName, Fleet, HubName, Moment, ReplicaName,
    timers::{DETECTION_WINDOW, SILENCE},
};
use outrigger_planner::{Confirmed, Observations};

/// A gap this long in the hub's own ticks means that it was frozen. With a heartbeat's interval added
/// it must stay below `SILENCE`, or a shorter freeze would make every agent look silent.
const STALL: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Liveness {
    pub agents: Observations,
    /// How far each DNS replica and publisher has got.
    pub outputs: BTreeMap<String, Confirmed>,
    /// The highest stored format that each other hub last said it reads.
    pub formats: BTreeMap<HubName, u32>,
    /// Of the credentials that each DNS replica last said it has stored.
    pub replica_trust: BTreeMap<ReplicaName, u64>,
    peers: BTreeMap<HubName, Peer>,
    last_tick: Moment,
    thawed_at: Option<Moment>,
    has_caught_up: bool,
}

#[derive(Debug, Clone, Copy)]
struct Peer {
    applied: u64,
    heard_at: Moment,
}

/// What raft says of a hub's applied state.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub applied: u64,
    /// It knows a leader, and has applied an entry of that leader's term.
    pub caught_up: bool,
    pub leading: bool,
}

impl Liveness {
    pub fn tick(&mut self, now: Moment) {
        if now.since(self.last_tick) >= STALL {
            self.thawed_at = Some(now);
        }
        self.last_tick = now;
    }

    pub fn has_just_thawed(&self, now: Moment) -> bool {
        now.since(self.last_tick) >= STALL
            || self.thawed_at.is_some_and(|at| now.since(at) < DETECTION_WINDOW)
    }

    /// A hub that has just started has heard nobody, and one that has just thawed is reading old
    /// messages as new. Until that has passed it judges nothing and relays nothing.
    pub fn abstains(&self, now: Moment) -> bool {
        now.0 < DETECTION_WINDOW || self.has_just_thawed(now)
    }

    /// Call it for every message, heartbeats too: the last report of an agent that was being replaced may have
    /// displaced this one.
    pub fn hear_agent(&mut self, cluster: &ClusterName, report: &Arc<Report>, now: Moment) {
        self.agents.record(cluster, report.clone(), Duration::ZERO, now);
        self.agents.heartbeat(cluster, report.version, now);
    }

    /// A DNS replica or a publisher answers from that log index, for all names but the `pending` ones.
    pub fn confirm(&mut self, output: &str, index: u64, pending: BTreeSet<String>) {
        let confirmed = self.outputs.entry(output.to_owned()).or_default();
        confirmed.index = index;
        if pending.is_empty() {
            confirmed.last_complete = index;
        }
        confirmed.pending = Arc::new(pending);
    }

    pub(crate) fn hear_peer(&mut self, name: HubName, applied: u64, now: Moment) {
        self.peers.insert(name, Peer { applied, heard_at: now });
    }

    pub fn is_reachable(&self, name: &HubName, now: Moment) -> bool {
        self.peers.get(name).is_some_and(|peer| now.since(peer.heard_at) < SILENCE)
    }

    /// The last that a hub said of itself, however long ago.
    pub fn applied_by(&self, name: &HubName) -> u64 {
        self.peers.get(name).map_or(0, |peer| peer.applied)
    }

    /// The highest index that every hub answers DNS from, but for those that an operator has excused.
    pub fn applied_by_all(&self, fleet: &Fleet, own_name: &HubName) -> u64 {
        let others = fleet.hubs.keys().filter(|name| *name != own_name && !fleet.is_excused(name));
        others.map(|name| self.applied_by(name)).fold(fleet.epoch.index, u64::min)
    }

    /// Whether the applied state can be taken for the fleet's present one.
    pub fn is_current(&mut self, raft: Progress, now: Moment) -> bool {
        raft.caught_up && self.has_caught_up(raft.applied, raft.leading, now) && !self.has_just_thawed(now)
    }

    /// Raft does not tell a restarted follower how far behind it is, so the other hubs' word is needed.
    fn has_caught_up(&mut self, applied: u64, is_leading: bool, now: Moment) -> bool {
        self.has_caught_up |= is_leading || (1..=applied).contains(&self.newest_within_reach(now));
        self.has_caught_up
    }

    /// The highest index held by a hub that is still there.
    pub fn newest_within_reach(&self, now: Moment) -> u64 {
        let reachable = self.peers.keys().filter(|name| self.is_reachable(name, now));
        reachable.map(|name| self.applied_by(name)).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Moment {
        Moment(Duration::from_millis(millis))
    }

    fn run(liveness: &mut Liveness, from: u64, to: u64) {
        (from..=to).step_by(100).for_each(|millis| liveness.tick(at(millis)));
    }

    #[test]
    fn a_hub_abstains_after_starting_and_after_thawing() {
        let mut liveness = Liveness::default();
        run(&mut liveness, 0, 3900);
        assert!(liveness.abstains(at(3999)));
        assert!(!liveness.abstains(at(4000)));
        assert!(!liveness.abstains(at(5899)), "a short stall");
        assert!(liveness.abstains(at(60_000)), "thawed, before its own clock has ticked");
        run(&mut liveness, 60_000, 63_900);
        assert!(liveness.abstains(at(63_999)));
        assert!(!liveness.abstains(at(64_000)));
    }

    #[test]
    fn a_restarted_follower_has_caught_up_only_on_another_hubs_word() {
        let mut liveness = Liveness::default();
        assert!(!liveness.has_caught_up(5, false, at(0)));
        liveness.hear_peer("us".parse().unwrap(), 9, at(0));
        assert!(!liveness.has_caught_up(8, false, at(1)));
        assert!(liveness.has_caught_up(9, false, at(2)));
    }

    #[test]
    fn a_lost_hub_is_no_sign_of_a_newer_epoch() {
        let mut liveness = Liveness::default();
        liveness.hear_peer("us".parse().unwrap(), 9, at(0));
        assert_eq!(liveness.newest_within_reach(at(2999)), 9);
        assert_eq!(liveness.newest_within_reach(at(3000)), 0);
    }
}
