//! The agent of one member cluster. It dials out to every hub, applies what they assign, reports the
//! health of its own sites, and probes those of other regions.
//!
//! Each of those jobs is a task of its own, joined to the others only by the latest `Work` and the
//! latest `Report`, so a slow API server never delays a heartbeat or a probe.

mod apply;
mod capacity;
mod certificate;
mod cron;
mod health;
mod hook_runner;
mod hubs;
mod inbox;
mod member;
mod metrics;
mod notify;
mod object;
mod object_status;
mod preflights;
mod probe;
mod reachability;
mod record;
mod relay;
mod reporter;
mod revisions;
mod site;

mod stored;
mod trace;
mod waits;

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use outrigger_kube::{backoff, last_cause};
use outrigger_telemetry::metrics::{Gauges, endpoint};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

pub use crate::object::{APP_ANNOTATION, MANAGED_LABEL};
use crate::{
    hubs::Hubs,
    inbox::Inbox,
    member::{Embedded, Kubernetes, Member},
    probe::Prober,
    reporter::Reporter,
};

/// An agent's side of its sessions, with no member behind it. The load generator runs a thousand.
pub mod session {
    pub use crate::{
        hubs::{Enrolment, Hubs, trade},
        inbox::Inbox,
        reporter::Reporter,
        revisions::Revisions,
    };
}

pub struct Options {
    /// Needed only until the agent has joined.
    pub token: Option<String>,
    pub cluster: Cluster,
    pub allow_loopback_probes: bool,
    pub metrics_listen: Option<SocketAddr>,
}

#[derive(Clone)]
pub enum Cluster {
    /// The cluster that the agent runs in, or that `KUBECONFIG` names. `namespace` holds its records.
    Kubernetes {
        namespace: String,
        /// The only namespaces whose apps it runs. With none, any.
        only_namespaces: Vec<String>,
        /// The ServiceAccount in `namespace` that trusted apps are applied as.
        trusted_account: Option<String>,
        /// What guards are installed from. With none, it runs no lease-fenced app.
        guard_image: Option<String>,
    },
    /// A simulated cluster inside this process, whose Services answer on `address`.
    Embedded { data_dir: PathBuf, address: IpAddr },
}

/// Runs until `stop`. Outages are retried for ever; an error is something that a person must fix.
pub async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    stop.run_until_cancelled(serve(options)).await.unwrap_or(Ok(()))
}

/// Relays leases for the agent whose records are in `namespace`, until `stop`.
pub async fn run_relay(namespace: String, listen: SocketAddr, stop: CancellationToken) -> anyhow::Result<()> {
    let relaying =
        async { relay::relay(&Kubernetes::connect(namespace, Vec::new(), None, None).await?, listen).await };
    stop.run_until_cancelled(relaying).await.unwrap_or(Ok(()))
}

async fn serve(options: Options) -> anyhow::Result<()> {
    match options.cluster.clone() {
        Cluster::Kubernetes { namespace, only_namespaces, trusted_account, guard_image } => {
            let member =
                Kubernetes::connect(namespace, only_namespaces, trusted_account, guard_image).await?;
            let member = Arc::new(member);
            tokio::select! {
                ended = serve_for(member.clone(), options) => ended,
                () = member.until_replaced() => anyhow::bail!(
                    "a newer agent has started in this cluster, so this one stops; run only one"
                ),
            }
        }
        Cluster::Embedded { data_dir, address } => {
            serve_for(Arc::new(Embedded::open(data_dir, address)?), options).await
        }
    }
}

async fn serve_for(member: Arc<dyn Member>, options: Options) -> anyhow::Result<()> {
    let enrolment = hubs::enrol(&*member, options.token.as_deref()).await?;
    let cluster = enrolment.membership.cluster.clone();
    tracing::info!(%cluster, epoch = %enrolment.epoch, "the agent is running");

    let reporter = Arc::new(Reporter::default());
    let inbox = Arc::new(Inbox::new(enrolment.epoch));
    let prober = Arc::new(Prober::new(options.allow_loopback_probes, reporter.clone()));
    let hubs = Arc::new(Hubs::new(enrolment, inbox.clone(), reporter.clone())?);
    let (view_sender, view) = watch::channel(member::View::default());
    let (pods_sender, pods) = watch::channel(None);
    reporter.set_only_namespaces(member.only_namespaces());
    let sites = site::Context {
        claims: Arc::default(),
        semaphore: Arc::default(),
        cache: Arc::default(),
        member: member.clone(),
        revisions: hubs.clone(),
        view: view.clone(),
        prober: prober.clone(),
        reporter: reporter.clone(),
    };

    let mut tasks = JoinSet::new();
    let (measured, report) = (hubs.clone(), reporter.subscribe());
    let read = move |gauges: &Gauges| {
        gauges.certificate(measured.certificate_life());
        metrics::read(measured.connected(), &report.borrow(), gauges);
    };
    tasks.spawn(endpoint(options.metrics_listen, read).await?);
    tasks.spawn(trace::follow_failovers(cluster.clone(), inbox.subscribe(), reporter.subscribe()));
    tasks.spawn(reporter.clone().watch_for_stalls());
    tasks.spawn(reachability::report_reachability(member.clone(), reporter.clone()));
    let observed = member.clone();
    tasks.spawn(async move { observed.observe(&cluster, view_sender, pods_sender).await });
    capacity::count_once(view.clone(), pods.clone(), &reporter).await;
    tasks.spawn(hubs.clone().keep_sessions());
    tasks.spawn(hubs.clone().keep_credentials(member.clone()));
    tasks.spawn(hubs.keep_last_known_state(member.clone()));
    tasks.spawn(capacity::report_capacity(view, pods.clone(), reporter.clone()));
    tasks.spawn(preflights::answer_all(sites.clone(), pods, inbox.subscribe()));
    tasks.spawn(probe::probe_targets(prober, inbox.subscribe(), reporter));
    tasks.spawn(site::run_assignments(sites, inbox.subscribe()));
    // An agent that went on with a part missing would vouch for what it no longer watches.
    let ended = tasks.join_next().await;
    anyhow::bail!("a part of the agent stopped, which is a bug: {ended:?}")
}
