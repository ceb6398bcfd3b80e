//! `outrigger demo`, as a newcomer runs it.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use anyhow::ensure;
use nix::sys::signal::Signal;
use outrigger_demo::{fetch, resolve};
use outrigger_wire::{Credentials, HubClient, admin::ListAppsRequest, channel};
use tempfile::TempDir;

use crate::harness::{Process, eventually, outrigger, run};

/// A folder that stands in for the system's temporary one, and takes down any demo left in it.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = outrigger(arguments);
        command.current_dir(&self.0).env("TMPDIR", self.0.path());
        command
    }

    /// The demo's hubs and agents name their folder on their command lines.
    fn processes(&self) -> usize {
        let lines = if Path::new("/proc/self").exists() {
            let entries = fs::read_dir("/proc").unwrap().flatten();
            entries
                .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok())
                .collect::<Vec<_>>()
                .join(&b'\n')
        } else {
            Command::new("ps").args(["-Aww", "-o", "command="]).output().unwrap().stdout
        };
        String::from_utf8_lossy(&lines)
            .lines()
            .filter(|line| line.contains(self.0.path().to_str().unwrap()))
            .count()
    }

    #[track_caller]
    fn assert_empty(&self) {
        assert_eq!(self.processes(), 0, "processes were left");
        assert_eq!(fs::read_dir(&self.0).unwrap().count(), 0, "files were left");
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let _ = self.command("demo down --dir").arg(entry.path()).output();
        }
    }
}

#[tokio::test]
async fn it_shows_a_failover_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let timeline = run(sandbox.command("demo")).await.ok();
    for words in ["from eu-1 to us-1", "simulated", "fault", "verdict", "DNS change", "first good response"] {
        assert!(timeline.contains(words), "no {words:?} in:\n{timeline}");
    }
    sandbox.assert_empty();
}

#[tokio::test]
async fn ctrl_c_leaves_nothing() {
    let (sandbox, log) = (Sandbox::new(), tempfile::NamedTempFile::new().unwrap());
    let mut demo = Process::start(sandbox.command("demo"), log.path().into());
    eventually("the hubs and agents to start", async || {
        ensure!(sandbox.processes() >= 6, "{}", fs::read_to_string(&log)?);
        Ok(())
    })
    .await;
    demo.signal(Signal::SIGINT);
    assert_eq!(demo.exit().await.code(), Some(1), "{}", fs::read_to_string(&log).unwrap());
    sandbox.assert_empty();
}

#[tokio::test]
async fn up_writes_an_env_file_that_works_and_down_ends_it() {
    let sandbox = Sandbox::new();
    run(sandbox.command("demo up --dir fleet -o json")).await.json();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", ". fleet/env && /usr/bin/env"]).env_clear().current_dir(&sandbox.0);
    let printed = run(shell).await.ok();
    let env: BTreeMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
    assert_eq!(env["OUTRIGGER_SERVER_NAME"], outrigger_wire::SERVER_NAME);

    let pem = |variable| fs::read_to_string(env[variable]).unwrap();
    let credentials = Credentials {
        ca_pem: pem("OUTRIGGER_CA"),
        certificate_pem: pem("OUTRIGGER_CERT"),
        key_pem: pem("OUTRIGGER_KEY"),
    };
    let words = |variable| env[variable].split(' ').collect::<Vec<_>>();
    assert_eq!((words("OUTRIGGER_HUBS").len(), words("OUTRIGGER_DNS").len()), (3, 3));
    for (hub, dns) in words("OUTRIGGER_HUBS").into_iter().zip(words("OUTRIGGER_DNS")) {
        let mut client = HubClient::new(channel(hub, &credentials).unwrap());
        let apps = client.list_apps(ListAppsRequest::default()).await.unwrap().into_inner().apps;
        assert_eq!(apps[0].active_clusters, ["eu-1"]);
        let addresses =
            outrigger_demo::asking_again(async || resolve(dns.parse().unwrap(), "web.global.test").await)
                .await
                .unwrap();
        let door = (addresses[0], env["OUTRIGGER_DEMO_PORT"].parse().unwrap());
        assert!(
            outrigger_demo::asking_again(async || fetch(door.into(), "web.global.test").await)
                .await
                .unwrap()
                .starts_with("eu-1")
        );
    }

    let mut list = sandbox.command("hub list -o json");
    list.env("OUTRIGGER_CONFIG", env["OUTRIGGER_CONFIG"]);
    let listed = run(list).await.json();
    let hubs = listed["hubs"].as_array().unwrap();
    assert_eq!(hubs.iter().filter(|hub| hub["leader"] == true).count(), 1);
    for (region, address) in ["eu", "us", "ap"].into_iter().zip(words("OUTRIGGER_HUBS")) {
        assert!(hubs.iter().any(|hub| hub["region"] == region && hub["address"] == address), "{listed}");
    }

    assert_eq!(sandbox.processes(), 6);
    run(sandbox.command("demo down --dir fleet")).await.ok();
    sandbox.assert_empty();
}
