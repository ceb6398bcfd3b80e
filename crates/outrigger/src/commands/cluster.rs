//! `outrigger cluster`.

use std::time::Duration;

use anyhow::{Context, Result};
use outrigger_model::ClusterName;
use outrigger_wire::{admin::CreateTokenRequest, request_id};
use serde_json::json;

use super::parse_duration;
use crate::{Globals, fleet::Fleet, text, views};

/// List member clusters, and let new ones join
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  outrigger cluster list\n  outrigger cluster token eu-1")]
pub enum Command {
    /// List the clusters, and whether their agents are heard
    #[command(after_help = "Example:\n  outrigger cluster list")]
    List,
    /// Print a single-use token with which a cluster's agent joins
    #[command(after_help = "Example:\n  outrigger cluster token eu-1 --ttl 10m > eu-1.token")]
    Token {
        /// The name of its ClusterMember, which need not exist yet
        name: ClusterName,
        /// How long the token works; at most 168h
        #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
        ttl: Duration,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let fleet = Fleet::open(globals)?;
        match self {
            Self::List => {
                let clusters = views::all(fleet.read().await?.status.clusters);
                globals.output.print(&json!({ "clusters": clusters }), text::clusters(&clusters))
            }
            Self::Token { name, ttl } => {
                let request = &CreateTokenRequest {
                    request_id: request_id(),
                    cluster: name.to_string(),
                    ttl: Some(ttl.try_into()?),
                };
                let created =
                    fleet.call(|mut hub| async move { hub.create_token(request.clone()).await }).await;
                let created = created.with_context(|| format!("cannot create a token for {name}"))?;
                let expires = created.expire_time.and_then(views::rfc3339);
                let view = json!({ "cluster": name, "token": created.token, "expireTime": expires });
                globals.output.print(&view, &created.token)
            }
        }
    }
}
