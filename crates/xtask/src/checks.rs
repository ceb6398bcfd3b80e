//! What must pass before a change lands.

use anyhow::Result;
use outrigger_demo::tool::{self, DOCKER, GRPCURL, HELM, KDIG, KIND, KUBECTL};

use crate::{cargo, generate};

fn require_e2e_tools() -> Result<()> {
    tool::require(&[DOCKER, KIND, KUBECTL, HELM, GRPCURL, KDIG])
}

pub fn sim(arguments: &str) -> Result<()> {
    // One package, so that its deliberate bugs reach no other binary.
    let run = format!("run --locked --profile sim --package outrigger-sim --features bugs -- {arguments}");
    cargo::run(run.trim_end())
}

pub fn e2e() -> Result<()> {
    require_e2e_tools()?;
    // `--workspace` selects the same features as `cargo test --workspace`, and so reuses its build.
    cargo::run("test --workspace --test kind -- --nocapture")
}

pub fn ci() -> Result<()> {
    require_e2e_tools()?;
    cargo::run("fmt --all --check")?;
    cargo::run("check --workspace --locked")?;
    cargo::run("clippy --workspace --all-targets -- -D warnings")?;
    // `--all-targets` leaves out a test that does not run by default.
    cargo::run("clippy --workspace --test kind -- -D warnings")?;
    cargo::run(
        "clippy --workspace --all-targets --features outrigger/bugs,outrigger-sim/bugs -- -D warnings",
    )?;
    generate::check()?;
    cargo::run("test --workspace")?;
    sim("--bugs")?;
    e2e()?;
    cargo::run("xtask chaos agent-kill region-partition")
}
