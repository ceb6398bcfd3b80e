//! Keeps a link to each other hub as they come, go and move, and gives new ones their first snapshot.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::stream;
use outrigger_model::{
    HubName, HubRecord,
    timers::{RELAY_INTERVAL, SILENCE},
};
use outrigger_wire::peer::{IntroduceRequest, SeedRequest, peer_service_client::PeerServiceClient};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{dns, relay};
use crate::{
    hub::Hub,
    raft::Group,
    transport::{FRAME_BYTES, SNAPSHOT_DEADLINE, open_link},
};

const SEED_RETRY: Duration = Duration::from_secs(2);

pub async fn keep_linked(hub: Arc<Hub>) {
    let group = hub.raft.group.wait().await;
    let (mut states, mut rosters) = (hub.fleet.subscribe(), hub.raft.roster.subscribe());
    let (mut linked, mut was_displaced) = (BTreeMap::<(u64, String), JoinSet<()>>::new(), false);
    let mut trust_generation = hub.view().trust_generation();
    loop {
        let (roster, generation) = {
            let fleet = states.borrow_and_update();
            (fleet.roster(), fleet.trust_generation())
        };
        // Whoever had the old CA's key may have sent a list so far ahead that no true one would replace it.
        if std::mem::replace(&mut trust_generation, generation) != generation {
            hub.raft.roster.send_replace(roster.clone());
        }
        hub.learn(roster);
        let mut others = rosters.borrow_and_update().hubs.clone();
        others.retain(|_, other| other.node_id != hub.raft.node_id);
        let key = |other: &HubRecord| (other.node_id, other.address.clone());
        for ((node_id, _), _) in
            linked.extract_if(.., |held, _| others.values().all(|other| key(other) != *held))
        {
            hub.raft.links.close(node_id);
            // Raft would wait for ever on one that was on its way.
            group.node.report_snapshot(node_id, false);
        }
        for (name, other) in &others {
            linked.entry(key(other)).or_insert_with(|| link(&hub, name, other));
        }
        if hub.is_displaced() && !std::mem::replace(&mut was_displaced, true) {
            tracing::warn!(
                "this hub has been removed or replaced, and now answers SERVFAIL; stop it, and delete its data folder"
            );
        }
        tokio::select! {
            _ = states.changed() => {}
            _ = rosters.changed() => {}
        }
    }
}

fn link(hub: &Arc<Hub>, name: &HubName, other: &HubRecord) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    match open_link(hub, name, other, &mut tasks) {
        Ok(channel) => {
            tasks.spawn(relay::relay(hub.clone(), name.clone(), channel.clone()));
            tasks.spawn(dns::share_pins(hub.clone(), channel));
        }
        Err(error) => tracing::error!(peer = %name, "{error:#}; use `outrigger hub update`"),
    }
    tasks
}

pub async fn seed_learners(hub: Arc<Hub>) {
    let group = hub.raft.group.wait().await;
    loop {
        sleep(RELAY_INTERVAL).await;
        let (fleet, is_leading) = (hub.view(), hub.raft_status().leading);
        let learners =
            Vec::from_iter(hub.liveness().unseeded(&fleet).map(|(name, it)| (name.clone(), it.clone())));
        for (name, learner) in learners.iter().filter(|_| is_leading) {
            if let Err(error) = seed(&hub, group, learner).await {
                tracing::warn!(peer = %name, "cannot give a new hub its first snapshot; retrying: {error:#}");
                sleep(SEED_RETRY).await;
            }
        }
    }
}

async fn seed(hub: &Hub, group: &Group, learner: &HubRecord) -> Result<()> {
    let mut client = PeerServiceClient::new(hub.keyring.channel(&learner.address)?);
    let introduction =
        timeout(SILENCE, client.introduce(IntroduceRequest {})).await.context("it does not answer")??;
    let seed = introduction.into_inner().empty.then(|| group.node.seed().for_learner(learner.node_id));
    let Some(seed) = seed.flatten() else { return Ok(()) };
    let first = SeedRequest { founding: outrigger_state::encode_fleet(&group.founding), chunk: Vec::new() };
    let chunks =
        seed.chunks(FRAME_BYTES).map(|chunk| SeedRequest { founding: Vec::new(), chunk: chunk.to_vec() });
    let requests = Vec::from_iter([first].into_iter().chain(chunks));
    timeout(SNAPSHOT_DEADLINE, client.seed(stream::iter(requests))).await.context("it took too long")??;
    Ok(())
}
