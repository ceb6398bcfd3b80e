//! One probe, over new connections. A cause of failure is short and the same each time.

use std::{io, net::SocketAddr, time::Duration};

use bytes::Bytes;
use futures::future::{join_all, select_ok};
use http::{Request, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use outrigger_model::{Check, HealthCheck};
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use super::address;

const MAX_HEAD_BYTES: usize = 64 << 10;

/// Passes when every check does.
pub async fn all(
    checks: &[Check],
    timeout: Duration,
    allow_loopback: bool,
    tls: &TlsConnector,
) -> Result<(), String> {
    let outcomes =
        join_all(checks.iter().map(|check| any_address(check, timeout, allow_loopback, tls))).await;
    checks.iter().zip(outcomes).try_for_each(|(check, outcome)| {
        outcome.map_err(|cause| if checks.len() > 1 { format!("{}: {cause}", check.hostname) } else { cause })
    })
}

async fn any_address(
    check: &Check,
    timeout: Duration,
    allow_loopback: bool,
    tls: &TlsConnector,
) -> Result<(), String> {
    let addresses = address::choose(&check.front_door.addresses, allow_loopback)?;
    let sockets = addresses.into_iter().map(|address| SocketAddr::new(address, check.front_door.port));
    let attempts = select_ok(sockets.map(|socket| Box::pin(one(check, socket, tls))));
    match tokio::time::timeout(timeout, attempts).await {
        Ok(outcome) => outcome.map(drop),
        Err(_) => Err("timed out".into()),
    }
}

async fn one(check: &Check, socket: SocketAddr, tls: &TlsConnector) -> Result<(), String> {
    let stream = TcpStream::connect(socket).await.map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused => "connection refused",
        io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => "unreachable",
        _ => "could not connect",
    })?;
    // Without it the probe is only slower.
    let _ = stream.set_nodelay(true);
    let host = check.hostname.as_str();
    match &check.kind {
        HealthCheck::Tcp => Ok(()),
        HealthCheck::Http { path } => get(stream, host, path).await,
        HealthCheck::Https { path } => {
            let name = ServerName::try_from(host.to_owned()).map_err(|_| "the hostname is no TLS name")?;
            get(tls.connect(name, stream).await.map_err(|_| "TLS handshake failed")?, host, path).await
        }
    }
}

async fn get(stream: impl AsyncRead + AsyncWrite + Unpin, host: &str, path: &str) -> Result<(), String> {
    const NO_RESPONSE: &str = "no HTTP response";
    let request = Request::get(path)
        .header(header::HOST, host)
        .header(header::USER_AGENT, "outrigger-probe")
        .header(header::CONNECTION, "close")
        .body(Empty::<Bytes>::new())
        .map_err(|_| "the path is invalid")?;
    let handshake = hyper::client::conn::http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(|_| NO_RESPONSE)?;
    let mut response = std::pin::pin!(sender.send_request(request));
    let response = tokio::select! {
        response = &mut response => response,
        // The connection may deliver the response and end in one step.
        _ = connection => response.await,
    };
    match response.map_err(|_| NO_RESPONSE)?.status().as_u16() {
        200..400 => Ok(()),
        status => Err(format!("HTTP {status}")),
    }
}
