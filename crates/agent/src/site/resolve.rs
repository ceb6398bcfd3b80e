//! Following the addresses of front doors that are given as hostnames.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use futures::future::join_all;
use tokio::{net::lookup_host, sync::watch, time::timeout};

use crate::{health::Resolved, notify::set_if_changed};

const REFRESH: Duration = Duration::from_secs(10);
/// For a name with no address yet, such as that of a new load balancer.
const RETRY: Duration = Duration::from_secs(1);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn keep_resolved(hostnames: watch::Receiver<BTreeSet<String>>, resolved: watch::Sender<Resolved>) {
    follow(hostnames, resolved, REFRESH, look_up).await;
}

async fn follow<F: Future<Output = Option<BTreeSet<IpAddr>>>>(
    mut hostnames: watch::Receiver<BTreeSet<String>>,
    resolved: watch::Sender<Resolved>,
    refresh: Duration,
    look_up: impl Fn(String) -> F,
) {
    loop {
        let wanted = hostnames.borrow_and_update().clone();
        let answers = join_all(wanted.iter().cloned().map(&look_up)).await;
        let mut next = Resolved::new();
        for (hostname, answer) in wanted.into_iter().zip(answers) {
            // A resolver's outage is not the site's, so the last addresses stand.
            let addresses = answer.or_else(|| resolved.borrow().get(&hostname).cloned());
            next.insert(hostname, addresses.unwrap_or_default());
        }
        let is_idle = next.is_empty();
        let pause = if next.values().any(BTreeSet::is_empty) { RETRY } else { refresh };
        set_if_changed(&resolved, next);
        tokio::select! {
            changed = hostnames.changed() => if changed.is_err() { return },
            () = tokio::time::sleep(pause), if !is_idle => {}
        }
    }
}

async fn look_up(hostname: String) -> Option<BTreeSet<IpAddr>> {
    let sockets = timeout(LOOKUP_TIMEOUT, lookup_host((hostname, 0))).await.ok()?.ok()?;
    Some(sockets.map(|socket| socket.ip()).collect())
}

#[cfg(test)]
mod tests {
    use std::{future::ready, sync::Mutex};

    use super::*;

    #[tokio::test]
    async fn a_hostname_is_followed_to_new_addresses_and_through_an_outage() {
        let (_wanted, hostnames) = watch::channel(BTreeSet::from(["lb.test".to_owned()]));
        let (sender, resolved) = watch::channel(Resolved::new());
        let at = |last| BTreeSet::from([IpAddr::from([192, 0, 2, last])]);
        let (script, held) =
            (Mutex::new([Some(at(1)), None, Some(at(2))].into_iter()), Mutex::new(Vec::new()));
        let look_up = |_| {
            held.lock().unwrap().extend(resolved.borrow().get("lb.test").cloned());
            ready(script.lock().unwrap().next().flatten())
        };
        let mut changes = resolved.clone();
        tokio::select! {
            () = follow(hostnames, sender, Duration::from_millis(1), look_up) => panic!("it stopped"),
            seen = timeout(Duration::from_secs(20), changes.wait_for(|it| it.get("lb.test") == Some(&at(2)))) => {
                assert!(seen.is_ok());
            }
        }
        assert_eq!(held.lock().unwrap()[..2], [at(1), at(1)]);
    }
}
