//! Prometheus metrics, over plain HTTP. They name apps, and hold nothing else of them.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Request, Response, StatusCode, header::CONTENT_TYPE, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use outrigger_model::{Backup, Fleet, Hook, WallTime};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};

use crate::hub::Hub;

const MAX_CONNECTIONS: usize = 16;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(10);

fn render(fleet: &Fleet, now: WallTime) -> String {
    let gauge = |name: &str, help: &str, hook: Hook, is_meant: fn(&Backup) -> bool| {
        let apps = fleet.apps.iter().filter(|(_, app)| app.spec.hooks.contains_key(&hook));
        let samples = apps.map(|(id, app)| {
            let age =
                app.plan.newest_backup(is_meant).map(|backup| now.0.saturating_sub(backup.asked.0) / 1000);
            format!("{name}{{app=\"{id}\"}} {}\n", age.map_or("+Inf".to_owned(), |age| age.to_string()))
        });
        format!("# HELP {name} {help}\n# TYPE {name} gauge\n{}", String::from_iter(samples))
    };
    let taken = "The age of the newest backup that succeeded.";
    let verified = "The age of the newest backup that has passed a test restore.";
    gauge("outrigger_backup_age_seconds", taken, Hook::Backup, Backup::is_good)
        + &gauge("outrigger_verified_backup_age_seconds", verified, Hook::TestRestore, Backup::is_verified)
}

fn respond(hub: &Hub, path: &str) -> Response<Full<Bytes>> {
    let (status, text) = match path {
        "/metrics" => (StatusCode::OK, render(&hub.view(), outrigger_wire::wall_time())),
        _ => (StatusCode::NOT_FOUND, "see /metrics\n".to_owned()),
    };
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, hyper::header::HeaderValue::from_static("text/plain; version=0.0.4"));
    response
}

pub async fn serve(hub: Arc<Hub>, listener: TcpListener) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let hub = hub.clone();
        let answer = service_fn(move |request: Request<_>| {
            std::future::ready(Ok::<_, Infallible>(respond(&hub, request.uri().path())))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), answer);
        connections.spawn(timeout(CONNECTION_LIFETIME, connection));
    }
}
