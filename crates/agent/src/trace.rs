//! Tells the agent's part in each failover: when it heard of it, and when its site was available.

use std::collections::BTreeMap;

use outrigger_model::session::{Availability, Intent, Report};
use outrigger_model::{AppId, ClusterName, FailoverTrace};
use outrigger_telemetry::step::{Kind, Step};
use tokio::sync::watch;

use crate::inbox::LatestWork;

pub async fn follow_failovers(
    cluster: ClusterName,
    mut work: LatestWork,
    mut report: watch::Receiver<Report>,
) {
    let (mut known, mut awaited) = (BTreeMap::<AppId, FailoverTrace>::new(), BTreeMap::new());
    loop {
        tokio::select! {
            Ok(()) = work.changed() => {
                let latest = work.borrow_and_update().clone().unwrap_or_default();
                let runs = latest.assignments.iter().filter(|one| matches!(one.intent, Intent::Run { .. }));
                let under_way = BTreeMap::from_iter(runs.filter_map(|one| Some((one.app.clone(), one.failover?))));
                for (app, failover) in under_way.iter().filter(|(app, trace)| known.get(app) != Some(trace)) {
                    tracing::info!(%failover, %app, "a failover counts on this cluster's site");
                    awaited.insert(app.clone(), *failover);
                }
                known = under_way;
            }
            Ok(()) = report.changed(), if !awaited.is_empty() => {}
            else => return,
        }
        let latest = report.borrow_and_update();
        awaited.retain(|app, &mut failover| {
            let is_available =
                latest.sites.get(app).is_some_and(|it| it.availability == Availability::Available);
            if is_available {
                let (message, ended) =
                    (format!("the site in {cluster} is available"), outrigger_wire::wall_time());
                Step { failover, kind: Kind::Site, subject: app.to_string(), message, ended }.record();
            }
            !is_available && known.contains_key(app)
        });
    }
}
