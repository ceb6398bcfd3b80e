//! Real hubs and agents whose wall clocks are wrong, by libfaketime.

use std::{fs, time::Duration};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use outrigger_demo::{asking_again, tool::Tool};

use crate::harness::{AP, EU, Fleet, REGIONS, US, eventually};

/// Longer than a verdict takes, on the default timers.
const WATCHED: Duration = Duration::from_secs(6);

fn set_clock(fleet: &Fleet, process: &str, minutes_ahead: i64) {
    fs::write(fleet.path("next.clock"), format!("{minutes_ahead:+}m\n")).unwrap();
    fs::rename(fleet.path("next.clock"), fleet.path(&format!("{process}.clock"))).unwrap();
}

/// The process that is started next gets that clock.
fn give_clock(fleet: &mut Fleet, library: &str, process: &str, minutes_ahead: i64) {
    set_clock(fleet, process, minutes_ahead);
    fleet.env = vec![
        ("LD_PRELOAD", library.to_owned()),
        ("FAKETIME_TIMESTAMP_FILE", format!("{process}.clock")),
        ("FAKETIME_CACHE_DURATION", "1".to_owned()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".to_owned()),
    ];
}

/// By the last line of its log, which is a few minutes old at most.
async fn await_clock(fleet: &Fleet, process: &str, minutes_ahead: i64) {
    eventually(&format!("the clock of {process} to be {minutes_ahead} minutes ahead"), async || {
        let log = fleet.log(process);
        let stamp = log.lines().rev().find_map(|line| line.split(' ').next()?.parse::<Timestamp>().ok());
        let ahead = stamp.context("it has logged nothing")?.duration_since(Timestamp::now()).as_mins();
        ensure!(ahead.abs_diff(minutes_ahead) <= 4, "it is {ahead} ahead");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn wall_clocks_that_are_ten_minutes_off_or_stepped_neither_cause_a_move_nor_prevent_one() {
    let library = Tool::new("faketime").words("-m -f +0 printenv LD_PRELOAD").run().await.unwrap();
    let (library, mut fleet) = (library.trim(), Fleet::init(&REGIONS).await);
    for hub in REGIONS {
        give_clock(&mut fleet, library, &format!("hub-{}", hub.name), 0);
        fleet.start_hub(hub, "");
    }
    fleet.env.clear();
    fleet.cli("hub bootstrap").await.ok();
    for (region, minutes_ahead) in [(EU, -10), (US, 10), (AP, -10)] {
        let agent = format!("agent-{}", region.name);
        fleet.give_token(region).await;
        give_clock(&mut fleet, library, &agent, minutes_ahead);
        fleet.start_agent(region);
        fleet.env.clear();
        await_clock(&fleet, &agent, minutes_ahead).await;
    }
    fleet.await_reports(&REGIONS).await;
    let app = fleet.deploy("web", 1).await;
    fleet.cli("hub lead us").await.ok();

    for minutes_ahead in [10, -10] {
        set_clock(&fleet, "hub-us", minutes_ahead);
        let began = tokio::time::Instant::now();
        while began.elapsed() < WATCHED {
            asking_again(async || fleet.serves(US, &app, EU).await).await.unwrap();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
    assert_eq!(fleet.events(US, "SiteDown").await.unwrap(), [""; 0]);
    assert_eq!(fleet.events(US, "TrafficMoved").await.unwrap(), [""; 0]);

    fleet.kill(&["agent-eu"]);
    fleet.await_served(&REGIONS, &app, US).await;
    await_clock(&fleet, "hub-us", -10).await;
    assert_eq!(fleet.events(US, "TrafficMoved").await.unwrap(), ["us-1"]);
}
