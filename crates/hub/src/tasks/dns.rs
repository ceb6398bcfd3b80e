//! Keeps this hub's DNS answers in step with its applied state, and withholds them when that is known
//! to be stale, so that resolvers ask another hub.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_dns::{Answers, Authority};
use outrigger_model::{
    Claim, Fleet, Moment,
    timers::{DETECTION_WINDOW, DNS_LAG},
};

use super::TICK;
use crate::hub::Hub;

pub async fn publish(hub: Arc<Hub>, authority: Authority) {
    let mut changes = hub.fleet.subscribe();
    let mut freshness = Freshness::default();
    let mut served = None;
    loop {
        let fleet = changes.borrow_and_update().clone();
        let now = hub.now();
        let newest = hub.hearing().newest_within_reach(now);
        let is_fresh = freshness.update(fleet.epoch.index, newest, hub.is_current(), now);
        let wanted = (is_fresh && fleet.source.is_some()).then_some(fleet.epoch);
        if wanted != served {
            match wanted {
                Some(_) => authority.serve(Arc::new(answers(&fleet))),
                None => {
                    tracing::warn!(
                        applied = fleet.epoch.index,
                        newest,
                        "behind the other hubs; DNS answers SERVFAIL"
                    );
                    authority.withhold();
                }
            }
            served = wanted;
        }
        // A commit is served at once; the tick only moves the timers.
        let _ = tokio::time::timeout(TICK, changes.changed()).await;
    }
}

fn answers(fleet: &Fleet) -> Answers {
    let unserved = &BTreeSet::new();
    let apps = fleet.apps.values().filter(|app| app.claim != Claim::Deleted);
    let records = apps.flat_map(|app| {
        let routes = app.spec.routes.iter();
        routes.map(move |route| {
            (&route.hostname, route.ttl, app.plan.records.get(&route.hostname).unwrap_or(unserved))
        })
    });
    // Serial numbers wrap by design (RFC 1982).
    Answers::new(fleet.epoch.index as u32, fleet.zones.values(), records)
}

#[derive(Default)]
struct Freshness {
    has_caught_up: bool,
    /// An index that another hub has and this one lacks, and since when that has been known.
    lacking: Option<(u64, Moment)>,
}

impl Freshness {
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
