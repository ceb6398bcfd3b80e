//! Bringing a fleet up, in the order that a user would, and taking it down.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::Value;

use crate::{
    Fleet, Layout, Options, kind, layout, local, progress,
    record::{Clusters, Names, REGIONS, Record},
    resources, site, to_yaml,
    tool::Tool,
    unless_interrupted,
};

impl Fleet {
    /// Starts a fleet of `binary` in `dir`, and returns once `demo/web` is served and ready to fail over.
    /// If that fails or is interrupted, nothing is left.
    pub async fn up(options: &Options, binary: &Path, dir: &Path) -> Result<Self> {
        Self::up_named(options, binary, dir, Names::default()).await
    }

    /// Like [`Fleet::up`], in a new folder that goes when the fleet does.
    pub async fn up_in_temporary_dir(options: &Options, binary: &Path) -> Result<Self> {
        Self::up(options, binary, &temporary_dir()).await
    }

    /// Kind clusters with names and a Docker network of their own. Other fleets may come and go beside
    /// them, and a revived node still gets its address back.
    pub async fn up_apart(binary: &Path, dir: Option<&Path>) -> Result<Self> {
        let names = Names { network: Some(format!("outrigger-{:06x}", rand::random::<u32>() >> 8)) };
        let dir = dir.map_or_else(temporary_dir, Path::to_owned);
        Self::up_named(&Options { kind: true, image: None }, binary, &dir, names).await
    }

    async fn up_named(options: &Options, binary: &Path, dir: &Path, names: Names) -> Result<Self> {
        let layout = Layout::new(dir)?;
        if layout.record().exists() {
            let old = Record::load(&layout)?;
            ensure!(
                !is_running(&layout, &old).await?,
                "a demo is already up in {0}; use it, or run `outrigger demo down --dir {0}`",
                dir.display()
            );
            remove(&layout, &old).await?;
        }
        let mut record = plan(options, binary, names).await?;
        record.made_dir = layout.claim()?;
        let outcome = unless_interrupted(start(&layout, &mut record)).await;
        if outcome.is_err() {
            progress("cleaning up");
            if let Err(error) = remove(&layout, &record).await {
                progress(format!("{error:#}; run `outrigger demo down --dir {}`", dir.display()));
            }
        }
        outcome
    }

    /// Runs `work`, then takes the fleet down, however that ended. A failure shows the logs first.
    pub async fn run_then_down<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = unless_interrupted(self.explaining(work)).await;
        progress("cleaning up");
        match (outcome, remove(&self.layout, &self.record).await) {
            (Err(error), Err(also)) => Err(error.context(format!("the clean-up failed too ({also:#})"))),
            (outcome, removal) => removal.and(outcome),
        }
    }

    async fn explaining<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = work.await;
        if outcome.is_err() {
            progress(format!("that failed; the logs end with:\n{}", self.logs().await));
        }
        outcome
    }

    async fn populate(&self) -> Result<()> {
        let [eu, us, _] = self.regions() else { anyhow::bail!("the demo needs three regions") };
        progress("starting a hub in each of eu, us and ap");
        try_join_all(self.regions().iter().map(async |region| match &self.record.clusters {
            Clusters::Simulated => local::start_hub(&self.layout, &self.record.binary, region).await,
            Clusters::Kind { image, .. } => kind::install(&self.layout, region, image).await,
        }))
        .await?;
        self.outrigger().words("hub bootstrap --timeout 4m").run().await?;

        let label = if self.is_simulated() { "simulated" } else { "kind" };
        progress(format!("joining the {label} clusters eu-1, us-1 and ap-1"));
        self.declare_members_and_zone().await?;
        try_join_all(self.regions().iter().map(async |region| {
            let token = self.outrigger().args(["cluster", "token", &region.cluster]).run().await?;
            layout::write(&self.layout.token(region), token)?;
            match self.is_simulated() {
                true => local::start_agent(&self.layout, &self.record.binary, region).await,
                false => kind::install_agent(&self.layout, region).await,
            }
        }))
        .await?;
        // An app is placed on the clusters that are reporting when it is declared.
        self.wait_whole().await?;
        self.move_leader(eu).await?;

        let web = self.web();
        progress(format!("declaring {} at {}", web.id(), web.hostname()));
        if !self.is_simulated() {
            self.apply(eu, &[web.namespace_object()]).await?;
        }
        self.declare("web", &[web.global_app(&[eu, us], 1)]).await?;
        let active = self.wait_ready(&web, 1).await?;
        ensure!(active == eu, "{} should be active in eu-1, and is in {}", web.id(), active.cluster);
        site(&self.app(&web.id()).await?, us)?;
        if !self.is_simulated() {
            let ready = "-n demo wait globalapp/web --timeout 2m --for condition=Ready";
            self.kubectl(eu).words(ready).run().await?;
        }
        // A busy machine may have caused an election since.
        self.move_leader(eu).await?;
        progress("eu-1 is active and us-1 stands by; eu also holds the raft leader and the source");
        layout::write(&self.layout.env(), self.env())
    }

    pub fn members_and_zone(&self) -> Vec<Value> {
        resources::fleet(self.regions())
    }

    pub async fn declare_members_and_zone(&self) -> Result<()> {
        self.declare("fleet", &self.members_and_zone()).await
    }

    async fn declare(&self, name: &str, objects: &[Value]) -> Result<()> {
        if self.is_simulated() {
            return layout::write(&self.layout.source().join(format!("{name}.yaml")), to_yaml(objects)?);
        }
        self.apply(self.region(REGIONS[0])?, objects).await
    }
}

fn temporary_dir() -> PathBuf {
    env::temp_dir().join(format!("outrigger-demo-{:016x}", rand::random::<u64>()))
}

/// Checks the machine and chooses what to make, without making anything.
async fn plan(options: &Options, binary: &Path, names: Names) -> Result<Record> {
    let binary = binary.canonicalize().with_context(|| format!("could not find {}", binary.display()))?;
    let (clusters, (regions, demo_port)) = if options.kind {
        kind::check_machine(&names, options.image.as_deref()).await?;
        let mark = format!("m{:012x}", rand::random::<u64>() >> 16);
        let image = options.image.clone().unwrap_or_else(|| kind::own_image(&mark));
        (Clusters::Kind { mark, image, names }, (Vec::new(), kind::DEMO_NODE_PORT))
    } else {
        ensure!(options.image.is_none(), "simulated clusters run no image; add --kind, or leave out --image");
        (Clusters::Simulated, local::choose_addresses()?)
    };
    Ok(Record { binary, made_dir: false, clusters, regions, demo_port })
}

async fn start(layout: &Layout, record: &mut Record) -> Result<Fleet> {
    record.save(layout)?;
    if let Clusters::Kind { mark, image, names } = &record.clusters {
        kind::write_chart(layout)?;
        record.regions = kind::create(layout, &record.binary, mark, names, image).await?;
        record.save(layout)?;
    }
    let hubs = record.regions.iter().map(|region| format!("--hub={}={}", region.name, region.hub));
    Tool::new(&record.binary).words("init --dir").arg(layout.credentials()).args(hubs).run().await?;
    let fleet = Fleet::open(layout.dir())?;
    tokio::select! {
        outcome = fleet.explaining(fleet.populate()) => outcome?,
        outcome = local::watch(layout), if fleet.is_simulated() => outcome?,
    }
    Ok(fleet)
}

async fn is_running(layout: &Layout, record: &Record) -> Result<bool> {
    match &record.clusters {
        Clusters::Simulated => Ok(local::is_running(layout)),
        Clusters::Kind { mark, names, .. } => kind::is_running(mark, names).await,
    }
}

pub(crate) async fn remove(layout: &Layout, record: &Record) -> Result<()> {
    match &record.clusters {
        Clusters::Simulated => local::remove(layout).await?,
        Clusters::Kind { mark, names, .. } => kind::remove(layout, mark, names).await?,
    }
    layout.clear(record.made_dir)
}
