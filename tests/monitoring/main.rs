//! Outrigger seen through Chromium and Prometheus, all on loopback: `cargo xtask monitoring`.

mod browser;
#[allow(dead_code, unused_imports, reason = "the loopback tests use the rest")]
#[path = "../loopback/harness/mod.rs"]
mod harness;
mod page;
mod prometheus;

use outrigger_demo::tool::Tool;

fn curl(arguments: &str) -> Tool {
    Tool::new("curl").words("--silent --show-error --noproxy * --max-time 60").words(arguments)
}
