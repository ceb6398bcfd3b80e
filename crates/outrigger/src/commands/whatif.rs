//! `outrigger whatif`.

use anyhow::{Context, Result};
use outrigger_model::Region;
use outrigger_wire::admin::WhatIfRequest;

use crate::{
    Globals,
    fleet::{Fleet, warn_unless_current},
    text, views,
};

/// Ask the planner what it would do if a region were lost now; changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger whatif --lose eu")]
pub struct WhatIf {
    /// The region, with its clusters and its hubs
    #[arg(long, value_name = "REGION")]
    lose: Region,
}

impl WhatIf {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, region) = (Fleet::open(globals)?, &self.lose);
        let request = &WhatIfRequest { lose_region: region.to_string() };
        let answered = fleet.ask(|mut hub| async move { hub.what_if(request.clone()).await }).await;
        let answered = answered.with_context(|| format!("cannot forecast the loss of {region}"))?;
        let forecast = views::WhatIf::new(region, answered);
        warn_unless_current(&forecast.hub, forecast.current);
        globals.output.print(&forecast, text::what_if(&forecast))
    }
}
