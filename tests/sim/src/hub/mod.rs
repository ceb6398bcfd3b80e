//! One hub process. The decisions are the shipped ones; this stands in for its tasks and their timers.

mod agents;
mod leases;
mod machine;
mod peers;
mod questions;
mod snapshots;

use std::{
    collections::BTreeSet,
    sync::{Arc, mpsc},
    time::Duration,
};

use bytes::Bytes;
use outrigger_consensus::{Answer, Config, Incoming, NodeError, RaftNode, Status};
use outrigger_hub_core::{Freshness, Gatherer, Lead, Liveness, Machine, Progress, RelayedReport};
use outrigger_model::{ClusterName, Fleet, HubChange, HubName, Moment, WallTime, timers::COMMIT_DEADLINE};
use outrigger_planner::WorkIndex;
use outrigger_state::Command;

pub use self::agents::FromAgent;
use self::{
    agents::Connection,
    machine::{Outcome, Outlet, Step, Steps, Ticket},
    peers::{Peer, Write},
    snapshots::SnapshotThread,
};
use crate::{
    clock::Clock,
    counts::Count,
    disk::Storage,
    env::{Env, Input},
    judge,
};

const TICK: Duration = Duration::from_millis(100);
/// The raft thread's pause before it syncs the commit index alone.
const QUIET: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub enum HubInput {
    Tick,
    Quiet,
    /// A round or a dispatch is due before the next tick.
    Wake,
    Raft {
        from: u64,
        to: u64,
        bytes: Bytes,
    },
    SnapshotSent {
        to: u64,
        delivered: bool,
    },
    Relay {
        from: usize,
        call: u64,
        applied: u64,
        heard: Vec<RelayedReport>,
    },
    RelayAnswer {
        from: usize,
        call: u64,
        wanted: BTreeSet<ClusterName>,
    },
    Forward {
        from: usize,
        id: u64,
        command: Bytes,
    },
    Forwarded {
        id: u64,
    },
    Lease {
        cluster: usize,
        request: Vec<u8>,
    },
    Agent {
        cluster: usize,
        stream: u64,
        sequence: u64,
        message: FromAgent,
    },
}

pub struct Hub {
    at: usize,
    node_id: u64,
    clock: Clock,
    raft: RaftNode<Machine<Steps>, Ticket>,
    snapshot_thread: SnapshotThread,
    steps: mpsc::Receiver<Step>,
    answers: Vec<(Ticket, Answer<Outcome>)>,
    status: Status,
    pub fleet: Arc<Fleet>,
    liveness: Liveness,
    freshness: Freshness,
    /// Whether its name server answers from `fleet`, or else SERVFAIL.
    pub is_answering: bool,
    work: Arc<WorkIndex>,
    gatherer: Gatherer,
    /// Set while changes are being gathered.
    dispatches_at: Option<Moment>,
    planner: Planner,
    connections: Vec<Option<Connection>>,
    peers: Vec<Peer>,
    writes: Vec<Write>,
    leases: leases::Leases,
}

#[derive(Default)]
struct Planner {
    lead: Lead,
    round: u64,
    /// When the next [`HubInput::Wake`] comes for it.
    wakes_at: Moment,
    /// The deadline of the proposal that it waits for.
    busy_until: Moment,
}

/// What an empty disk starts from.
pub enum Beginning {
    Founding(Box<Fleet>),
    Seed(Vec<u8>),
}

impl Hub {
    pub fn start(
        at: usize,
        storage: &Storage,
        beginning: Option<Beginning>,
        config: Config,
        env: &mut Env,
    ) -> Result<Self, NodeError> {
        let layout = &env.truth.layout;
        let (hubs, clusters) = (layout.hubs.len(), layout.clusters.len());
        let node_id = env.truth.node_ids[at];
        let mut disk = storage.open(layout.hubs[at].as_str(), node_id)?;
        match beginning {
            Some(Beginning::Founding(first)) => {
                disk.found(
                    &first.node_ids().0,
                    first.epoch.index.max(1),
                    &outrigger_state::encode_fleet(&first),
                    &[],
                )?;
            }
            Some(Beginning::Seed(seed)) => disk.join(&seed, &[])?,
            None => {}
        }
        let (sender, steps) = mpsc::channel();
        let machine = Machine::new(Steps(sender));
        let mut hub = Self {
            at,
            node_id,
            clock: env.new_clock(),
            raft: RaftNode::new(disk, config, machine, env.random.any())?,
            snapshot_thread: SnapshotThread::default(),
            steps,
            answers: Vec::new(),
            status: Status::default(),
            fleet: Arc::default(),
            liveness: Liveness::default(),
            freshness: Freshness::default(),
            is_answering: false,
            work: Arc::default(),
            gatherer: Gatherer::default(),
            dispatches_at: None,
            planner: Planner { lead: Lead::new(env.truth.layout.tuning), ..Planner::default() },
            connections: (0..clusters).map(|_| None).collect(),
            peers: (0..hubs).filter(|peer| *peer != at).map(Peer::new).collect(),
            writes: Vec::new(),
            leases: Default::default(),
        };
        hub.process(env)?;
        let first_tick = env.now + env.random.within(1..100);
        env.deliver(first_tick, Input::Hub(at, HubInput::Tick));
        Ok(hub)
    }

    /// An error ends the process.
    pub fn take(&mut self, input: HubInput, env: &mut Env) -> Result<(), NodeError> {
        let now = self.clock.read(env.now);
        match input {
            HubInput::Tick => self.tick(now, env)?,
            HubInput::Quiet => self.raft.save_commit()?,
            HubInput::Wake => {}
            // It is for the hub that had this address before.
            HubInput::Raft { to, .. } if to != self.node_id => {}
            HubInput::Raft { from, to, bytes } => {
                let message = Incoming::decode(from, to, &bytes);
                self.raft.step(message.expect("a hub refused another's well-meant raft message"))?;
                self.process(env)?;
            }
            HubInput::SnapshotSent { to, delivered } => self.raft.report_snapshot(to, delivered),
            HubInput::Relay { from, call, applied, heard } => {
                self.hear_relay(from, call, applied, heard, env)
            }
            HubInput::RelayAnswer { from, call, wanted } => self.hear_relay_answer(from, call, wanted, env),
            HubInput::Forward { from, id, command } if self.status.leading => {
                self.propose(command.to_vec(), Ticket::Write { hub: from, id }, env)?;
            }
            HubInput::Lease { cluster, request } if self.status.leading => {
                self.ask_for_lease(cluster, &request);
                self.process(env)?;
            }
            HubInput::Forward { .. } | HubInput::Lease { .. } => {}
            HubInput::Forwarded { id } => self.writes.retain(|write| write.id != id),
            HubInput::Agent { cluster, stream, sequence, message } => {
                self.hear_agent(cluster, stream, sequence, message, env);
            }
        }
        if self.dispatches_at.is_some_and(|at| at <= now) {
            self.dispatch(env);
        }
        self.plan(now, env)?;
        let due = self.planner.lead.scheduler.due();
        if now < due && due < now + TICK && std::mem::replace(&mut self.planner.wakes_at, due) != due {
            self.wake_at(due, env);
        }
        Ok(())
    }

    fn wake_at(&self, at: Moment, env: &mut Env) {
        let wait = self.clock.sleep(at.since(self.clock.read(env.now)));
        env.deliver(env.now + wait + 1, Input::Hub(self.at, HubInput::Wake));
    }

    fn dispatch(&mut self, env: &mut Env) {
        let now = self.clock.read(env.now);
        self.dispatches_at =
            self.gatherer.wait_until(&self.work.fleet, &self.fleet, env.truth.layout.tuning, now);
        if let Some(at) = self.dispatches_at {
            return self.wake_at(at, env);
        }
        if self.fleet.epoch.index > self.work.fleet.epoch.index + 1 {
            env.counts.note(Count::GatheredDispatch);
        }
        self.work = Arc::new(self.work.next(&self.fleet));
        self.send_all_work(env);
    }

    pub fn is_current(&mut self, env: &Env) -> bool {
        let Status { applied, caught_up, leading, .. } = self.status;
        self.liveness.is_current(Progress { applied, caught_up, leading }, self.clock.read(env.now))
    }

    pub fn seed_for(&self, learner: u64) -> Option<Vec<u8>> {
        self.raft.seed().for_learner(learner).filter(|_| self.status.leading)
    }

    /// As the admin API checks it.
    pub fn allows(&self, change: &HubChange, env: &Env) -> bool {
        let (own_name, now) = (&env.truth.layout.hubs[self.at], self.clock.read(env.now));
        let is_heard = |name: &HubName| name == own_name || self.liveness.is_reachable(name, now);
        change.name != *own_name && outrigger_planner::check_hub_change(&self.fleet, change, is_heard).is_ok()
    }

    fn tick(&mut self, now: Moment, env: &mut Env) -> Result<(), NodeError> {
        env.deliver(env.now + self.clock.sleep(TICK), Input::Hub(self.at, HubInput::Tick));
        self.liveness.tick(now);
        self.raft.tick();
        self.process(env)?;
        self.serve(env);
        self.send_all_work(env);
        self.call_peers(env);
        Ok(())
    }

    fn plan(&mut self, now: Moment, env: &mut Env) -> Result<(), NodeError> {
        if now < self.planner.lead.scheduler.due().max(self.planner.busy_until) {
            return Ok(());
        }
        let name = &env.truth.layout.hubs[self.at];
        let planner_input = self.status.leading.then(|| self.liveness.planner_input(&self.fleet, name, now));
        let entries =
            self.planner.lead.round(self.status.term, &self.fleet, planner_input, now, WallTime(env.now));
        if self.planner.lead.planner.left_over > 0 {
            env.counts.note(Count::PartialRound);
        }
        for change in entries {
            self.planner.round += 1;
            self.planner.busy_until = now + COMMIT_DEADLINE;
            // True time, so that the judge knows when it was decided.
            let command =
                Command { time: WallTime(env.now), actor: "planner".into(), request_id: None, change };
            let ticket = Ticket::Planner { round: self.planner.round };
            self.propose(outrigger_state::encode_command(&command), ticket, env)?;
        }
        Ok(())
    }

    fn propose(&mut self, command: Vec<u8>, ticket: Ticket, env: &mut Env) -> Result<(), NodeError> {
        self.raft.propose(
            [(command, ticket)],
            &mut Outlet { node_id: self.node_id, env, answers: &mut self.answers },
        );
        self.process(env)
    }

    fn process(&mut self, env: &mut Env) -> Result<(), NodeError> {
        let finished = self.snapshot_thread.take_finished(env);
        let mut outlet = Outlet { node_id: self.node_id, env, answers: &mut self.answers };
        // What happened before a failed write has happened all the same.
        let outcome = self.raft.process(finished, &mut outlet);
        if let Some(compaction) = self.raft.take_compaction() {
            self.snapshot_thread.start(compaction, env);
        }
        let status = self.raft.status();
        if status != self.status {
            let is_elected = status.leading && (!self.status.leading || status.term != self.status.term);
            self.status = status;
            self.planner.lead.scheduler.trigger();
            self.take_steps(env);
            if is_elected {
                judge::elected(env, self.at, &self.status);
            }
        }
        self.grant_leases(env);
        for (ticket, answer) in std::mem::take(&mut self.answers) {
            match (ticket, answer) {
                (Ticket::Planner { round }, _) if round == self.planner.round => {
                    self.planner.busy_until = Moment::default();
                    self.planner.lead.scheduler.after_commit(self.clock.read(env.now));
                }
                (Ticket::Write { hub, id }, Ok((index, _))) => self.acknowledge(hub, id, index, env),
                _ => {}
            }
        }
        outcome
    }

    fn take_steps(&mut self, env: &mut Env) {
        while let Ok(step) = self.steps.try_recv() {
            match step {
                Step::Applied { index, term, command } => judge::applied(env, self.at, index, term, command),
                Step::Published(fleet) => {
                    judge::published(env, self.at, &fleet);
                    self.fleet = fleet;
                    self.serve(env);
                    if self.dispatches_at.is_none() {
                        self.dispatch(env);
                    }
                }
            }
        }
        if self.raft.has_unsaved_commit() {
            env.deliver(env.now + self.clock.sleep(QUIET), Input::Hub(self.at, HubInput::Quiet));
        }
    }

    fn serve(&mut self, env: &mut Env) {
        let now = self.clock.read(env.now);
        let (newest, is_current) = (self.liveness.newest_within_reach(now), self.is_current(env));
        self.is_answering = self.freshness.epoch_to_serve(&self.fleet, newest, is_current, now).is_some();
        if self.fleet.recovery.is_some() && !self.is_answering || env.truth.retiring == Some(self.at) {
            return judge::stopped_serving(env, self.at);
        }
        judge::serving(env, self.at, self.clock.started, self.is_answering.then_some(&self.fleet));
    }
}
