//! Following the addresses of front doors that are given as hostnames.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use futures::future::join_all;
use tokio::{net::lookup_host, sync::watch, time::timeout};

use crate::health::Resolved;

const REFRESH: Duration = Duration::from_secs(10);
/// For a name with no address yet, such as that of a new load balancer.
const RETRY: Duration = Duration::from_secs(1);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn keep_resolved(
    mut hostnames: watch::Receiver<BTreeSet<String>>,
    resolved: watch::Sender<Resolved>,
) {
    loop {
        let wanted = hostnames.borrow_and_update().clone();
        let answers = join_all(wanted.iter().map(|hostname| look_up(hostname))).await;
        let mut next = Resolved::new();
        for (hostname, answer) in wanted.into_iter().zip(answers) {
            // A resolver's outage is not the site's, so the last addresses stand.
            let addresses = answer.or_else(|| resolved.borrow().get(&hostname).cloned());
            next.insert(hostname, addresses.unwrap_or_default());
        }
        let is_idle = next.is_empty();
        let pause = if next.values().any(BTreeSet::is_empty) { RETRY } else { REFRESH };
        resolved.send_if_modified(|current| std::mem::replace(current, next) != *current);
        tokio::select! {
            changed = hostnames.changed() => if changed.is_err() { return },
            () = tokio::time::sleep(pause), if !is_idle => {}
        }
    }
}

async fn look_up(hostname: &str) -> Option<BTreeSet<IpAddr>> {
    let sockets = timeout(LOOKUP_TIMEOUT, lookup_host((hostname, 0))).await.ok()?.ok()?;
    Some(sockets.map(|socket| socket.ip()).collect())
}
