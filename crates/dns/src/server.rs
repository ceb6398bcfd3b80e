//! One address, bound for both UDP and TCP, and the life of the loops that serve it.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, TcpListener, UdpSocket},
};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{Authority, tcp, udp};

/// The port that the system picks for TCP may be taken for UDP.
const FREE_PORT_ATTEMPTS: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("could not listen for DNS on {address} over {protocol} ({})", next_step(source))]
pub struct BindError {
    pub address: SocketAddr,
    pub protocol: &'static str,
    pub source: io::Error,
}

fn next_step(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::AddrInUse => "the port is taken: stop what holds it, or choose another with --dns-listen",
        ErrorKind::PermissionDenied => "not permitted: choose a port above 1023 with --dns-listen",
        ErrorKind::AddrNotAvailable => "not an address of this machine: choose one with --dns-listen",
        _ => "check --dns-listen",
    }
}

#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    udp: Vec<UdpSocket>,
    tcp: TcpListener,
}

impl Server {
    /// Port 0 picks one that is free for both protocols.
    pub fn bind(address: SocketAddr) -> Result<Self, BindError> {
        if address.port() == 0
            && let Some(server) = (1..FREE_PORT_ATTEMPTS).find_map(|_| Self::bind_once(address).ok())
        {
            return Ok(server);
        }
        Self::bind_once(address)
    }

    fn bind_once(address: SocketAddr) -> Result<Self, BindError> {
        let over = |protocol| move |source| BindError { address, protocol, source };
        let tcp = TcpListener::bind(address).map_err(over("TCP"))?;
        tcp.set_nonblocking(true).map_err(over("TCP"))?;
        let address = tcp.local_addr().map_err(over("TCP"))?;
        let udp = udp::bind(address).map_err(over("UDP"))?;
        Ok(Self { address, udp, tcp })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and frees the port before it returns. If one protocol fails, it logs why
    /// and returns early, so that the caller does not go on with half a server.
    pub async fn run(self, authority: Authority, stop: CancellationToken) {
        let Self { address, udp, tcp } = self;
        let listener = match tokio::net::TcpListener::from_std(tcp) {
            Ok(listener) => listener,
            Err(error) => return tracing::error!(%address, %error, "could not serve DNS over TCP"),
        };
        let stop = stop.child_token();
        // The threads must also end when this future is dropped.
        let _stop_on_drop = stop.clone().drop_guard();
        let mut threads = JoinSet::new();
        for socket in udp {
            let (authority, stop) = (authority.clone(), stop.clone());
            threads.spawn_blocking(move || udp::serve(&socket, &authority, &stop));
        }
        tokio::select! {
            () = tcp::serve(listener, authority, tcp::Limits::default()) => {}
            Some(ended) = threads.join_next() => {
                if let Err(error) = ended {
                    tracing::error!(%address, %error, "stopped serving DNS over UDP");
                }
            }
        }
        stop.cancel();
        while threads.join_next().await.is_some() {}
    }
}
