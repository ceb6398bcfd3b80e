//! The fleet as the admin API shows it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use outrigger_model::{App, AppId, ClusterName, Event, Fleet, HubName, Moment, Site, WallTime};
use outrigger_planner::Observations;
use outrigger_wire::admin;

use crate::hub::Hub;

/// What one hub knows at one moment.
pub struct View {
    pub fleet: Arc<Fleet>,
    pub hubs: Vec<admin::Hub>,
    pub is_current: bool,
    own_name: HubName,
    agents: Observations,
    now: Moment,
}

impl View {
    pub fn of(hub: &Hub) -> Self {
        let (fleet, is_current, leader) = (hub.view(), hub.is_current(), hub.raft_status().leader);
        let (hearing, now) = (hub.hearing(), hub.now());
        let hubs = fleet.hubs.iter().map(|(name, record)| {
            let is_own = *name == hub.identity.name;
            admin::Hub {
                name: name.to_string(),
                region: record.region.to_string(),
                address: record.address.clone(),
                leader: leader == Some(record.node_id),
                reachable: is_own || hearing.is_reachable(name, now),
                node_id: record.node_id,
                applied_index: if is_own { fleet.epoch.index } else { hearing.applied_by(name) },
            }
        });
        let hubs = hubs.collect();
        Self {
            fleet,
            hubs,
            is_current,
            own_name: hub.identity.name.clone(),
            agents: hearing.agents.clone(),
            now,
        }
    }

    pub fn status(self) -> admin::GetStatusResponse {
        let fleet = &self.fleet;
        let zones = fleet.zones.iter();
        let refusals = fleet.refusals.iter();
        admin::GetStatusResponse {
            hub: self.own_name.to_string(),
            current: self.is_current,
            epoch: fleet.epoch.to_string(),
            source: fleet.source.as_ref().map(|source| source.0.clone()).unwrap_or_default(),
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
            hubs: self.hubs,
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
            admin::Cluster {
                name: name.to_string(),
                region: member.map(|member| member.region.to_string()).unwrap_or_default(),
                agent: self.fleet.link(name).to_string(),
                last_report_age: self.report_age(name),
                labels: member.map(|member| member.labels.clone().into_iter().collect()).unwrap_or_default(),
                sites: sites.get(name).copied().unwrap_or(0),
            }
        });
        clusters.collect()
    }

    pub fn apps(&self, namespace: &str) -> Vec<admin::App> {
        let apps =
            self.fleet.apps.iter().filter(|(id, _)| namespace.is_empty() || id.namespace() == namespace);
        apps.map(|(id, app)| self.app(id, app)).collect()
    }

    pub fn app(&self, id: &AppId, app: &App) -> admin::App {
        let routes = app.spec.routes.iter().map(|route| admin::Route {
            hostname: route.hostname.to_string(),
            addresses: app
                .plan
                .records
                .get(&route.hostname)
                .into_iter()
                .flatten()
                .map(ToString::to_string)
                .collect(),
            ttl: route.ttl.try_into().ok(),
        });
        let conditions = self.fleet.app_conditions(id, app).into_iter().map(|condition| admin::Condition {
            r#type: condition.kind.to_owned(),
            status: condition.status,
            reason: condition.reason.to_owned(),
            message: condition.message,
        });
        let text =
            |cluster: &Option<ClusterName>| cluster.as_ref().map(ToString::to_string).unwrap_or_default();
        admin::App {
            namespace: id.namespace().to_owned(),
            name: id.name().to_owned(),
            revision: app.revision.to_string(),
            active_clusters: app.plan.published().map(|(cluster, _)| cluster.to_string()).collect(),
            sites: app.plan.sites.iter().map(|(cluster, site)| self.site(cluster, site)).collect(),
            routes: routes.collect(),
            conditions: conditions.collect(),
            claim: format!("{:?}", app.claim),
            order: app.order.as_ref().map(|order| admin::Order {
                from: text(&order.from),
                to: text(&order.to),
                request_id: order.request_id.clone(),
            }),
        }
    }

    fn site(&self, cluster: &ClusterName, site: &Site) -> admin::Site {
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
            reason: site
                .apply_error
                .clone()
                .filter(|_| site.reason.is_empty())
                .unwrap_or_else(|| site.reason.clone()),
            last_report_age: self.report_age(cluster),
            front_doors: doors.iter().map(ToString::to_string).collect(),
        }
    }

    fn report_age(&self, cluster: &ClusterName) -> Option<prost_types::Duration> {
        self.agents.age(cluster, self.now)?.try_into().ok()
    }
}

pub fn event(event: &Event) -> admin::Event {
    let note = &event.note;
    admin::Event {
        sequence: event.sequence,
        time: Some(timestamp(event.time)),
        kind: note.kind.to_string(),
        warning: note.kind.is_warning(),
        actor: event.actor.clone(),
        app: note.app.as_ref().map(ToString::to_string).unwrap_or_default(),
        cluster: note.cluster.as_ref().map(ToString::to_string).unwrap_or_default(),
        message: note.message.clone(),
        evidence_time: note.evidence_age_ms.map(|age| timestamp(WallTime(event.time.0.saturating_sub(age)))),
    }
}

pub fn timestamp(time: WallTime) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: (time.0 / 1000) as i64, nanos: (time.0 % 1000) as i32 * 1_000_000 }
}
