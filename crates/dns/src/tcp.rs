//! The TCP loop: a bounded number of connections, each answering its queries in order.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Authority, Transport, query::MAX_QUERY};

/// Accepting fails when descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// One more closes the oldest, so that clients who hold connections cannot lock others out.
    connections: usize,
    /// For a whole query to arrive and its reply to leave, so that a trickle counts as idle too.
    idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 256, idle: Duration::from_secs(10) }
    }
}

/// Never returns. Dropping it closes every connection.
pub(crate) async fn serve(listener: TcpListener, authority: Authority, limits: Limits) {
    let mut connections = VecDeque::<AbortOnDropHandle<()>>::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                connections.retain(|connection| !connection.is_finished());
                if connections.len() >= limits.connections {
                    connections.pop_front();
                }
                let connection = tokio::spawn(converse(stream, authority.clone(), limits.idle));
                connections.push_back(AbortOnDropHandle::new(connection));
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a DNS connection; trying again");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(mut stream: TcpStream, authority: Authority, idle: Duration) {
    // Pipelined replies would otherwise wait for acknowledgements. Failing here only costs that wait.
    let _ = stream.set_nodelay(true);
    while let Ok(Ok(())) = timeout(idle, exchange(&mut stream, &authority)).await {
        // A long pipeline shares the runtime with raft's messages.
        tokio::task::yield_now().await;
    }
}

async fn exchange(stream: &mut TcpStream, authority: &Authority) -> io::Result<()> {
    let length = usize::from(stream.read_u16().await?);
    if length > MAX_QUERY {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut query = vec![0; length];
    stream.read_exact(&mut query).await?;

    crate::metrics::QUERIES.with_label_values(&["tcp"]).inc();
    let (client, mut reply) = (stream.peer_addr()?.ip(), Vec::new());
    authority.responder().respond(
        authority.answers.load().as_deref(),
        &query,
        client,
        Transport::Tcp,
        &mut reply,
    );
    if reply.is_empty() {
        return Err(ErrorKind::InvalidData.into());
    }
    let length = u16::try_from(reply.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), reply.as_slice()].concat()).await
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(20);
    const NEVER: Duration = Duration::from_secs(3600);
    /// A length, then a header with no question, which earns a FORMERR of the same size.
    const QUERY: [u8; 14] = [0, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

    async fn start(limits: Limits) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Authority::default(), limits));
        address
    }

    async fn is_answered(stream: &mut TcpStream) -> bool {
        stream.write_all(&QUERY).await.unwrap();
        timeout(DEADLINE, stream.read_exact(&mut [0; QUERY.len()])).await.unwrap().is_ok()
    }

    async fn is_closed(stream: &mut TcpStream) -> bool {
        matches!(timeout(DEADLINE, stream.read_u8()).await, Ok(Err(_)))
    }

    #[tokio::test]
    async fn a_connection_that_stalls_is_closed() {
        let address = start(Limits { connections: 8, idle: Duration::from_millis(50) }).await;
        for (name, sent) in [("silent", 0), ("half a length", 1), ("half a query", 8)] {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(&QUERY[..sent]).await.unwrap();
            assert!(is_closed(&mut stream).await, "{name}");
        }
    }

    #[tokio::test]
    async fn a_connection_that_carries_no_query_is_closed() {
        let address = start(Limits { connections: 8, idle: NEVER }).await;
        for (name, bytes) in [("empty", [0, 0]), ("too long", [0xff, 0xff])] {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(&bytes).await.unwrap();
            assert!(is_closed(&mut stream).await, "{name}");
        }
    }

    #[tokio::test]
    async fn one_connection_too_many_closes_the_oldest() {
        let address = start(Limits { connections: 2, idle: NEVER }).await;
        let mut streams = Vec::new();
        for _ in 0..3 {
            let mut stream = TcpStream::connect(address).await.unwrap();
            assert!(is_answered(&mut stream).await);
            streams.push(stream);
        }
        assert!(is_closed(&mut streams[0]).await);
        assert!(is_answered(&mut streams[1]).await);
        assert!(is_answered(&mut streams[2]).await);
    }
}
