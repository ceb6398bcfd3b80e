//! Passes guards' requests for leases to the hubs, and the grants back. It keeps nothing, so several can run,
//! and it cannot forge either.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Context;
use futures::future::select_ok;
use outrigger_guard::{MAX_MESSAGE_BYTES, Request};
use outrigger_wire::{
    agent::{RenewLeaseRequest, agent_service_client::AgentServiceClient},
    describe,
};
use tokio::{
    net::UdpSocket,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tonic::transport::Channel;

use crate::{
    last_cause::LastCause,
    member::Member,
    record::Record,
    stored::{self, Identity},
};

const MAX_IN_FLIGHT: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(4);
const FIRST_READ_PAUSE: Duration = Duration::from_secs(1);
/// Well under a lease, since the hubs may change their CA as soon as the agent has stored the new one.
const READ_PAUSE: Duration = Duration::from_secs(5);

pub async fn relay(member: &dyn Member, listen: SocketAddr) -> anyhow::Result<()> {
    let socket = UdpSocket::bind(listen).await.with_context(|| {
        format!("cannot listen on {listen}; stop what is using it, or choose another --address")
    })?;
    let (sender, hubs) = watch::channel(Vec::new());
    tracing::info!(%listen, "the relay is running");
    tokio::join!(follow_identity(member, sender), serve(Arc::new(socket), hubs));
    Ok(())
}

/// The agent keeps the credentials and the hubs' addresses. What was read last serves while the API server is away.
async fn follow_identity(member: &dyn Member, hubs: watch::Sender<Vec<Channel>>) {
    let mut known = None;
    loop {
        match stored::load::<Identity>(member, &Record::Identity).await {
            Ok(Some(Identity { key_pem, membership: Some(joined) })) => {
                let latest = Some((joined.certificate_pem.clone(), joined.hubs.clone()));
                if std::mem::replace(&mut known, latest) != known {
                    let credentials = joined.credentials(&key_pem);
                    let channels = joined
                        .hubs
                        .iter()
                        .filter_map(|address| outrigger_wire::channel(address, &credentials).ok());
                    hubs.send_replace(channels.collect());
                }
            }
            Ok(_) => tracing::debug!("the agent has not joined yet"),
            Err(error) => tracing::warn!(%error, "could not read the agent's credentials; retrying"),
        }
        sleep(if known.is_some() { READ_PAUSE } else { FIRST_READ_PAUSE }).await;
    }
}

async fn serve(socket: Arc<UdpSocket>, hubs: watch::Receiver<Vec<Channel>>) {
    let (semaphore, last_cause) =
        (Arc::new(Semaphore::new(MAX_IN_FLIGHT)), Arc::new(Mutex::new(LastCause::default())));
    let mut message = [0; MAX_MESSAGE_BYTES];
    loop {
        let Ok((length, guard)) = socket.recv_from(&mut message).await else { continue };
        let (request, hubs) = (message[..length].to_vec(), hubs.borrow().clone());
        let turn = semaphore.clone().try_acquire_owned().ok();
        let Some(turn) = turn.filter(|_| Request::peek(&request).is_some() && !hubs.is_empty()) else {
            continue;
        };
        let (socket, last_cause) = (socket.clone(), last_cause.clone());
        tokio::spawn(async move {
            match ask(hubs, request).await {
                Ok(grant) => drop(socket.send_to(&grant, guard).await),
                Err(cause) => {
                    let mut last = last_cause.lock().unwrap_or_else(PoisonError::into_inner);
                    if last.is_new(&cause) {
                        tracing::warn!(%guard, cause, "no lease was granted");
                    }
                }
            }
            drop(turn);
        });
    }
}

/// All are asked at once, since any one of them may be dead or cut off.
async fn ask(hubs: Vec<Channel>, request: Vec<u8>) -> Result<Vec<u8>, String> {
    let calls = hubs.into_iter().map(|hub| {
        let request = RenewLeaseRequest { request: request.clone() };
        Box::pin(async move { AgentServiceClient::new(hub).renew_lease(request).await })
    });
    let first = timeout(PATIENCE, select_ok(calls))
        .await
        .map_err(|_| "a hub did not answer, and no other granted it")?;
    first.map(|(answer, _)| answer.into_inner().grant).map_err(|status| describe(&status))
}
