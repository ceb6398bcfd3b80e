//! `outrigger app fence` and `outrigger app override`: a person's word, where automation cannot go on.

use anyhow::{Context, Result};
use outrigger_model::{AppId, ClusterName};
use outrigger_wire::{
    admin::{FenceAppRequest, OverrideHookRequest},
    request_id,
};

use crate::{
    Globals,
    commands::{arguments::Reason, print_receipt},
    fleet::Fleet,
};

/// Vouch that an app's old writer is stopped and will stay so, which lets the next one start
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger app fence shop/db eu-1 --reason powered-off")]
pub struct Fence {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    /// Where you have made sure of that; if you are wrong, there will be two writers
    cluster: ClusterName,
    #[command(flatten)]
    reason: Reason,
}

impl Fence {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, Self { app, cluster, reason: Reason { reason } }) = (Fleet::open(globals)?, self);
        let request = &FenceAppRequest {
            request_id: request_id(),
            app: app.to_string(),
            cluster: cluster.to_string(),
            reason,
        };
        let stored = fleet.call(|mut hub| async move { hub.fence_app(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot fence {app}"))?;
        print_receipt(globals, stored.receipt, format!("{app} waits for no writer in {cluster}"))
    }
}

/// Go on as if a hook that keeps failing had passed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  outrigger app override shop/db verify --reason INC-42")]
pub struct Override {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    /// The hook that `app explain` names
    #[arg(value_parser = ["demote", "verify", "restore", "promote", "reconnect", "preDelete"])]
    hook: String,
    #[command(flatten)]
    reason: Reason,
}

impl Override {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (fleet, Self { app, hook, reason: Reason { reason } }) = (Fleet::open(globals)?, self);
        let request = &OverrideHookRequest { request_id: request_id(), app: app.to_string(), hook, reason };
        let stored = fleet.call(|mut hub| async move { hub.override_hook(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot override a hook of {app}"))?;
        print_receipt(globals, stored.receipt, "that hook is overridden already")
    }
}
