//! Rounds of faults drawn from a seed. The seed fixes the faults and their timing, but not the machine's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use outrigger_demo::{Region, fetch, progress, wait};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tokio::time::sleep;

use crate::{
    app::SITES,
    fault::{Kind, Kind::*},
    run::Run,
    stage,
};

const IN_PAIRS: [Kind; 10] = [
    RegionKill,
    RegionFreeze,
    Partition,
    HubKill,
    HubFreeze,
    AgentKill,
    ApiDown,
    DoorHangs,
    DoorRefuses,
    Crash,
];
/// With a second fault, a bad link would make the documented bounds a matter of luck, and the rest
/// would be refused or need the same API.
const ALONE: [Kind; 4] = [OneWay, Loss, Wipe, Drain];

#[derive(Debug, PartialEq)]
struct Round {
    /// Each with its target, as an index into the regions: the active one, a standby, the last.
    faults: Vec<(Kind, usize)>,
    between: Duration,
    hold: Duration,
    /// Otherwise the next round strikes while sites are still recovering.
    settles: bool,
}

fn draw(rng: &mut Xoshiro256PlusPlus, is_settled: bool) -> Round {
    let pick = |rng: &mut Xoshiro256PlusPlus, kinds: &[Kind]| loop {
        // The active site is where a wrong decision shows, so it is hit as often as the others together.
        let (kind, target) = (kinds[rng.random_range(0..kinds.len())], rng.random_range(0..4_usize) % 3);
        if target < SITES || !matches!(kind, DoorHangs | DoorRefuses | Crash | Drain) {
            return (kind, target);
        }
    };
    let mut faults = Vec::new();
    if is_settled && rng.random_ratio(1, 5) {
        faults.push(pick(rng, &ALONE));
    } else {
        let first = pick(rng, &IN_PAIRS);
        faults.push(first);
        let wanted = rng.random_range(1..=2);
        while faults.len() < wanted {
            let second = pick(rng, &IN_PAIRS);
            // Two nodes that are down together could come back with each other's address.
            if second.1 != first.1 && (first.0, second.0) != (RegionKill, RegionKill) {
                faults.push(second);
            }
        }
    }
    let is_alone = faults.iter().any(|(kind, _)| ALONE.contains(kind));
    Round {
        faults,
        between: Duration::from_millis(rng.random_range(0..6000)),
        hold: Duration::from_millis(rng.random_range(2000..20_000)),
        settles: is_alone || !is_settled || rng.random_ratio(2, 3),
    }
}

pub async fn play(run: &Run<'_>, seed: u64, duration: Duration) -> Result<()> {
    progress(format!("  seed {seed}, for {duration:?}"));
    let (mut rng, start) = (Xoshiro256PlusPlus::seed_from_u64(seed), Instant::now());
    let mut is_settled = true;
    while start.elapsed() < duration {
        let round = draw(&mut rng, is_settled);
        let regions =
            wait::until("two sites to serve", Duration::from_secs(120), async || ranked(run).await).await?;
        for (index, (kind, target)) in round.faults.into_iter().enumerate() {
            if index > 0 {
                sleep(round.between).await;
            }
            let region = match kind {
                Wipe => stage::source(run.fleet)?,
                OneWay => run.fleet.wait_whole().await?,
                _ => regions.get(target).context("there are too few regions")?,
            };
            run.strike(&kind.on(region)).await?;
        }
        sleep(round.hold).await;
        is_settled = round.settles;
        if is_settled { run.settle().await? } else { run.make_whole().await? }
    }
    Ok(())
}

/// The active region, then the others that serve, then the rest.
async fn ranked<'a>(run: &Run<'a>) -> Result<Vec<&'a Region>> {
    let (fleet, app) = (run.fleet, run.fleet.web());
    let (active, _) = fleet.visit(&app).await?;
    let ranks = fleet.regions().iter().map(async |region| {
        let fails = fetch((region.address, app.port).into(), &app.hostname()).await.is_err();
        ((region != active, fails), region)
    });
    let mut ranks = join_all(ranks).await;
    ensure!(ranks.iter().filter(|((_, fails), _)| !fails).count() >= SITES, "only {} does", active.cluster);
    ranks.sort_by_key(|(rank, _)| *rank);
    Ok(ranks.into_iter().map(|(_, region)| region).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_rounds_and_they_cover_every_fault() {
        let rounds = |seed| {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            Vec::from_iter((0..300).map(|_| draw(&mut rng, true)))
        };
        assert_eq!(rounds(1), rounds(1));
        assert_ne!(rounds(1), rounds(2));
        let rounds = rounds(1);
        for kind in IN_PAIRS.iter().chain(&ALONE) {
            assert!(
                rounds.iter().flat_map(|round| &round.faults).any(|(drawn, _)| drawn == kind),
                "{kind:?}"
            );
        }
        let mut pairs = rounds.iter().filter(|round| round.faults.len() == 2).peekable();
        assert!(pairs.peek().is_some());
        assert!(pairs.all(|round| round.faults[0].1 != round.faults[1].1));
    }
}
