//! Watches the fleet while an order is carried out, and says each thing once.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::{
    fleet::{Fleet, Reading},
    output::note,
    text::printable,
};

const POLL: Duration = Duration::from_millis(200);
const HUBS: &str = "still waiting";

pub struct Progress<'a> {
    fleet: &'a Fleet,
    /// No reading from before this log index is believed.
    applied: u64,
    not_before: Instant,
    said: BTreeMap<String, String>,
}

impl<'a> Progress<'a> {
    /// An order's id is its place in the log.
    pub fn of_order(fleet: &'a Fleet, id: u64) -> Self {
        Self { fleet, applied: id, not_before: Instant::now(), said: BTreeMap::new() }
    }

    /// Never gives up, since the order outlives an election or the loss of hubs. The caller bounds it.
    pub async fn read(&mut self) -> Reading {
        loop {
            sleep_until(self.not_before).await;
            let read = self.fleet.read_quietly().await;
            self.not_before = Instant::now() + POLL;
            match read {
                Ok(reading) => {
                    let status = &reading.status;
                    self.say(HUBS, if status.current { "" } else { "no hub is in touch with a leader" });
                    let own = status.hubs.iter().find(|hub| hub.name == status.hub);
                    if let Some(own) = own.filter(|own| own.applied_index >= self.applied) {
                        self.applied = own.applied_index;
                        return reading;
                    }
                }
                Err(error) => self.say(HUBS, error),
            }
        }
    }

    /// Prints `topic: news`, unless that is empty or was the last word on the topic.
    pub fn say(&mut self, topic: &str, news: impl Display) {
        let news = news.to_string();
        if !news.is_empty() && self.said.get(topic) != Some(&news) {
            note(printable(&format!("{topic}: {news}")));
        }
        self.said.insert(topic.to_owned(), news);
    }
}
