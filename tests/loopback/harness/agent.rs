//! The test itself in an agent's place.

use futures::{StreamExt, stream};
use outrigger_wire::{
    Credentials, JoinToken,
    agent::{
        AttendRequest, Hello, JoinRequest, agent_service_client::AgentServiceClient, attend_request,
        join_service_client::JoinServiceClient,
    },
    anonymous_channel, channel, generate_key, signing_request,
};
use tonic::{Status, transport::Channel};

use super::{EU, Fleet};

pub async fn join(fleet: &Fleet, cluster: &str) -> Channel {
    channel(&fleet.grpc(EU).to_string(), &enrol(fleet, cluster).await).unwrap()
}

/// Joins as an agent does, with the cluster's name for its UID.
pub async fn enrol(fleet: &Fleet, cluster: &str) -> Credentials {
    let token: JoinToken = fleet.cli(&format!("cluster token {cluster}")).await.ok().parse().unwrap();
    let key_pem = generate_key().unwrap();
    let csr_pem = signing_request(&key_pem).unwrap();
    let request =
        JoinRequest { cluster: cluster.into(), secret: token.secret, csr_pem, cluster_uid: cluster.into() };
    let mut client = JoinServiceClient::new(anonymous_channel(&token.hubs[0], &token.ca_pem).unwrap());
    let certificate_pem = client.join(request).await.unwrap().into_inner().certificate_pem;
    Credentials { ca_pem: token.ca_pem, certificate_pem, key_pem }
}

pub async fn attend(channel: &Channel, cluster: &str) -> Result<(), Status> {
    let hello = Hello {
        cluster: cluster.into(),
        cluster_uid: cluster.into(),
        epoch: Some(Default::default()),
        feature_level: outrigger_model::FeatureLevel::NEWEST.number(),
        ..Hello::default()
    };
    let requests = stream::iter([AttendRequest { message: Some(attend_request::Message::Hello(hello)) }]);
    let responses =
        AgentServiceClient::new(channel.clone()).attend(requests.chain(stream::pending())).await?;
    responses.into_inner().message().await.map(|first| assert!(first.is_some()))
}
