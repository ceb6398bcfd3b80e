//! Three regions with one cluster each, and the app `demo/web`, which prefers `eu-1` and then `us-1`.

mod agents;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use outrigger_model::session::*;
use outrigger_model::status::*;
use outrigger_model::traffic::*;
use outrigger_model::*;
use outrigger_planner::{
    Confirmations, Inputs, Observations, Planner, WorkIndex, check_control, check_order, check_target,
    work_by_cluster,
};
use outrigger_state::{Change, Command, Revision};

const STEP: Duration = Duration::from_millis(250);
pub const CLUSTERS: [&str; 3] = ["eu-1", "us-1", "ap-1"];

#[derive(Debug, Clone, Default)]
pub struct Faults {
    pub agent_silent: bool,
    pub api_lost: bool,
    /// Its agent is heard, and leaves its sites out of the report while it checks them afresh.
    pub is_checking: bool,
    pub door_closed: bool,
    pub no_endpoints: bool,
    /// Its probes all fail, and it reaches no hub abroad.
    pub cut_off: bool,
    /// Its own front-door check fails.
    pub unavailable: bool,
    pub rejects_apply: bool,
    /// The front door moves to an address that nobody else reaches.
    pub door_moved: bool,
    /// Its load balancer gains an address.
    pub extra_address: Option<IpAddr>,
    /// Its door has just closed, and probes have not yet failed often enough to say so.
    pub faltering: bool,
    /// How many of the apps' pods fit. With none, any number does.
    pub room: Option<u64>,
    pub hides_capacity: bool,
    /// How many more fit on nodes with the taint `gpu`.
    pub tainted_room: u32,
    pub has_no_front_door: bool,
    /// No pod is added, so a site stays in the shape that it has.
    pub cannot_grow: bool,
    /// The pods that a new shape adds are not ready yet, so the site is not rolled out.
    pub grows_slowly: bool,
    /// What an autoscaler has scaled each app to.
    pub load: Option<u32>,
    pub preflight_problem: Option<&'static str>,
    pub preflight_unknown: Option<&'static str>,
    pub missing_backends: Vec<&'static str>,
    /// Its certificate is for another name.
    pub wrong_certificate: bool,
    pub serves_no_tls: bool,
    /// The latest revision that has started a container on its volume.
    pub ran_on_volume: Option<u8>,
    /// One of its workloads is not ready, and the others serve.
    pub is_rolling_out: bool,
    /// What the lag hook answers there, in seconds.
    pub lag: u64,
    pub operator_pvc: Option<&'static str>,
    /// Its control plane is down too.
    pub is_asleep: bool,
}

pub struct World {
    pub fleet: Fleet,
    pub hub_lags: bool,
    pub pins: Pins,
    /// The revision whose Job fails.
    pub failing_job: Option<u8>,
    /// By revision, the port of the Service where that is not 80.
    pub service_ports: BTreeMap<u8, u16>,
    /// How far ahead the wall clock of the hub that stamps commands is.
    pub wall_clock_ahead_ms: u64,
    pub connected_hubs: BTreeSet<HubName>,
    pub commits: usize,
    /// What each cluster really runs of `demo/web`, and of every app.
    pub running: BTreeMap<ClusterName, RevisionId>,
    pub copies: BTreeMap<(ClusterName, AppId), SiteCopy>,
    /// How long a site has no pod after it takes another revision.
    pub downtime: Duration,
    /// Every run that an agent was told of, in order.
    pub hooks_run: Vec<(Hook, HookEpoch, ClusterName)>,
    pub failing_hooks: BTreeSet<Hook>,
    pub hanging_hooks: BTreeSet<Hook>,
    /// Of the revisions that are declared from now on.
    pub contents: Contents,
    /// By cluster, the minute that its CronJob last ran for.
    last_runs: BTreeMap<ClusterName, u64>,
    /// The minute and the cluster of every run of the CronJob.
    pub jobs_run: Vec<(u64, String)>,
    back_at: BTreeMap<ClusterName, Moment>,
    faults: BTreeMap<ClusterName, Faults>,
    pub observations: Observations,
    pub planner: Planner,
    /// How many apps a round takes.
    pub batch: usize,
    /// It plans every app in every round, and must decide the same as `planner`.
    planner_of_everything: Planner,
    pub confirmations: Confirmations,
    now: Moment,
}

/// Revisions from this number on never turn ready, and leave the pods before them serving.
pub const STUCK: u8 = 200;
/// From this number on, they take those pods down too.
pub const CRASHING: u8 = 250;
/// Every app has this one workload, of four replicas.
const WORKLOAD: &str = "Deployment web";
const POD: Resources = Resources { millicores: 100, bytes: 1 << 20, pods: 1 };

pub fn revision(number: u8) -> RevisionId {
    RevisionId::from_digest(&[number; 32])
}

fn number(revision: &RevisionId) -> u8 {
    u8::from_str_radix(&revision.as_str()[..2], 16).unwrap()
}

pub fn name(text: &str) -> ClusterName {
    text.parse().unwrap()
}

pub fn place(cluster: &str) -> Place {
    Place::Cluster(name(cluster))
}

pub fn id() -> AppId {
    "demo/web".parse().unwrap()
}

fn address(cluster: &ClusterName) -> IpAddr {
    [192, 0, 2, CLUSTERS.iter().position(|name| *name == cluster.as_str()).unwrap() as u8 + 1].into()
}

pub fn spec() -> AppSpec {
    let route = Route {
        hostname: "web.global.test".parse().unwrap(),
        backend: Backend::Service { name: "web".into(), port: 80 },
        check: HealthCheck::Tcp,
        check_options: CheckOptions::default(),
        traffic: TrafficPolicy::All,
        ttl: timers::TTL,
    };
    let placement = Placement { prefer: vec![name("eu-1"), name("us-1")], ..Placement::default() };
    AppSpec { placement, routes: vec![route], ..AppSpec::default() }
}

impl World {
    pub fn empty() -> Self {
        let mut fleet = Fleet {
            source: Some(SourceId("test".into())),
            feature_level: FeatureLevel::NEWEST,
            ..Fleet::default()
        };
        fleet.dns.zones.insert("global".parse().unwrap(), Zone::new("global.test".parse().unwrap()));
        for (node_id, cluster) in (1..).zip(CLUSTERS) {
            let region: Region = cluster[..2].parse().unwrap();
            fleet.hubs.insert(
                cluster[..2].parse().unwrap(),
                HubRecord::voter(node_id, region.clone(), "hub:1".into()),
            );
            fleet.members.insert(name(cluster), Arc::new(Member::in_region(region)));
            let agent =
                Agent { key_fingerprint: cluster.into(), cluster_uid: cluster.into(), link: Link::Reporting };
            fleet.agents.insert(name(cluster), Arc::new(agent));
        }
        Self {
            connected_hubs: fleet.hubs.keys().cloned().collect(),
            fleet,
            hub_lags: false,
            pins: Pins::default(),
            failing_job: None,
            service_ports: BTreeMap::new(),
            wall_clock_ahead_ms: 0,
            commits: 0,
            running: BTreeMap::new(),
            copies: BTreeMap::new(),
            downtime: Duration::ZERO,
            hooks_run: Vec::new(),
            failing_hooks: BTreeSet::new(),
            hanging_hooks: BTreeSet::new(),
            contents: Contents::default(),
            last_runs: BTreeMap::new(),
            jobs_run: Vec::new(),
            back_at: BTreeMap::new(),
            faults: CLUSTERS.map(|cluster| (name(cluster), Faults::default())).into(),
            observations: Observations::default(),
            planner: Planner::default(),
            batch: usize::MAX,
            planner_of_everything: Planner::default(),
            confirmations: Confirmations::default(),
            now: Moment::default(),
        }
    }

    pub fn serving(edit: impl FnOnce(&mut AppSpec)) -> Self {
        let mut world = Self::empty();
        world.put(1, edit);
        world.run(5);
        world
    }

    pub fn put(&mut self, revision: u8, edit: impl FnOnce(&mut AppSpec)) {
        self.put_app(id(), revision, edit);
    }

    pub fn put_app(&mut self, id: AppId, number: u8, edit: impl FnOnce(&mut AppSpec)) {
        let mut spec = spec();
        spec.routes[0].hostname = format!("{}.global.test", id.name()).parse().unwrap();
        edit(&mut spec);
        let workloads = [(WORKLOAD.to_owned(), Workload { replicas: 4, pod: POD, is_scalable: true })].into();
        let footprint = Some(Arc::new(Footprint {
            workloads,
            variants: Vec::new(),
            contents: Some(self.contents.clone()),
        }));
        let objects = Revision { id: revision(number), objects: Sealed([number].into()), footprint };
        self.declare(Declaration::PutApp { id, origin: Origin::default(), spec, objects });
    }

    pub fn declare(&mut self, declaration: Declaration<Revision>) {
        self.commit(Change::Declare { source: SourceId("test".into()), declaration });
    }

    pub fn order(&mut self, from: Option<&str>, to: Option<&str>) -> Result<(), String> {
        let order = Order { from: from.map(name), to: to.map(name), ..Order::default() };
        check_order(&self.fleet, self.app(), &order, self.wall())?;
        check_target(self.inputs(), &id(), self.app(), &order)?;
        self.give(order);
        Ok(())
    }

    /// Returns the order's id.
    pub fn give(&mut self, order: Order) -> u64 {
        self.commit(Change::Order { app: id(), order });
        self.fleet.epoch.index
    }

    pub fn control(&mut self, control: Control) -> Result<(), String> {
        check_control(&self.fleet, &control)?;
        self.commit(Change::Control { control, reason: String::new() });
        Ok(())
    }

    pub fn drain(&mut self, cluster: &str) -> Result<(), String> {
        self.control(Control::Hold(HoldKind::Drain {
            place: place(cluster),
            sacrificed: BTreeSet::new(),
            accepts_data_loss: false,
        }))
    }

    pub fn wall(&self) -> WallTime {
        WallTime(self.now.0.as_millis() as u64)
    }

    pub fn inputs(&self) -> Inputs<'_> {
        let Self { fleet, observations, connected_hubs, confirmations, now, .. } = self;
        Inputs {
            fleet,
            observations,
            connected_hubs,
            confirmations,
            now: *now,
            wall: WallTime(now.0.as_millis() as u64),
        }
    }

    /// Runs, and checks at each step that whatever DNS points at answers.
    pub fn run_without_loss(&mut self, seconds: u64) {
        for _ in 0..seconds * 4 {
            self.step();
            assert!(self.dns().iter().all(|cluster| self.answers(&name(cluster))), "{}", self.sites());
        }
    }

    pub fn commit(&mut self, change: Change) {
        self.commits += 1;
        self.fleet.epoch.index += 1;
        let (index, time) =
            (self.fleet.epoch.index, WallTime(self.now.0.as_millis() as u64 + self.wall_clock_ahead_ms));
        let command = Command { time, actor: "test".into(), request_id: None, change };
        let before = WorkIndex::default().next(&Arc::new(self.fleet.clone()));
        outrigger_state::apply(&mut self.fleet, index, 1, command).unwrap();
        // Agents get deltas, which must add up to what working it out afresh gives.
        let after = before.next(&Arc::new(self.fleet.clone()));
        for (cluster, whole) in work_by_cluster(&self.fleet) {
            let Some(held) = before.work(&cluster) else { continue };
            assert_eq!(
                after.work_since(&before, &cluster).map_or(held.clone(), |delta| held.with_delta(delta)),
                whole
            );
        }
    }

    pub fn faults(&mut self, cluster: &str) -> &mut Faults {
        self.faults.get_mut(&name(cluster)).unwrap()
    }

    pub fn kill(&mut self, cluster: &str) {
        *self.faults(cluster) =
            Faults { agent_silent: true, door_closed: true, is_asleep: true, ..Faults::default() };
    }

    pub fn heal(&mut self, cluster: &str) {
        *self.faults(cluster) = Faults::default();
    }

    pub fn move_to_eu(&mut self, cluster: &str) {
        let member = self.fleet.members[&name("eu-1")].clone();
        self.fleet.members.insert(name(cluster), member);
    }

    pub fn elect(&mut self) {
        self.planner = Planner::default();
        self.planner_of_everything = Planner::default();
    }

    pub fn run(&mut self, seconds: u64) {
        (0..seconds * 4).for_each(|_| self.step());
    }

    pub fn step(&mut self) {
        self.now = self.now + STEP;
        self.run_cron_jobs();
        for (cluster, work) in work_by_cluster(&self.fleet) {
            if !self.faults[&cluster].agent_silent {
                let report = self.act_as_agent(&cluster, &work);
                self.observations.record(&cluster, report, Duration::ZERO, self.now);
            }
        }
        self.confirmations.by_hubs = if self.hub_lags { 0 } else { self.fleet.epoch.index };
        let inputs = Inputs {
            fleet: &self.fleet,
            observations: &self.observations,
            connected_hubs: &self.connected_hubs,
            confirmations: &self.confirmations,
            now: self.now,
            wall: WallTime(self.now.0.as_millis() as u64),
        };
        let changes = self.planner.round(inputs, self.batch);
        if self.batch == usize::MAX {
            self.planner_of_everything.forget_what_was_seen();
            assert_eq!(changes, self.planner_of_everything.round(inputs, usize::MAX), "at {:?}", self.now);
        }
        if !changes.is_empty() {
            self.commit(Change::Decide {
                term: 1,
                connected_hubs: changes.connected_hubs,
                links: changes.links,
                decisions: changes.decisions,
            });
        }
    }

    pub fn edit_member(&mut self, cluster: &str, edit: impl FnOnce(&mut Member)) {
        let mut member = Member::clone(&self.fleet.members[&name(cluster)]);
        edit(&mut member);
        self.declare(Declaration::PutMember { name: name(cluster), member });
    }

    /// The revision and the pods that each cluster really runs, as `eu-1 1x4`.
    pub fn runs(&self) -> String {
        let runs = CLUSTERS.iter().filter_map(|cluster| {
            let copy = self.copies.get(&(name(cluster), id()))?;
            Some(format!("{cluster} {}x{}", number(&copy.revision), agents::replicas(copy)))
        });
        runs.collect::<Vec<_>>().join(", ")
    }

    /// The hooks that have run since the last call, as `verify us-1`.
    pub fn hooks(&mut self) -> String {
        Vec::from_iter(self.hooks_run.drain(..).map(|(hook, _, cluster)| format!("{hook} {cluster}")))
            .join(", ")
    }

    /// The clusters whose copies are those of a writer.
    pub fn writers(&self) -> Vec<&str> {
        let writing = self
            .copies
            .iter()
            .filter(|(_, copy)| matches!(copy.shape.writer_role, Some(WriterRole::Write { .. })));
        writing.map(|((cluster, _), _)| cluster.as_str()).collect()
    }

    pub fn app(&self) -> &App {
        &self.fleet.apps[&id()]
    }

    /// The clusters whose addresses DNS gives.
    pub fn dns(&self) -> Vec<&'static str> {
        let addresses: BTreeSet<_> = self.app().plan.records.values().flatten().collect();
        CLUSTERS.into_iter().filter(|cluster| addresses.contains(&address(&name(cluster)))).collect()
    }

    pub fn sites(&self) -> String {
        let sites = CLUSTERS.iter().filter_map(|cluster| {
            let site = self.app().plan.sites.get(&name(cluster))?;
            Some(format!("{cluster} {} {}", site.role, site.health))
        });
        sites.collect::<Vec<_>>().join(", ")
    }

    pub fn condition(&self, kind: &str) -> Condition {
        self.fleet
            .app_conditions(&id(), self.app(), &self.pins)
            .into_iter()
            .find(|condition| condition.kind == kind)
            .unwrap()
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.fleet.trail.events.iter().filter(|event| event.note.kind == kind).count()
    }
}
