//! What a scenario's script can do. All of it goes into the history.

use std::{cell::RefCell, ops::Range, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, select_ok, try_join_all};
use outrigger_demo::{Fleet, Region, progress, resolve, wait};
use outrigger_promises::{self as promises, Effect, History, Millis, Sample};

use crate::{app::App, fault::Fault, record::Clock, stage::Stage};

const PROOF_PATIENCE: Duration = Duration::from_secs(30);
/// Twice the longest bound. A move that has not come by then is for the judge to object to.
const MOVE_PATIENCE: Duration = Duration::from_secs(26);

pub struct Run<'a> {
    pub stage: &'a Stage<'a>,
    pub fleet: &'a Fleet,
    pub apps: &'a [App],
    pub clock: Clock,
    faults: RefCell<Vec<(Fault, promises::Fault)>>,
    acts: RefCell<Vec<promises::Fault>>,
    /// When writes were made that a restore undid.
    undone: RefCell<Range<Millis>>,
    whole: RefCell<Vec<Millis>>,
    settled: RefCell<Vec<Millis>>,
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a Stage<'a>, apps: &'a [App], clock: Clock) -> Self {
        let (faults, acts, undone, whole, settled) = Default::default();
        Self { stage, fleet: stage.fleet, apps, clock, faults, acts, undone, whole, settled }
    }

    /// Causes a fault, and returns once it has been seen in force.
    pub async fn strike(&self, fault: &Fault) -> Result<()> {
        let effect = fault.effect(self.fleet, self.stage.leader().await);
        progress(format!("  {fault}"));
        let noted = promises::Fault {
            name: fault.to_string(),
            effect,
            began: self.clock.now(),
            proof: None,
            ended: None,
        };
        self.faults.borrow_mut().push((fault.clone(), noted));
        self.stage.begin(fault, self.apps).await?;

        let asked = self.clock.now();
        let what = format!("the fault \"{fault}\" to take hold");
        let saw =
            wait::until(&what, PROOF_PATIENCE, async || fault.proof(self.fleet, self.apps).await).await?;
        self.note(fault, |noted| noted.proof = Some(Sample { asked, at: self.clock.now(), saw }));
        Ok(())
    }

    /// Records a step of an operator's procedure, once for each effect. The step returns what showed that it was done.
    pub async fn act(
        &self,
        name: &str,
        effects: Vec<Effect>,
        step: impl Future<Output = Result<String>>,
    ) -> Result<()> {
        progress(format!("  {name}"));
        let Sample { asked: began, at, saw } = self.clock.sample(step).await;
        let proof = saw.as_ref().ok().map(|saw| Sample { asked: began, at, saw: saw.clone() });
        let noted = |effect| promises::Fault {
            name: name.to_owned(),
            effect,
            began,
            proof: proof.clone(),
            ended: Some(at),
        };
        self.acts.borrow_mut().extend(effects.into_iter().map(noted));
        saw.map(drop).with_context(|| name.to_owned())
    }

    pub fn undo_writes_since(&self, backup: Millis) {
        self.undone.replace(backup..self.clock.now());
    }

    pub async fn strike_all(&self, faults: &[Fault]) -> Result<()> {
        join_all(faults.iter().map(|fault| self.strike(fault))).await.into_iter().collect()
    }

    /// Ends a fault, having seen that it lasted.
    pub async fn heal(&self, fault: &Fault) -> Result<()> {
        let what = format!("a sign that the fault \"{fault}\" had lasted");
        let lasted =
            wait::until(&what, PROOF_PATIENCE / 3, async || fault.proof(self.fleet, self.apps).await).await;
        self.note(fault, |noted| {
            noted.ended = Some(self.clock.now());
            noted.proof = noted.proof.take().filter(|_| lasted.is_ok());
        });
        if let Err(error) = lasted {
            progress(format!("  {error:#}"));
        }
        self.stage.end(fault, self.apps).await
    }

    /// Ends every fault, and waits until all hubs and agents are in touch.
    pub async fn make_whole(&self) -> Result<()> {
        let faults = self.stage.in_force();
        join_all(faults.iter().map(|fault| self.heal(fault))).await.into_iter().collect::<Result<()>>()?;
        self.fleet.wait_whole().await?;
        // A hub that has restarted says that it is in touch a moment before it stops answering SERVFAIL.
        let hostname = &self.fleet.web().hostname();
        wait::until("every name server to answer", PROOF_PATIENCE / 3, async || {
            try_join_all(self.fleet.regions().iter().map(|hub| resolve(hub.dns, hostname))).await
        })
        .await?;
        self.whole.borrow_mut().push(self.clock.now());
        Ok(())
    }

    pub async fn settle(&self) -> Result<()> {
        self.make_whole().await?;
        try_join_all(self.apps.iter().map(|app| self.stage.settle(app))).await?;
        self.settled.borrow_mut().push(self.clock.now());
        Ok(())
    }

    /// Where the first app went, once some hub points away from `from` for every app.
    pub async fn moved(&self, from: &Region) -> Option<&'a Region> {
        let fleet = self.fleet;
        let moves = self.apps.iter().map(async |app| {
            let hostname = &app.web.hostname();
            wait::until("a move", MOVE_PATIENCE, async || {
                let answers = fleet.regions().iter().map(|hub| {
                    Box::pin(async move {
                        let to = fleet.region_at(&resolve(hub.dns, hostname).await?)?;
                        ensure!(to != from, "it has not moved");
                        Ok(to)
                    })
                });
                Ok(select_ok(answers).await?.0)
            })
            .await
        });
        try_join_all(moves).await.ok()?.first().copied()
    }

    pub fn add_to(&self, history: &mut History) {
        history.faults = self.faults.borrow().iter().map(|(_, noted)| noted.clone()).collect();
        history.faults.extend(self.acts.borrow().iter().cloned());
        history.faults.sort_by_key(|fault| fault.began);
        history.writes.retain(|write| !self.undone.borrow().contains(&write.at));
        history.whole = self.whole.borrow().clone();
        history.settled = self.settled.borrow().clone();
    }

    fn note(&self, fault: &Fault, edit: impl FnOnce(&mut promises::Fault)) {
        if let Some((_, noted)) = self.faults.borrow_mut().iter_mut().rfind(|(other, _)| other == fault) {
            edit(noted);
        }
    }
}
