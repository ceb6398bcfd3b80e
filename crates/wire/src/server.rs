//! Turns a TCP listener into the stream of TLS connections that a gRPC server takes.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use futures::{Stream, future::OptionFuture};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;

use crate::{Caller, Identity, Keyring, keyring::Keys, severable::Severable};

pub type Connection = Severable<TlsStream<TcpStream>>;
type Shaken = (TlsStream<TcpStream>, Caller, CancellationToken);

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Beyond this the oldest is dropped, so that idle sockets cannot keep a real client out.
const MAX_HANDSHAKES: usize = 256;
/// But not before this, or a whole fleet that dials at once would keep itself out.
const HANDSHAKE_GRACE: Duration = Duration::from_millis(500);
/// The same for the connections of one name. All callers with no certificate count as one.
const MAX_CONNECTIONS_A_CALLER: usize = 256;
/// Accepting fails when file descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// For `serve_with_incoming`. The stream never ends and yields no error; dropping it closes the listener.
pub fn accept(listener: TcpListener, keyring: Keyring) -> impl Stream<Item = io::Result<Connection>> + Send {
    let acceptor = Acceptor {
        listener,
        keyring,
        handshakes: JoinSet::new(),
        by_age: VecDeque::new(),
        open: BTreeMap::new(),
    };
    futures::stream::unfold(acceptor, |mut acceptor| async { Some((Ok(acceptor.next().await), acceptor)) })
}

struct Acceptor {
    listener: TcpListener,
    keyring: Keyring,
    handshakes: JoinSet<Option<Shaken>>,
    by_age: VecDeque<(Instant, AbortHandle)>,
    /// By caller, what ends each connection, oldest first.
    open: BTreeMap<Option<String>, VecDeque<CancellationToken>>,
}

impl Acceptor {
    async fn next(&mut self) -> Connection {
        loop {
            self.by_age.retain(|(_, handshake)| !handshake.is_finished());
            let oldest = self.by_age.front().filter(|_| self.by_age.len() >= MAX_HANDSHAKES);
            let has_room = oldest.map(|(began, _)| sleep_until(*began + HANDSHAKE_GRACE));
            let accepted = async {
                OptionFuture::from(has_room).await;
                self.listener.accept().await
            };
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(shaken)) = ended {
                        return self.admit(shaken);
                    }
                }
                accepted = accepted => match accepted {
                    Ok((socket, from)) => self.begin(socket, from),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
    }

    fn admit(&mut self, (stream, caller, end): Shaken) -> Connection {
        let open = self.open.entry(caller.identity.as_ref().map(Identity::uri)).or_default();
        open.retain(|end| !end.is_cancelled());
        if open.len() >= MAX_CONNECTIONS_A_CALLER
            && let Some(oldest) = open.pop_front()
        {
            oldest.cancel();
        }
        open.push_back(end.clone());
        Connection::new(stream, caller, end)
    }

    fn begin(&mut self, socket: TcpStream, from: SocketAddr) {
        if self.by_age.len() >= MAX_HANDSHAKES
            && let Some((_, oldest)) = self.by_age.pop_front()
        {
            oldest.abort();
        }
        let keys = self.keyring.keys();
        self.by_age.push_back((
            Instant::now(),
            self.handshakes.spawn(async move {
                // Only at debug level: every load balancer's health check ends this way.
                let outcome = handshake(keys, socket).await;
                outcome.inspect_err(|error| tracing::debug!(%from, %error, "TLS handshake failed")).ok()
            }),
        ));
    }
}

async fn handshake(keys: Arc<Keys>, socket: TcpStream) -> io::Result<Shaken> {
    socket.set_nodelay(true)?;
    let stream = timeout(HANDSHAKE_TIMEOUT, keys.acceptor.accept(socket)).await??;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let caller = certificate.map(|der| Caller::from_certificate(der)).unwrap_or_default();
    Ok((stream, caller, keys.trust.child_token()))
}
