//! Regions as processes on loopback: a real hub, and a real agent over a simulated cluster.

use std::{
    ffi::OsString,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    ops::Range,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;

use crate::{Layout, Region, process::Process, record::REGIONS, wait};

const ADDRESSES: [Ipv4Addr; 3] =
    [Ipv4Addr::new(127, 0, 0, 11), Ipv4Addr::new(127, 0, 0, 12), Ipv4Addr::new(127, 0, 0, 13)];

// Below the ports that the system hands to outgoing connections, so that one found free stays free.
const METRICS_PORTS: [Range<u16>; 2] = [8000..9000, 9000..10000];
const HUB_PORTS: Range<u16> = 20000..25000;
const DNS_PORTS: Range<u16> = 25000..30000;
const NODE_PORTS: Range<u16> = 32000..32768;

/// The regions and the app's port, on ports that are free now.
pub(crate) fn choose_addresses() -> Result<(Vec<Region>, u16)> {
    for address in ADDRESSES {
        TcpListener::bind((address, 0)).with_context(|| {
            let aliases = ADDRESSES.map(|address| format!("\n  sudo ifconfig lo0 alias {address} up")).concat();
            format!("each region needs its own loopback address; on macOS, add them with:{aliases}\ncould not use {address}")
        })?;
    }
    let (hub_port, dns_port) = (free_port(HUB_PORTS)?, free_port(DNS_PORTS)?);
    let [of_hubs, of_agents] = METRICS_PORTS.map(free_port);
    let metrics_ports = [of_hubs?, of_agents?];
    let region = |(name, address)| Region {
        metrics: Some(metrics_ports.map(|port| (address, port).into())),
        ..Region::new(name, IpAddr::V4(address), hub_port, dns_port)
    };
    Ok((REGIONS.into_iter().zip(ADDRESSES).map(region).collect(), free_port(NODE_PORTS)?))
}

fn free_port(range: Range<u16>) -> Result<u16> {
    let is_free = |port: &u16| ADDRESSES.iter().all(|address| try_bind((*address, *port).into()).is_ok());
    let mut candidates = (0..200).map(|_| rand::random_range(range.clone()));
    candidates.find(is_free).with_context(|| format!("found no free port in {range:?}"))
}

fn try_bind(address: SocketAddr) -> io::Result<()> {
    TcpListener::bind(address).and_then(|_| UdpSocket::bind(address)).map(drop)
}

fn processes(layout: &Layout, region: &str) -> [Process; 2] {
    ["hub", "agent"].map(|part| Process::new(layout, format!("{part}-{region}")))
}

fn all_processes(layout: &Layout) -> impl Iterator<Item = Process> {
    REGIONS.iter().flat_map(|region| processes(layout, region))
}

fn words(text: &str) -> Vec<OsString> {
    text.split(' ').map(OsString::from).collect()
}

pub(crate) async fn start_hub(layout: &Layout, binary: &Path, region: &Region) -> Result<()> {
    let [hub, _] = processes(layout, &region.name);
    let mut arguments = words(&format!("hub run --listen {} --dns-listen {}", region.hub, region.dns));
    arguments.extend(["--identity".into(), layout.identity(region).into()]);
    arguments.extend(["--data-dir".into(), layout.data().join(&hub.name).into()]);
    if region.name == REGIONS[0] {
        std::fs::create_dir_all(layout.source())?;
        arguments.extend(["--source-dir".into(), layout.source().into()]);
    }
    arguments.extend(region.metrics.map(|[address, _]| format!("--metrics-listen={address}").into()));
    hub.start(binary, &arguments).await
}

pub(crate) async fn start_agent(layout: &Layout, binary: &Path, region: &Region) -> Result<()> {
    let [_, agent] = processes(layout, &region.name);
    let mut arguments = words(&format!("agent run --allow-loopback-probes --embedded {}", region.address));
    arguments.extend(["--token-file".into(), layout.token(region).into()]);
    arguments.extend(["--data-dir".into(), layout.data().join(&agent.name).into()]);
    arguments.extend(region.metrics.map(|[_, address]| format!("--metrics-listen={address}").into()));
    agent.start(binary, &arguments).await
}

pub(crate) fn signal(layout: &Layout, region: &Region, signal: Signal) -> Result<()> {
    processes(layout, &region.name).iter().try_for_each(|process| process.signal(signal))
}

pub(crate) async fn revive(layout: &Layout, binary: &Path, region: &Region) -> Result<()> {
    let released = async || Ok(try_bind(region.hub).and(try_bind(region.dns))?);
    wait::until("the old hub to release its ports", Duration::from_secs(20), released).await?;
    start_hub(layout, binary, region).await?;
    start_agent(layout, binary, region).await
}

pub(crate) fn is_running(layout: &Layout) -> bool {
    all_processes(layout).any(|process| process.is_running())
}

/// Fails as soon as a process ends, which saves waiting out a deadline for it.
pub(crate) async fn watch(layout: &Layout) -> Result<()> {
    loop {
        if let Some(process) = all_processes(layout).find(Process::has_ended) {
            bail!("{} stopped: {}", process.name, process.last_words());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

pub(crate) fn logs(layout: &Layout) -> String {
    let section = |process: Process| format!("--- {}\n{}\n", process.name, process.last_words());
    all_processes(layout).map(section).collect()
}

pub(crate) async fn remove(layout: &Layout) -> Result<()> {
    let stops = all_processes(layout).map(async |process| process.stop().await);
    futures::future::join_all(stops).await.into_iter().collect()
}
