//! Asks the relay for leases, on a thread of its own, so that no socket can delay a kill.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use nix::time::{ClockId, clock_gettime};
use outrigger_guard::{Lease, MAX_MESSAGE_BYTES};

/// The requests whose answers are still listened for.
const MAX_OPEN: usize = 12;
const POLL: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(200);

/// It goes on counting while the machine sleeps. If it cannot be read, every lease is over.
pub fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(Duration::MAX / 2, Duration::from)
}

pub fn lock(lease: &Mutex<Lease>) -> MutexGuard<'_, Lease> {
    lease.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each request has a port of its own, or the Service would send them all to one relay, even a dead one.
fn send(request: &[u8], relay: SocketAddr) -> std::io::Result<UdpSocket> {
    let socket = match relay {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.set_nonblocking(true)?;
    socket.send_to(request, relay).map(|_| socket)
}

pub fn keep_renewed(lease: &Mutex<Lease>, relay: SocketAddr) {
    let (mut open, mut message) = (VecDeque::new(), [0; MAX_MESSAGE_BYTES]);
    loop {
        let request = lock(lease).ask(now());
        open.extend(request.and_then(|request| send(&request, relay).ok()));
        if open.len() > MAX_OPEN {
            open.pop_front();
        }
        std::thread::sleep(if open.is_empty() { IDLE_POLL } else { POLL });
        for at in (0..open.len()).rev() {
            if let Ok(length) = open[at].recv(&mut message) {
                lock(lease).hear(&message[..length]);
                open.drain(..=at);
                break;
            }
        }
    }
}
