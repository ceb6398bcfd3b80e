//! The replica's copy of the records. It never goes back to an older epoch.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use outrigger_dns::{Authority, PinBoard};
use outrigger_model::traffic::TrafficTable;
use outrigger_model::{Epoch, timers::DNS_LAG};
use outrigger_wire::{
    dns::{FollowRequest, FollowResponse},
    wall_time,
};
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};

pub struct Copy {
    pub pins: PinBoard,
    path: PathBuf,
    authority: Authority,
    /// `None` for SERVFAIL.
    served: watch::Sender<Option<Arc<TrafficTable>>>,
    held: Arc<Mutex<Held>>,
    heard: watch::Sender<Instant>,
}

#[derive(Default)]
struct Held {
    table: Arc<TrafficTable>,
    digest: Vec<u8>,
    saved: Epoch,
    /// Since when it has known of a newer epoch, and could not read that.
    lacking_since: Option<Instant>,
}

impl Copy {
    pub fn open(data_dir: &Path, authority: Authority) -> Result<Self> {
        let path = data_dir.join("records.json");
        let stored: Option<Arc<TrafficTable>> = outrigger_dns::load(&path)?;
        let table = stored.clone().unwrap_or_default();
        let held = Mutex::new(Held { saved: table.epoch, table, ..Held::default() });
        Ok(Self {
            pins: PinBoard::open(data_dir)?,
            path,
            authority,
            served: watch::Sender::new(stored),
            held: Arc::new(held),
            heard: watch::Sender::new(Instant::now()),
        })
    }

    pub fn silence(&self) -> std::time::Duration {
        self.heard.borrow().elapsed()
    }

    /// Only what is on the disk is confirmed, since that is what a restart would answer with.
    pub async fn request(&self) -> FollowRequest {
        let held = self.held.lock().await;
        FollowRequest {
            applied: Some(held.saved.into()),
            digest: held.digest.clone(),
            ..FollowRequest::default()
        }
    }

    pub async fn take(&self, reply: FollowResponse) -> Result<()> {
        let (mut held, epoch) =
            (self.held.clone().lock_owned().await, reply.epoch.map(Epoch::from).unwrap_or_default());
        self.heard.send_replace(Instant::now());
        if epoch > held.table.epoch {
            let read = match reply.publication.is_empty() {
                true if reply.digest == held.digest => {
                    Ok(TrafficTable { epoch, ..TrafficTable::clone(&held.table) })
                }
                // Another hub's reply came in between. The next call asks again.
                true => return Ok(()),
                false => outrigger_wire::unpack(&reply.publication, epoch),
            };
            if read.is_err() && held.lacking_since.get_or_insert_with(Instant::now).elapsed() >= DNS_LAG {
                self.served.send_replace(None);
            }
            (held.table, held.digest, held.lacking_since) = (Arc::new(read?), reply.digest, None);
            self.served.send_replace(Some(held.table.clone()));
        }
        if held.saved < held.table.epoch {
            // The write keeps the lock, since it goes on if this call is dropped.
            let path = self.path.clone();
            let save = move || outrigger_dns::save(&path, &held.table).map(|()| held);
            held = tokio::task::spawn_blocking(save).await??;
            held.saved = held.table.epoch;
        }
        ensure!(
            epoch.incarnation >= held.saved.incarnation,
            "the hub is from an earlier bootstrap than {}; to follow it, delete that file",
            self.path.display()
        );
        self.pins.merge(outrigger_wire::read_pins(reply.pins)?).await
    }

    pub async fn keep_serving(self: Arc<Self>) {
        let (mut served, mut pins) = (self.served.subscribe(), self.pins.subscribe());
        loop {
            let (table, pinned) = (served.borrow_and_update().clone(), pins.borrow_and_update().clone());
            match table {
                Some(table) => self.authority.serve(Arc::new(table.with_pins(&pinned)), wall_time),
                None => self.authority.withhold(),
            }
            tokio::select! {
                _ = served.changed() => {}
                _ = pins.changed() => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use outrigger_model::traffic::{Policy, Side};

    use super::*;

    fn reply(index: u64, table: &TrafficTable) -> FollowResponse {
        let (table, digest) = outrigger_wire::pack(table).unwrap();
        FollowResponse {
            epoch: Some(Epoch { incarnation: 1, index }.into()),
            digest,
            publication: table,
            ..FollowResponse::default()
        }
    }

    #[tokio::test]
    async fn format_1_opens_and_no_older_epoch_replaces_it_even_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("records.json"), include_str!("../fixtures/format-1/records.json"))
            .unwrap();
        fs::write(dir.path().join("pins.json"), include_str!("../fixtures/format-1/pins.json")).unwrap();
        let open = || Copy::open(dir.path(), Authority::default());
        let served = |copy: &Copy| copy.served.borrow().clone().unwrap();
        let stored = served(&open().unwrap());
        let record = &stored.records[0];
        assert_eq!(
            (&record.policy, record.targets[1].side, stored.zones[0].areas.len()),
            (&Policy::Weighted, Side::Entering, 1)
        );
        assert_eq!(open().unwrap().pins.current().in_force().count(), 1);

        for (index, is_taken) in [(6, false), (7, false), (9, true)] {
            let copy = open().unwrap();
            copy.take(reply(index, &TrafficTable::default())).await.unwrap();
            assert_eq!(served(&copy).records.is_empty(), is_taken, "{index}");
        }
        let copy = open().unwrap();
        copy.take(reply(8, &stored)).await.unwrap();
        assert_eq!((served(&copy).epoch.index, served(&copy).records.len()), (9, 0));

        for (text, cause) in [(r#"{"format": 2, "content": 0}"#, "has format 2"), ("{", "is damaged")] {
            fs::write(dir.path().join("records.json"), text).unwrap();
            assert!(open().err().unwrap().to_string().contains(cause));
            assert_eq!(fs::read_to_string(dir.path().join("records.json")).unwrap(), text);
        }
    }
}
