//! Real `outrigger` processes on loopback: real raft, TLS, gRPC and DNS, a folder as the source, and
//! simulated member clusters. All timers are the defaults.

mod access;
mod cli;
mod demo;
mod durability;
mod failover;
mod harness;
mod resources;
mod startup;
