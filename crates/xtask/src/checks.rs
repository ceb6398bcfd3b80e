//! What must pass before a change lands.

use anyhow::Result;
use outrigger_chaos::SHOP_PROGRAMS;
use outrigger_demo::tool::{self, DOCKER, GRPCURL, HELM, KDIG, KIND, KUBECTL, Needed};

use crate::{cargo, generate};

const DNS_TOOLS: [Needed; 7] = [
    ("faketime", "the faketime package"),
    ("named", "the bind9 package"),
    ("named-checkzone", "the bind9-utils package"),
    ("knotd", "the knot package"),
    ("unbound", "the unbound package"),
    ("knsupdate", KDIG.1),
    KDIG,
];

const MONITORING_TOOLS: [Needed; 4] = [
    ("chromedriver", "the chromium-driver package"),
    ("prometheus", "the prometheus package"),
    ("promtool", "the prometheus package"),
    ("curl", "the curl package"),
];

fn require_e2e_tools() -> Result<()> {
    tool::require(&[DOCKER, KIND, KUBECTL, HELM, GRPCURL, KDIG])?;
    tool::require(&SHOP_PROGRAMS)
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

pub fn dns() -> Result<()> {
    tool::require(&DNS_TOOLS)?;
    cargo::run("test --workspace --test servers")
}

pub fn monitoring() -> Result<()> {
    tool::require(&MONITORING_TOOLS)?;
    cargo::run("test --workspace --test monitoring")
}

pub fn ci() -> Result<()> {
    require_e2e_tools()?;
    tool::require(&DNS_TOOLS)?;
    tool::require(&MONITORING_TOOLS)?;
    tool::require(&SHOP_PROGRAMS)?;
    tool::require(&[("cargo-deny", "`cargo install --locked cargo-deny`")])?;
    cargo::run("fmt --all --check")?;
    cargo::run("check --workspace --locked")?;
    cargo::run("clippy --workspace --all-targets -- -D warnings")?;
    // `--all-targets` leaves out the tests that do not run by default.
    cargo::run("clippy --workspace --test kind --test servers --test monitoring -- -D warnings")?;
    cargo::run(
        "clippy --workspace --all-targets --features outrigger/bugs,outrigger-sim/bugs -- -D warnings",
    )?;
    generate::check()?;
    cargo::run("deny --locked check bans licenses sources")?;
    cargo::run("test --workspace")?;
    dns()?;
    monitoring()?;
    sim("--bugs")?;
    e2e()?;
    cargo::run("xtask chaos real-stack")
}
