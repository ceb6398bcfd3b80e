//! One call of `grpc.health.v1.Health/Check`, over a connection that is already open.

use http::Uri;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

const NO_RESPONSE: &str = "no gRPC response";
const MAX_RESPONSE_BYTES: usize = 1 << 10;

pub async fn check(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    origin: &str,
    service: &str,
) -> Result<(), String> {
    let origin: Uri = origin.parse().map_err(|_| "the hostname is invalid")?;
    let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(|_| NO_RESPONSE)?;
    let channel =
        tower::service_fn(move |request: http::Request<tonic::body::Body>| sender.send_request(request));
    let mut client = HealthClient::with_origin(channel, origin).max_decoding_message_size(MAX_RESPONSE_BYTES);
    let mut response = std::pin::pin!(client.check(HealthCheckRequest { service: service.to_owned() }));
    let response = tokio::select! {
        response = &mut response => response,
        _ = connection => response.await,
    };
    match response.map_err(|status| format!("gRPC {:?}", status.code()))?.into_inner().status() {
        ServingStatus::Serving => Ok(()),
        other => Err(format!("gRPC {}", other.as_str_name())),
    }
}
