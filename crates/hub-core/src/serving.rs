//! What a hub's name server answers, and when it withholds that as stale, so that resolvers ask another.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use outrigger_model::traffic::{Record, TrafficTable};
use outrigger_model::{
    AppId, Bug, Epoch, Fleet, Hostname, Moment, Zone,
    timers::{DETECTION_WINDOW, DNS_LAG},
};

/// Makes each state's table, with no work for the apps that have not changed since the last.
#[derive(Default)]
pub struct TableBuilder {
    fleet: Arc<Fleet>,
    records: BTreeMap<AppId, Vec<Arc<Record>>>,
    /// The apps that still serve a name which has lost its route or its grant.
    with_former_routes: BTreeSet<AppId>,
}

impl TableBuilder {
    pub fn publish(&mut self, fleet: &Arc<Fleet>) -> TrafficTable {
        // Grants come from the zones, and weights go by the members' labels.
        let is_same_setting = self.fleet.dns.zones == fleet.dns.zones && self.fleet.members == fleet.members;
        let old = std::mem::replace(&mut self.fleet, fleet.clone());
        let old = if is_same_setting { old } else { Arc::default() };
        if !is_same_setting {
            self.records.clear();
            self.with_former_routes.clear();
        }
        for (id, _, app) in fleet.apps_since(&old) {
            self.with_former_routes.remove(id);
            let Some(app) = app else {
                self.records.remove(id);
                continue;
            };
            if app.served_former_routes().next().is_some() {
                self.with_former_routes.insert(id.clone());
            }
            let held = self.records.entry(id.clone()).or_default();
            let records = fleet.granted_routes(id, app).enumerate().map(|(place, route)| {
                let record = Record::of_route(fleet, app, route);
                held.get(place).filter(|held| ***held == record).cloned().unwrap_or_else(|| Arc::new(record))
            });
            *held = Vec::from_iter(records);
        }
        let public = |zone: &Zone| Zone { grants: Vec::new(), publishers: Vec::new(), ..zone.clone() };
        let former = self.former_records(fleet);
        // A new route for such a name has no answer yet.
        let current = self.records.values().flatten().filter(|record| !former.contains_key(&record.hostname));
        TrafficTable {
            epoch: fleet.epoch,
            zones: fleet.dns.zones.values().map(public).collect(),
            records: current.chain(former.values()).cloned().collect(),
        }
    }

    /// These are made afresh each time, since another app's route can end one.
    fn former_records(&self, fleet: &Fleet) -> BTreeMap<Hostname, Arc<Record>> {
        let apps = self.with_former_routes.iter().filter_map(|id| fleet.apps.get(id));
        let served =
            apps.flat_map(|app| app.served_former_routes()).filter(|former| !fleet.is_superseded(former));
        let records = served.map(|former| {
            let hostname = &former.route.hostname;
            let record = Record::plain(hostname.clone(), former.route.ttl, former.addresses.clone());
            (hostname.clone(), Arc::new(record))
        });
        records.collect()
    }
}

#[derive(Default)]
pub struct Freshness {
    has_caught_up: bool,
    /// An index that another hub has and this one lacks, and since when that has been known.
    lacking: Option<(u64, Moment)>,
}

impl Freshness {
    /// The epoch to answer from, or `None` for SERVFAIL. `newest` is the highest index within reach.
    pub fn epoch_to_serve(
        &mut self,
        fleet: &Fleet,
        newest: u64,
        is_current: bool,
        now: Moment,
    ) -> Option<Epoch> {
        let is_fresh = self.update(fleet.epoch.index, newest, is_current, now);
        let is_leaderless = Bug::AnswerOnlyWithALeader.is_on() && !is_current;
        (is_fresh && fleet.source.is_some() && fleet.recovery.is_none() && !is_leaderless)
            .then_some(fleet.epoch)
    }

    fn update(&mut self, applied: u64, newest: u64, is_current: bool, now: Moment) -> bool {
        // After a restart the disk may be from before a failover. With no leader to ask, it is the best there is.
        self.has_caught_up |= (is_current && applied >= newest) || now.0 >= DETECTION_WINDOW;
        let still_lacking = self.lacking.filter(|(index, _)| applied < *index);
        self.lacking = (applied < newest).then(|| still_lacking.unwrap_or((newest, now)));
        self.has_caught_up && self.lacking.is_none_or(|(_, since)| now.since(since) < DNS_LAG)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn answers_are_withheld_only_while_known_to_be_stale() {
        let mut freshness = Freshness::default();
        // name, ms, applied here, newest within reach, whether it answers
        let steps = [
            ("just restarted", 0, 5, 0, false),
            ("no leader turned up", 4000, 5, 0, true),
            ("learns of a newer epoch", 10_000, 5, 6, true),
            ("gets it, and learns of another", 14_000, 6, 7, true),
            ("just within the limit", 18_999, 6, 8, true),
            ("at the limit", 19_000, 6, 8, false),
            ("the other hubs are gone", 23_000, 6, 0, true),
        ];
        for (name, millis, applied, newest, expected) in steps {
            assert_eq!(
                freshness.update(applied, newest, false, Moment(Duration::from_millis(millis))),
                expected,
                "{name}"
            );
        }
        assert!(Freshness::default().update(5, 5, true, Moment::default()), "caught up at once");
    }
}
