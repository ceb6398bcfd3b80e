//! `outrigger events`.

use anyhow::Result;
use outrigger_model::AppId;
use outrigger_wire::admin::ListEventsRequest;
use serde_json::json;

use crate::{
    Globals,
    fleet::{Fleet, answer},
    text, views,
};

/// Show the audit trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outrigger events\n  outrigger events --app shop/frontend --limit 10")]
pub struct Events {
    /// Only this app's events
    #[arg(long, value_name = "NAMESPACE/NAME")]
    app: Option<AppId>,
    /// Only the newest so many; 0 for all that are kept
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

impl Events {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let app = self.app.map(|app| app.to_string()).unwrap_or_default();
        let mut hub = Fleet::open(globals)?.read().await?.hub;
        let listed = answer(hub.list_events(ListEventsRequest { after: 0, limit: self.limit, app })).await?;
        let events = views::all(listed.events);
        globals.output.print(&json!({ "events": events }), text::events(&events))
    }
}
