//! `outrigger source`.

use std::time::Duration;

use anyhow::{Context, Result};
use outrigger_model::HubName;
use outrigger_wire::{admin::PromoteSourceRequest, request_id};
use serde_json::json;

use super::arguments::Reason;
use crate::{
    Globals,
    fleet::{Fleet, failure},
    text, views,
};

/// Longer than a hub takes to give up on reading its source.
const PATIENCE: Duration = Duration::from_secs(135);

/// Choose where resources are read from
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  outrigger source promote us --dry-run")]
pub enum Command {
    /// Show how a hub's source differs from the fleet, and make it the primary one. Nothing is deleted
    #[command(
        after_help = "Examples:\n  outrigger source promote us --dry-run\n  outrigger source promote us"
    )]
    Promote {
        /// The hub that reads it
        hub: HubName,
        /// Only show the differences
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        reason: Reason,
    },
}

impl Command {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let Self::Promote { hub, dry_run, reason: Reason { reason } } = self;
        let mut client = Fleet::open(globals)?.client.hub(&hub)?;
        let reply = client.promote_source(PromoteSourceRequest { request_id: request_id(), dry_run, reason });
        let failed = || format!("cannot promote the source of hub {hub}");
        let reply = tokio::time::timeout(PATIENCE, reply).await.with_context(failed)?;
        let reply = reply.map_err(failure).with_context(failed)?.into_inner();

        let differences = reply.differences.iter();
        let table = match reply.differences.is_empty() {
            true => "It holds just what the fleet has.".to_owned(),
            false => text::table(
                ["RESOURCE", "CHANGE", "NOTE"],
                differences.clone().map(|it| [it.subject.clone(), it.change.clone(), it.detail.clone()]),
            ),
        };
        let receipt = views::Receipt::from(reply.receipt);
        let outcome = text::receipt(
            &receipt,
            if dry_run { "this was a dry run" } else { "it is the primary source already" },
        );
        let objects = Vec::from_iter(
            differences.map(|it| json!({"subject": it.subject, "change": it.change, "detail": it.detail})),
        );
        globals.output.print(
            &receipt.with(json!({"source": reply.source, "differences": objects})),
            format!("{table}\n\n{outcome}"),
        )
    }
}
