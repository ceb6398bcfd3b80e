//! Who gets through a real handshake on loopback, and as whom.

use std::time::Duration;

use outrigger_wire::{
    Caller, CertificateAuthority, Credentials, Identity, accept,
    agent::{
        JoinRequest, JoinResponse,
        join_service_client::JoinServiceClient,
        join_service_server::{JoinService, JoinServiceServer},
    },
    anonymous_channel, channel, describe, generate_key, signing_request,
};
use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, SanType};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tonic::{
    Request, Response, Status,
    transport::{Channel, Server},
};
use x509_parser::{extensions::GeneralName, pem::parse_x509_pem};

/// Tells callers who it takes them for.
struct Mirror;

#[tonic::async_trait]
impl JoinService for Mirror {
    async fn join(&self, request: Request<JoinRequest>) -> Result<Response<JoinResponse>, Status> {
        let caller = request.extensions().get::<Caller>().unwrap();
        Ok(Response::new(JoinResponse { certificate_pem: format!("{caller:?}") }))
    }
}

async fn serve(credentials: &Credentials) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let incoming = accept(listener, credentials).unwrap();
    tokio::spawn(Server::builder().add_service(JoinServiceServer::new(Mirror)).serve_with_incoming(incoming));
    address
}

async fn seen_as(channel: anyhow::Result<Channel>) -> Result<String, String> {
    let reply = JoinServiceClient::new(channel.unwrap()).join(JoinRequest::default()).await;
    reply.map(|reply| reply.into_inner().certificate_pem).map_err(|status| describe(&status))
}

fn hub() -> Identity {
    Identity::Hub("eu".parse().unwrap())
}

fn agent() -> Identity {
    Identity::Agent("eu-1".parse().unwrap())
}

#[tokio::test]
async fn a_caller_is_who_its_certificate_says_and_nobody_without_one() {
    let first = CertificateAuthority::generate().unwrap();
    let address = serve(&first.issue(&hub()).unwrap()).await;
    let ca = CertificateAuthority::load(first.certificate_pem(), &first.key_pem()).unwrap();
    for identity in [hub(), agent(), Identity::User("ada".into())] {
        let key_pem = generate_key().unwrap();
        let signed = ca.sign_request(&signing_request(&key_pem).unwrap(), &identity).unwrap();
        let credentials = Credentials {
            ca_pem: ca.certificate_pem().into(),
            certificate_pem: signed.certificate_pem,
            key_pem,
        };
        let expected = Caller { identity: Some(identity), key_fingerprint: Some(signed.key_fingerprint) };
        assert_eq!(seen_as(channel(&address, &credentials)).await, Ok(format!("{expected:?}")));
    }
    let anonymous = seen_as(anonymous_channel(&address, ca.certificate_pem())).await;
    assert_eq!(anonymous, Ok(format!("{:?}", Caller::default())));
}

#[tokio::test]
async fn a_foreign_ca_is_refused_at_both_ends() {
    let (ours, foreign) =
        (CertificateAuthority::generate().unwrap(), CertificateAuthority::generate().unwrap());
    let address = serve(&ours.issue(&hub()).unwrap()).await;
    let stranger = foreign.issue(&agent()).unwrap();
    let error = seen_as(channel(&address, &stranger)).await.unwrap_err();
    assert!(error.contains("UnknownIssuer"), "{error}");

    let trusting = Credentials { ca_pem: ours.certificate_pem().into(), ..stranger };
    seen_as(channel(&address, &trusting)).await.unwrap_err();
    seen_as(channel(&address, &ours.issue(&agent()).unwrap())).await.unwrap();
    assert!(CertificateAuthority::load(ours.certificate_pem(), &foreign.key_pem()).is_err());
}

#[tokio::test]
async fn an_agent_cannot_pass_for_a_hub() {
    let ca = CertificateAuthority::generate().unwrap();
    let address = serve(&ca.issue(&agent()).unwrap()).await;
    let error = seen_as(anonymous_channel(&address, ca.certificate_pem())).await.unwrap_err();
    assert!(error.contains("invalid peer certificate"), "{error}");
}

#[test]
fn a_request_contributes_only_its_key() {
    let mut wishes = CertificateParams::new([outrigger_wire::SERVER_NAME.to_owned()]).unwrap();
    wishes.subject_alt_names.push(SanType::URI("outrigger://user/admin/root".try_into().unwrap()));
    wishes.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    wishes.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let request = wishes.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();

    let ca = CertificateAuthority::generate().unwrap();
    let signed = ca.sign_request(&request, &agent()).unwrap();
    let (_, pem) = parse_x509_pem(signed.certificate_pem.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    assert!(!certificate.is_ca());
    assert!(!certificate.extended_key_usage().unwrap().unwrap().value.server_auth);
    let names = &certificate.subject_alternative_name().unwrap().unwrap().value.general_names;
    assert_eq!(names, &[GeneralName::URI("outrigger://agent/eu-1")]);
    assert!(ca.sign_request("not a request", &agent()).is_err());
}

#[tokio::test]
async fn idle_sockets_make_way_for_a_real_client() {
    let ca = CertificateAuthority::generate().unwrap();
    let address = serve(&ca.issue(&hub()).unwrap()).await;
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(TcpStream::connect(&address).await.unwrap());
        tokio::task::yield_now().await;
    }
    seen_as(anonymous_channel(&address, ca.certificate_pem())).await.unwrap();
    let oldest = timeout(Duration::from_secs(2), idle[0].read(&mut [0])).await;
    assert_eq!(oldest.expect("the oldest socket is still held").unwrap(), 0);
}
