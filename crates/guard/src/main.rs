//! Process 1 of a lease-fenced writer's container. It runs the writer only while it holds a lease.

#[cfg(target_os = "linux")]
mod renew;
#[cfg(target_os = "linux")]
mod supervise;

use std::{io::Write, process::ExitCode};

/// As in `env` and `docker run`: the guard itself could not start.
const MISUSED: u8 = 125;

/// A log that nobody reads must not stop the guard.
fn say(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "outrigger-guard: {message}");
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    let outcome = supervise::run();
    #[cfg(not(target_os = "linux"))]
    let outcome = Err("it runs only on Linux");
    ExitCode::from(outcome.unwrap_or_else(|cause| {
        say(cause);
        MISUSED
    }))
}
