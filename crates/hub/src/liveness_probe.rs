//! The liveness probe: whether raft, the planner and the DNS updates are still running. A quorum is no part of that.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::StatusCode;
use outrigger_telemetry::server::{PLAIN, response, serve};
use tokio::net::TcpListener;

use crate::hub::Hub;

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn serve_probe(hub: Arc<Hub>, listener: TcpListener) -> Infallible {
    serve(listener, move |_| {
        let now = hub.now();
        let ages = [
            ("raft", hub.group().map_or(Duration::ZERO, |group| group.node.ticked_at().elapsed())),
            ("the planner", hub.loops.planner.age(now)),
            ("the update of DNS answers", hub.loops.table.age(now).max(hub.loops.dns.age(now))),
        ];
        let place = hub.raft.roster.borrow().hubs.keys().position(|name| *name == hub.identity.name);
        std::future::ready(match hung_part(&ages, place.unwrap_or(0)) {
            None => response(StatusCode::OK, PLAIN, "ok\n"),
            Some(cause) => response(StatusCode::SERVICE_UNAVAILABLE, PLAIN, cause),
        })
    })
    .await
}

/// A hung hub still answers DNS, and a restarting one does not. So hubs that hang together fail one after another,
/// by their place in the list of hubs.
fn hung_part(ages: &[(&str, Duration)], place: usize) -> Option<String> {
    let limit = PATIENCE * (place as u32 + 1);
    let (part, age) = ages.iter().find(|(_, age)| *age > limit)?;
    Some(format!("{part} has not run for {} s\n", age.as_secs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hubs_that_hang_together_fail_in_turn() {
        let ages = [("raft", Duration::ZERO), ("the planner", Duration::from_secs(45))];
        assert_eq!(hung_part(&ages, 0).unwrap(), "the planner has not run for 45 s\n");
        assert_eq!(hung_part(&ages, 1), None);
    }
}
