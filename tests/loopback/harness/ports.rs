//! Free ports, never the same one twice. All are below those that the system gives to outgoing
//! connections, so a port stays free while its hub is down.

use std::{
    net::{TcpListener, UdpSocket},
    ops::Range,
    process,
    sync::atomic::{AtomicU32, Ordering},
};

use super::REGIONS;

pub fn for_hub() -> u16 {
    free(10_000..20_000)
}

/// A demo that runs meanwhile takes one of the node ports above these.
pub fn for_app() -> u16 {
    free(30_000..32_000)
}

fn free(range: Range<u32>) -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    // Two runs of the suite start far apart.
    let start = process::id().wrapping_mul(211) % 10_000;
    let next = |_| range.start + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % (range.end - range.start);
    let is_free = |&port: &u16| {
        REGIONS.iter().all(|region| {
            TcpListener::bind((region.ip, port)).and(UdpSocket::bind((region.ip, port))).is_ok()
        })
    };
    let found = (0..500).map(next).map(|port| u16::try_from(port).unwrap()).find(is_free);
    found.expect("no free port on 127.0.0.11 to 127.0.0.13; on macOS, add each with `ifconfig lo0 alias`")
}
