//! One server's pins, kept on its own disk.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use anyhow::Result;
use outrigger_model::traffic::Pins;
use outrigger_model::{WallTime, listed};
use tokio::sync::{Mutex, watch};

use crate::stored;

pub struct PinBoard {
    path: PathBuf,
    pins: watch::Sender<Arc<Pins>>,
    /// What is on the disk.
    saved: Arc<Mutex<Arc<Pins>>>,
}

impl PinBoard {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join("pins.json");
        let mut pins: Arc<Pins> = stored::load(&path)?.unwrap_or_default();
        // Nothing could lift such a pin. It stays in force until something does.
        let all = Arc::make_mut(&mut pins).0.values_mut();
        all.filter(|pin| pin.is_dated_a_century_after(now())).for_each(|pin| pin.stamp = 1);
        Ok(Self { path, pins: watch::Sender::new(pins.clone()), saved: Mutex::new(pins).into() })
    }

    pub fn current(&self) -> Arc<Pins> {
        self.pins.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Pins>> {
        self.pins.subscribe()
    }

    /// For a caller that must hear what is in force either way: the pins, and why they are not saved, if they are not.
    pub async fn exchange(&self, offered: Pins) -> (Arc<Pins>, Option<String>) {
        let unsaved = self.merge(offered).await.err().map(|error| format!("{error:#}"));
        (self.current(), unsaved)
    }

    /// They take effect even if they cannot be saved: a full disk is just when they may be needed.
    pub async fn merge(&self, mut offered: Pins) -> Result<()> {
        offered.0.retain(|_, pin| !pin.is_dated_a_century_after(now()));
        let mut saved = self.saved.clone().lock_owned().await;
        let before = self.current();
        let pins = Arc::new(before.merged(offered));
        for (name, pin) in pins.0.iter().filter(|(name, pin)| before.0.get(name) != Some(pin)) {
            let what = if pin.addresses.is_empty() {
                "unpinned".to_owned()
            } else {
                format!("pinned to {}", listed(&pin.addresses))
            };
            tracing::warn!(actor = ?pin.actor, reason = ?pin.reason, "{name} is {what}");
        }
        if pins != before {
            self.pins.send_replace(pins.clone());
        }
        if pins != *saved {
            // The write keeps the lock, since it goes on if this call is dropped.
            let path = self.path.clone();
            tokio::task::spawn_blocking(move || stored::save(&path, &pins).map(|()| *saved = pins)).await??;
        }
        Ok(())
    }
}

fn now() -> WallTime {
    WallTime(UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
}
