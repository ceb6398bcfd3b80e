//! `outrigger demo`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use outrigger_demo::Options;
use serde_json::json;

use crate::{Globals, process::stop_on_signal};

/// Start three regions on this machine, lose one, and time the failover
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger demo           # real hubs and agents over simulated clusters; needs nothing else
  outrigger demo --kind    # three kind clusters with real pods")]
pub struct Demo {
    #[command(flatten)]
    members: Members,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Args)]
struct Members {
    /// Use three kind clusters; needs docker, kind, kubectl and helm
    #[arg(long)]
    kind: bool,
    /// Run this image, in place of one built from this binary
    #[arg(long, requires = "kind")]
    image: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start the demo's fleet, and leave it running
    #[command(after_help = "Example:\n  outrigger demo up --dir fleet\n  . fleet/env && outrigger status")]
    Up {
        #[command(flatten)]
        members: Members,
        /// Where to keep its state, its logs, and an `env` file for your shell
        #[arg(long)]
        dir: PathBuf,
    },
    /// Stop a fleet that `demo up` started
    #[command(after_help = "Example:\n  outrigger demo down --dir fleet")]
    Down {
        /// The folder that `demo up` was given
        #[arg(long)]
        dir: PathBuf,
    },
    /// Be the demo's web app
    #[command(hide = true, after_help = "Example:\n  outrigger demo serve --listen 0.0.0.0:8080")]
    Serve {
        #[arg(long, value_name = "IP:PORT")]
        listen: SocketAddr,
        /// What the page says
        #[arg(long)]
        text: Option<String>,
    },
}

impl Demo {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let Members { kind, image } = self.members;
        match self.command {
            None => {
                let timeline = outrigger_demo::run(&Options { kind, image }).await?;
                globals.output.print(&timeline, &timeline)
            }
            Some(Command::Up { members, dir }) => {
                // `demo --kind up` means `demo up --kind`.
                let options = Options { kind: kind || members.kind, image: members.image.or(image) };
                let summary = outrigger_demo::up(&options, &dir).await?;
                globals.output.print(&summary, &summary)
            }
            Some(Command::Down { dir }) => {
                outrigger_demo::down(&dir).await?;
                let dir = dir.display().to_string();
                globals.output.print(&json!({ "dir": dir }), format_args!("The demo in {dir} is down."))
            }
            Some(Command::Serve { listen, text }) => stop_on_signal()?
                .run_until_cancelled(outrigger_demo::serve(listen, text))
                .await
                .unwrap_or(Ok(())),
        }
    }
}
