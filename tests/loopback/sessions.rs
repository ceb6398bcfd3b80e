//! A hub's end of an agent's session, as seen on the wire.

use std::time::Duration;

use futures::{StreamExt, channel::mpsc, stream};
use outrigger_wire::agent::{
    AttendRequest, AttendResponse, Epoch, FetchRevisionRequest, Hello, Preference, Report,
    agent_service_client::AgentServiceClient, assignment::Intent, attend_request::Message as ToHub,
    attend_response::Message as ToAgent,
};
use tokio::time::timeout;
use tonic::{Code, Streaming};

use crate::harness::{App, EU, Fleet, agent::join};

async fn next(responses: &mut Streaming<AttendResponse>) -> AttendResponse {
    timeout(Duration::from_secs(60), responses.message()).await.unwrap().unwrap().unwrap()
}

#[tokio::test]
async fn a_hub_stands_by_and_sends_the_whole_work_when_it_is_asked() {
    let mut fleet = Fleet::init(&[EU]).await;
    fleet.start_hub(EU, "");
    fleet.cli("hub bootstrap").await.ok();
    let client = AgentServiceClient::new(join(&fleet, "eu-1").await);
    let attend = async || {
        let (say, said) = mpsc::unbounded();
        let (cluster, cluster_uid) = ("eu-1".into(), "eu-1".into());
        let hello = Hello {
            cluster,
            cluster_uid,
            takes_deltas: true,
            stand_by: true,
            epoch: None,
            feature_level: outrigger_model::FeatureLevel::NEWEST.number(),
        };
        say.unbounded_send(ToHub::Hello(hello)).unwrap();
        let requests = said.map(|message| AttendRequest { message: Some(message) });
        (say, client.clone().attend(requests).await.unwrap().into_inner())
    };
    let (say, mut responses) = attend().await;
    let prefer =
        |epoch| say.unbounded_send(ToHub::Preference(Preference { epoch, stand_by: false })).unwrap();
    let first = next(&mut responses).await;
    assert!(matches!(first.message, Some(ToAgent::Heartbeat(_))), "{first:?}");

    prefer(Some(Epoch { index: u64::MAX, ..first.epoch.unwrap() }));
    for _ in 0..2 {
        let response = next(&mut responses).await;
        assert!(matches!(response.message, Some(ToAgent::Heartbeat(_))), "it is behind: {response:?}");
    }
    prefer(first.epoch);
    while !matches!(next(&mut responses).await.message, Some(ToAgent::Work(_))) {}
}

#[tokio::test]
async fn a_fetch_is_refused_only_if_the_revision_is_over_its_limit() {
    let fleet = Fleet::with_hubs(&[EU]).await;
    let mut client = AgentServiceClient::new(join(&fleet, "eu-1").await);
    let hello = Hello {
        cluster: "eu-1".into(),
        cluster_uid: "eu-1".into(),
        feature_level: outrigger_model::FeatureLevel::NEWEST.number(),
        ..Hello::default()
    };
    let reports = stream::unfold((), async |()| {
        tokio::time::sleep(Duration::from_millis(200)).await;
        Some((ToHub::Report(Report { api_reachable: true, ..Report::default() }), ()))
    });
    let said = stream::iter([ToHub::Hello(hello)]).chain(reports);
    let requests = said.map(|message| AttendRequest { message: Some(message) });
    let mut responses = client.attend(requests).await.unwrap().into_inner();
    let mut app = App::new("web", 0);
    app.resource["spec"]["placement"]["prefer"] = ["eu-1"].into();
    fleet.declare("web", &[app.resource]);
    let assigned = async {
        loop {
            let response = next(&mut responses).await;
            assert!(response.limits_fetches);
            let work = match response.message {
                Some(ToAgent::Work(work)) => Some(work),
                Some(ToAgent::Delta(delta)) => delta.changed,
                _ => None,
            };
            if let Some(mut work) = work
                && let Some(Intent::Run(run)) = work.assignments.pop().and_then(|one| one.intent)
            {
                return run.revision;
            }
        }
    };
    let revision = timeout(Duration::from_secs(60), assigned).await.unwrap();
    for (max_bytes, refusal) in [(0, None), (8192, None), (100, Some(Code::OutOfRange))] {
        let request = FetchRevisionRequest { revision: revision.clone(), without_secrets: false, max_bytes };
        assert_eq!(client.fetch_revision(request).await.err().map(|status| status.code()), refusal);
    }
}
