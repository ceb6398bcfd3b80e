//! A small HTTP server: one request a connection, and a bound on their number and their life.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};

const MAX_CONNECTIONS: usize = 512;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(10);
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub type Request = http::Request<Incoming>;
pub type Response = http::Response<Full<Bytes>>;

pub const PLAIN: &str = "text/plain; charset=utf-8";

pub fn response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Dropping it ends its connections too.
pub async fn serve<Answer: Future<Output = Response> + Send + 'static>(
    listener: TcpListener,
    answer: impl Fn(Request) -> Answer + Clone + Send + 'static,
) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request| {
            let response = answer(request);
            async { Ok::<_, Infallible>(response.await) }
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(CONNECTION_LIFETIME, connection));
    }
}

/// Gives the same page to every request.
pub async fn serve_page(listener: TcpListener, page: Bytes) -> Infallible {
    serve(listener, move |_| std::future::ready(response(StatusCode::OK, PLAIN, page.clone()))).await
}
