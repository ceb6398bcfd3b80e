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
        let rendered = match self {
            Self::Text => text.to_string(),
            Self::Json => serde_json::to_string_pretty(json)?,
        };
        print_line(rendered.strip_suffix('\n').unwrap_or(&rendered)).map(drop)
    }
}

/// Returns whether anyone is still reading.
pub fn print_line(line: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Progress, a warning or an error. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
