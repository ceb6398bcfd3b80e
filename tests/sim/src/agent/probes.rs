//! An agent's probes of front doors, across the simulated network.

use outrigger_agent_core::{Finding, Probing, Sample, update_report};
use outrigger_model::session::ProbeResult;
use outrigger_model::{Moment, ProbeTiming};

use super::{Agent, AgentInput};
use crate::{
    clock::Clock,
    env::{Env, Input},
    layout::Node,
};

pub struct Probe {
    /// New for each fresh start, which drops the samples in flight.
    id: u64,
    cluster: usize,
    app: usize,
    pub timing: ProbeTiming,
    eager: bool,
    probing: Probing,
    in_flight: usize,
}

impl Probe {
    pub fn new(
        cluster: usize,
        app: usize,
        timing: ProbeTiming,
        eager: bool,
        now: Moment,
        env: &mut Env,
    ) -> Self {
        let probing = Probing::new(timing, eager, now);
        Self { id: env.random.any(), cluster, app, timing, eager, probing, in_flight: 0 }
    }

    pub fn start_afresh(&mut self, now: Moment, env: &mut Env) {
        *self = Self::new(self.cluster, self.app, self.timing, self.eager, now, env);
    }

    pub fn result(&self) -> Option<&ProbeResult> {
        self.probing.result()
    }

    pub fn take_turn(&mut self, agent: usize, clock: Clock, now: Moment, env: &mut Env) {
        if now < self.probing.due(now) || !self.probing.take_turn(self.in_flight, now) {
            return;
        }
        self.in_flight += 1;
        let (here, door, timeout) =
            (Node::Agent(agent), Node::Door(self.cluster), clock.sleep(self.timing.timeout));
        let mut leg = |from, to| env.truth.network.link(from, to).packet(&mut env.random, &mut env.counts);
        // A cluster's way to its own door does not cross the network.
        let round_trip = match agent == self.cluster {
            true => Some(1),
            false => leg(here, door).and_then(|out| Some(out + leg(door, here)?)),
        };
        let cluster = &env.truth.clusters[self.cluster];
        let hangs = cluster.is_halted || cluster.is_door_closed;
        let (taken, outcome) = match round_trip.filter(|taken| *taken < timeout && !hangs) {
            Some(taken) if cluster.sites[self.app].serving.is_on => (taken, Ok(())),
            Some(taken) => (taken, Err("refused")),
            None => (timeout, Err("timed out")),
        };
        let done =
            AgentInput::Probed { probe: self.id, started: now, eager: self.probing.is_eager(now), outcome };
        env.deliver(env.now + taken, Input::Agent(agent, done));
    }

    fn record(&mut self, sample: Sample) {
        self.in_flight -= 1;
        self.probing.record(sample);
    }
}

impl Agent {
    pub(super) fn record(&mut self, id: u64, sample: Sample) {
        if let Some((key, probe)) = self.targets.iter_mut().find(|(_, probe)| probe.id == id) {
            probe.record(sample);
            update_report(&mut self.report, Finding::Probe(key, probe.result().cloned()));
        } else if let Some(probe) =
            self.sites.iter_mut().filter_map(|site| site.probe.as_mut()).find(|probe| probe.id == id)
        {
            probe.record(sample);
        }
    }

    pub(super) fn follow_targets(&mut self, now: Moment, env: &mut Env) {
        let mut unwanted = std::mem::take(&mut self.targets);
        for target in self.work.iter().flat_map(|work| &work.probes) {
            let key = target.key();
            let running = unwanted.iter().position(|(known, _)| *known == key);
            let mut running = running.map(|at| unwanted.swap_remove(at).1);
            running.take_if(|probe| {
                probe.eager = target.eager;
                probe.timing != target.timing || !probe.probing.set_eager(target.eager, now)
            });
            let (cluster, app) =
                (env.truth.layout.cluster(&target.cluster), env.truth.layout.app(&target.app));
            let probe =
                running.unwrap_or_else(|| Probe::new(cluster, app, target.timing, target.eager, now, env));
            update_report(&mut self.report, Finding::Probe(&key, probe.result().cloned()));
            self.targets.push((key, probe));
        }
        for (key, _) in unwanted {
            update_report(&mut self.report, Finding::Probe(&key, None));
        }
    }
}
