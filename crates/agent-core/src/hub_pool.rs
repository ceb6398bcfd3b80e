//! What an agent asks of each of its hubs.
//!
//! Three copies of all work and of every change to a report would be most of the traffic. So one hub, called the
//! upstream hub, sends the work, and only the leader hears of changes at once.

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::session::HubStatus;
use outrigger_model::{Epoch, Moment, timers::SILENCE};

/// How long the upstream hub may be behind another. After a switch, the new one has to send all of the work again.
const LONGEST_LAG: Duration = SILENCE;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Treatment {
    /// It need send no work.
    pub stands_by: bool,
    /// Changes to the report go with the heartbeats.
    pub may_wait: bool,
}

#[derive(Debug, Default)]
pub struct HubPool {
    /// By address, the most preferred first.
    hubs: Vec<String>,
    connected: BTreeMap<String, HubStatus>,
    upstream: String,
    /// The stream to the upstream hub has failed. It is false while that hub has merely not answered yet.
    is_upstream_lost: bool,
    /// An epoch that another hub has and the upstream hub lacks, and since when.
    lacking: Option<(Epoch, Moment)>,
}

impl HubPool {
    pub fn set_hubs(&mut self, hubs: Vec<String>) {
        self.connected.retain(|hub, _| hubs.contains(hub));
        self.hubs = hubs;
        if !self.hubs.contains(&self.upstream) {
            let first = self.in_fetch_order().next().cloned();
            self.set_upstream(first.unwrap_or_default());
        }
    }

    /// Returns whether the hub has just connected.
    pub fn hear(&mut self, hub: &str, status: HubStatus, now: Moment) -> bool {
        let is_back = !self.connected.contains_key(hub);
        match self.connected.get_mut(hub) {
            Some(last) => *last = status,
            None if self.hubs.iter().any(|known| known == hub) => {
                self.connected.insert(hub.to_owned(), status);
            }
            None => return false,
        }
        let told = self.connected.get(&self.upstream).map(|status| status.epoch).unwrap_or_default();
        let still_lacking = self.lacking.filter(|(epoch, _)| told < *epoch);
        self.lacking = still_lacking.or((told < status.epoch).then_some((status.epoch, now)));
        let is_ahead = |(epoch, since)| status.epoch >= epoch && now.since(since) >= LONGEST_LAG;
        if self.is_upstream_lost || self.lacking.is_some_and(is_ahead) {
            self.set_upstream(hub.to_owned());
        }
        is_back
    }

    /// Returns whether the hub was connected until now.
    pub fn lose(&mut self, hub: &str) -> bool {
        let was_connected = self.connected.remove(hub).is_some();
        if hub == self.upstream {
            self.is_upstream_lost = true;
            if let Some(next) = self.hubs.iter().find(|hub| self.is_connected(hub)) {
                self.set_upstream(next.clone());
            }
        }
        was_connected
    }

    fn set_upstream(&mut self, hub: String) {
        (self.upstream, self.is_upstream_lost, self.lacking) = (hub, false, None);
    }

    pub fn is_connected(&self, hub: &str) -> bool {
        self.connected.contains_key(hub)
    }

    pub fn connected(&self) -> usize {
        self.connected.len()
    }

    /// Connected hubs come first. The upstream hub leads them, since it has every revision that it has assigned.
    pub fn in_fetch_order(&self) -> impl Iterator<Item = &String> {
        let mut hubs = Vec::from_iter(&self.hubs);
        hubs.sort_by_key(|hub| (!self.is_connected(hub), **hub != self.upstream));
        hubs.into_iter()
    }

    pub fn treatments(&self) -> Vec<Treatment> {
        self.hubs.iter().map(|hub| self.treatment(hub)).collect()
    }

    pub fn treatment(&self, hub: &str) -> Treatment {
        // With no leader connected, the others relay to one, or one of them is about to lead.
        let hears_a_leader = self.connected.values().any(|status| !status.is_follower);
        let may_wait = hears_a_leader && self.connected.get(hub).is_some_and(|status| status.is_follower);
        Treatment { stands_by: hub != self.upstream, may_wait }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool() -> HubPool {
        let mut pool = HubPool::default();
        pool.set_hubs(["b", "c", "a"].map(String::from).into());
        pool
    }

    /// `a` leads.
    fn hear(pool: &mut HubPool, hub: &str, index: u64, millis: u64) {
        let status = HubStatus { epoch: Epoch { incarnation: 1, index }, is_follower: hub != "a" };
        pool.hear(hub, status, Moment(Duration::from_millis(millis)));
    }

    fn those(pool: &HubPool, test: fn(Treatment) -> bool) -> String {
        ["a", "b", "c"].into_iter().filter(|hub| test(pool.treatment(hub))).collect()
    }

    fn upstreams(pool: &HubPool) -> String {
        those(pool, |it| !it.stands_by)
    }

    #[test]
    fn an_upstream_is_kept_until_it_stays_behind() {
        let mut pool = pool();
        for (name, hub, index, millis, upstream) in [
            ("another answers first", "a", 5, 0, "b"),
            ("it answers", "b", 5, 2000, "b"),
            ("another is ahead", "a", 6, 2500, "b"),
            ("and further ahead", "a", 8, 5000, "b"),
            ("it has the first of those", "b", 6, 5400, "b"),
            ("and lacks the second", "a", 8, 6000, "b"),
            ("just within the limit", "a", 9, 8999, "b"),
            ("a third is no better", "c", 7, 9000, "b"),
            ("at the limit", "a", 9, 9000, "a"),
            ("the first catches up", "b", 9, 20_000, "a"),
        ] {
            hear(&mut pool, hub, index, millis);
            assert_eq!(upstreams(&pool), upstream, "{name}");
        }
    }

    #[test]
    fn an_upstream_that_never_answers_is_lost_or_is_removed_is_replaced() {
        let mut pool = pool();
        [0, 3000].into_iter().for_each(|millis| hear(&mut pool, "c", 5, millis));
        assert_eq!(upstreams(&pool), "c");
        pool.lose("c");
        hear(&mut pool, "a", 5, 3001);
        hear(&mut pool, "b", 5, 3002);
        assert_eq!(upstreams(&pool), "a", "the first to be heard after all were lost");
        assert_eq!(Vec::from_iter(pool.in_fetch_order()), ["a", "b", "c"]);
        pool.lose("a");
        assert_eq!(upstreams(&pool), "b");
        hear(&mut pool, "a", 5, 3003);
        pool.set_hubs(["c", "a"].map(String::from).into());
        hear(&mut pool, "b", 5, 3004);
        assert_eq!((upstreams(&pool).as_str(), pool.connected()), ("a", 1));
    }

    #[test]
    fn followers_wait_for_changes_only_while_the_leader_is_heard() {
        let mut pool = pool();
        ["a", "b", "c"].into_iter().for_each(|hub| hear(&mut pool, hub, 5, 0));
        assert_eq!(those(&pool, |it| it.may_wait), "bc");
        pool.lose("a");
        assert_eq!(those(&pool, |it| it.may_wait), "");
    }
}
