//! The answers in force, swapped whole so that no query waits for a change or sees half of one.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::Result;
use arc_swap::ArcSwapOption;
use outrigger_model::WallTime;
use outrigger_model::traffic::TrafficTable;

use crate::{Answers, GeoIpDatabase, Responder, rate_limit::RateLimit, trace::trace_failovers};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// A MaxMind database.
    pub geoip: Option<PathBuf>,
    /// UDP replies a second to one network.
    pub rate_limit: Option<NonZeroU32>,
}

/// Answers SERVFAIL until it is given something to serve. Clones share their answers.
#[derive(Clone, Default)]
pub struct Authority {
    pub(crate) answers: Arc<ArcSwapOption<Answers>>,
    pub(crate) rate_limit: Option<Arc<RateLimit>>,
    geoip: Option<Arc<GeoIpDatabase>>,
}

impl Authority {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            answers: Arc::default(),
            rate_limit: settings.rate_limit.map(RateLimit::new).map(Arc::new),
            geoip: settings.geoip.as_deref().map(GeoIpDatabase::open).transpose()?.map(Arc::new),
        })
    }

    /// Call it from one task only. `clock` is read once the answers are in force, to time a failover's step.
    pub fn serve(&self, table: Arc<TrafficTable>, clock: fn() -> WallTime) {
        let before = self.answers.load_full().unwrap_or_default();
        let has_places = table
            .zones
            .iter()
            .flat_map(|zone| &zone.areas)
            .any(|area| !area.countries.is_empty() || !area.continents.is_empty());
        if has_places && self.geoip.is_none() && before.table().zones != table.zones {
            tracing::warn!(
                "a DNSZone's areas name countries or continents, which match no client here; pass --geoip"
            );
        }
        let (answers, changed) = before.next(table);
        self.answers.store(Some(Arc::new(answers)));
        trace_failovers(before.table(), &changed, clock());
    }

    pub fn serves(&self, table: &Arc<TrafficTable>) -> bool {
        self.answers.load().as_ref().is_some_and(|answers| Arc::ptr_eq(answers.table(), table))
    }

    /// Goes back to SERVFAIL, which sends resolvers to another server.
    pub fn withhold(&self) {
        self.answers.store(None);
    }

    pub fn has_geoip(&self) -> bool {
        self.geoip.is_some()
    }

    pub(crate) fn responder(&self) -> Responder<'_> {
        Responder::new(self.geoip.as_deref(), rand::random())
    }
}
