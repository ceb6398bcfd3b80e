//! Processes that are pinned to a core, and the other name servers among them.

use std::{
    fs,
    net::{IpAddr, SocketAddr, TcpListener, UdpSocket},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{resolve, wait};

use super::{DOMAIN, NAMES, SITES, hostname, report::COREDNS};

pub const SERVER_CORE: &str = "0";
pub const CLIENT_CORE: &str = "1";

pub struct Pinned(Child);

impl Pinned {
    pub fn start(core: &str, program: &Path, arguments: &str, dir: &Path) -> Result<Self> {
        let log = fs::File::options().create(true).append(true).open(dir.join("log"))?;
        let mut command = Command::new("taskset");
        command.args(["-c", core]).arg(program).args(arguments.split_whitespace()).current_dir(dir);
        Ok(Self(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    /// Of all its threads, in the kernel too.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields = stat.rsplit_once(") ").context("/proc has changed its format")?.1.split(' ');
        let hundredths: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
        Ok(Duration::from_millis(hundredths * 10))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub address: SocketAddr,
    pub process: Pinned,
}

pub fn free_address() -> Result<SocketAddr> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    UdpSocket::bind(address)?;
    Ok(address)
}

pub fn log_of(dir: &Path) -> String {
    let log = fs::read_to_string(dir.join("log")).unwrap_or_default();
    let last = Vec::from_iter(log.lines().rev().take(15));
    format!("the log ends:\n{}", Vec::from_iter(last.into_iter().rev()).join("\n"))
}

fn zone_file() -> String {
    let records = (0..NAMES).flat_map(|number| {
        SITES.map(|site| format!("{}. 5 IN A {}\n", hostname(number), IpAddr::from(site)))
    });
    let apex = "@ 300 IN SOA ns admin 1 3600 600 86400 5\n@ 300 IN NS ns\nns 300 IN A 127.0.0.1";
    format!("$ORIGIN {DOMAIN}.\n{apex}\n{}", String::from_iter(records))
}

/// Each has one UDP thread, and otherwise its defaults.
fn settings(name: &str, address: SocketAddr, dir: &Path) -> (&'static str, String) {
    let (ip, port, dir) = (address.ip(), address.port(), dir.display());
    match name {
        "gdnsd" => (
            "-c . start",
            format!(
                "options => {{ listen => {address}, udp_threads => 1, tcp_threads => 1, run_dir => {dir}/run, state_dir => {dir}/state }}"
            ),
        ),
        "knotd" => (
            "-c config",
            format!(
                "server:\n  rundir: {dir}\n  listen: {ip}@{port}\n  udp-workers: 1\ndatabase:\n  storage: {dir}
zone:\n  - domain: {DOMAIN}\n    file: {dir}/zones/{DOMAIN}\n"
            ),
        ),
        _ => ("-conf config", format!("{DOMAIN}:{port} {{\n  bind {ip}\n  file zones/{DOMAIN}\n}}\n")),
    }
}

pub async fn peers(dir: &Path) -> Result<Vec<(&'static str, Server)>> {
    let mut peers = Vec::new();
    for name in ["gdnsd", "knotd", COREDNS] {
        let (dir, address) = (dir.join(name), free_address()?);
        let (arguments, config) = settings(name, address, &dir);
        fs::create_dir_all(dir.join("zones"))?;
        fs::write(dir.join("zones").join(DOMAIN), zone_file())?;
        fs::write(dir.join("config"), config)?;
        let process = Pinned::start(SERVER_CORE, name.as_ref(), arguments, &dir)?;
        wait::until(name, Duration::from_secs(60), async || {
            ensure!(resolve(address, &hostname(NAMES - 1)).await?.len() == SITES.len(), "a wrong answer");
            Ok(())
        })
        .await
        .with_context(|| log_of(&dir))?;
        peers.push((name, Server { address, process }));
    }
    Ok(peers)
}
