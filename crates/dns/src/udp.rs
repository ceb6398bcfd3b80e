//! The UDP loops. Each blocks a thread of its own, so that a flood fills a socket's buffer and never the
//! queue of the runtime that carries raft's messages.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use socket2::{Domain, Socket, Type};
use tokio_util::sync::CancellationToken;

use self::batch::Batch;
use crate::{Authority, Transport, pace::Pace};

/// The longest that a loop blocks, and so how late it notices a stop.
const WAKE_EVERY: Duration = Duration::from_millis(100);
/// Rides out a pause of the thread. The system may allow less.
const BUFFER_BYTES: usize = 4 << 20;
const MAX_SOCKETS: usize = 16;

/// One for each core, where the system spreads datagrams among them.
pub(crate) fn bind(address: SocketAddr) -> io::Result<Vec<UdpSocket>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let count = if cfg!(target_os = "linux") { cores.min(MAX_SOCKETS) } else { 1 };
    // A port that is shared would be taken silently from another server that shares it too.
    drop(UdpSocket::bind(address)?);
    let open = |_| {
        let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        socket.set_reuse_port(count > 1)?;
        let _ = socket.set_recv_buffer_size(BUFFER_BYTES);
        socket.set_read_timeout(Some(WAKE_EVERY))?;
        socket.set_write_timeout(Some(WAKE_EVERY))?;
        socket.bind(&address.into())?;
        Ok(socket.into())
    };
    (0..count).map(open).collect()
}

pub(crate) fn serve(socket: &UdpSocket, authority: &Authority, stop: &CancellationToken) {
    let (mut batch, mut responder, started) = (Batch::new(), authority.responder(), Instant::now());
    let (mut pace, queries) = (Pace::default(), crate::metrics::QUERIES.with_label_values(&["udp"]));
    while !stop.is_cancelled() {
        let received = match batch.receive(socket) {
            Ok(received) => received,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                continue;
            }
            Err(error) => {
                tracing::warn!(%error, "could not receive a DNS query; trying again");
                thread::sleep(WAKE_EVERY);
                continue;
            }
        };
        let (answers, now) = (authority.answers.load(), started.elapsed());
        let limit = authority.rate_limit.as_ref().map(|limit| (limit, now.as_secs() as u32));
        batch.reply(socket, |query, client, reply| {
            match limit.map_or(Some(Transport::Udp), |(limit, second)| limit.admit(client, second)) {
                Some(transport) => responder.respond(answers.as_deref(), query, client, transport, reply),
                None => reply.clear(),
            }
        });
        queries.inc_by(received as u64);
        if let Some(wait) = pace.wait_after(received, received == batch::SIZE, now) {
            thread::sleep(wait);
        }
    }
}

/// Many datagrams for each system call.
#[cfg(target_os = "linux")]
mod batch {
    use std::{
        array,
        io::{self, IoSlice, IoSliceMut},
        net::{IpAddr, UdpSocket},
        os::fd::AsRawFd,
    };

    use nix::sys::socket::{ControlMessage, MsgFlags, MultiHeaders, SockaddrStorage, recvmmsg, sendmmsg};

    use crate::query::MAX_QUERY;

    pub const SIZE: usize = 32;
    /// Not a power of two, or the start of every query would compete for the same cache lines.
    const SLOT: usize = MAX_QUERY + 64;

    pub struct Batch {
        queries: Box<[[u8; SLOT]; SIZE]>,
        lengths: Vec<usize>,
        clients: Vec<Option<SockaddrStorage>>,
        replies: [Vec<u8>; SIZE],
        received: MultiHeaders<SockaddrStorage>,
        sent: MultiHeaders<SockaddrStorage>,
    }

    fn ip(client: &SockaddrStorage) -> Option<IpAddr> {
        client
            .as_sockaddr_in()
            .map(|v4| v4.ip().into())
            .or_else(|| client.as_sockaddr_in6().map(|v6| v6.ip().into()))
    }

    impl Batch {
        pub fn new() -> Self {
            Self {
                queries: Box::new([[0; SLOT]; SIZE]),
                lengths: Vec::with_capacity(SIZE),
                clients: Vec::with_capacity(SIZE),
                replies: Default::default(),
                received: MultiHeaders::preallocate(SIZE, None),
                sent: MultiHeaders::preallocate(SIZE, None),
            }
        }

        pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
            self.lengths.clear();
            self.clients.clear();
            let mut slices = self.queries.each_mut().map(|query| [IoSliceMut::new(query)]);
            for message in
                recvmmsg(socket.as_raw_fd(), &mut self.received, &mut slices, MsgFlags::MSG_WAITFORONE, None)?
            {
                self.lengths.push(message.bytes);
                self.clients.push(message.address);
            }
            Ok(self.lengths.len())
        }

        /// An empty reply is not sent.
        pub fn reply(&mut self, socket: &UdpSocket, mut answer: impl FnMut(&[u8], IpAddr, &mut Vec<u8>)) {
            let mut count = 0;
            for (index, (query, length)) in self.queries.iter().zip(&self.lengths).enumerate() {
                let Some(client) = self.clients[index].as_ref().and_then(ip) else { continue };
                answer(&query[..*length], client, &mut self.replies[count]);
                if !self.replies[count].is_empty() {
                    self.clients.swap(count, index);
                    count += 1;
                }
            }
            let slices: [_; SIZE] = array::from_fn(|index| [IoSlice::new(&self.replies[index])]);
            let (mut next, none) = (0, [] as [ControlMessage<'_>; 0]);
            while next < count {
                let (replies, clients) = (&slices[next..count], &self.clients[next..count]);
                // It fails only for the first, such as one whose source was spoofed, which must not cost the rest.
                let sent =
                    sendmmsg(socket.as_raw_fd(), &mut self.sent, replies, clients, none, MsgFlags::empty());
                next += sent.map_or(1, Iterator::count).max(1);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod batch {
    use std::{
        io,
        net::{IpAddr, SocketAddr, UdpSocket},
    };

    use crate::query::MAX_QUERY;

    pub const SIZE: usize = 1;

    pub struct Batch {
        query: [u8; MAX_QUERY],
        received: Option<(usize, SocketAddr)>,
        reply: Vec<u8>,
    }

    impl Batch {
        pub fn new() -> Self {
            Self { query: [0; MAX_QUERY], received: None, reply: Vec::new() }
        }

        pub fn receive(&mut self, socket: &UdpSocket) -> io::Result<usize> {
            self.received = Some(socket.recv_from(&mut self.query)?);
            Ok(SIZE)
        }

        pub fn reply(&mut self, socket: &UdpSocket, mut answer: impl FnMut(&[u8], IpAddr, &mut Vec<u8>)) {
            let Some((length, client)) = self.received.take() else { return };
            answer(&self.query[..length], client.ip(), &mut self.reply);
            if !self.reply.is_empty() {
                let _ = socket.send_to(&self.reply, client);
            }
        }
    }
}
