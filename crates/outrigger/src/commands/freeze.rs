//! `outrigger freeze` and `outrigger unfreeze`.

use anyhow::{Context, Result};
use outrigger_model::AppId;
use outrigger_wire::{
    admin::{FreezeRequest, UnfreezeRequest},
    request_id,
};
use serde_json::json;

use super::arguments::{Reason, or_empty};
use crate::{Globals, fleet::Fleet, text, views};

/// Hold automation still: nothing moves, starts or is removed unless you order it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  outrigger freeze shop/frontend --reason migration\n  outrigger freeze --all"
)]
pub struct Freeze {
    #[command(flatten)]
    scope: Scope,
}

/// Lift a freeze
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  outrigger unfreeze shop/frontend\n  outrigger unfreeze --all")]
pub struct Unfreeze {
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Scope {
    /// The GlobalApp; without one, the whole fleet
    #[arg(value_name = "NAMESPACE/NAME")]
    app: Option<AppId>,
    /// The whole fleet, whose freeze is separate from any single app's
    #[arg(long, conflicts_with = "app")]
    all: bool,
    #[command(flatten)]
    reason: Reason,
}

impl Scope {
    fn name(&self) -> &str {
        self.app.as_ref().map_or("the whole fleet", AppId::as_str)
    }
}

impl Freeze {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, name) = (Fleet::open(globals)?, self.scope.name());
        let (app, reason) = (or_empty(self.scope.app.as_ref()), self.scope.reason.reason.clone());
        let request = &FreezeRequest { request_id: request_id(), app, reason };
        let stored = fleet.call(|mut hub| async move { hub.freeze(request.clone()).await }).await;
        let receipt = views::Receipt::from(stored.with_context(|| format!("cannot freeze {name}"))?.receipt);
        let unfreeze = self.scope.app.as_ref().map_or("--all", AppId::as_str);
        let text = format!(
            "{}\nA site that fails is not replaced until you move its traffic, or run `outrigger unfreeze {unfreeze}`.",
            text::receipt(&receipt, format!("{name} is frozen already"))
        );
        globals.output.print(&receipt, text)
    }
}

impl Unfreeze {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, name) = (Fleet::open(globals)?, self.scope.name());
        let (app, reason) = (or_empty(self.scope.app.as_ref()), self.scope.reason.reason.clone());
        let request = &UnfreezeRequest { request_id: request_id(), app, reason };
        let stored = fleet.call(|mut hub| async move { hub.unfreeze(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot unfreeze {name}"))?;
        let (receipt, freezes) = (views::Receipt::from(stored.receipt), views::all(stored.freezes));
        let mut text = text::receipt(&receipt, format!("there is no freeze of {name}"));
        text.extend(freezes.iter().map(|freeze| format!("\nStill standing: {}.", text::order(freeze))));
        globals.output.print(&receipt.with(json!({ "freezes": freezes })), text)
    }
}
