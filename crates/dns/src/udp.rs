//! The UDP loop. It blocks a thread of its own, so that a flood fills the socket's buffer and never
//! the queue of the runtime that carries raft's messages.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, UdpSocket},
    thread,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use crate::{Authority, Transport, respond::MAX_QUERY};

/// The longest that the loop blocks, and so how late it notices a stop.
const WAKE_EVERY: Duration = Duration::from_millis(100);

pub(crate) fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_read_timeout(Some(WAKE_EVERY))?;
    socket.set_write_timeout(Some(WAKE_EVERY))?;
    Ok(socket)
}

pub(crate) fn serve(socket: &UdpSocket, authority: &Authority, stop: &CancellationToken) {
    let mut buffer = [0; MAX_QUERY];
    while !stop.is_cancelled() {
        match socket.recv_from(&mut buffer) {
            Ok((length, client)) => {
                let Some(reply) = authority.respond(&buffer[..length], Transport::Udp) else { continue };
                if let Err(error) = socket.send_to(&reply, client) {
                    tracing::debug!(%client, %error, "could not send a DNS reply");
                }
            }
            Err(error) if is_wake_up(&error) => {}
            Err(error) => {
                tracing::warn!(%error, "could not receive a DNS query; trying again");
                thread::sleep(WAKE_EVERY);
            }
        }
    }
}

fn is_wake_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
