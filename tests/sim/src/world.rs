//! One run: a fleet starts, suffers, is healed, and must settle.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind},
};

use outrigger_consensus::{Config, MemoryDisk, NodeError};
use outrigger_hub_core::Tuning;
use outrigger_model::Fleet;

use crate::{
    admin::{Admin, Loss},
    agent::Agent,
    clock::{SECOND, Time},
    counts::{Count, Counts},
    cron, data,
    disk::{Storage, Volume},
    env::{Env, Event, Input},
    episode::Episode,
    faults::Faults,
    hub::{Beginning, Hub},
    judge::{self, Violation},
    layout::{Node, SLOTS},
    operator::Operator,
    writer,
};

/// When every random fault ends. With the calm that must follow, a run lasts six minutes or more.
const FAULTS_END: Time = 330 * SECOND;
/// The same where an [`Episode`] follows, which takes about as long as the difference.
const FAULTS_END_BEFORE_EPISODE: Time = 220 * SECOND;
const INSPECTION: Time = 250;
/// What waits for a paused process. Beyond this the oldest and the newest are kept, and its own timers.
const MAX_BACKLOG: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub violation: Option<Violation>,
    pub simulated_ms: u64,
    pub counts: Counts,
    /// Of the time and the receiver of every input, and the last state. Two runs of a seed give the same.
    pub digest: u64,
    pub story: Vec<String>,
}

pub fn run(seed: u64, tells_story: bool) -> Outcome {
    let mut world = World::new(Env::new(seed, tells_story));
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| world.run())) {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
        judge::fail(&mut world.env, "no-panic", cause.to_owned());
    }
    let World { env, mut digest, .. } = world;
    outrigger_state::encode_fleet(env.judge.fleet()).hash(&mut digest);
    Outcome {
        violation: env.judge.violation,
        simulated_ms: env.now,
        counts: env.counts,
        digest: digest.finish(),
        story: env.story.unwrap_or_default(),
    }
}

/// Of a hub's disk.
#[derive(Clone)]
enum Contents {
    Log,
    ToFound(Box<Fleet>),
    ToBeAdded,
}

struct World {
    env: Env,
    faults: Faults,
    faults_end: Time,
    /// Until it is over.
    episode: Option<Episode>,
    /// When the last fault of any kind ends. It moves on for as long as an episode lasts.
    healed: Time,
    operator: Operator,
    admin: Admin,
    config: Config,
    hubs: Vec<Option<Hub>>,
    storage: Vec<Storage>,
    contents: Vec<Contents>,
    /// For a hub that its disk stopped.
    restart_at: Vec<Time>,
    agents: Vec<Option<Agent>>,
    backlogs: [Vec<Input>; SLOTS],
    digest: DefaultHasher,
}

impl World {
    fn new(mut env: Env) -> Self {
        let (hubs, clusters) = (env.truth.layout.hubs.len(), env.truth.layout.clusters.len());
        env.counts.note(if hubs == 3 { Count::ThreeHubs } else { Count::FiveHubs });
        let tuning = env.truth.layout.tuning;
        env.counts.note(if tuning == Tuning::DEFAULT { Count::DefaultBatch } else { Count::SmallBatch });
        let fleet = format!("hubs {:?}, clusters {:?}", env.truth.layout.hubs, env.truth.layout.clusters);
        env.tell(format_args!("{fleet}, each numbered from 0; {tuning:?}"));
        let has_bad_disks = env.random.percent(20);
        let storage = |_| match has_bad_disks {
            true => Storage::Redb(Volume::default()),
            false => Storage::Memory(MemoryDisk::default()),
        };
        let has_episode = env.random.percent(60);
        let faults_end = if has_episode { FAULTS_END_BEFORE_EPISODE } else { FAULTS_END };
        Self {
            faults_end,
            episode: has_episode.then_some(Episode::Preparing { since: faults_end }),
            healed: faults_end,
            faults: Faults::new(&mut env.random, has_bad_disks, faults_end),
            operator: Operator::new(&mut env, faults_end),
            admin: Admin::new(&mut env.random, faults_end),
            contents: vec![Contents::ToFound(Box::new(env.truth.layout.founding())); hubs],
            config: Config { snapshot_every: env.random.pick(&[16, 64, 4096]), ..Config::default() },
            hubs: (0..hubs).map(|_| None).collect(),
            storage: (0..hubs).map(storage).collect(),
            restart_at: vec![0; hubs],
            agents: (0..clusters).map(|_| None).collect(),
            backlogs: Default::default(),
            digest: DefaultHasher::new(),
            env,
        }
    }

    fn run(&mut self) {
        self.update_conditions();
        let first_fault = self.env.random.within(1..30 * SECOND);
        self.env.schedule(first_fault, Event::NextFault);
        self.env.schedule(SECOND, Event::Operate);
        // A flood takes as long to simulate as several whole runs.
        if self.env.truth.layout.apps.len() > 1 && first_fault.is_multiple_of(3) {
            self.env.schedule(SECOND, Event::Flood);
        }
        self.env.schedule(INSPECTION, Event::Inspect);
        if self.admin.has_plans() {
            self.env.schedule(SECOND, Event::AdminChange);
        }
        if self.env.truth.layout.has_writer {
            self.env.schedule(SECOND, Event::Guards);
        }
        if self.env.truth.layout.has_data(writer::APP) {
            self.env.schedule(SECOND, Event::Client);
        }
        if let Some(app) = self.env.truth.layout.cron_app {
            self.env.schedule(SECOND, Event::CronControllers(app));
        }
        while let Some(event) = self.env.advance().filter(|_| self.env.judge.violation.is_none()) {
            let env = &mut self.env;
            match event {
                Event::Input(run, input) if env.truth.process(input.receiver()).run == run => {
                    self.hand_over(input)
                }
                Event::Input(..) => {}
                Event::NextFault => self.faults.plan_next(env),
                Event::Conditions => self.update_conditions(),
                // Nobody attends to the fleet during an episode.
                Event::Operate if self.episode.is_some() && env.now >= self.faults_end => {
                    env.schedule(env.now + SECOND, Event::Operate);
                }
                Event::Operate => self.operator.operate(&mut self.hubs, env),
                Event::Flood => self.operator.flood(&mut self.hubs, env),
                Event::AdminChange => self.keep_up(),
                Event::PodsDue(cluster) => env.truth.clusters[cluster].refresh(env.now),
                Event::Guards => writer::tick(env),
                Event::Client => data::tick(env, env.now < self.faults_end),
                Event::CronControllers(app) => cron::tick(env, app),
                Event::Grant(cluster, grant) => writer::hear_grant(cluster, &grant, env),
                Event::Inspect => {
                    judge::time_recoveries(env);
                    if let Some(episode) = self.episode.filter(|_| env.now >= self.faults_end) {
                        self.episode =
                            episode.advance(&mut self.faults, &mut self.operator, &mut self.hubs, env);
                        self.healed = env.now;
                    } else if env.now >= self.healed && judge::has_settled(env, &self.hubs, self.healed) {
                        return;
                    }
                    env.schedule(env.now + INSPECTION, Event::Inspect);
                }
            }
        }
    }

    fn keep_up(&mut self) {
        match self.admin.next_loss(&self.hubs, &mut self.env) {
            Some(Loss::Disk(at)) => self.wipe(at, Contents::ToBeAdded),
            Some(Loss::All(restored)) => {
                (0..self.hubs.len()).for_each(|at| self.wipe(at, Contents::ToFound(restored.clone())));
                judge::restored(&mut self.env, *restored);
                self.update_conditions();
            }
            None => {}
        }
        if (0..self.hubs.len())
            .any(|at| matches!(self.contents[at], Contents::ToBeAdded) && self.seed_for(at).is_some())
        {
            self.update_conditions();
        }
        self.operator.keep_up(&mut self.hubs, &mut self.env);
        self.env.schedule(self.env.now + SECOND, Event::AdminChange);
    }

    fn wipe(&mut self, at: usize, contents: Contents) {
        self.kill(Node::Hub(at));
        self.env.truth.disturb(self.env.now);
        (self.storage[at], self.contents[at]) = (Storage::Memory(MemoryDisk::default()), contents);
    }

    /// From a leader that can reach it.
    fn seed_for(&self, learner: usize) -> Option<Vec<u8>> {
        let truth = &self.env.truth;
        let mut hubs = self.hubs.iter().enumerate().filter(|(at, _)| {
            truth.is_present(Node::Hub(*at))
                && truth.network.was_clean(Node::Hub(*at), Node::Hub(learner), self.env.now)
        });
        hubs.find_map(|(_, hub)| hub.as_ref()?.seed_for(truth.node_ids[learner]))
    }

    fn hand_over(&mut self, input: Input) {
        let (node, env) = (input.receiver(), &mut self.env);
        let process = env.truth.process(node);
        if process.is_alive && process.stopped.is_on {
            let backlog = &mut self.backlogs[node.slot()];
            if backlog.len() >= MAX_BACKLOG {
                let middle = MAX_BACKLOG / 2..MAX_BACKLOG * 3 / 4;
                backlog.extract_if(middle, |input| !input.is_timer()).for_each(drop);
            }
            return backlog.push(input);
        }
        self.digest.write_u64(env.now << 8 | node.slot() as u64);
        match input {
            Input::Hub(at, input) => {
                if let Some(Err(error)) = self.hubs[at].as_mut().map(|hub| hub.take(input, env)) {
                    self.hub_failed(at, &error);
                }
            }
            Input::Agent(at, input) => {
                if let Some(agent) = &mut self.agents[at] {
                    agent.take(input, env);
                }
            }
        }
    }

    fn update_conditions(&mut self) {
        self.faults.update(&mut self.env);
        for (hub, volume) in
            self.storage.iter().enumerate().filter_map(|(hub, storage)| Some((hub, storage.volume()?)))
        {
            volume.set_fault(self.faults.of_disk(hub));
        }
        for node in self.env.truth.layout.nodes().filter(|node| !matches!(node, Node::Door(_))) {
            let truth = &self.env.truth;
            let (is_killed, is_paused) =
                (self.faults.kills(node, &truth.layout), self.faults.pauses(node, &truth.layout));
            match truth.process(node).is_alive {
                true if is_killed => self.kill(node),
                false if !is_killed && !is_paused => self.start(node),
                _ => {}
            }
            let process = self.env.truth.process_mut(node);
            process.stopped.set(is_paused || !process.is_alive, self.env.now);
            if !is_paused {
                std::mem::take(&mut self.backlogs[node.slot()])
                    .into_iter()
                    .for_each(|input| self.hand_over(input));
            }
        }
        judge::time_recoveries(&mut self.env);
    }

    fn start(&mut self, node: Node) {
        let beginning = match node {
            Node::Hub(at) => match &self.contents[at] {
                Contents::Log => None,
                Contents::ToFound(first) => Some(Beginning::Founding(first.clone())),
                Contents::ToBeAdded if let Some(seed) = self.seed_for(at) => Some(Beginning::Seed(seed)),
                Contents::ToBeAdded => return,
            },
            Node::Agent(_) | Node::Door(_) => None,
        };
        let env = &mut self.env;
        let can_start = match node {
            Node::Hub(at) => env.now >= self.restart_at[at],
            // An agent reads its credentials from the API server.
            Node::Agent(at) | Node::Door(at) => !env.truth.clusters[at].api_down.is_on,
        };
        if !can_start {
            return;
        }
        let process = env.truth.process_mut(node);
        (process.run, process.is_alive) = (process.run + 1, true);
        match node {
            Node::Hub(at) => match Hub::start(at, &self.storage[at], beginning, self.config.clone(), env) {
                Ok(hub) => (self.hubs[at], self.contents[at]) = (Some(hub), Contents::Log),
                Err(error) => self.hub_failed(at, &error),
            },
            Node::Agent(at) | Node::Door(at) => self.agents[at] = Some(Agent::start(at, env)),
        }
    }

    fn kill(&mut self, node: Node) {
        let env = &mut self.env;
        let process = env.truth.process_mut(node);
        process.is_alive = false;
        process.stopped.set(true, env.now);
        self.backlogs[node.slot()].clear();
        match node {
            Node::Hub(at) => {
                if let Some(volume) = self.storage[at].volume() {
                    volume.crash(&mut env.random, &mut env.counts);
                }
                self.hubs[at] = None;
                judge::stopped_serving(env, at);
            }
            Node::Agent(at) | Node::Door(at) => self.agents[at] = None,
        }
    }

    /// A hub exits on an error, and is restarted. Only its disk's failure is a good reason.
    fn hub_failed(&mut self, at: usize, error: &NodeError) {
        let env = &mut self.env;
        let stop = format!("hub {} stopped: {error}", env.truth.layout.hubs[at]);
        if !matches!(error, NodeError::Disk(_)) || !self.storage[at].volume().is_some_and(Volume::has_struck)
        {
            return judge::fail(env, "durable", stop);
        }
        env.tell(format_args!("{stop}"));
        self.restart_at[at] = env.now + env.random.within(SECOND..10 * SECOND);
        env.schedule(self.restart_at[at], Event::Conditions);
        self.kill(Node::Hub(at));
    }
}
