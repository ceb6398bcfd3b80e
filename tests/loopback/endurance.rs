//! What a hub holds levels off, however long it is used.

use std::{fs, process::Command};

use futures::{StreamExt, stream};
use outrigger_demo::ask;
use outrigger_wire::{
    admin::{GetStatusRequest, UnfreezeRequest},
    agent::{
        AttendRequest, Heartbeat, Hello, agent_service_client::AgentServiceClient, attend_request::Message,
    },
    channel, request_id,
};

use crate::{
    access::{attend, enrol, join},
    harness::{EU, Fleet},
};

fn resident_kib(process: u32) -> u64 {
    let listed = Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().unwrap();
    String::from_utf8(listed.stdout).unwrap().trim().parse().unwrap()
}

#[tokio::test]
async fn memory_and_the_log_level_off_under_queries_reconnects_and_a_stalled_agent() {
    let mut fleet = Fleet::init(&[EU]).await;
    fleet.start_hub(EU, "--snapshot-every 32");
    fleet.cli("hub bootstrap").await.ok();
    let (busy, stalled) = (enrol(&fleet, "eu-1").await, join(&fleet, "us-1").await);
    // It goes on talking, and never reads.
    let hello =
        Message::Hello(Hello { cluster: "us-1".into(), cluster_uid: "us-1".into(), ..Hello::default() });
    let beats = stream::repeat(Message::Heartbeat(Heartbeat {})).then(async |beat| {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        beat
    });
    let requests = stream::iter([hello]).chain(beats).map(|message| AttendRequest { message: Some(message) });
    let _unread = AgentServiceClient::new(stalled).attend(requests).await.unwrap();

    let round = async || {
        for _ in 0..150 {
            // Two new connections, and a write that is in the log and changes nothing.
            let mut hub = fleet.hub(EU);
            hub.get_status(GetStatusRequest {}).await.unwrap();
            hub.unfreeze(UnfreezeRequest { request_id: request_id(), ..Default::default() }).await.unwrap();
            attend(&channel(&fleet.grpc(EU).to_string(), &busy).unwrap(), "eu-1").await.unwrap();
            for _ in 0..10 {
                ask(fleet.dns(EU), &format!("{}.global.test", request_id())).await.unwrap();
            }
        }
        (resident_kib(fleet.id_of("hub-eu")), fs::metadata(fleet.path("hub-eu/raft.redb")).unwrap().len())
    };
    let mut sizes = Vec::new();
    for _ in 0..5 {
        sizes.push(round().await);
    }
    println!("{sizes:?}");
    let ((memory, log), (last_memory, last_log)) = (sizes[1], sizes[4]);
    // A connection that was never freed would hold over 20 KiB, and 900 were made in between.
    assert!(last_memory < memory + 6 * 1024 && last_log <= 2 * log, "{sizes:?}");
}
