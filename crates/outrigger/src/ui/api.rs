//! Asks the hubs for what a view shows. All views and tabs share one reading of the status.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use outrigger_model::{AppId, Region};
use outrigger_wire::{
    HubClient,
    admin::{ExplainAppRequest, ListEventsRequest, WhatIfRequest},
};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::pages::{self, Filter, Query};
use crate::{
    fleet::{Fleet, answer},
    views::{self, Status},
};

const FRESH: Duration = Duration::from_millis(500);
/// A large fleet is read less often, so that an open page takes a small share of a hub.
const REST_TIMES_COST: u32 = 5;
const LONGEST_REST: Duration = Duration::from_secs(2);
const EVENTS_OF_AN_APP: u32 = 200;

pub struct Api {
    fleet: Arc<Fleet>,
    latest: Arc<Mutex<Latest>>,
}

#[derive(Clone, Default)]
struct Latest {
    /// The last that succeeded, and when.
    reading: Option<(Arc<Status>, Instant)>,
    /// The hub that answered the last attempt.
    hub: Option<HubClient>,
    failure: Option<String>,
    due: Option<Instant>,
}

impl Api {
    pub fn new(fleet: Fleet) -> Self {
        Self { fleet: Arc::new(fleet), latest: Arc::default() }
    }

    /// `None` for a path that is not a view.
    pub async fn answer(&self, path: &str, query: &Query) -> Option<Value> {
        let view =
            path.strip_prefix("api/").filter(|it| ["fleet", "app", "failovers", "whatif"].contains(it))?;
        let Latest { reading, hub, failure, .. } = self.latest().await;
        let Some((status, read_at)) = reading else { return Some(json!({"failure": failure})) };
        let (word, filter) = (|key: &str| query.get(key).map_or("", String::as_str), Filter::of(query));
        let hub = hub.context("no hub answers");
        let content = match view {
            "fleet" => Ok(pages::fleet(&status, &filter)),
            "app" => app(hub, &status, word("id")).await,
            "failovers" => async { Ok(pages::failovers(events(hub?, "", 0).await?, &filter)) }.await,
            _ => what_if(hub, &status, word("lose"), &filter).await,
        };
        Some(json!({
            "failure": failure,
            "ageSeconds": read_at.elapsed().as_secs(),
            "hub": status.hub,
            "cautions": status.cautions(),
            "error": content.as_ref().err().map(|error| format!("{error:#}")),
            "content": content.ok(),
        }))
    }

    async fn latest(&self) -> Latest {
        let (fleet, mut latest) = (self.fleet.clone(), self.latest.clone().lock_owned().await);
        // A task of its own, so that a request that gives up does not take the reading with it.
        let refresh = tokio::spawn(async move {
            if latest.due.is_none_or(|due| due <= Instant::now()) {
                let (began, read) = (Instant::now(), fleet.read_again(latest.hub.take()).await);
                latest.failure = read.as_ref().err().map(|error| format!("{error:#}"));
                if let Ok(reading) = read {
                    latest.reading = Some((Arc::new(reading.status.into()), Instant::now()));
                    latest.hub = Some(reading.hub);
                }
                latest.due =
                    Some(Instant::now() + (began.elapsed() * REST_TIMES_COST).clamp(FRESH, LONGEST_REST));
            }
            latest.clone()
        });
        refresh.await.unwrap_or_default()
    }
}

async fn events(mut hub: HubClient, app: &str, limit: u32) -> Result<Vec<views::Event>> {
    let request = ListEventsRequest { app: app.to_owned(), limit, ..Default::default() };
    Ok(views::all(answer(hub.list_events(request)).await?.events))
}

async fn app(hub: Result<HubClient>, status: &Status, id: &str) -> Result<Value> {
    let id: AppId = id.parse()?;
    let app = status.apps.iter().find(|app| (&*app.namespace, &*app.name) == (id.namespace(), id.name()));
    let app = app.with_context(|| format!("there is no app {id} that you may see"))?;
    let mut hub = hub?;
    let events = events(hub.clone(), id.as_str(), EVENTS_OF_AN_APP).await?;
    let request = ExplainAppRequest { app: id.to_string() };
    let explanation = answer(hub.explain_app(request)).await.map(|it| views::Explanation::new(&id, it));
    Ok(pages::app(app, explanation, events))
}

async fn what_if(hub: Result<HubClient>, status: &Status, lose: &str, filter: &Filter) -> Result<Value> {
    if lose.is_empty() {
        return Ok(pages::what_if(status, None, filter));
    }
    let region: Region = lose.parse()?;
    let answered = answer(hub?.what_if(WhatIfRequest { lose_region: region.to_string() })).await?;
    Ok(pages::what_if(status, Some(views::WhatIf::new(&region, answered)), filter))
}
