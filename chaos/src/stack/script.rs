//! The steps that both runs are made of.

use std::{cell::RefCell, ops::Range};

use anyhow::{Context, Result, ensure};
use outrigger_demo::{Region, progress, wait};
use outrigger_promises::{
    Millis,
    stack::{History, MINUTE, RegionLoss, Verdict},
};

use super::{Recording, Shop, report::Run, shop::PATIENCE};
use crate::{app::App, fault::Kind, record::writes, stage::Stage};

// More than the judge asks of each phase.
const ENOUGH_WRITES: usize = 12;
const ENOUGH_READS: usize = 3;

pub struct Script<'a> {
    stage: &'a Stage<'a>,
    pub shop: &'a Shop<'a>,
    pub recording: Recording,
    /// What was done and seen, for the report.
    notes: RefCell<Vec<(Millis, String)>>,
    /// Set once the home region has been killed.
    loss: RefCell<Option<RegionLoss>>,
    /// The number of the hubs' last event before this run.
    earlier_events: u64,
}

impl<'a> Script<'a> {
    pub async fn start(stage: &'a Stage<'a>, shop: &'a Shop<'a>) -> Result<Self> {
        let events = writes::trail(shop.fleet, shop.standby, 0).await?;
        Ok(Self {
            stage,
            shop,
            recording: Recording::start(shop).await?,
            notes: RefCell::default(),
            loss: RefCell::default(),
            earlier_events: events.last().map_or(0, |event| event.sequence),
        })
    }

    pub fn now(&self) -> Millis {
        self.recording.clock.now()
    }

    /// Returns the time of the note.
    pub fn note(&self, what: impl Into<String>) -> Millis {
        let what = what.into();
        progress(format!("  {what}"));
        let now = self.now();
        self.notes.borrow_mut().push((now, what));
        now
    }

    /// Until the client that follows DNS has written and read in that region, from now on.
    pub async fn wait_for_traffic(&self, region: &Region) -> Result<()> {
        let since = self.now();
        let counts = |served_by: &str, asked: Millis| served_by == region.name && asked > since;
        wait::until(&format!("{} to serve the client", region.cluster), PATIENCE, async || {
            self.recording.look(|history| {
                let writes = history.writes.iter().filter(|write| counts(&write.region, write.asked)).count();
                let reads = history.reads.iter().filter(|read| counts(&read.region, read.asked)).count();
                let last = history.requests.last().map(|request| &request.saw);
                ensure!(writes >= ENOUGH_WRITES && reads >= ENOUGH_READS, "the last request was {last:?}");
                Ok(())
            })
        })
        .await
    }

    /// Until the latest scheduled time is later than `since`, has run in that region, and is that many seconds old.
    pub async fn wait_for_job(&self, region: &Region, since: Millis, seconds: Range<Millis>) -> Result<()> {
        wait::until(&format!("a scheduled time to run in {}", region.cluster), PATIENCE, async || {
            self.recording.look(|history| {
                let now = history.began + self.now();
                let latest = now - now % MINUTE;
                ensure!(latest > history.began + since, "none has come yet");
                let mut jobs = history.jobs.iter().filter(|job| job.region == region.name);
                ensure!(jobs.any(|job| job.scheduled == latest && job.has_succeeded), "the latest has not");
                ensure!(seconds.contains(&((now - latest) / 1000)), "the latest ran, but too late to go on");
                Ok(())
            })
        })
        .await
    }

    /// Kills the home region while it has the raft leader, and returns the time just before.
    pub async fn kill_home(&self) -> Result<Millis> {
        let Shop { fleet, home, standby, .. } = self.shop;
        fleet.move_leader(home).await?;
        let fault = Kind::RegionKill.on(home);
        let apps = [App::demo(fleet)];
        let began = self.note(format!("{fault}, with the leader"));
        self.stage.begin(&fault, &apps).await?;
        wait::until("the region to be dead", PATIENCE, async || fault.proof(fleet, &apps).await).await?;
        let confirmed = self.now();

        // The lease keeps the replica as it is for half a minute more.
        let on_replica = self.shop.stored_orders(standby).await.context("could not read the replica")?;
        self.note(format!("the replica has {} orders", on_replica.len()));
        self.loss.replace(Some(RegionLoss { region: home.name.clone(), began, confirmed, on_replica }));
        Ok(began)
    }

    /// Returns once its hub and its agent are back in touch.
    pub async fn revive_home(&self) -> Result<()> {
        self.note(format!("region {} is started again", self.shop.home.name));
        self.stage.end_all().await?;
        self.shop.fleet.wait_whole().await?;
        self.note("its hub and its agent are back");
        Ok(())
    }

    /// Judges what was recorded, even if the script ended early.
    pub async fn finish(
        self,
        name: &'static str,
        played: Result<()>,
        judge: impl FnOnce(&History, &RegionLoss) -> Verdict,
    ) -> Run {
        let history = self.recording.stop().await;
        let mut verdict = match self.loss.into_inner() {
            Some(loss) => judge(&history, &loss),
            None => Verdict { objections: vec!["the region was not lost".to_owned()], ..Verdict::default() },
        };
        if let Err(error) = played {
            verdict.objections.insert(0, format!("{error:#}"));
        }
        let events = writes::trail(self.shop.fleet, self.shop.standby, self.earlier_events).await;
        let mut events = events.unwrap_or_default();
        events.retain(|event| event.app == self.shop.id());
        Run { name, verdict, history, notes: self.notes.into_inner(), events }
    }
}
