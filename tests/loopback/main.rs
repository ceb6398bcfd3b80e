//! Real `outrigger` processes on loopback: real raft, TLS, gRPC and DNS, a folder as the source, and
//! simulated member clusters. Timers are the defaults, unless a test shortens its own app's.

mod access;
mod check;
mod cli;
mod completions;
mod controls;
mod data;
mod demo;
mod dns;
mod durability;
mod endurance;
mod failover;
mod harness;
mod incident;
mod messages;
mod operations;
mod resources;
mod sessions;
mod slips;
mod startup;
mod stateful;
mod telling;
mod upgrading;
