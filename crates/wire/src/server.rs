//! Turns a TCP listener into the stream of TLS connections that a gRPC server takes.

use std::{
    collections::VecDeque,
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::Stream;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tonic::transport::server::Connected;

use crate::{Caller, Credentials, tls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Beyond this the oldest is dropped, so that idle sockets cannot keep a real client out.
const MAX_HANDSHAKES: usize = 256;
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// For `serve_with_incoming`. The stream never ends and yields no error; dropping it closes the listener.
pub fn accept(
    listener: TcpListener,
    credentials: &Credentials,
) -> anyhow::Result<impl Stream<Item = io::Result<Connection>> + Send + use<>> {
    let tls = TlsAcceptor::from(Arc::new(tls::server(credentials)?));
    let acceptor = Acceptor { listener, tls, handshakes: JoinSet::new(), by_age: VecDeque::new() };
    Ok(futures::stream::unfold(acceptor, |mut acceptor| async {
        Some((Ok(acceptor.next().await), acceptor))
    }))
}

struct Acceptor {
    listener: TcpListener,
    tls: TlsAcceptor,
    handshakes: JoinSet<Option<Connection>>,
    by_age: VecDeque<AbortHandle>,
}

impl Acceptor {
    async fn next(&mut self) -> Connection {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, from)) => self.begin(socket, from),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
    }

    fn begin(&mut self, socket: TcpStream, from: SocketAddr) {
        self.by_age.retain(|handshake| !handshake.is_finished());
        if self.by_age.len() >= MAX_HANDSHAKES
            && let Some(oldest) = self.by_age.pop_front()
        {
            oldest.abort();
        }
        let tls = self.tls.clone();
        self.by_age.push_back(self.handshakes.spawn(async move {
            // Only at debug level: every load balancer's health check ends this way.
            let outcome = handshake(tls, socket).await;
            outcome.inspect_err(|error| tracing::debug!(%from, %error, "TLS handshake failed")).ok()
        }));
    }
}

async fn handshake(tls: TlsAcceptor, socket: TcpStream) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let caller = certificate.map(|der| Caller::from_certificate(der)).unwrap_or_default();
    Ok(Connection { stream, caller })
}

pub struct Connection {
    stream: TlsStream<TcpStream>,
    caller: Caller,
}

impl Connected for Connection {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
