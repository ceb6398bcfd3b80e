//! One probe, over new connections. A cause of failure is short and the same each time.

use std::{io, net::SocketAddr, time::Duration};

use bytes::Bytes;
use futures::future::{join_all, select_ok};
use http::{HeaderValue, Request, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use outrigger_model::{Check, CheckOptions, HealthCheck};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{address, grpc, tls::Tls};

const MAX_HEAD_BYTES: usize = 64 << 10;

/// Passes when every check does.
pub async fn all(checks: &[Check], timeout: Duration, allow_loopback: bool, tls: &Tls) -> Result<(), String> {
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
    tls: &Tls,
) -> Result<(), String> {
    let addresses = address::choose(&check.front_door.addresses, allow_loopback)?;
    let port = check.front_door.check_port.unwrap_or(check.front_door.port);
    let sockets = addresses.into_iter().map(|address| SocketAddr::new(address, port));
    let attempts = select_ok(sockets.map(|socket| Box::pin(one(check, socket, tls))));
    match tokio::time::timeout(timeout, attempts).await {
        Ok(outcome) => outcome.map(drop),
        Err(_) => Err("timed out".into()),
    }
}

async fn one(check: &Check, socket: SocketAddr, tls: &Tls) -> Result<(), String> {
    let stream = TcpStream::connect(socket).await.map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused => "connection refused",
        io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => "unreachable",
        _ => "could not connect",
    })?;
    // Without it the probe is only slower.
    let _ = stream.set_nodelay(true);
    let (host, options) = (&check.options.host.as_ref().unwrap_or(&check.hostname).example(), &check.options);
    match &check.kind {
        HealthCheck::Tcp => Ok(()),
        HealthCheck::Http { path } => get(stream, host, path, options).await,
        HealthCheck::Https { path } => {
            get(tls.connect(stream, host, options, false).await?, host, path, options).await
        }
        HealthCheck::Grpc { service, tls: false } => {
            grpc::check(stream, &format!("http://{host}"), service).await
        }
        HealthCheck::Grpc { service, tls: true } => {
            grpc::check(tls.connect(stream, host, options, true).await?, &format!("https://{host}"), service)
                .await
        }
    }
}

async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    host: &str,
    path: &str,
    options: &CheckOptions,
) -> Result<(), String> {
    const NO_RESPONSE: &str = "no HTTP response";
    let mut request = Request::get(path).header(header::HOST, host).header(header::CONNECTION, "close");
    for (name, value) in &options.headers {
        request = request.header(name, value);
    }
    let mut request = request.body(Empty::<Bytes>::new()).map_err(|_| "the path or a header is invalid")?;
    request.headers_mut().entry(header::USER_AGENT).or_insert(HeaderValue::from_static("outrigger-probe"));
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
        status if options.accepts(status) => Ok(()),
        status => Err(format!("HTTP {status}")),
    }
}
