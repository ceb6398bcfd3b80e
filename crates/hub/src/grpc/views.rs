//! The fleet as the admin API shows it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use outrigger_hub_core::PlannerInput;
use outrigger_model::access::Rights;
use outrigger_model::status::PinnedNames;
use outrigger_model::traffic::Pins;
use outrigger_model::{
    App, AppId, Backup, ClusterName, FeatureLevel, Fleet, HubName, Route, Site, Subject, WallTime, timers,
};
use outrigger_planner::able_standbys;
use outrigger_state::Rejection;
use outrigger_wire::admin;
use tonic::Status;

use super::orders;
use crate::{commit::CommitError, hub::Hub};

/// What one hub knows at one moment.
pub struct View {
    pub fleet: Arc<Fleet>,
    pub hubs: Vec<admin::Hub>,
    pub is_current: bool,
    pub own_name: HubName,
    /// What it knows beside the replicated state.
    pub live: PlannerInput,
    pub pins: Arc<Pins>,
    pub source_name: Option<String>,
}

impl View {
    pub fn of(hub: &Hub) -> Self {
        let (fleet, is_current, leader) = (hub.view(), hub.is_current(), hub.raft_status().leader);
        let (liveness, now) = (hub.liveness(), hub.now());
        let hubs = fleet.hubs.iter().map(|(name, record)| {
            let is_own = *name == hub.identity.name;
            admin::Hub {
                name: name.to_string(),
                region: record.region.to_string(),
                address: record.address.clone(),
                leader: leader == Some(record.node_id),
                reachable: is_own || liveness.is_reachable(name, now),
                node_id: record.node_id,
                learner: !record.is_voter(),
                applied_index: if is_own { fleet.epoch.index } else { liveness.applied_by(name) },
            }
        });
        let hubs = hubs.collect();
        Self {
            source_name: hub.source_readers.primary_name(&fleet),
            live: liveness.planner_input(&fleet, &hub.identity.name, now),
            fleet,
            hubs,
            is_current,
            own_name: hub.identity.name.clone(),

            pins: hub.traffic.pins.current(),
        }
    }

    pub fn narrowed_to(self, rights: &Rights) -> Self {
        if rights.covers_fleet() {
            return self;
        }
        let fleet = self.fleet.narrowed_to(rights);
        let of_own_apps = fleet.apps.values().flat_map(|app| fleet.pinned_names(&app.spec, &self.pins).0);
        let pins = Pins(of_own_apps.map(|(name, pin)| (name.clone(), pin.clone())).collect());
        Self { fleet: Arc::new(fleet), pins: Arc::new(pins), ..self }
    }

    pub fn status(self) -> admin::GetStatusResponse {
        let fleet = &self.fleet;
        let zones = fleet.dns.zones.iter();
        let refusals = fleet.refusals.iter();
        let former = fleet.apps.values().flat_map(|app| app.served_former_routes());
        let retained = fleet.retained.iter().map(|(id, retained)| {
            let clusters = BTreeSet::from_iter(retained.state.remaining_clusters().map(ToString::to_string));
            admin::RetainedApp { app: id.to_string(), clusters: clusters.into_iter().collect() }
        });
        admin::GetStatusResponse {
            hub: self.own_name.to_string(),
            current: self.is_current,
            epoch: fleet.epoch.to_string(),
            source: fleet.source.as_ref().map(|source| source.0.clone()).unwrap_or_default(),
            source_name: text(self.source_name.as_ref()),
            clusters: self.clusters(),
            zones: zones
                .map(|(name, zone)| admin::Zone { name: name.to_string(), domain: zone.domain.to_string() })
                .collect(),
            apps: self.apps(""),
            refusals: refusals
                .map(|(subject, message)| admin::Refusal {
                    subject: subject.0.clone(),
                    message: message.clone(),
                })
                .collect(),
            orders: orders::standing(fleet),
            pinned_names: self.pins.in_force().map(|(name, _)| name.to_string()).collect(),
            recovering: fleet.recovery.is_some(),
            former_names: former.map(|former| former.route.hostname.to_string()).collect(),
            trust_generation: fleet.trust_generation(),
            rotating_ca: fleet.rotation().is_some(),
            feature_level: fleet.feature_level.number(),
            newest_feature_level: FeatureLevel::NEWEST.number(),
            retained_apps: retained.collect(),
            hubs: self.hubs,
            ..Default::default()
        }
    }

    /// Members, and agents that have joined without one.
    pub fn clusters(&self) -> Vec<admin::Cluster> {
        let mut sites = BTreeMap::<_, u32>::new();
        for cluster in self.fleet.apps.values().flat_map(|app| app.plan.sites.keys()) {
            *sites.entry(cluster).or_default() += 1;
        }
        let names: BTreeSet<_> = self.fleet.members.keys().chain(self.fleet.agents.keys()).collect();
        let clusters = names.into_iter().map(|name| {
            let member = self.fleet.members.get(name);
            let sites = sites.get(name).copied().unwrap_or(0);
            let state = match self.fleet.drain_of(name) {
                Some(_) if sites == 0 => "Drained",
                Some(_) => "Draining",
                None if self.fleet.cordons_of(name).next().is_some() => "Cordoned",
                None => "Open",
            };
            admin::Cluster {
                name: name.to_string(),
                region: member.map(|member| member.region.to_string()).unwrap_or_default(),
                agent: self.fleet.link(name).to_string(),
                last_report_age: self.report_age(name),
                labels: member.map(|member| member.labels.clone().into_iter().collect()).unwrap_or_default(),
                sites,
                state: state.to_owned(),
                last_known_state_problem: self
                    .live
                    .observations
                    .last_known_state_problem(name)
                    .unwrap_or_default()
                    .to_owned(),
            }
        });
        clusters.collect()
    }

    pub fn apps(&self, namespace: &str) -> Vec<admin::App> {
        let apps =
            self.fleet.apps.iter().filter(|(id, _)| namespace.is_empty() || id.namespace() == namespace);
        apps.map(|(id, app)| self.app(id, app)).collect()
    }

    pub fn find_app(&self, id: &AppId) -> Result<admin::App, Status> {
        Ok(self.app(id, find(&self.fleet, id)?))
    }

    fn app(&self, id: &AppId, app: &App) -> admin::App {
        let pinned = self.fleet.pinned_names(&app.spec, &self.pins);
        let routes = app.spec.routes.iter().map(|one| route(app, one, &pinned));
        let pins = pinned.0.iter().map(|(name, pin)| admin::PinnedName {
            hostname: name.to_string(),
            addresses: pin.addresses.iter().map(ToString::to_string).collect(),
            actor: pin.actor.clone(),
            reason: pin.reason.clone(),
        });
        let standbys = able_standbys(&self.fleet, id, app, outrigger_wire::wall_time());
        let sites = app
            .plan
            .sites
            .iter()
            .map(|(cluster, site)| self.site(cluster, site, standbys.contains(&cluster)));
        let conditions = self.fleet.app_conditions(id, app, &self.pins);
        let conditions = conditions.into_iter().map(|condition| admin::Condition {
            r#type: condition.kind.to_owned(),
            status: condition.status,
            reason: condition.reason.to_owned(),
            message: condition.message,
        });
        admin::App {
            namespace: id.namespace().to_owned(),
            name: id.name().to_owned(),
            revision: app.revision.to_string(),
            active_clusters: app.plan.published().map(|(cluster, _)| cluster.to_string()).collect(),
            sites: sites.collect(),
            suspended: app.spec.apply_policy.is_suspended,
            pins: pins.collect(),
            routes: routes.collect(),
            conditions: conditions.collect(),
            claim: format!("{:?}", app.claim),
            order: app.order.as_ref().map(|order| orders::of_move(id, order)),
            freeze: self.fleet.freeze_of(id).map(orders::of_hold),
            home_clusters: app.plan.homes.iter().map(ToString::to_string).collect(),
            waiting: pinned.reword(app.plan.waiting.as_deref().unwrap_or_default()),
            writer: app.plan.lifecycle.writer_lease.as_ref().map(|writer_lease| admin::Writer {
                cluster: writer_lease.cluster.to_string(),
                step: writer_lease.step.name().to_owned(),
                fencing_token: writer_lease.token.0,
            }),
            last_verified_backup_time: app
                .plan
                .newest_backup(Backup::is_verified)
                .map(|backup| timestamp(backup.asked)),
            data_clusters: app
                .plan
                .data
                .iter()
                .flat_map(|data| &data.current)
                .map(ToString::to_string)
                .collect(),
            cron_jobs_cluster: text(app.plan.cron.as_ref().and_then(|cron| cron.owner.as_ref())),
            target_revision: self.fleet.target_of(id, app).to_string(),
            good_revisions: app.plan.rollout.history.iter().map(ToString::to_string).collect(),
        }
    }

    fn site(&self, cluster: &ClusterName, site: &Site, can_take_over: bool) -> admin::Site {
        let doors = site.front_doors.values();
        let doors: BTreeSet<_> =
            doors.flat_map(|door| door.addresses.iter().map(|ip| SocketAddr::new(*ip, door.port))).collect();
        admin::Site {
            cluster: cluster.to_string(),
            region: site.region.to_string(),
            role: site.role.to_string(),
            health: site.health.to_string(),
            phase: site.phase().to_string(),
            revision: site.revision.to_string(),
            reason: site.message(),
            can_take_over: Some(can_take_over),
            replicas: site.shape.replicas.clone(),
            last_report_age: self.report_age(cluster),
            front_doors: doors.iter().map(ToString::to_string).collect(),
        }
    }

    /// The planner explains where an app is active. With a pin, that is not where its clients go.
    pub fn show_pins_in(
        &self,
        app: &App,
        mut answer: admin::ExplainAppResponse,
    ) -> admin::ExplainAppResponse {
        let pinned = self.fleet.pinned_names(&app.spec, &self.pins);
        answer.placement = pinned.qualify(&answer.placement);
        answer.holding.splice(0..0, pinned.advice());
        for standing in &mut answer.clusters {
            standing.reason = pinned.reword(&standing.reason);
        }
        answer
    }

    fn report_age(&self, cluster: &ClusterName) -> Option<prost_types::Duration> {
        self.live.observations.age(cluster, self.live.now)?.try_into().ok()
    }
}

fn route(app: &App, route: &Route, pinned: &PinnedNames<'_>) -> admin::Route {
    let planned = app.plan.records.get(&route.hostname);
    let (answer, ttl) = match pinned.0.get(&route.hostname) {
        Some(pin) => (Some(&pin.addresses), timers::TTL),
        None => (planned, route.ttl),
    };
    admin::Route {
        hostname: route.hostname.to_string(),
        addresses: answer.into_iter().flatten().map(ToString::to_string).collect(),
        ttl: ttl.try_into().ok(),
        unpinned_addresses: planned.into_iter().flatten().map(ToString::to_string).collect(),
    }
}

pub fn find<'a>(fleet: &'a Fleet, id: &AppId) -> Result<&'a App, Status> {
    match (fleet.apps.get(id), fleet.refusals.get(&Subject::app(id))) {
        (Some(app), _) => Ok(app),
        (None, Some(cause)) => Err(Status::not_found(format!("{id} was not accepted: {cause}"))),
        (None, None) => Err(CommitError::Rejected(Rejection::NoSuchApp(id.clone())).into()),
    }
}

/// Empty for `None`, as proto3 has it.
pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn timestamp(time: WallTime) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: (time.0 / 1000) as i64, nanos: (time.0 % 1000) as i32 * 1_000_000 }
}
