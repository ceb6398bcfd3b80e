//! Threads for the traffic between hubs alone.
//!
//! On the shared ones a raft heartbeat can wait behind a thousand agents' streams for longer than an election timeout.

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Handle, Runtime};

/// One may be busy with a large relay.
const THREADS: usize = 2;

pub struct Express {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl Express {
    pub fn start() -> Result<Self> {
        let runtime =
            Builder::new_multi_thread().worker_threads(THREADS).thread_name("express").enable_all().build();
        let runtime = runtime.context("cannot start the threads for the other hubs")?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Express {
    /// A runtime that is simply dropped inside another panics.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
