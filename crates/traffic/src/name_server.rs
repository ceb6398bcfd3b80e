//! The hub's own name server. The other hubs learn how far it has got from the hub's applied index.

use std::sync::Arc;

use anyhow::Result;
use outrigger_dns::Authority;
use outrigger_model::WallTime;
use outrigger_model::traffic::TrafficTable;

use crate::{Output, PendingNames, Writers};

pub struct NameServer {
    pub authority: Authority,
    pub clock: fn() -> WallTime,
}

impl Output for NameServer {
    const WRITERS: Writers = Writers::AllHubs;

    /// It also serves the zones, and their serial numbers come from the epoch.
    fn tells_apart(_: &TrafficTable, _: &TrafficTable) -> bool {
        true
    }

    async fn withhold(&mut self) -> Result<()> {
        self.authority.withhold();
        Ok(())
    }

    async fn apply(&mut self, table: &Arc<TrafficTable>) -> Result<PendingNames> {
        if !self.authority.serves(table) {
            tokio::task::block_in_place(|| self.authority.serve(table.clone(), self.clock));
        }
        Ok(PendingNames::new())
    }
}
