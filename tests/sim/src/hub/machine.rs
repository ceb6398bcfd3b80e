//! Connects the real raft node to the judge, and to the simulated network.

use std::sync::{Arc, mpsc::Sender};

use outrigger_consensus::{Answer, Effects, Lane, Outgoing, Status};
use outrigger_hub_core::Observer;
use outrigger_model::{Event, Fleet};
use outrigger_state::Rejection;

use super::HubInput;
use crate::{
    clock::SECOND,
    counts::Count,
    env::{Env, Input},
    layout::{Node, hub_of},
};

pub type Outcome = Result<(), Rejection>;

pub enum Step {
    Applied { index: u64, term: u64, command: Vec<u8> },
    Published(Arc<Fleet>),
}

pub struct Steps(pub Sender<Step>);

impl Observer for Steps {
    fn applied(&mut self, index: u64, term: u64, command: &[u8], _: impl Iterator<Item = Arc<Event>>) {
        drop(self.0.send(Step::Applied { index, term, command: command.to_vec() }));
    }

    fn published(&mut self, fleet: Arc<Fleet>) {
        drop(self.0.send(Step::Published(fleet)));
    }
}

/// Who waits for a proposal.
pub enum Ticket {
    Planner { round: u64 },
    Write { hub: usize, id: u64 },
}

pub struct Outlet<'a> {
    pub node_id: u64,
    pub env: &'a mut Env,
    pub answers: &'a mut Vec<(Ticket, Answer<Outcome>)>,
}

impl Effects<Ticket, Outcome> for Outlet<'_> {
    fn send(&mut self, Outgoing { to, lane, bytes }: Outgoing) -> bool {
        let (env, from, peer) = (&mut *self.env, hub_of(self.node_id), hub_of(to));
        if !env.truth.process(Node::Hub(peer)).is_alive {
            return false;
        }
        let arrival = env.send_datagram(
            Node::Hub(from),
            Input::Hub(peer, HubInput::Raft { from: self.node_id, to, bytes }),
        );
        if lane == Lane::Snapshot {
            env.counts.note(Count::Snapshot);
            let report = HubInput::SnapshotSent { to, delivered: arrival.is_some() };
            env.deliver(arrival.unwrap_or(env.now + 2 * SECOND), Input::Hub(from, report));
        }
        true
    }

    fn answer(&mut self, ticket: Ticket, answer: Answer<Outcome>) {
        self.answers.push((ticket, answer));
    }

    fn show(&mut self, _: Status) {}
}
