//! Results go to standard output, in the chosen format. Everything else goes to standard error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anyhow::{Context, Result};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub fn print(self, json: &impl Serialize, text: impl Display) -> Result<()> {
        let mut rendered = match self {
            Self::Text => text.to_string(),
            Self::Json => serde_json::to_string_pretty(json)?,
        };
        if !rendered.ends_with('\n') {
            rendered.push('\n');
        }
        let mut stdout = io::stdout().lock();
        match stdout.write_all(rendered.as_bytes()).and_then(|()| stdout.flush()) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Progress, a warning or an error. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
