//! `failover`, `failback`, `order`, and the questions.

use std::net::TcpListener;

use serde_json::json;

use super::{Background, answer, assert_says, each, events, settles_in, twice};
use crate::harness::{AP, App, EU, Fleet, REGIONS, US, eventually};

pub async fn questions_change_nothing(fleet: &Fleet) {
    // The planner may still be recording how the app settled, so one quiet stretch is looked for.
    let forecast = eventually("the epoch to stand still across the questions", async || {
        let before = fleet.status(EU).await?.epoch;
        let forecast = answer(fleet, "whatif --lose eu").await;
        fleet.cli("app explain test/web").await.ok();
        anyhow::ensure!(fleet.status(EU).await?.epoch == before, "it moved on from {before}");
        Ok(forecast)
    })
    .await;
    assert_eq!((&forecast["keepsQuorum"], &forecast["current"]), (&json!(true), &json!(true)));
    let expected = json!([{
        "app": "test/web", "outcome": "FailsOver", "servingBefore": ["eu-1"], "servingAfter": ["us-1"],
        "newSites": ["ap-1"], "detail": "traffic goes to us-1",
    }]);
    assert_eq!(forecast["apps"], expected);
    assert_says(&fleet.cli("whatif --lose ap").await.ok(), &["keep a quorum", "No app"]);
    fleet.cli("whatif --lose mars").await.fails_with(&["mars", "ap, eu, us"]);

    let explained = fleet.cli("app explain test/web").await.ok();
    assert_says(
        &explained,
        &["first in spec.placement.prefer", "it stands by", "passed over", "probes pass"],
    );
    fleet.cli("app explain test/other").await.fails_with(&["no app test/other"]);
}

pub async fn a_move_is_audited_repeatable_and_reversed_by_a_failback(fleet: &Fleet, web: &App) {
    let before = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(1);
    let moved = twice(fleet, "app failover test/web --to us-1 --reason INC-42").await;
    assert_eq!(moved["activeClusters"], json!(["us-1"]));
    fleet.await_served(&REGIONS, web, US).await;

    let trail = events(fleet, &format!("--order {}", moved["orderId"])).await;
    assert_eq!(each(&trail, "kind"), ["Ordered", "TrafficMoved", "OrderDone"]);
    assert_eq!(each(&trail, "actor"), ["user admin", "planner", "planner"]);
    assert_says(&trail[0].to_string(), &["INC-42", "eu-1 Active Healthy; us-1 Standby Healthy"]);
    let time: jiff::Timestamp = trail[0]["time"].as_str().unwrap().parse().unwrap();
    assert!((before..=jiff::Timestamp::now()).contains(&time) && trail[2]["tookSeconds"].is_number());
    assert_eq!(events(fleet, "--actor admin --app test/web --since 1h").await, trail[..1]);

    let explained = answer(fleet, "app explain test/web").await;
    assert_says(&explained.to_string(), &["an operator moved it there", "outrigger app failback test/web"]);
    assert_eq!(explained["lastMoveTime"], events(fleet, "--kind TrafficMoved").await[0]["time"]);

    assert_eq!(twice(fleet, "app failback test/web").await["activeClusters"], json!(["eu-1"]));
    fleet.await_served(&REGIONS, web, EU).await;
    let moves = events(fleet, "--kind TrafficMoved --kind SiteDown").await;
    assert_eq!(each(&moves, "cluster"), ["us-1", "eu-1"]);
    assert_eq!(events(fleet, "--kind TrafficMoved --cluster eu-1").await, moves[1..]);
    assert_eq!(events(fleet, "--kind TrafficMoved --since 1ms").await.len(), 0);
    fleet.cli("events --kind Moved").await.fails_with(&["\"Moved\"", "TrafficMoved"]);
}

pub async fn a_pending_move_is_cancelled_or_replaced(fleet: &Fleet, web: &App) {
    // With its port taken, a site in ap-1 is never verified.
    let _squatter = TcpListener::bind((AP.ip, web.port)).unwrap();
    let waiter = Background::start(fleet, "cancelled", "app failover test/web --to ap-1 --reason trial");
    waiter.says("waiting: ap-1").await;
    let order = answer(fleet, "order list").await["orders"][0].take();
    let shown = ["kind", "subject", "to", "actor", "reason"].map(|key| &order[key]);
    assert_eq!(shown, ["Failover", "test/web", "ap-1", "user admin", "trial"]);
    let again = answer(fleet, "app failover test/web --to ap-1 --no-wait").await;
    assert_eq!((&again["changed"], &again["orderId"]), (&json!(false), &order["id"]));
    fleet.cli("app failover test/web --to ap-1 --timeout 100ms").await.fails_with(&["order stands"]);
    fleet.cli("app drill test/web").await.fails_with(&["under way", "order cancel"]);
    assert_says(&fleet.cli("app get test/web").await.ok(), &["UNDER WAY: a move to ap-1"]);

    twice(fleet, &format!("order cancel {}", order["id"])).await;
    waiter.fails_with(&["cancelled a move to ap-1", "by user admin"]).await;
    fleet.cli("order cancel 999999").await.fails_with(&["no order 999999"]);

    let waiter = Background::start(fleet, "replaced", "app failover test/web --to ap-1");
    waiter.says("waiting: ap-1").await;
    assert_eq!(answer(fleet, "app failback test/web").await["changed"], true);
    waiter.fails_with(&["was replaced by order"]).await;
    settles_in(fleet, web, &["eu-1", "us-1"]).await;
    fleet.serves(EU, web, EU).await.unwrap();
}
