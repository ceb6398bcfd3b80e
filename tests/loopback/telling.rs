//! What a failover says of itself: logs, spans, webhooks and `status --watch`.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use anyhow::{Context, ensure};
use http::StatusCode;
use http_body_util::BodyExt;
use outrigger_telemetry::server::{PLAIN, Request, response, serve};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::harness::{AP, EU, Fleet, REGIONS, SA, US, eventually};

/// Keeps each body by its path. It turns the first to each path away, and never answers at `/hung`.
async fn receiver() -> (String, impl Fn(&str) -> Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, taken) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let store = taken.clone();
    tokio::spawn(serve(listener, move |request: Request| {
        let store = store.clone();
        async move {
            let path = request.uri().path().to_owned();
            if path == "/hung" {
                std::future::pending::<()>().await;
            }
            let body: Value = serde_json::from_slice(&request.collect().await.unwrap().to_bytes()).unwrap();
            let mut store = store.lock().unwrap();
            let is_first = !store.iter().any(|(known, _)| *known == path);
            store.push((path, body));
            response(if is_first { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }, PLAIN, "")
        }
    }));
    let accepted = move |path: &str| {
        let taken = taken.lock().unwrap();
        taken.iter().filter(|(known, _)| known == path).skip(1).map(|(_, body)| body.clone()).collect()
    };
    (url, accepted)
}

#[tokio::test]
async fn one_id_follows_a_failover_through_logs_spans_and_webhooks_though_the_leader_died() {
    let (url, accepted) = receiver().await;
    let mut fleet = Fleet::init(&REGIONS).await;
    fleet.env = vec![("OUTRIGGER_LOG_FORMAT", "json".into()), ("OTEL_EXPORTER_OTLP_ENDPOINT", url.clone())];
    for name in ["plain", "slack", "hung"] {
        fs::write(fleet.path(name), format!("{url}/{name}\n")).unwrap();
    }
    for hub in REGIONS {
        fleet.start_hub(hub, "--webhook-file hung --webhook-file plain --slack-webhook-file slack");
    }
    fleet.cli("hub bootstrap").await.ok();
    fleet.join(&REGIONS).await;
    fleet.start_replica("replica", (SA.ip, crate::harness::ports::for_hub()).into()).await;
    let app = fleet.deploy("web", 1).await;
    fleet.spawn("watch".into(), fleet.command("status --watch"));
    fleet.cli("hub lead eu").await.ok();
    fleet.kill(&["hub-eu", "agent-eu"]);
    fleet.await_served(&[US, AP], &app, US).await;

    let notice = eventually("a notice", async || {
        let notices =
            accepted("/plain").into_iter().flat_map(|body| body["notices"].as_array().unwrap().clone());
        notices.into_iter().find(|notice| notice["type"] == "Failover").context("none")
    })
    .await;
    assert_eq!([&notice["app"], &notice["cluster"]], ["test/web", "us-1"]);
    let id = notice["failoverId"].as_str().unwrap();
    eventually("every part to tell its step", async || {
        let told = |process: &str, key: &str, value: &str| {
            let log = fleet.log(process);
            let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
            lines.any(|line| line["failover"] == id && line[key] == value)
        };
        ensure!(told("hub-us", "kind", "SiteDown") && told("hub-ap", "step", "dns"), "hubs");
        ensure!(
            told("agent-ap", "step", "site") && told("replica", "step", "dns"),
            "the new standby, a replica"
        );
        let batches = accepted("/v1/traces");
        let spans = batches
            .iter()
            .flat_map(|it| it["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap());
        let spans = Vec::from_iter(spans.filter(|span| span["traceId"] == format!("{id:0>32}")));
        for (step, link) in [
            ("verdict", "spanId"),
            ("traffic", "parentSpanId"),
            ("dns", "parentSpanId"),
            ("site", "parentSpanId"),
        ] {
            ensure!(
                spans.iter().any(|it| it["name"] == format!("failover {step}") && it[link] == id),
                "{step}: {spans:?}"
            );
        }
        ensure!(accepted("/slack").iter().any(|body| body["text"].as_str().unwrap().contains(id)), "Slack");
        ensure!(fleet.log("watch").contains("2 of 3 reporting; not eu-1"), "{}", fleet.log("watch"));
        Ok(())
    })
    .await;
    assert!(!fleet.log("watch").contains('\x1b'));

    fleet.cli("freeze --reason test").await.ok();
    fleet.kill(&["agent-us"]);
    eventually("word of a failover that is blocked", async || {
        let bodies = accepted("/plain");
        let mut notices = bodies.iter().flat_map(|body| body["notices"].as_array().unwrap());
        ensure!(notices.any(|it| it["type"] == "FailoverBlocked" && it["failoverId"] != id), "{bodies:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_bad_webhook_stops_the_hub_at_its_start_and_is_not_shown() {
    let fleet = Fleet::init(&[EU]).await;
    fs::write(fleet.path("hook"), "ftp://127.0.0.1/s3cret").unwrap();
    let outcome = fleet.cli(&format!("{} --data-dir eu --webhook-file hook", fleet.hub_arguments(EU))).await;
    assert!(!outcome.stderr.contains("s3cret"));
    outcome.fails_with(&["hook", "https://"]);
}
