//! Outrigger with BIND, Knot and Unbound, and with wrong clocks, all on loopback: `cargo xtask dns`.

mod clocks;
#[allow(dead_code, unused_imports, reason = "the loopback tests use the rest")]
#[path = "../loopback/harness/mod.rs"]
mod harness;
mod programs;
mod resolving;
mod updating;
