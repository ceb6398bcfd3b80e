//! Tells one other hub which agents this one hears, and how far it has applied the log.

use std::{collections::BTreeSet, sync::Arc};

use outrigger_model::{
    HubName,
    timers::{HEARTBEAT, SILENCE},
};
use outrigger_wire::peer::{Heard, RelayRequest, peer_service_client::PeerServiceClient};
use tonic::transport::Channel;

use crate::hub::Hub;

pub async fn relay(hub: Arc<Hub>, peer: HubName, channel: Channel) {
    let mut client = PeerServiceClient::new(channel);
    let mut wanted = BTreeSet::new();
    let mut was_reachable = true;
    loop {
        let was_answering = !wanted.is_empty();
        // Anything older than this would be stale on arrival.
        let reply = match tokio::time::timeout(SILENCE, client.relay(request(&hub, &wanted))).await {
            Ok(reply) => reply.map_err(|status| outrigger_wire::describe(&status)),
            Err(_) => Err("it does not answer".to_owned()),
        };
        match (&reply, was_reachable) {
            (Err(cause), true) => tracing::warn!(%peer, cause, "cannot reach another hub"),
            (Ok(_), false) => tracing::info!(%peer, "reached another hub"),
            _ => {}
        }
        was_reachable = reply.is_ok();
        wanted = reply.map(|reply| reply.into_inner().wanted.into_iter().collect()).unwrap_or_default();
        if wanted.is_empty() || was_answering {
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

fn request(hub: &Hub, wanted: &BTreeSet<String>) -> RelayRequest {
    let relayed = {
        let (hearing, now) = (hub.hearing(), hub.now());
        if hearing.abstains(now) { Vec::new() } else { hearing.agents.to_relay(now) }
    };
    let heard = relayed.into_iter().map(|relayed| Heard {
        cluster: relayed.cluster.to_string(),
        age_ms: relayed.age.as_millis() as u64,
        boot: relayed.report.version.boot,
        sequence: relayed.report.version.sequence,
        report: wanted.contains(relayed.cluster.as_str()).then(|| relayed.report.as_ref().into()),
    });
    RelayRequest { applied: Some(hub.view().epoch.into()), heard: heard.collect() }
}
