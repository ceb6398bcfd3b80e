//! Renews this hub's own certificate when it is due, and when the fleet's CAs change.

use std::{sync::Arc, time::Duration};

use outrigger_wire::{Validity, wall_time};

use super::TICK;
use crate::hub::Hub;

/// Returns only if the CA cannot be used.
pub async fn renew_certificate(hub: Arc<Hub>) {
    let (mut changes, mut trust) = (hub.fleet.subscribe(), None);
    loop {
        let validity = Validity::of(&hub.keyring.credentials().certificate_pem);
        let wait = validity.map_or(Duration::ZERO, |validity| validity.wait(wall_time()));
        let changed = async {
            changes
                .wait_for(|fleet| fleet.security.trust != trust)
                .await
                .map(|fleet| fleet.security.trust.clone())
        };
        match tokio::time::timeout(wait.max(TICK), changed).await {
            Ok(Ok(latest)) => trust = latest,
            _ if wait.is_zero() => {}
            _ => continue,
        }
        if let Err(error) = hub.renew_own_certificate() {
            return tracing::error!("cannot renew this hub's certificate: {error:#}");
        }
    }
}
