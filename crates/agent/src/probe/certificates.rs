//! Reading the certificates at a site's own front doors. That is apart from its probes, which may not use TLS.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::future::{join_all, select_ok};
use outrigger_model::session::{Certificate, Certificates};
use tokio::{sync::watch, time::timeout};

use super::{Prober, address, connect::connect};
use crate::{backoff::Backoff, certificate::describe};

/// A wrong certificate must show in `FailoverReady` within a minute. Reads are more frequent after a change, while
/// a controller may still be loading its Secret.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(3);

/// By the name that clients ask for.
pub type TlsDoors = BTreeMap<String, TlsDoor>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsDoor {
    pub addresses: BTreeSet<IpAddr>,
    /// The first of these that speaks TLS counts.
    pub ports: Vec<u16>,
    pub ca: Option<String>,
}

enum Reading {
    Shown(Certificate),
    /// It takes connections, and gives a client no certificate.
    Refused,
    Unreachable,
}

impl Prober {
    /// Keeps `found` current until the sender of `doors` is dropped.
    pub async fn follow_certificates(
        &self,
        mut doors: watch::Receiver<TlsDoors>,
        found: watch::Sender<Certificates>,
    ) {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            let wanted = doors.borrow_and_update().clone();
            let readings =
                join_all(wanted.iter().map(|(host, door)| self.read_certificate(host, door))).await;
            let mut next = Certificates::new();
            for (host, reading) in wanted.keys().zip(readings) {
                let certificate = match reading {
                    Reading::Shown(certificate) => Some(certificate),
                    Reading::Refused => None,
                    // The standby is still compared with an active site that has stopped answering.
                    Reading::Unreachable => found.borrow().get(host).cloned(),
                };
                next.extend(certificate.map(|certificate| (host.clone(), certificate)));
            }
            // Also when nothing has changed, since a site's report may be waiting for this read.
            found.send_replace(next);
            tokio::select! {
                changed = doors.changed() => match changed {
                    Ok(()) => backoff.reset(),
                    Err(_) => return,
                },
                () = backoff.wait(), if !wanted.is_empty() => {}
            }
        }
    }

    async fn read_certificate(&self, host: &str, door: &TlsDoor) -> Reading {
        let Ok(addresses) = address::choose(&door.addresses, self.allow_loopback) else {
            return Reading::Unreachable;
        };
        let mut reading = Reading::Unreachable;
        for port in &door.ports {
            let connections =
                addresses.iter().map(|address| Box::pin(connect(SocketAddr::new(*address, *port))));
            let Ok(Ok((stream, _))) = timeout(TIMEOUT, select_ok(connections)).await else { continue };
            let Ok(chain) = timeout(TIMEOUT, self.tls.chain(stream, host)).await else { continue };
            match describe(&chain.unwrap_or_default(), host, door.ca.as_deref()) {
                Some(certificate) => return Reading::Shown(certificate),
                None => reading = Reading::Refused,
            }
        }
        reading
    }
}
