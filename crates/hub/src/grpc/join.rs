//! Trades a token for an agent's certificate.

use std::sync::Arc;

use outrigger_model::ClusterName;
use outrigger_state::Change;
use outrigger_wire::{
    Identity,
    agent::{JoinRequest, JoinResponse, join_service_server::JoinService},
};
use tonic::{Request, Response};

use super::{Reply, invalid, parse};
use crate::{commit::command, hub::Hub, seal::token_hash};

const MAX_UID_BYTES: usize = 128;

pub struct Join(pub Arc<Hub>);

#[tonic::async_trait]
impl JoinService for Join {
    async fn join(&self, request: Request<JoinRequest>) -> Reply<JoinResponse> {
        let JoinRequest { cluster, secret, csr_pem, cluster_uid } = request.into_inner();
        let cluster: ClusterName = parse(&cluster)?;
        if !(1..=MAX_UID_BYTES).contains(&cluster_uid.len()) {
            return Err(invalid(format!("cluster_uid must have 1 to {MAX_UID_BYTES} bytes")));
        }
        let identity = Identity::Agent(cluster.clone());
        // The certificate leaves this hub only once the join has committed.
        let signed = self.0.authority.sign_request(&csr_pem, &identity).map_err(invalid)?;
        let change = Change::Join {
            token_hash: token_hash(&secret),
            cluster,
            key_fingerprint: signed.key_fingerprint,
            cluster_uid,
        };
        self.0.commit(&command(identity, None, change)).await?;
        Ok(Response::new(JoinResponse { certificate_pem: signed.certificate_pem }))
    }
}
