//! One agent process. Its sessions, epoch gate, probe schedule and report are the shipped ones. Applying objects
//! and reading a site's health from Kubernetes are modelled, in `sites`.

mod preflights;
mod probes;
mod sites;
mod streams;
mod view;

use std::{sync::Arc, time::Duration};

use outrigger_agent_core::{Finding, Gate, HubPool, Offer, Pulse, first_report, update_report};
use outrigger_model::session::{HubMessage, ProbeKey, Report, Work};
use outrigger_model::{Fleet, Moment};

use self::{preflights::Check, probes::Probe, sites::Site, streams::Stream};
use crate::{
    clock::Clock,
    env::{Env, Input},
    judge,
};

const TICK: Duration = Duration::from_millis(100);
/// How long the API server is away before the agent's pings have failed often enough to say so.
const API_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub enum AgentInput {
    Tick,
    /// A report or a heartbeat is due before the next tick.
    Send,
    Hub {
        hub: usize,
        stream: u64,
        sequence: u64,
        message: HubMessage,
        fleet: Arc<Fleet>,
    },
    Probed {
        probe: u64,
        started: Moment,
        eager: bool,
        outcome: Result<(), &'static str>,
    },
}

pub struct Agent {
    at: usize,
    clock: Clock,
    gate: Gate,
    work: Option<Arc<Work>>,
    /// The work that `sites` comes from.
    obeyed: Option<Arc<Work>>,
    report: Report,
    pulse: Pulse,
    api_answered_at: Moment,
    streams: Vec<Stream>,
    pool: HubPool,
    /// When the next [`AgentInput::Send`] comes.
    sends_at: Moment,
    targets: Vec<(ProbeKey, Probe)>,
    sites: Vec<Site>,
    checks: Vec<Check>,
    must_report_sites: bool,
    /// What the reported capacity comes from: each app's pods, and then the room for more.
    counted: Vec<u32>,
}

impl Agent {
    pub fn start(at: usize, env: &mut Env) -> Self {
        let first_tick = env.now + env.random.within(1..100);
        env.deliver(first_tick, Input::Agent(at, AgentInput::Tick));
        // Each agent prefers another hub.
        let mut hubs = Vec::from_iter(env.truth.layout.hubs.iter().map(ToString::to_string));
        hubs.rotate_left(env.random.index(env.truth.layout.hubs.len()));
        let mut pool = HubPool::default();
        pool.set_hubs(hubs);
        let mut agent = Self {
            at,
            clock: env.new_clock(),
            gate: Gate { floor: env.truth.clusters[at].stored_epoch },
            work: None,
            obeyed: None,
            report: first_report(env.random.any()),
            pulse: Pulse::default(),
            api_answered_at: Moment::default(),
            streams: env.truth.layout.hubs.iter().map(|_| Stream::default()).collect(),
            pool,
            sends_at: Moment::default(),
            targets: Vec::new(),
            sites: Vec::new(),
            checks: Vec::new(),
            must_report_sites: false,
            counted: Vec::new(),
        };
        agent.count_room(env);
        agent
    }

    pub fn take(&mut self, input: AgentInput, env: &mut Env) {
        let now = self.clock.read(env.now);
        if self.pulse.beat(now).is_some() {
            update_report(&mut self.report, Finding::Stall);

            self.targets.iter_mut().for_each(|(_, probe)| probe.start_afresh(now, env));
            self.sites.iter_mut().for_each(Site::forget_what_was_seen);
        }
        match input {
            AgentInput::Tick => self.tick(now, env),
            AgentInput::Send => self.sends_at = Moment::default(),
            AgentInput::Hub { hub, stream, sequence, message, fleet } => {
                if self.is_next(hub, stream, sequence) {
                    self.hear_hub(hub, message, &fleet, now, env);
                }
            }
            AgentInput::Probed { probe, started, eager, outcome } => {
                let outcome = outcome.map_err(str::to_owned);
                self.record(probe, outrigger_agent_core::Sample { started, finished: now, eager, outcome });
            }
        }
        self.send_reports(now, env);
    }

    fn tick(&mut self, now: Moment, env: &mut Env) {
        env.deliver(env.now + self.clock.sleep(TICK), Input::Agent(self.at, AgentInput::Tick));
        if !env.truth.clusters[self.at].api_down.is_on {
            self.api_answered_at = now;
            self.carry_out(env);
            self.run_preflights(env);
        }
        update_report(&mut self.report, Finding::ApiReachable(now < self.api_answered_at + API_PATIENCE));
        self.observe(now, env);
        for (_, probe) in &mut self.targets {
            probe.take_turn(self.at, self.clock, now, env);
        }
        self.keep_connections(now, env);
    }

    fn offer(&mut self, work: Work, now: Moment, env: &mut Env) {
        let (before, offered) = (self.work.as_ref().map(|work| work.epoch), work.epoch);
        if self.gate.offer(&mut self.work, work) == Offer::Taken {
            judge::took_work(env, self.at, before, offered);
            self.follow_targets(now, env);
            self.report_regions();
        }
    }
}
