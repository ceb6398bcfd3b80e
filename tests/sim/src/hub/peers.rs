//! A hub's calls to the others, beside raft: relays, and writes that it forwards to the leader.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use outrigger_hub_core::{Relay, RelayedReport};
use outrigger_model::{
    ClusterName, Moment,
    timers::{COMMIT_DEADLINE, SILENCE},
};
use outrigger_state::Command;

use super::{Hub, HubInput};
use crate::{
    env::{Env, Input},
    judge,
    layout::{Node, hub_of},
};

/// Short enough that a slow write is repeated while it is still on its way.
const RETRY: Duration = Duration::from_millis(700);

pub struct Peer {
    at: usize,
    relay: Relay,
    /// The call that is out, if one is.
    call: Option<u64>,
    /// When that times out, or the next is made.
    due: Moment,
}

impl Peer {
    pub fn new(at: usize) -> Self {
        Self { at, relay: Relay::default(), call: None, due: Moment::default() }
    }
}

pub struct Write {
    pub id: u64,
    command: Bytes,
    due: Moment,
    deadline: Moment,
}

impl Hub {
    /// Tries until the write is acknowledged or its deadline passes.
    pub fn commit(&mut self, command: &Command, env: &mut Env) {
        let (now, command) = (self.clock.read(env.now), outrigger_state::encode_command(command).into());
        self.writes.push(Write { id: env.random.any(), command, due: now, deadline: now + COMMIT_DEADLINE });
        self.call_peers(env);
    }

    pub(super) fn acknowledge(&self, hub: usize, id: u64, index: u64, env: &mut Env) {
        judge::acknowledged(env, index);
        env.send_datagram(Node::Hub(self.at), Input::Hub(hub, HubInput::Forwarded { id }));
    }

    pub(super) fn call_peers(&mut self, env: &mut Env) {
        let (from, now) = (self.at, self.clock.read(env.now));
        for peer in self.peers.iter_mut().filter(|peer| peer.due <= now) {
            if peer.call.take().is_some() {
                peer.due = now + peer.relay.answered(BTreeSet::new());
                continue;
            }
            let (call, heard) = (env.random.any(), peer.relay.make(&self.liveness, now));
            (peer.call, peer.due) = (Some(call), now + SILENCE);
            let relay = HubInput::Relay { from, call, applied: self.fleet.epoch.index, heard };
            env.send(Node::Hub(from), Input::Hub(peer.at, relay));
        }
        self.writes.retain(|write| now < write.deadline);
        let Some(leader) = self.status.leader.map(hub_of) else { return };
        for write in self.writes.iter_mut().filter(|write| write.due <= now) {
            write.due = now + RETRY;
            let forward = HubInput::Forward { from, id: write.id, command: write.command.clone() };
            env.send_datagram(Node::Hub(from), Input::Hub(leader, forward));
        }
    }

    pub(super) fn hear_relay(
        &mut self,
        from: usize,
        call: u64,
        applied: u64,
        heard: Vec<RelayedReport>,
        env: &mut Env,
    ) {
        if applied > self.fleet.epoch.index {
            judge::told_of_newer_epoch(env, self.at);
        }
        let (name, now) = (env.truth.layout.hubs[from].clone(), self.clock.read(env.now));
        let receipt = self.liveness.take_relay(name, applied, heard, now);
        if receipt.has_new_evidence {
            self.planner.lead.scheduler.trigger();
        }
        let answer = HubInput::RelayAnswer { from: self.at, call, wanted: receipt.wanted };
        env.send(Node::Hub(self.at), Input::Hub(from, answer));
    }

    pub(super) fn hear_relay_answer(
        &mut self,
        from: usize,
        call: u64,
        wanted: BTreeSet<ClusterName>,
        env: &mut Env,
    ) {
        let Some(peer) = self.peers.iter_mut().find(|peer| (peer.at, peer.call) == (from, Some(call))) else {
            return;
        };
        let pause = peer.relay.answered(wanted);
        (peer.call, peer.due) = (None, self.clock.read(env.now) + pause);
        if pause.is_zero() {
            self.call_peers(env);
        }
    }
}
