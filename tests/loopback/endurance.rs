//! What a hub holds levels off, however long it is used.

use std::{fs, net::SocketAddr, process::Command};

use futures::{StreamExt, stream};
use outrigger_demo::{ask, asking_again, scrape};
use outrigger_wire::{
    admin::{GetStatusRequest, UnfreezeRequest},
    agent::{
        AttendRequest, Heartbeat, Hello, agent_service_client::AgentServiceClient, attend_request::Message,
    },
    channel, request_id,
};

use crate::harness::{
    EU, Fleet,
    agent::{attend, enrol, join},
    eventually, ports,
};

const SNAPSHOT_EVERY: u64 = 32;
const ROUNDS: u64 = 5;
const WRITES_A_ROUND: u64 = 150;

async fn gauge(metrics: SocketAddr, name: &str) -> u64 {
    let text = scrape(metrics).await.unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap();
    value.parse::<f64>().unwrap() as u64
}

fn resident_kib(process: u32) -> u64 {
    let listed = Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().trim().parse().unwrap()
}

#[tokio::test]
async fn memory_and_the_log_level_off_under_queries_reconnects_and_a_stalled_agent() {
    let mut fleet = Fleet::init(&[EU]).await;
    let metrics = SocketAddr::from((EU.ip, ports::for_hub()));
    fleet.start_hub(EU, &format!("--snapshot-every {SNAPSHOT_EVERY} --metrics-listen {metrics}"));
    fleet.cli("hub bootstrap").await.ok();
    let (busy, stalled) = (enrol(&fleet, "eu-1").await, join(&fleet, "us-1").await);
    // It goes on talking, and never reads.
    let hello = Message::Hello(Hello {
        cluster: "us-1".into(),
        cluster_uid: "us-1".into(),
        feature_level: outrigger_model::FeatureLevel::NEWEST.number(),
        ..Hello::default()
    });
    let beats = stream::repeat(Message::Heartbeat(Heartbeat {})).then(async |beat| {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        beat
    });
    let requests = stream::iter([hello]).chain(beats).map(|message| AttendRequest { message: Some(message) });
    let _unread = AgentServiceClient::new(stalled).attend(requests).await.unwrap();

    let round = async || {
        for _ in 0..WRITES_A_ROUND {
            // Two new connections, and a write that is in the log and changes nothing.
            let mut hub = fleet.hub(EU);
            hub.get_status(GetStatusRequest {}).await.unwrap();
            hub.unfreeze(UnfreezeRequest { request_id: request_id(), ..Default::default() }).await.unwrap();
            attend(&channel(&fleet.grpc(EU).to_string(), &busy).unwrap(), "eu-1").await.unwrap();
            for _ in 0..10 {
                let name = format!("{}.global.test", request_id());
                asking_again(async || ask(fleet.dns(EU), &name).await).await.unwrap();
            }
        }
        resident_kib(fleet.id_of("hub-eu"))
    };
    let mut memory = Vec::new();
    for _ in 0..ROUNDS {
        memory.push(round().await);
    }
    // A connection that was never freed would hold over 20 KiB, and 900 were made in between.
    assert!(memory[4] < memory[1] + 6 * 1024, "{memory:?} KiB");
    eventually("the log to be cut, and the tasks to end", async || {
        let entries = gauge(metrics, "outrigger_raft_log_entries").await;
        anyhow::ensure!((1..2 * SNAPSHOT_EVERY).contains(&entries), "it holds {entries} entries");
        let tasks = gauge(metrics, "outrigger_tasks").await;
        anyhow::ensure!(tasks < WRITES_A_ROUND, "{tasks} tasks are left of those connections");
        Ok(())
    })
    .await;
    // The file doubles and shrinks in steps, so two samples of it cannot be compared. Each write takes
    // new pages of 4 KiB, and this bound is half of what one lost page a write would add.
    let bytes = fs::metadata(fleet.path("hub-eu/raft.redb")).unwrap().len();
    assert!(bytes < ROUNDS * WRITES_A_ROUND * 2048, "the data file has {bytes} bytes");
}
