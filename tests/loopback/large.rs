//! What a hub does otherwise once its fleet is large.

use std::time::Duration;

use futures::{StreamExt, channel::mpsc, stream};
use outrigger_model::timers::SLOW_ABOVE_AGENTS;
use outrigger_wire::agent::{
    AttendRequest, AttendResponse, Epoch, Hello, Preference, agent_service_client::AgentServiceClient,
    attend_request::Message as ToHub, attend_response::Message as ToAgent,
};
use tokio::time::timeout;
use tonic::Streaming;

use crate::harness::{
    EU, Fleet,
    agent::{enrol, join},
};

async fn next(responses: &mut Streaming<AttendResponse>) -> AttendResponse {
    timeout(Duration::from_secs(60), responses.message()).await.unwrap().unwrap().unwrap()
}

#[tokio::test]
async fn a_hub_stands_by_only_in_a_large_fleet_and_sends_the_whole_work_when_it_is_asked() {
    let mut fleet = Fleet::init(&[EU]).await;
    fleet.start_hub(EU, "");
    fleet.cli("hub bootstrap").await.ok();
    let client = AgentServiceClient::new(join(&fleet, "eu-1").await);
    let attend = async || {
        let (say, said) = mpsc::unbounded();
        let (cluster, cluster_uid) = ("eu-1".into(), "eu-1".into());
        let hello = Hello { cluster, cluster_uid, takes_amendments: true, stand_by: true, epoch: None };
        say.unbounded_send(ToHub::Hello(hello)).unwrap();
        let requests = said.map(|message| AttendRequest { message: Some(message) });
        (say, client.clone().attend(requests).await.unwrap().into_inner())
    };
    let (_say, mut responses) = attend().await;
    while !matches!(next(&mut responses).await.message, Some(ToAgent::Work(_))) {}

    let names = Vec::from_iter((0..SLOW_ABOVE_AGENTS).map(|number| format!("us-{number}")));
    stream::iter(&names).map(|name| enrol(&fleet, name)).buffer_unordered(4).count().await;
    let (say, mut responses) = attend().await;
    let prefer =
        |epoch| say.unbounded_send(ToHub::Preference(Preference { epoch, stand_by: false })).unwrap();
    let first = next(&mut responses).await;
    assert!(matches!(first.message, Some(ToAgent::Heartbeat(_))) && !first.unhurried, "{first:?}");

    prefer(Some(Epoch { index: u64::MAX, ..first.epoch.unwrap() }));
    for _ in 0..2 {
        let response = next(&mut responses).await;
        assert!(matches!(response.message, Some(ToAgent::Heartbeat(_))), "it is behind: {response:?}");
    }
    prefer(first.epoch);
    while !matches!(next(&mut responses).await.message, Some(ToAgent::Work(_))) {}
}
