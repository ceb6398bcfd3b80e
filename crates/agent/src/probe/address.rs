//! Which addresses may be probed. A front door comes from another cluster, which must not be able to
//! aim this agent at its own host or at a cloud's link-local services. Pure.

use std::{collections::BTreeSet, net::IpAddr};

/// For each check.
pub const MAX_ADDRESSES: usize = 4;

fn refusal(address: IpAddr, allow_loopback: bool) -> Option<&'static str> {
    let address = address.to_canonical();
    let (link_local, unspecified, broadcast) = match address {
        IpAddr::V4(address) => (address.is_link_local(), address.octets()[0] == 0, address.is_broadcast()),
        IpAddr::V6(address) => (address.is_unicast_link_local(), address.is_unspecified(), false),
    };
    if link_local {
        Some("a link-local address is never probed")
    } else if unspecified {
        Some("an unspecified address is never probed")
    } else if broadcast || address.is_multicast() {
        Some("a multicast address is never probed")
    } else if address.is_loopback() && !allow_loopback {
        Some("a loopback address needs --allow-loopback-probes")
    } else {
        None
    }
}

/// The addresses to try, or why there are none.
pub fn choose(addresses: &BTreeSet<IpAddr>, allow_loopback: bool) -> Result<Vec<IpAddr>, &'static str> {
    let allowed = addresses.iter().copied().filter(|address| refusal(*address, allow_loopback).is_none());
    let chosen: Vec<_> = allowed.take(MAX_ADDRESSES).collect();
    if chosen.is_empty() {
        return Err(addresses
            .first()
            .and_then(|first| refusal(*first, allow_loopback))
            .unwrap_or("no address"));
    }
    Ok(chosen)
}
