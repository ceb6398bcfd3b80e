//! A stand-in for a hub, on loopback, that a test scripts.

use std::{
    collections::BTreeMap,
    io::Write,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use outrigger_model::session::{HubContact, Report, Work};
use outrigger_model::{Epoch, RevisionId, timers};
use outrigger_wire::{
    CertificateAuthority, Identity, JoinToken, Keyring, LONG_LIFETIME,
    agent::{
        self, agent_service_server::AgentService, agent_service_server::AgentServiceServer, attend_request,
        attend_response, join_service_server::JoinService, join_service_server::JoinServiceServer,
    },
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tonic::{Request, Response, Status, Streaming};

pub const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Heard {
    /// The fingerprint of the key in each attempt to join.
    pub keys: Vec<String>,
    pub hellos: Vec<Epoch>,
    /// Those of the latest stream.
    pub reports: Vec<Report>,
    pub heartbeats: usize,
    pub connections: usize,
    /// Whether the latest stream last asked it to.
    pub stands_by: bool,
    pub last_known_epoch: Option<Epoch>,
}

#[derive(Default)]
pub struct Script {
    pub refuse_join: Option<Status>,
    pub silent: bool,
    pub is_restored: bool,
    revisions: BTreeMap<String, Vec<u8>>,
}

pub struct Hub {
    pub contact: HubContact,
    pub token: String,
    pub script: Mutex<Script>,
    pub work: watch::Sender<Option<Work>>,
    pub heard: watch::Sender<Heard>,
    authority: Arc<CertificateAuthority>,
}

pub fn authority() -> Arc<CertificateAuthority> {
    Arc::new(CertificateAuthority::generate().unwrap())
}

impl Hub {
    pub async fn start(name: &str, authority: Arc<CertificateAuthority>) -> Arc<Self> {
        let credentials = authority.issue(&Identity::Hub(name.parse().unwrap()), LONG_LIFETIME).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (ca_pem, hubs) = (credentials.ca_pem.clone(), vec![address.clone()]);
        let hub = Arc::new(Self {
            contact: HubContact { name: name.parse().unwrap(), region: name.parse().unwrap(), address },
            token: JoinToken { cluster: "eu-1".parse().unwrap(), secret: "secret".into(), ca_pem, hubs }
                .to_string(),
            script: Mutex::default(),
            work: Default::default(),
            heard: Default::default(),
            authority,
        });
        let server = tonic::transport::Server::builder()
            .add_service(JoinServiceServer::from_arc(hub.clone()))
            .add_service(AgentServiceServer::from_arc(hub.clone()));
        let (heard, incoming) =
            (hub.heard.clone(), outrigger_wire::accept(listener, Keyring::new(credentials).unwrap()));
        let counted = incoming.inspect(move |_| heard.send_modify(|heard| heard.connections += 1));
        tokio::spawn(server.serve_with_incoming(counted));
        hub
    }

    pub fn hold(&self, revision: &RevisionId, objects: &Value) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(objects.to_string().as_bytes()).unwrap();
        self.script.lock().unwrap().revisions.insert(revision.to_string(), encoder.finish().unwrap());
    }

    pub async fn hears(&self, what: &str, condition: impl Fn(&Heard) -> bool) {
        let met = timeout(DEADLINE, self.heard.subscribe().wait_for(condition)).await.is_ok();
        assert!(met, "never heard {what}; the last report was {:?}", self.heard.borrow().reports.last());
    }

    pub async fn is_told(&self, what: &str, condition: impl Fn(&Report) -> bool) {
        self.hears(what, |heard| heard.reports.last().is_some_and(&condition)).await;
    }
}

#[tonic::async_trait]
impl JoinService for Hub {
    async fn join(
        &self,
        request: Request<agent::JoinRequest>,
    ) -> Result<Response<agent::JoinResponse>, Status> {
        let identity = Identity::Agent(request.get_ref().cluster.parse().unwrap());
        let signed =
            self.authority.sign_request(&request.get_ref().csr_pem, &identity, LONG_LIFETIME).unwrap();
        self.heard.send_modify(|heard| heard.keys.push(signed.key_fingerprint));
        match self.script.lock().unwrap().refuse_join.clone() {
            Some(refusal) => Err(refusal),
            None => Ok(Response::new(agent::JoinResponse {
                certificate_pem: signed.certificate_pem,
                ca_pem: String::new(),
            })),
        }
    }
}

#[tonic::async_trait]
impl AgentService for Hub {
    type AttendStream = BoxStream<'static, Result<agent::AttendResponse, Status>>;
    type FetchRevisionStream = BoxStream<'static, Result<agent::FetchRevisionResponse, Status>>;

    async fn renew_lease(
        &self,
        _: Request<outrigger_wire::agent::RenewLeaseRequest>,
    ) -> Result<Response<outrigger_wire::agent::RenewLeaseResponse>, Status> {
        Err(Status::unimplemented("an embedded member runs no guard"))
    }

    async fn testify(
        &self,
        request: Request<agent::TestifyRequest>,
    ) -> Result<Response<agent::TestifyResponse>, Status> {
        self.heard.send_modify(|heard| heard.last_known_epoch = request.get_ref().epoch.map(Epoch::from));
        Ok(Response::new(agent::TestifyResponse {}))
    }

    async fn upload_last_known_state(
        &self,
        _: Request<Streaming<agent::UploadLastKnownStateRequest>>,
    ) -> Result<Response<agent::UploadLastKnownStateResponse>, Status> {
        Err(Status::unimplemented("this hub, like one of the first release, takes no upload"))
    }

    async fn attend(
        &self,
        request: Request<Streaming<agent::AttendRequest>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let Script { silent, is_restored, .. } = *self.script.lock().unwrap();
        let (mut incoming, heard) = (request.into_inner(), self.heard.clone());
        tokio::spawn(async move {
            while let Ok(Some(request)) = incoming.message().await {
                heard.send_modify(|heard| match request.message.unwrap() {
                    attend_request::Message::Hello(hello) => {
                        heard.hellos.push(hello.epoch.unwrap().into());
                        heard.reports.clear();
                        heard.stands_by = hello.stand_by;
                    }
                    attend_request::Message::Report(report) => heard.reports.push(report.try_into().unwrap()),
                    attend_request::Message::Heartbeat(_) => heard.heartbeats += 1,
                    attend_request::Message::Preference(said) => heard.stands_by = said.stand_by,
                    attend_request::Message::Delta(delta) => {
                        let last = heard.reports.last().expect("a delta follows a report").clone();
                        heard.reports.push(last.with_delta(delta.try_into().unwrap()));
                    }
                });
            }
        });
        if silent {
            return Ok(Response::new(stream::pending().boxed()));
        }
        let mut work = self.work.subscribe();
        work.mark_changed();
        let responses = stream::unfold(work, move |mut work| async move {
            let changed = timeout(timers::HEARTBEAT, work.changed()).await.is_ok();
            let message = match work.borrow().as_ref().filter(|_| changed) {
                Some(work) => attend_response::Message::Work(work.into()),
                None if is_restored => {
                    attend_response::Message::AskLastKnownState(agent::AskLastKnownState::default())
                }
                None => attend_response::Message::Heartbeat(agent::Heartbeat {}),
            };
            let epoch = work.borrow().as_ref().map(|work| work.epoch.into());
            Some((Ok(agent::AttendResponse { message: Some(message), epoch, ..Default::default() }), work))
        });
        Ok(Response::new(responses.boxed()))
    }

    async fn fetch_revision(
        &self,
        request: Request<agent::FetchRevisionRequest>,
    ) -> Result<Response<Self::FetchRevisionStream>, Status> {
        let script = self.script.lock().unwrap();
        let packed =
            script.revisions.get(&request.get_ref().revision).ok_or(Status::not_found("not here"))?;
        if (1..packed.len()).contains(&(request.get_ref().max_bytes as usize)) {
            return Err(Status::out_of_range("too large"));
        }
        let chunks: Vec<_> = packed.chunks(64).map(|chunk| chunk.to_vec()).collect();
        let responses = stream::iter(chunks).map(|chunk| Ok(agent::FetchRevisionResponse { chunk }));
        Ok(Response::new(responses.boxed()))
    }
}
