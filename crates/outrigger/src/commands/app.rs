//! `outrigger app`.

use anyhow::{Context, Result};
use outrigger_model::AppId;
use outrigger_wire::admin::GetAppRequest;
use serde_json::json;

use super::{failover::Failover, wrap::Wrap};
use crate::{
    Globals,
    fleet::{Fleet, answer},
    text, views,
};

/// Declare, inspect and move apps
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  outrigger app list\n  outrigger app failover shop/frontend --to us-1")]
pub enum Command {
    /// List the apps, and where each is served
    #[command(after_help = "Example:\n  outrigger app list")]
    List,
    /// Show one app's sites, DNS records and conditions
    #[command(after_help = "Example:\n  outrigger app get shop/frontend")]
    Get {
        /// The GlobalApp
        #[arg(value_name = "NAMESPACE/NAME")]
        app: AppId,
    },
    Wrap(Wrap),
    Failover(Failover),
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        match self {
            Self::List => {
                let apps = views::all(Fleet::open(globals)?.read().await?.status.apps);
                globals.output.print(&json!({ "apps": apps }), text::apps(&apps))
            }
            Self::Get { app } => {
                let mut hub = Fleet::open(globals)?.read().await?.hub;
                let found = answer(hub.get_app(GetAppRequest { app: app.to_string() })).await?.app;
                let app = views::App::from(found.context("the hub's answer holds no app")?);
                globals.output.print(&app, text::app(&app))
            }
            Self::Wrap(command) => command.run(globals),
            Self::Failover(command) => command.run(globals).await,
        }
    }
}
