//! The faults: what each is, and what the judge is told of it.

mod cause;
mod node;
mod proof;

use std::fmt;

use outrigger_demo::{Fleet, Region};
use outrigger_promises::{Effect, Harm};

pub use node::{Node, check_tools};

/// Of the packets between one region and the others, each way.
const LOSS_PERCENT: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    RegionKill,
    RegionFreeze,
    Partition,
    /// One other region cannot open connections to this one, which can open its own.
    OneWay,
    Loss,
    HubKill,
    HubFreeze,
    AgentKill,
    ApiDown,
    DoorHangs,
    DoorRefuses,
    Crash,
    /// Only for the source's region.
    Wipe,
    Drain,
    /// Only for the standby's region, which a rollout comes to first.
    BadRevision,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    pub region: Region,
}

impl Kind {
    pub fn on(self, region: &Region) -> Fault {
        Fault { kind: self, region: region.clone() }
    }
}

impl Fault {
    /// The region that a one-way cut stops.
    fn peer<'a>(&'a self, fleet: &'a Fleet) -> &'a Region {
        fleet.others(&self.region).first().copied().unwrap_or(&self.region)
    }

    pub fn effect(&self, fleet: &Fleet, leader: Option<&Region>) -> Effect {
        let own = Some(&self.region);
        let (hub, harm) = match self.kind {
            Kind::RegionKill | Kind::RegionFreeze => (own, Some(Harm::Broken)),
            Kind::Partition => (own, Some(Harm::Isolated)),
            Kind::OneWay => (Some(self.peer(fleet)), None),
            Kind::Loss | Kind::HubKill | Kind::HubFreeze => (own, None),
            Kind::AgentKill | Kind::ApiDown => (None, Some(Harm::Silenced)),
            Kind::DoorHangs | Kind::DoorRefuses | Kind::Crash | Kind::BadRevision => {
                (None, Some(Harm::Broken))
            }
            Kind::Wipe => (None, None),
            Kind::Drain => (None, Some(Harm::Drained)),
        };
        Effect {
            hub: hub.map(|region| region.name.clone()),
            takes_leader: hub.is_some() && leader.is_none_or(|leader| hub == Some(leader)),
            cluster: harm.map(|harm| (self.region.name.clone(), harm)),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let region = &self.region.name;
        match self.kind {
            Kind::RegionKill => write!(formatter, "region {region} is killed"),
            Kind::RegionFreeze => write!(formatter, "region {region} is frozen"),
            Kind::Partition => write!(formatter, "region {region} is cut off from the others"),
            Kind::OneWay => write!(formatter, "one region cannot connect to {region}"),
            Kind::Loss => write!(formatter, "{LOSS_PERCENT}% of the packets to and from {region} are lost"),
            Kind::HubKill => write!(formatter, "hub {region} is killed"),
            Kind::HubFreeze => write!(formatter, "hub {region} is frozen"),
            Kind::AgentKill => write!(formatter, "the agent in {region} is killed"),
            Kind::ApiDown => write!(formatter, "the API server in {region} is killed"),
            Kind::DoorHangs => write!(formatter, "the front door in {region} hangs"),
            Kind::DoorRefuses => write!(formatter, "the front door in {region} refuses"),
            Kind::Crash => write!(formatter, "the app in {region} crashes at every start"),
            Kind::Wipe => write!(formatter, "Outrigger's CRDs are deleted from the source, {region}"),
            Kind::BadRevision => {
                write!(formatter, "a revision that crashes is declared, and reaches {region}")
            }
            Kind::Drain => write!(formatter, "an operator drains {region}"),
        }
    }
}
