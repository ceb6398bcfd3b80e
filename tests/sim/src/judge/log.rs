//! `durable` and `epochs-rise`: there is one log, nothing leaves it, and nobody goes back along it.

use std::sync::Arc;

use outrigger_consensus::Status;
use outrigger_model::{Epoch, Fleet};
use outrigger_state::Change;

use super::{fail, moves, names, restore, revisions, room, story, writers};
use crate::{counts::Count, env::Env, operator::TENANT};

pub struct Entry {
    term: u64,
    bytes: Vec<u8>,
    fleet: Arc<Fleet>,
}

pub fn applied(env: &mut Env, hub: usize, index: u64, term: u64, bytes: Vec<u8>) {
    if index <= env.judge.fleet.epoch.index {
        if env.judge.log.get(&index).is_none_or(|entry| (entry.term, &entry.bytes) != (term, &bytes)) {
            let hub = &env.truth.layout.hubs[hub];
            fail(env, "durable", format!("hub {hub} applied another entry {index} than the one committed"));
        }
        return;
    }
    let command = outrigger_state::decode_command(&bytes).expect("a hub has just read it");
    let before = env.judge.fleet.clone();
    let mut after = Fleet::clone(&before);
    let _rejection = outrigger_state::apply(&mut after, index, term, command.clone());
    after.epoch.index = index;
    let after = Arc::new(after);
    env.judge.fleet = after.clone();
    if !super::settling::is_routine(&command.change, &before) {
        env.judge.changed_at = env.now;
    }
    story::tell(env, &command, &before, &after);

    if after.members != before.members || !after.agents.keys().eq(before.agents.keys()) {
        env.judge.members_changed_at = env.now;
    }
    writers::note_change(env, &before, &after);
    super::data::note_change(env, &after);
    super::once::note_change(env, &before, &after);
    match &command.change {
        Change::Decide { term: decided_in, decisions, .. } => {
            for decision in decisions {
                let (old, new) = (before.apps.get(&decision.app), after.apps.get(&decision.app));
                let is_stale = *decided_in != term || old.is_none_or(|app| app.version != decision.based_on);
                if is_stale && old != new {
                    fail(env, "epochs-rise", format!("a stale decision changed {}", decision.app));
                }
            }
            revisions::check_decision(env, &before, &after);
            room::check_decision(env, command.time.0, &before, &after);
        }
        // Nothing that a tenant does may excuse a late failover of another app.
        _ if command.actor == TENANT => {}
        _ => env.truth.disturb(env.now),
    }
    if after.voters().count() > before.voters().count() {
        env.counts.note(Count::HubPromoted);
    }
    match (&before.recovery, &after.recovery) {
        (Some(_), None) => restore::check_resumption(env, &before, &after),
        _ => names::check_change(env, &command.change, &before, &after),
    }
    moves::check_change(env, term, &command, &before, &after);
    env.judge.log.insert(index, Entry { term, bytes, fleet: after });
}

/// A state that a hub shows, be it from entries, a snapshot or its disk, is the one that the log gives.
pub fn published(env: &mut Env, hub: usize, fleet: &Fleet) {
    let Some((_, entry)) = env.judge.log.range(..=fleet.epoch.index).next_back() else { return };
    let (truth, last_event) = (&entry.fleet, |fleet: &Fleet| fleet.trail.events.back().cloned());
    let is_same = (&fleet.apps, &fleet.holds, &fleet.members, &fleet.agents, last_event(fleet))
        == (&truth.apps, &truth.holds, &truth.members, &truth.agents, last_event(truth));
    if !is_same {
        let hub = &env.truth.layout.hubs[hub];
        fail(env, "durable", format!("hub {hub}'s state at epoch {} is not the log's", fleet.epoch));
    }
}

pub fn acknowledged(env: &mut Env, index: u64) {
    env.judge.acknowledged = env.judge.acknowledged.max(index);
}

pub fn elected(env: &mut Env, hub: usize, status: &Status) {
    let (name, term) = (env.truth.layout.hubs[hub].clone(), status.term);
    env.tell(format_args!("hub {name} leads in term {term}"));
    env.counts.note(Count::Election);
    // One that was paused may learn of its election after a later one.
    let is_latest = env.judge.leaders.last_key_value().is_none_or(|(latest, _)| *latest <= term);
    if env.judge.leaders.insert(term, hub).is_some() {
        fail(env, "durable", format!("hub {name} is the second leader of term {term}"));
    }
    if is_latest {
        env.judge.elected_at = env.now;
        let acknowledged = env.judge.acknowledged;
        if status.applied <= acknowledged {
            fail(
                env,
                "durable",
                format!("hub {name} leads without entry {acknowledged}, which was acknowledged"),
            );
        }
    }
}

pub fn took_work(env: &mut Env, cluster: usize, before: Option<Epoch>, offered: Epoch) {
    let highest = env.judge.obeyed[cluster].max(before.unwrap_or_default());
    if offered < highest {
        let cluster = &env.truth.layout.clusters[cluster];
        fail(env, "epochs-rise", format!("{cluster}'s agent took work of epoch {offered} after {highest}"));
    }
}

pub fn obeyed(env: &mut Env, cluster: usize, epoch: Epoch) {
    env.judge.obeyed[cluster] = env.judge.obeyed[cluster].max(epoch);
}
