//! `outrigger app failover`: gives the order, then follows it in the audit trail.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use outrigger_model::{AppId, ClusterName};
use outrigger_wire::{
    admin::{App, Event, FailoverAppRequest, ListEventsRequest},
    request_id,
};
use tokio::time::{sleep, timeout};

use super::parse_duration;
use crate::{
    Globals,
    fleet::{Fleet, Reading, answer},
    output::note,
    text, views,
};

const POLL: Duration = Duration::from_millis(200);

/// Move an app's traffic to another cluster, once that cluster is verified
#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("direction").args(["to", "from"]).required(true).multiple(true)),
    after_help = "Examples:\n  outrigger app failover shop/frontend --to us-1\n  outrigger app failover shop/frontend --from eu-1 --no-wait"
)]
pub struct Failover {
    /// The GlobalApp
    #[arg(value_name = "NAMESPACE/NAME")]
    app: AppId,
    /// The cluster to serve from; the app is started there if need be
    #[arg(long, value_name = "CLUSTER")]
    to: Option<ClusterName>,
    /// The active cluster to leave; without --to, the best other one takes over
    #[arg(long, value_name = "CLUSTER")]
    from: Option<ClusterName>,
    /// Return once the order is stored
    #[arg(long)]
    no_wait: bool,
    /// How long to wait for the order to end; it carries on either way
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration, conflicts_with = "no_wait")]
    timeout: Duration,
}

impl Failover {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let fleet = Fleet::open(globals)?;
        let id = &self.app;
        let name =
            |cluster: &Option<ClusterName>| cluster.as_ref().map(ToString::to_string).unwrap_or_default();
        let request = &FailoverAppRequest {
            request_id: request_id(),
            app: id.to_string(),
            from: name(&self.from),
            to: name(&self.to),
        };

        let (_, earlier) = look(&fleet, id, 0).await?;
        let stored = fleet.call(|mut hub| async move { hub.failover_app(request.clone()).await }).await;
        let stored = stored.with_context(|| format!("cannot fail over {id}"))?;
        let app = if self.no_wait {
            stored.app
        } else {
            let after = earlier.last().map_or(0, |event| event.sequence);
            timeout(self.timeout, follow(&fleet, id, after)).await.map_err(|_| {
                anyhow!(
                    "the order stands, but has not ended after {:?}; see `outrigger app get {id}`",
                    self.timeout
                )
            })??
        };
        let app = views::App::from(app.with_context(|| format!("{id} was deleted meanwhile"))?);
        globals.output.print(&app, text::app(&app))
    }
}

/// The app's events after a sequence, and the app as it was just before they were listed.
async fn look(fleet: &Fleet, id: &AppId, after: u64) -> Result<(Option<App>, Vec<Event>)> {
    let Reading { mut hub, status } = fleet.read_quietly().await?;
    let app = status.apps.into_iter().find(|app| app.namespace == id.namespace() && app.name == id.name());
    let listed = answer(hub.list_events(ListEventsRequest { after, limit: 0, app: id.to_string() })).await?;
    Ok((app, listed.events))
}

async fn follow(fleet: &Fleet, id: &AppId, mut after: u64) -> Result<Option<App>> {
    let mut stage = Stage::Unseen;
    let mut last_failure = String::new();
    loop {
        match look(fleet, id, after).await {
            // Read again after the last event, so that it shows the move.
            Ok((app, _)) if stage == Stage::Done => return Ok(app),
            Ok((None, _)) => return Ok(None),
            Ok((_, events)) => {
                for event in events {
                    note(format_args!("{}: {}", event.kind, text::printable(&event.message)));
                    after = event.sequence;
                    stage = stage.after(&event)?;
                }
            }
            // The order is stored, so it outlives an election or the loss of a hub.
            Err(error) if error.to_string() != last_failure => {
                last_failure = error.to_string();
                note(format_args!("still waiting: {last_failure}"));
            }
            Err(_) => {}
        }
        if stage != Stage::Done {
            sleep(POLL).await;
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Until our order shows, an ending is that of an earlier one.
    Unseen,
    Standing,
    Done,
}

impl Stage {
    fn after(self, event: &Event) -> Result<Self> {
        Ok(match (self, event.kind.as_str()) {
            (Self::Unseen, "Ordered") => Self::Standing,
            (Self::Standing, "OrderDone") => Self::Done,
            (Self::Standing, "OrderAbandoned") => {
                bail!("the order was abandoned: {}", text::printable(&event.message))
            }
            (Self::Standing, "Ordered") => bail!("the order was replaced by another, from {}", event.actor),
            _ => self,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_our_own_order_counts() {
        let cases: [(&[&str], _); 5] = [
            (&["OrderDone"], Some(Stage::Unseen)),
            (&["OrderAbandoned", "Ordered", "TrafficMoved"], Some(Stage::Standing)),
            (&["Ordered", "OrderDone", "Ordered", "OrderAbandoned"], Some(Stage::Done)),
            (&["Ordered", "OrderAbandoned"], None),
            (&["Ordered", "Ordered", "OrderDone"], None),
        ];
        for (kinds, expected) in cases {
            let mut events = kinds.iter().map(|&kind| Event { kind: kind.into(), ..Event::default() });
            assert_eq!(
                events.try_fold(Stage::Unseen, |stage, event| stage.after(&event)).ok(),
                expected,
                "{kinds:?}"
            );
        }
    }
}
