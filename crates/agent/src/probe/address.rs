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

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(addresses: &str, allow_loopback: bool) -> Result<usize, &'static str> {
        let addresses = addresses.split_whitespace().map(|text| text.parse().unwrap()).collect();
        choose(&addresses, allow_loopback).map(|chosen| chosen.len())
    }

    #[test]
    fn special_addresses_are_refused_in_every_spelling() {
        let always = "169.254.0.7 ::ffff:169.254.0.7 fe80::1 0.0.0.0 :: ::ffff:0.0.0.0 224.0.0.1 ::ffff:224.0.0.1 ff02::1";
        for address in always.split(' ') {
            assert!(chosen(address, true).is_err(), "{address}");
        }
        for address in ["127.0.0.2", "::1", "::ffff:127.0.0.1"] {
            assert!(chosen(address, false).unwrap_err().contains("--allow-loopback-probes"), "{address}");
            assert_eq!(chosen(address, true), Ok(1), "{address}");
        }
    }

    #[test]
    fn at_most_four_of_the_rest_are_tried() {
        assert_eq!(chosen("", true), Err("no address"));
        assert_eq!(chosen("169.254.0.7 10.0.0.1 2001:db8::1", false), Ok(2));
        assert_eq!(chosen("192.0.2.1 192.0.2.2 192.0.2.3 192.0.2.4 192.0.2.5", false), Ok(4));
    }
}
