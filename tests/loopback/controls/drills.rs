//! `app drill`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Background, answer, assert_says, each, settles_in};
use crate::harness::{App, EU, Fleet, REGIONS, US};

pub async fn a_drill_returns_and_reports_its_times(fleet: &Fleet, web: &App) {
    fleet.cli("app drill test/web --to eu-1").await.fails_with(&["eu-1 takes traffic already"]);
    fleet.cli("app drill test/web --stay 25h").await.fails_with(&["24h"]);
    let report = answer(fleet, "app drill test/web --stay 1s").await;
    assert_eq!((&report["outcome"], &report["activeClusters"]), (&json!("Completed"), &json!(["eu-1"])));
    let legs = report["legs"].as_array().unwrap();
    assert_eq!(each(legs, "leg"), ["Out", "Back"]);
    for leg in legs {
        let seconds = |key: &str| leg[key].as_f64().unwrap_or_else(|| panic!("{report:#}"));
        assert!(seconds("movedSeconds") <= seconds("allHubsSeconds"), "{report:#}");
    }
    for hub in REGIONS {
        assert_eq!(fleet.app(hub, web).await.unwrap().active_clusters, ["eu-1"]);
    }
}

pub async fn a_drill_returns_when_aborted_or_left_alone(fleet: &Fleet, web: &App) {
    let mut first = Background::start(fleet, "interrupted", "app drill test/web --stay 1h");
    first.says("DrillMoved").await;
    fleet.await_served(&REGIONS, web, US).await;
    let second = Background::start(fleet, "joined", "app drill test/web");
    second.says("under way already").await;
    first.signal(Signal::SIGINT);
    first.fails_with(&["was aborted", "Traffic goes to eu-1"]).await;
    second.fails_with(&["was aborted"]).await;

    assert_eq!(answer(fleet, "app drill test/web --stay 1h --no-wait").await["outcome"], "UnderWay");
    fleet.await_served(&REGIONS, web, US).await;
    let report = answer(fleet, "app drill test/web --abort").await;
    assert_eq!((&report["outcome"], &report["activeClusters"]), (&json!("Aborted"), &json!(["eu-1"])));
    assert_says(&fleet.cli("app drill test/web --abort").await.ok(), &["Nothing changed"]);

    let killed = Background::start(fleet, "killed", "app drill test/web --stay 1s");
    killed.says("DrillMoved").await;
    drop(killed);
    fleet.await_served(&REGIONS, web, EU).await;
    settles_in(fleet, web, &["eu-1", "us-1"]).await;
    assert_eq!(fleet.events(EU, "DrillMoved").await.unwrap().len(), 4);
}
