//! Three replicas on one thread, with a clock and a network that the test moves by hand.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use outrigger_consensus::{
    Answer, Compaction, Config, Disk, Effects, Incoming, Lane, Outgoing, RaftNode, Status,
};

use crate::support::{List, Memory, View};

pub const IDS: [u64; 3] = [1, 2, 3];

pub struct Member {
    pub replica: RaftNode<List, usize>,
    pub disk: Memory,
    pub view: View,
    pub compaction: Option<Compaction>,
}

pub struct Sent {
    pub from: u64,
    pub message: Outgoing,
    /// How often the sender had synced by then.
    pub syncs: usize,
}

#[derive(Default)]
pub struct Group {
    pub members: BTreeMap<u64, Member>,
    pub cut_off: BTreeSet<u64>,
    /// From one member to another.
    pub cut_links: BTreeSet<(u64, u64)>,
    /// The members whose compactions do not finish. Those of the others finish at once.
    pub slow_to_compact: BTreeSet<u64>,
    pub in_flight: VecDeque<Sent>,
    pub answers: BTreeMap<usize, Answer<usize>>,
    pub failures: BTreeMap<u64, String>,
    pub snapshots_sent: Vec<usize>,
    /// The command of each ticket.
    pub proposed: Vec<Vec<u8>>,
    config: Config,
    seed: u64,
}

struct Outlet<'a> {
    from: u64,
    disk: &'a Memory,
    view: &'a View,
    in_flight: &'a mut VecDeque<Sent>,
    answers: &'a mut BTreeMap<usize, Answer<usize>>,
}

impl Effects<usize, usize> for Outlet<'_> {
    fn send(&mut self, message: Outgoing) -> bool {
        self.in_flight.push_back(Sent { from: self.from, message, syncs: self.disk.syncs() });
        true
    }

    fn answer(&mut self, ticket: usize, answer: Answer<usize>) {
        if let Ok((_, count)) = answer {
            assert!(self.view.latest().len() >= count, "answered before publishing");
        }
        assert!(self.answers.insert(ticket, answer).is_none(), "answered twice");
    }

    fn show(&mut self, _: Status) {}
}

impl Group {
    pub fn new(seed: u64, config: Config) -> Self {
        let mut group = Self { config, seed, ..Self::default() };
        for id in IDS {
            let memory = Memory::default();
            Disk::with_backend(memory.clone(), "hub", id).unwrap().bootstrap(&IDS, &[]).unwrap();
            group.start(id, memory);
        }
        group
    }

    pub fn start(&mut self, id: u64, memory: Memory) {
        let disk = Disk::with_backend(memory.clone(), "hub", id).unwrap();
        let list = List::default();
        let view = list.view.clone();
        let replica = RaftNode::new(disk, self.config.clone(), list, self.seed * 10 + id).unwrap();
        self.members.insert(id, Member { replica, disk: memory, view, compaction: None });
        self.process(id, vec![]);
    }

    pub fn crash_and_restart(&mut self, id: u64) {
        self.start(id, self.members[&id].disk.copy());
    }

    pub fn replica(&mut self, id: u64) -> &mut RaftNode<List, usize> {
        &mut self.members.get_mut(&id).unwrap().replica
    }

    pub fn shown(&self, id: u64) -> Vec<Bytes> {
        self.members[&id].view.latest()
    }

    /// Proposes one batch, and returns its first ticket.
    pub fn propose(&mut self, id: u64, commands: &[impl AsRef<[u8]>]) -> usize {
        let first = self.proposed.len();
        self.proposed.extend(commands.iter().map(|command| command.as_ref().to_vec()));
        self.process(id, self.proposed[first..].iter().cloned().zip(first..).collect());
        first
    }

    pub fn commit(&mut self, leader: u64, command: impl AsRef<[u8]>) {
        let ticket = self.propose(leader, &[command]);
        self.settle();
        self.answers[&ticket].unwrap();
    }

    pub fn process(&mut self, id: u64, commands: Vec<(Vec<u8>, usize)>) {
        let Some(Member { replica, disk, view, compaction }) = self.members.get_mut(&id) else { return };
        let mut outlet =
            Outlet { from: id, disk, view, in_flight: &mut self.in_flight, answers: &mut self.answers };
        replica.propose(commands, &mut outlet);
        let is_slow = self.slow_to_compact.contains(&id);
        loop {
            let finished = compaction.take_if(|_| !is_slow).map(Compaction::run);
            replica.process(finished, &mut outlet).unwrap();
            let Some(begun) = replica.take_compaction() else { return };
            assert!(compaction.replace(begun).is_none(), "two compactions at once");
        }
    }

    /// Steps the receiver without processing. Returns its id.
    pub fn deliver(&mut self, Sent { from, message: Outgoing { to, lane, bytes }, .. }: Sent) -> u64 {
        let arrives = !self.cut_off.contains(&from)
            && !self.cut_off.contains(&to)
            && !self.cut_links.contains(&(from, to));
        if arrives
            && let Some(member) = self.members.get_mut(&to)
            && let Err(error) = member.replica.step(Incoming::decode(from, to, &bytes).unwrap())
        {
            self.members.remove(&to);
            self.failures.insert(to, error.to_string());
        }
        if lane == Lane::Snapshot {
            self.snapshots_sent.push(bytes.len());
            self.replica(from).report_snapshot(to, arrives);
        }
        to
    }

    /// Delivers messages until there are none. No time passes.
    pub fn settle(&mut self) {
        while let Some(sent) = self.in_flight.pop_front() {
            let receiver = self.deliver(sent);
            self.process(receiver, vec![]);
        }
    }

    pub fn tick(&mut self, id: u64) {
        if self.members.contains_key(&id) {
            self.replica(id).tick();
            self.process(id, vec![]);
        }
    }

    pub fn run(&mut self, ticks: usize) {
        for id in Vec::from_iter(self.members.keys().copied()).repeat(ticks) {
            self.tick(id);
            self.settle();
        }
    }

    /// Runs until a member that is not cut off leads.
    pub fn elect(&mut self) -> u64 {
        for _ in 0..200 {
            let leads = |id: &u64| !self.cut_off.contains(id) && self.members[id].replica.status().leading;
            if let Some(leader) = self.members.keys().copied().find(leads) {
                return leader;
            }
            self.run(1);
        }
        panic!("no leader with seed {}", self.seed);
    }
}

pub fn others(id: u64) -> [u64; 2] {
    [id % 3 + 1, (id + 1) % 3 + 1]
}
