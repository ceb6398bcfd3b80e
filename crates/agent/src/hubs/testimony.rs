//! Keeps what the hubs last decided for this member's apps, for hubs that are restored from a backup.

use std::{sync::Arc, time::Duration};

use outrigger_model::Testimony;

use super::Hubs;
use crate::{
    backoff::Backoff,
    member::{ApiError, Member},
    stored::{self, Record},
};

const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A testimony is written whole, so a large one is written less often.
const PAUSE_FOR_EACH_APP: Duration = Duration::from_millis(5);

impl Hubs {
    pub async fn keep_testimony(self: Arc<Self>, member: Arc<dyn Member>) {
        let (mut work, mut backoff) = (self.inbox.subscribe(), Backoff::up_to(LONGEST_RETRY));
        let mut stored: Testimony = loop {
            match stored::load(&*member, &Record::Testimony).await {
                Err(ApiError::Unavailable(_)) => backoff.wait().await,
                loaded => {
                    break loaded
                        .inspect_err(|error| tracing::warn!(%error))
                        .ok()
                        .flatten()
                        .unwrap_or_default();
                }
            }
        };
        self.testimony.send_replace(Some(stored.clone()));
        work.mark_changed();
        while work.changed().await.is_ok() {
            let Some(latest) = self.testimony() else { continue };
            if latest.memories == stored.memories && latest.epoch.incarnation == stored.epoch.incarnation {
                continue;
            }
            match stored::store(&*member, &Record::Testimony, &latest).await {
                Ok(()) => {
                    stored = latest;
                    backoff.reset();
                    tokio::time::sleep(PAUSE_FOR_EACH_APP * stored.memories.len() as u32).await;
                }
                Err(error) => {
                    tracing::warn!(%error, "what the hubs last decided is not stored yet");
                    work.mark_changed();
                    backoff.wait().await;
                }
            }
        }
    }

    pub(super) fn testimony(&self) -> Option<Testimony> {
        let work = self.inbox.latest();
        let told = work.as_deref().and_then(Testimony::of);
        told.or_else(|| self.testimony.borrow().clone())
    }
}
