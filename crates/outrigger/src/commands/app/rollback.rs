//! `outrigger app rollback`.

use anyhow::{Context, Result};
use outrigger_model::AppId;
use outrigger_wire::{admin::RollbackAppRequest, request_id};
use serde_json::json;

use crate::{Globals, commands::arguments::Reason, fleet::Fleet, text, views};

/// Run an earlier revision, until the source declares a new one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger app rollback shop/frontend --reason INC-42
  outrigger app rollback shop/frontend --to 3f2a9c")]
pub struct Rollback {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    /// The start of a revision that `app get` lists [default: the last good one before the declared one]
    #[arg(long, value_name = "REVISION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    to: Option<String>,
    #[command(flatten)]
    reason: Reason,
}

impl Rollback {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, Self { app, to, reason: Reason { reason } }) = (Fleet::open(globals)?, self);
        let request = &RollbackAppRequest {
            request_id: request_id(),
            app: app.to_string(),
            revision: to.unwrap_or_default(),
            reason,
        };
        let stored = fleet.call(|mut hub| async move { hub.rollback_app(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot roll back {app}"))?;
        let receipt = views::Receipt::from(stored.receipt);
        let text = format!(
            "{}\n`outrigger app get {app}` shows the sites. The rollback stands until another revision is declared.",
            text::receipt(&receipt, format!("{app} is rolled back already"))
        );
        globals.output.print(&receipt.with(json!({ "revision": stored.revision })), text)
    }
}
