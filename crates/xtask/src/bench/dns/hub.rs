//! One hub with a folder as its source, and two simulated members that run every app.

use std::{
    collections::BTreeSet,
    fs,
    net::IpAddr,
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{WebApp, resolve, to_yaml, tool::Tool, wait};
use serde_json::{Value, json};

use super::{
    DOMAIN, NAMES, SITES, hostname,
    servers::{CLIENT_CORE, Pinned, SERVER_CORE, Server, free_address, log_of},
};

/// The most that an app may have.
const ROUTES: usize = 32;
const AT_ONCE: usize = 40;
pub const APPS: usize = NAMES.div_ceil(ROUTES);

pub fn names_of(app: usize) -> Range<usize> {
    app * ROUTES..NAMES.min((app + 1) * ROUTES)
}

#[derive(Clone, Copy)]
pub enum Traffic {
    All,
    Nearest,
    Weighted,
    /// All the weight is on this site.
    Only(usize),
}

impl Traffic {
    fn policy(self) -> Value {
        let weighted = |weights: [usize; 2]| {
            let weights =
                [0, 1].map(|site| json!({"clusters": [format!("site-{site}")], "weight": weights[site]}));
            json!({"policy": "Weighted", "weights": weights})
        };
        match self {
            Self::All => json!({"policy": "All"}),
            Self::Nearest => json!({"policy": "Nearest"}),
            Self::Weighted => weighted([60, 40]),
            Self::Only(site) => weighted([1 - site, site]),
        }
    }

    fn answers(self) -> BTreeSet<Vec<IpAddr>> {
        let sites = SITES.map(IpAddr::from);
        match self {
            Self::All => [sites.to_vec()].into(),
            Self::Nearest => [vec![sites[1]]].into(),
            Self::Weighted => sites.map(|site| vec![site]).into(),
            Self::Only(site) => [vec![sites[site]]].into(),
        }
    }
}

pub struct Hub {
    pub server: Server,
    _agents: Vec<Pinned>,
    dir: PathBuf,
}

fn fleet() -> Vec<Value> {
    let resource = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "outrigger.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let members = SITES.iter().enumerate().map(|(site, address)| {
        let spec = json!({"region": format!("region-{site}"), "addresses": [IpAddr::from(*address)]});
        resource("ClusterMember", &format!("site-{site}"), spec)
    });
    let elsewhere = Vec::from_iter((0..250).map(|network| format!("10.{network}.0.0/24")));
    let areas = json!([{"cidrs": elsewhere, "regions": ["region-0"]}, {"cidrs": ["127.0.0.0/8"], "regions": ["region-1"]}]);
    members.chain([resource("DNSZone", "bench", json!({"domain": DOMAIN, "areas": areas}))]).collect()
}

impl Hub {
    pub async fn start(binary: &Path, dir: &Path) -> Result<Self> {
        let (dir, grpc, address) = (dir.join("hub"), free_address()?, free_address()?);
        fs::create_dir_all(dir.join("source"))?;
        fs::write(dir.join("source/fleet.yaml"), to_yaml(&fleet())?)?;
        let cli = |arguments: &str| {
            Tool::new(binary).words(arguments).envs([("OUTRIGGER_CONFIG", dir.join("keys/config.yaml"))])
        };
        cli(&format!("init --hub region-0={grpc} --dir")).arg(dir.join("keys")).run().await?;
        let run = format!(
            "hub run --identity keys/hubs/region-0.yaml --data-dir data --source-dir source --listen {grpc} --dns-listen {address}"
        );
        let server = Server { address, process: Pinned::start(SERVER_CORE, binary, &run, &dir)? };
        cli("hub bootstrap").run().await?;
        let mut agents = Vec::new();
        for (site, ip) in SITES.map(IpAddr::from).iter().enumerate() {
            fs::write(
                dir.join(format!("token-{site}")),
                cli(&format!("cluster token site-{site}")).run().await?,
            )?;
            let run = format!(
                "agent run --embedded {ip} --allow-loopback-probes --token-file token-{site} --data-dir site-{site}"
            );
            agents.push(Pinned::start(CLIENT_CORE, binary, &run, &dir)?);
        }
        let hub = Self { server, _agents: agents, dir };
        // A starting site is probed ten times a second, which is too much for one core if all start at once.
        for first in (0..APPS).step_by(AT_ONCE) {
            hub.serve_some(first..APPS.min(first + AT_ONCE), Traffic::All).await?;
        }
        Ok(hub)
    }

    pub fn declare(&self, app: usize, traffic: Traffic) -> Result<()> {
        let port = 31_000 + u16::try_from(app)?;
        let web = WebApp { namespace: "bench".into(), name: format!("web-{app}"), image: "web".into(), port };
        let routes = names_of(app).map(|number| {
            json!({"hostname": hostname(number), "service": {"name": web.name, "port": 80}, "traffic": traffic.policy()})
        });
        let mut resource = web.global_app(&[], 0);
        resource["spec"]["routes"] = routes.collect();
        resource["spec"]["placement"]["active"] = json!(SITES.len());
        // The agents share dnsperf's core, and would fill it with 40,000 probes a second.
        resource["spec"]["failover"] = json!({"probe": {"interval": "1h"}});
        fs::write(self.dir.join("draft"), resource.to_string())?;
        Ok(fs::rename(self.dir.join("draft"), self.dir.join(format!("source/web-{app}.yaml")))?)
    }

    /// Returns once every app is answered for in that way.
    pub async fn serve(&self, traffic: Traffic) -> Result<()> {
        self.serve_some(0..APPS, traffic).await
    }

    async fn serve_some(&self, apps: Range<usize>, traffic: Traffic) -> Result<()> {
        apps.clone().try_for_each(|app| self.declare(app, traffic))?;
        for app in apps {
            let name = hostname(names_of(app).end - 1);
            wait::until(&name, Duration::from_secs(180), async || {
                let mut seen = BTreeSet::new();
                for _ in 0..20 {
                    seen.insert(resolve(self.server.address, &name).await?);
                }
                ensure!(seen == traffic.answers(), "the hub answers {seen:?}");
                Ok(())
            })
            .await
            .with_context(|| log_of(&self.dir))?;
        }
        Ok(())
    }
}
