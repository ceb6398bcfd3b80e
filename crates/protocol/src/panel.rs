//! What an agent asks of each of its hubs.
//!
//! In a large fleet, three copies of all work and of every change to a report would be most of the traffic. So one hub,
//! the teller, sends the work, and only the leader hears of changes at once. A small fleet's hubs ignore all this.

use std::{collections::BTreeMap, time::Duration};

use outrigger_model::{Epoch, Moment, timers::SILENCE};

/// How long the teller may lack what another hub has. Each change of teller costs the whole work.
const LONGEST_LAG: Duration = SILENCE;

/// What a hub said with its latest message.
#[derive(Debug, Clone, Copy, Default)]
pub struct Word {
    /// Of the work that it has for its agents.
    pub epoch: Epoch,
    /// It does not lead, so news can wait for the next heartbeat.
    pub is_unhurried: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Treatment {
    /// It need send no work.
    pub stands_by: bool,
    /// Changes to the report go with the heartbeats.
    pub may_wait: bool,
}

#[derive(Debug, Default)]
pub struct Panel {
    /// By address, the most preferred first.
    hubs: Vec<String>,
    heard: BTreeMap<String, Word>,
    teller: String,
    /// The teller's stream has failed. One that has yet to answer has not.
    is_teller_lost: bool,
    /// An epoch that another hub has and the teller lacks, and since when.
    lacking: Option<(Epoch, Moment)>,
}

impl Panel {
    pub fn set_hubs(&mut self, hubs: Vec<String>) {
        self.heard.retain(|hub, _| hubs.contains(hub));
        self.hubs = hubs;
        if !self.hubs.contains(&self.teller) {
            let first = self.in_order_of_promise().next().cloned();
            self.appoint(first.unwrap_or_default());
        }
    }

    /// Returns whether it was unheard until now.
    pub fn hear(&mut self, hub: &str, word: Word, now: Moment) -> bool {
        let is_back = !self.heard.contains_key(hub);
        match self.heard.get_mut(hub) {
            Some(last) => *last = word,
            None if self.hubs.iter().any(|known| known == hub) => {
                self.heard.insert(hub.to_owned(), word);
            }
            None => return false,
        }
        let told = self.heard.get(&self.teller).map(|word| word.epoch).unwrap_or_default();
        let still_lacking = self.lacking.filter(|(epoch, _)| told < *epoch);
        self.lacking = still_lacking.or((told < word.epoch).then_some((word.epoch, now)));
        let is_ahead = |(epoch, since)| word.epoch >= epoch && now.since(since) >= LONGEST_LAG;
        if self.is_teller_lost || self.lacking.is_some_and(is_ahead) {
            self.appoint(hub.to_owned());
        }
        is_back
    }

    /// Returns whether it was heard until now.
    pub fn lose(&mut self, hub: &str) -> bool {
        let was_heard = self.heard.remove(hub).is_some();
        if hub == self.teller {
            self.is_teller_lost = true;
            if let Some(next) = self.hubs.iter().find(|hub| self.is_heard(hub)) {
                self.appoint(next.clone());
            }
        }
        was_heard
    }

    fn appoint(&mut self, hub: String) {
        (self.teller, self.is_teller_lost, self.lacking) = (hub, false, None);
    }

    pub fn is_heard(&self, hub: &str) -> bool {
        self.heard.contains_key(hub)
    }

    pub fn heard(&self) -> usize {
        self.heard.len()
    }

    /// For fetching. Those that are heard come first, and of them the teller, which has whatever it has assigned.
    pub fn in_order_of_promise(&self) -> impl Iterator<Item = &String> {
        let mut hubs = Vec::from_iter(&self.hubs);
        hubs.sort_by_key(|hub| (!self.is_heard(hub), **hub != self.teller));
        hubs.into_iter()
    }

    pub fn treatments(&self) -> Vec<Treatment> {
        self.hubs.iter().map(|hub| self.treatment(hub)).collect()
    }

    pub fn treatment(&self, hub: &str) -> Treatment {
        // With no leader in hearing, the others relay to one, or one of them is about to lead.
        let hears_a_leader = self.heard.values().any(|word| !word.is_unhurried);
        let may_wait = hears_a_leader && self.heard.get(hub).is_some_and(|word| word.is_unhurried);
        Treatment { stands_by: hub != self.teller, may_wait }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn panel() -> Panel {
        let mut panel = Panel::default();
        panel.set_hubs(["b", "c", "a"].map(String::from).into());
        panel
    }

    /// `a` leads.
    fn hear(panel: &mut Panel, hub: &str, index: u64, millis: u64) {
        let word = Word { epoch: Epoch { incarnation: 1, index }, is_unhurried: hub != "a" };
        panel.hear(hub, word, Moment(Duration::from_millis(millis)));
    }

    fn those(panel: &Panel, test: fn(Treatment) -> bool) -> String {
        ["a", "b", "c"].into_iter().filter(|hub| test(panel.treatment(hub))).collect()
    }

    fn tellers(panel: &Panel) -> String {
        those(panel, |it| !it.stands_by)
    }

    #[test]
    fn a_teller_is_kept_until_it_stays_behind() {
        let mut panel = panel();
        for (name, hub, index, millis, teller) in [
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
            hear(&mut panel, hub, index, millis);
            assert_eq!(tellers(&panel), teller, "{name}");
        }
    }

    #[test]
    fn a_teller_that_never_answers_is_lost_or_is_removed_is_replaced() {
        let mut panel = panel();
        [0, 3000].into_iter().for_each(|millis| hear(&mut panel, "c", 5, millis));
        assert_eq!(tellers(&panel), "c");
        panel.lose("c");
        hear(&mut panel, "a", 5, 3001);
        hear(&mut panel, "b", 5, 3002);
        assert_eq!(tellers(&panel), "a", "the first to be heard after all were lost");
        assert_eq!(Vec::from_iter(panel.in_order_of_promise()), ["a", "b", "c"]);
        panel.lose("a");
        assert_eq!(tellers(&panel), "b");
        hear(&mut panel, "a", 5, 3003);
        panel.set_hubs(["c", "a"].map(String::from).into());
        hear(&mut panel, "b", 5, 3004);
        assert_eq!((tellers(&panel).as_str(), panel.heard()), ("a", 1));
    }

    #[test]
    fn followers_wait_for_news_only_while_the_leader_is_heard() {
        let mut panel = panel();
        ["a", "b", "c"].into_iter().for_each(|hub| hear(&mut panel, hub, 5, 0));
        assert_eq!(those(&panel, |it| it.may_wait), "bc");
        panel.lose("a");
        assert_eq!(those(&panel, |it| it.may_wait), "");
    }
}
