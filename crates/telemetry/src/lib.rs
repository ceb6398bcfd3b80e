//! What the running parts say over plain HTTP: their metrics, and small pages.

pub mod metrics;
pub mod server;
