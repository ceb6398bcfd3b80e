//! A whole fleet on this machine: three regions, each with a hub, an agent and a cluster.
//!
//! The clusters are either simulated inside the agents' processes or real ones made by kind. Either way
//! this crate only does what a user could: it runs the `outrigger` binary, `helm` and `kubectl`, and
//! watches through the admin API, DNS and HTTP. The kind tests and the benchmark use the same [`Fleet`].

mod client;
mod fault;
mod fleet;
pub mod image;
mod interrupt;
mod kind;
mod layout;
mod local;
mod process;
mod record;
mod resources;
mod script;
mod serve;
mod start;
mod summary;
mod timeline;
pub mod tool;
pub mod wait;

pub use client::{Reply, ask, asking_again, fetch, fetch_within, resolve, scrape};
pub use fault::Fault;
pub use fleet::{Fleet, condition, site};
pub use interrupt::unless_interrupted;
pub use kind::{HUB_VOLUME, SYSTEM_NAMESPACE};
pub use layout::Layout;
pub use record::Region;
pub use resources::{WebApp, to_yaml};
pub use script::{down, run, up};
pub use serve::serve;
pub use summary::Summary;
pub use timeline::Timeline;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Real clusters made by kind, in place of simulated ones.
    pub kind: bool,
    /// With `kind`: the image to install. Without one, it is built from the binary.
    pub image: Option<String>,
}

/// Tells the person waiting what is happening. A closed terminal must not stop the clean-up.
pub fn progress(message: impl std::fmt::Display) {
    use std::io::Write;
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    let _ = writeln!(std::io::stderr(), "[{:>5.1}s] {message}", START.elapsed().as_secs_f64());
}
