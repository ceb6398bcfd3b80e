//! Trades a token for an agent's certificate.

use std::sync::{Arc, Mutex, PoisonError};

use outrigger_model::ClusterName;
use outrigger_state::Change;
use outrigger_wire::{
    Identity,
    agent::{JoinRequest, JoinResponse, join_service_server::JoinService},
};
use tonic::{Request, Response, Status};

use super::{Reply, invalid, parse, sign};
use crate::{commit::command, hub::Hub, seal::token_hash};

const MAX_UID_BYTES: usize = 128;
/// Of those with a token that this hub does not know. Any other is always heard, so guessing locks nobody out.
const MAX_GUESSES_A_SECOND: u32 = 10;

pub struct Join {
    hub: Arc<Hub>,
    /// The second, and how many there were in it.
    guesses: Mutex<(u64, u32)>,
}

impl Join {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, guesses: Mutex::default() }
    }

    fn may_guess(&self) -> bool {
        let (mut guesses, second) =
            (self.guesses.lock().unwrap_or_else(PoisonError::into_inner), self.hub.now().0.as_secs());
        *guesses = (second, if guesses.0 == second { guesses.1.saturating_add(1) } else { 1 });
        guesses.1 <= MAX_GUESSES_A_SECOND
    }
}

#[tonic::async_trait]
impl JoinService for Join {
    async fn join(&self, request: Request<JoinRequest>) -> Reply<JoinResponse> {
        let JoinRequest { cluster, secret, csr_pem, cluster_uid } = request.into_inner();
        let cluster: ClusterName = parse(&cluster)?;
        if !(1..=MAX_UID_BYTES).contains(&cluster_uid.len()) {
            return Err(invalid(format!("cluster_uid must have 1 to {MAX_UID_BYTES} bytes")));
        }
        let (fleet, token_hash) = (self.hub.view(), token_hash(&secret));
        if !fleet.security.tokens.contains_key(&token_hash) && !self.may_guess() {
            return Err(Status::resource_exhausted("too many joins with unknown tokens; try again"));
        }
        let identity = Identity::Agent(cluster.clone());
        // The certificate leaves this hub only once the join has committed.
        let signed = sign(&self.hub, &fleet, &csr_pem, &identity, self.hub.settings.certificate_lifetime)?;
        let change =
            Change::Join { token_hash, cluster, key_fingerprint: signed.key_fingerprint, cluster_uid };
        self.hub.commit(&command(identity, None, change)).await?;
        Ok(Response::new(JoinResponse {
            certificate_pem: signed.certificate_pem,
            ca_pem: self.hub.trusted_pem(&fleet),
        }))
    }
}
