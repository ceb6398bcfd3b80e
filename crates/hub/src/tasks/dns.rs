//! Keeps this hub's DNS answers in step with its applied state, and withholds them when that is known
//! to be stale, so that resolvers ask another hub.

use std::sync::Arc;

use outrigger_dns::{Answers, Authority};
use outrigger_model::Fleet;
use outrigger_protocol::Freshness;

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
        let wanted = freshness.epoch_to_serve(&fleet, newest, hub.is_current(), now);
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
    // Serial numbers wrap by design (RFC 1982).
    Answers::new(fleet.epoch.index as u32, fleet.zones.values(), outrigger_protocol::records(fleet))
}
