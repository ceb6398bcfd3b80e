//! `outrigger ui` in a real browser.

use anyhow::Context;

use crate::{
    browser::Browser,
    curl,
    harness::{AP, Fleet, US, eventually},
};

const MARKUP: &str = "<img src=x onerror=document.title=1><b>bold";

#[tokio::test]
async fn the_page_follows_a_failover_by_itself_keeps_markup_as_text_and_says_when_it_is_stale() {
    let mut fleet = Fleet::whole().await;
    let app = fleet.deploy("web", 1).await;
    fleet.deploy("search", 0).await;
    fleet.cli("hub lead eu").await.ok();
    fleet.spawn("ui".into(), fleet.command("ui"));
    let url = eventually("a URL", async || {
        fleet.log("ui").lines().find(|line| line.starts_with("http://")).map(String::from).context("none")
    })
    .await;
    let code =
        |flags: &'static str, url: &str| curl("-o /dev/null -w %{http_code}").words(flags).arg(url).run();
    assert_eq!(code("-X GET", &url).await.unwrap(), "200");
    assert_eq!(code("-H Host:other.example", &url).await.unwrap(), "403");
    assert_eq!(code("-X GET", &format!("{}x/api/fleet", url.trim_end_matches('/'))).await.unwrap(), "403");

    let browser = Browser::open(&url).await;
    browser.shows(&["hub eu Leader", "test/web Serving eu-1 us-1 Yes", "Live, from hub"]).await;
    browser.eval("window.isFirstLoad = true").await;
    browser.follow("What if").await;
    browser.shows(&["Lose"]).await;
    browser.follow("eu").await;
    browser.shows(&["keep their quorum", "test/web Fails over eu-1 us-1", "test/search Starts cold"]).await;
    browser.photograph("whatif").await;

    browser.follow("Fleet").await;
    fleet.declare_text(MARKUP, "kind: [");
    let mut cordon = fleet.command("cluster cordon eu-1 --reason");
    cordon.arg(format!("because {MARKUP}"));
    crate::harness::run(cordon).await.ok();
    browser.shows(&[&format!("{MARKUP}.yaml"), &format!("because {MARKUP}")]).await;
    assert_eq!(browser.eval("document.querySelectorAll('img, b').length").await, 0);
    std::fs::remove_file(fleet.path(&format!("source/{MARKUP}.yaml"))).unwrap();
    fleet.cli("cluster uncordon eu-1").await.ok();
    eventually("the refusal to end", async || {
        fleet.status(US).await?.refusals.is_empty().then_some(()).context("no")
    })
    .await;

    fleet.kill(&["hub-eu", "agent-eu"]);
    fleet.await_served(&[US, AP], &app, US).await;
    browser
        .shows(&["hub eu Unreachable", "eu-1 Silent", "test/web At risk us-1 ap-1", "Live, from hub"])
        .await;
    browser.photograph("fleet").await;
    browser.follow("Failovers").await;
    browser.shows(&["test/web Traffic moved", "eu-1 is Down", "ap-1 is Healthy"]).await;
    browser.photograph("failovers").await;
    browser.table_builder("/web").await;
    eventually("the search", async || {
        (browser.eval("document.querySelectorAll('.failover').length").await == 1).then_some(()).context("no")
    })
    .await;
    browser.follow("test/web").await;
    browser
        .shows(&[
            "web.global.test 127.0.0.12",
            "probes fail from",
            "Last move: traffic moved from eu-1 to us-1",
        ])
        .await;
    browser.photograph("app").await;

    fleet.kill(&["hub-us"]);
    browser.shows(&["STALE: hub ap hears from no leader"]).await;
    fleet.kill(&["hub-ap"]);
    browser.shows(&["STALE", "Last read", "web.global.test 127.0.0.12"]).await;
    browser.photograph("stale").await;
    assert_eq!(browser.eval("window.isFirstLoad").await, true);
    let elsewhere =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin)).length";
    assert_eq!(browser.eval(elsewhere).await, 0);
}
