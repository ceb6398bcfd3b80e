//! Tells one other hub which agents this one hears, and how far it has applied the log.

use std::sync::Arc;

use outrigger_hub_core::Relay;
use outrigger_model::{HubName, timers::SILENCE};
use outrigger_wire::peer::{Heard, RelayRequest, RelayResponse, peer_service_client::PeerServiceClient};
use tonic::{Response, transport::Channel};

use crate::hub::Hub;

pub async fn relay(hub: Arc<Hub>, peer: HubName, channel: Channel) {
    let mut client = PeerServiceClient::new(channel);
    let mut relay = Relay::default();
    let mut was_reachable = true;
    loop {
        // Anything older than this would be stale on arrival.
        let reply = match tokio::time::timeout(SILENCE, client.relay(request(&hub, &relay))).await {
            Ok(reply) => reply.map_err(|status| outrigger_wire::describe(&status)),
            Err(_) => Err("it does not answer".to_owned()),
        };
        match (&reply, was_reachable) {
            (Err(cause), true) => tracing::warn!(%peer, cause, "cannot reach another hub"),
            (Ok(_), false) => tracing::info!(%peer, "reached another hub"),
            _ => {}
        }
        was_reachable = reply.is_ok();
        let RelayResponse { wanted, roster } = reply.map(Response::into_inner).unwrap_or_default();
        if let Some(Ok(roster)) = roster.map(TryInto::try_into) {
            hub.learn(roster);
        }
        let pause = relay.answered(wanted.iter().filter_map(|cluster| cluster.parse().ok()).collect());
        tokio::time::sleep(pause).await;
    }
}

fn request(hub: &Hub, relay: &Relay) -> RelayRequest {
    let heard = relay.make(&hub.liveness(), hub.now());
    let heard = heard.into_iter().map(|relayed_report| Heard {
        cluster: relayed_report.cluster.to_string(),
        age_ms: relayed_report.age.as_millis() as u64,
        boot: relayed_report.version.boot,
        sequence: relayed_report.version.sequence,
        report: relayed_report.report.as_deref().map(Into::into),
    });
    RelayRequest {
        applied: Some(hub.view().epoch.into()),
        heard: heard.collect(),
        node_id: hub.raft.node_id,
        roster: Some((&*hub.raft.roster.borrow()).into()),
        format: outrigger_state::FORMAT.into(),
        source: hub.source_readers.source_of(&hub.identity.name),
        reads_source: hub.source_readers.is_reading(&hub.identity.name, hub.now()),
    }
}
