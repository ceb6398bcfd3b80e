//! A planned move loses no request.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use outrigger_demo::{fetch, resolve};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{deploy, quick, settles_in};
use crate::harness::{AP, App, EU, Fleet, PATIENCE, REGIONS, Region, US};

/// The TTL and the `drain` of a [`quick`] app: how long an answer must lead to a site that serves.
const GOOD_FOR: Duration = Duration::from_secs(2);

#[tokio::test]
async fn a_planned_move_loses_no_request() {
    let fleet = Fleet::whole().await;
    let web = deploy(&fleet, quick("web", 0)).await;
    fleet.await_served(&REGIONS, &web, EU).await;
    let (served, mut latest) = watch::channel(String::new());
    let operator = async {
        // With no standby, each move starts one site and removes another.
        for (order, to) in [
            ("app failover test/web --to ap-1", AP),
            ("app failback test/web", EU),
            ("app drill test/web --stay 1s", EU),
            ("cluster drain eu-1", US),
        ] {
            fleet.cli(order).await.ok();
            settles_in(&fleet, &web, &[to.cluster]).await;
            let arrived =
                tokio::time::timeout(PATIENCE, latest.wait_for(|page| page.starts_with(to.cluster)));
            arrived.await.expect(order).unwrap();
        }
    };
    tokio::select! {
        () = operator => {}
        () = visit(&fleet, &web, &served) => {}
    }
}

/// Keeps using every address that any hub has given, for as long as it may. Panics if one is turned away.
async fn visit(fleet: &Fleet, app: &App, served: &watch::Sender<String>) {
    let mut asked_at = BTreeMap::new();
    for hub in REGIONS.into_iter().cycle() {
        let now = Instant::now();
        asked_at.extend(addresses(fleet, hub, app).await.into_iter().map(|address| (address, now)));
        asked_at.retain(|_, asked| asked.elapsed() < GOOD_FOR);
        for (&address, asked) in &asked_at {
            match fetch((address, app.port).into(), &app.hostname).await {
                Ok(page) => drop(served.send_replace(page)),
                Err(error) => assert!(
                    is_slowness(&error) || asked.elapsed() >= GOOD_FOR,
                    "{:?} after a hub was asked: {error:#}",
                    asked.elapsed()
                ),
            }
        }
        sleep(Duration::from_millis(20)).await;
    }
}

async fn addresses(fleet: &Fleet, hub: Region, app: &App) -> Vec<IpAddr> {
    match resolve(fleet.dns(hub), &app.hostname).await {
        Ok(addresses) => {
            assert!(!addresses.is_empty(), "hub {} gave an empty answer", hub.name);
            addresses
        }
        Err(error) => {
            assert!(is_slowness(&error), "{error:#}");
            Vec::new()
        }
    }
}

/// On loopback a site that is gone refuses at once. Only a busy machine gives no answer.
fn is_slowness(error: &anyhow::Error) -> bool {
    error.root_cause().to_string().starts_with("no answer in")
}
