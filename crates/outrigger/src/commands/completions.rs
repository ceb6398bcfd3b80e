//! `outrigger completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::{Cli, Globals};

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger completions bash > ~/.local/share/bash-completion/completions/outrigger
  outrigger completions fish > ~/.config/fish/completions/outrigger.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, globals: &Globals) -> Result<()> {
        // Into memory, since the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "outrigger", &mut script);
        let script = String::from_utf8(script)?;
        globals.output.print(&json!({"shell": self.shell.to_string(), "script": script}), &script)
    }
}
