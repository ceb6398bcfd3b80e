//! Hubs, agents and apps together, and the faults that the benchmark and the soak share.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anyhow::{Result, ensure};
use outrigger_demo::{progress, to_yaml, wait};
use outrigger_model::session::ProbeResult;
use outrigger_model::timers;
use tokio::time::{Instant, sleep};

use crate::{
    agents::{Agents, failure},
    answers::{self, Answers},
    hubs::{Hubs, PATIENCE},
    resources::{self, APPS_A_FILE},
};

pub const NOTE: &str = "The hubs are real processes, with mutual TLS and syncs to disk. Each agent has its own \
    certificate and connections, and fetches its revisions; its member applies nothing, and its probe results are synthetic. \
    The hubs run under `nice`, and get the CPU that the agents leave.";

#[derive(clap::Args)]
pub struct Size {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(20..=10_000))]
    clusters: u16,
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u16).range(10..))]
    apps: u16,
    /// The round trip from any agent or hub to a hub
    #[arg(long, default_value_t = 0, value_name = "MS")]
    round_trip_ms: u16,
}

pub struct Rig {
    pub agents: Agents,
    pub hubs: Hubs,
    pub clusters: Vec<usize>,
    pub apps: Vec<usize>,
    /// Where each app was last seen to be served.
    pub answers: Answers,
}

impl Rig {
    pub async fn start(binary: &Path, Size { clusters, apps, round_trip_ms }: Size) -> Result<Self> {
        let hubs = Hubs::start(binary, Duration::from_millis(round_trip_ms.into())).await?;
        progress(format!("joining {clusters} clusters; the hubs' logs are in {}", hubs.dir.path().display()));
        hubs.declare("fleet", &resources::members_and_zone(clusters.into())?)?;
        let agents = Agents::join(&hubs, clusters.into(), 80).await?;
        hubs.wait_for_agents(clusters.into()).await?;
        hubs.hand_lead_to_the_source().await?;
        let [clusters, apps] = [clusters, apps].map(|count| Vec::from_iter(0..count.into()));
        Ok(Self { agents, hubs, clusters, apps, answers: Answers::new() })
    }

    pub fn files(&self) -> usize {
        self.apps.len().div_ceil(APPS_A_FILE)
    }

    /// Its name and its text.
    pub fn file(&self, number: usize, edition: usize) -> Result<(String, String)> {
        let apps = self.apps.iter().skip(number * APPS_A_FILE).take(APPS_A_FILE);
        let apps = apps.map(|&app| resources::app(app, resources::home(app, self.clusters.len()), edition));
        Ok((format!("apps-{number}"), to_yaml(&Vec::from_iter(apps))?))
    }

    /// Declares every app. Returns how long it took until each had two sites, and every hub answered for it.
    pub async fn load(&mut self) -> Result<Duration> {
        let files: Result<Vec<_>> = (0..self.files()).map(|number| self.file(number, 1)).collect();
        let began = Instant::now();
        files?.iter().try_for_each(|(name, yaml)| self.hubs.declare(name, yaml))?;
        let answered;
        (answered, self.answers) =
            answers::until(&self.hubs.name_servers(), &self.apps, &self.answers, |_, _, _| true).await?;
        Ok(self.until_placed(&self.apps, &[]).await?.max(answered) - began)
    }

    /// When the last of these apps came to have two sites outside the `lost` clusters.
    pub async fn until_placed(&self, apps: &[usize], lost: &[usize]) -> Result<Instant> {
        let lost: BTreeSet<&usize> = lost.iter().collect();
        wait::until("every app to have two sites", PATIENCE, async || {
            let (told, mut last) = (self.agents.told(), None);
            for app in apps {
                let sites =
                    told.sites.get(app).into_iter().flatten().filter(|(cluster, _)| !lost.contains(cluster));
                let mut times = Vec::from_iter(sites.map(|(_, since)| *since));
                ensure!(times.len() >= 2, "app {app} has {}", times.len());
                times.sort();
                last = last.max(Some(times[1]));
            }
            Ok(last.unwrap_or_else(Instant::now))
        })
        .await
    }

    pub fn served_from(&self, clusters: &[usize]) -> Vec<usize> {
        let addresses = BTreeSet::<std::net::IpAddr>::from_iter(
            clusters.iter().map(|cluster| resources::address(*cluster).into()),
        );
        self.answers.iter().filter(|(_, address)| addresses.contains(*address)).map(|(app, _)| *app).collect()
    }

    pub fn with_a_site_in(&self, clusters: &[usize]) -> Vec<usize> {
        let told = self.agents.told();
        let apps =
            told.sites.iter().filter(|(_, sites)| sites.keys().any(|cluster| clusters.contains(cluster)));
        apps.map(|(app, _)| *app).collect()
    }

    /// When every running hub had another answer for each of these apps.
    pub async fn until_moved(&mut self, apps: &[usize]) -> Result<Instant> {
        let has_moved: answers::Test = |app, address, earlier| earlier.get(&app) != Some(&address);
        let (at, answers) = answers::until(&self.hubs.name_servers(), apps, &self.answers, has_moved).await?;
        self.answers.extend(answers);
        Ok(at)
    }

    /// Their agents go silent, and probes falter as real ones would. Returns when all of those have failed at once.
    pub async fn lose(&mut self, clusters: &[usize]) -> Result<Instant> {
        self.agents.cut_off(clusters);
        sleep(timers::PROBE_TIMEOUT).await;
        self.agents.probes_find(clusters, &ProbeResult::Faltering)?;
        sleep(timers::PROBE_INTERVAL * (timers::PROBE_FAILURES - 1)).await;
        self.agents.probes_find(clusters, &failure())?;
        Ok(Instant::now())
    }

    /// The apps that any hub now answers otherwise than was last seen.
    pub async fn moved_unseen(&mut self) -> Result<BTreeSet<usize>> {
        let (mut moved, before) = (BTreeSet::<usize>::new(), self.answers.clone());
        for server in self.hubs.name_servers() {
            self.answers = answers::until(&[server], &self.apps, &before, |_, _, _| true).await?.1;
            moved.extend(self.apps.iter().filter(|app| self.answers.get(app) != before.get(app)));
        }
        Ok(moved)
    }
}
