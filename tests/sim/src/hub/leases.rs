//! A leader's grants of leases, each after a read that a quorum has confirmed.

use outrigger_guard::Request;

use super::Hub;
use crate::{
    env::{Env, Event},
    layout::Node,
    writer::{APP, KEY},
};

const MAX_WAITING: usize = 16;

#[derive(Default)]
pub struct Leases {
    reads: u64,
    /// Each with its read's number, and its cluster.
    waiting: Vec<(u64, usize, Request)>,
}

impl Hub {
    pub(super) fn ask_for_lease(&mut self, cluster: usize, request: &[u8]) {
        let Leases { reads, waiting } = &mut self.leases;
        *reads += 1;
        waiting.drain(..waiting.len().saturating_sub(MAX_WAITING));
        waiting.push((*reads, cluster, Request::open(request, KEY).expect("a guard signed it")));
        self.raft.begin_read(*reads);
    }

    pub(super) fn grant_leases(&mut self, env: &mut Env) {
        let confirmed = self.raft.confirmed_read();
        for (_, cluster, request) in self.leases.waiting.extract_if(.., |(read, ..)| Some(*read) <= confirmed)
        {
            let layout = &env.truth.layout;
            let Some(lease) = self.fleet.lease_for(
                &layout.apps[APP],
                &layout.clusters[cluster],
                outrigger_model::FencingToken(request.token),
            ) else {
                continue;
            };
            let link = env.truth.network.link(Node::Hub(self.at), Node::Agent(cluster));
            for at in link.datagram(env.now, &mut env.random, &mut env.counts).into_iter().flatten() {
                env.schedule(at, Event::Grant(cluster, request.grant(lease, KEY)));
            }
        }
    }
}
