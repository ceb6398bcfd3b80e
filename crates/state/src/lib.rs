//! The replicated state machine: the same commands in the same order give every hub the same [`Fleet`].
//! Nothing here does I/O or reads a clock.

mod access;
mod command;
mod control;
mod decide;
mod declare;
mod dns;
mod format;
mod hubs;
mod join;
mod lifecycle;
mod recovery;
mod removal;
mod routes;
mod trail;
mod trust;
mod upgrade;

use outrigger_model::{Fleet, Issued, Note, WallTime};

pub use command::{AdminChange, Change, Command, Rejection, Revision};
pub use declare::{check_declaration, would_change};
pub use format::{
    ADMIN_CHANGE_FORMAT, FORMAT, FormatError, decode_command, decode_fleet, encode_command, encode_fleet,
    is_about_hubs,
};
pub use recovery::restored;
use trail::Trail;
pub use upgrade::{FinishUpgrade, check_feature_level};

/// How many request ids are remembered. A retry that comes later than that many writes acts again.
const MAX_REQUESTS: usize = 1024;

/// Applies the command at a log position. A rejected one changes nothing.
pub fn apply(fleet: &mut Fleet, index: u64, term: u64, command: Command) -> Result<(), Rejection> {
    let Command { time, actor, request_id, change } = command;
    if request_id.as_deref().is_some_and(|id| has_applied(fleet, id)) {
        return Ok(());
    }
    check_feature_level(fleet, &change)?;
    trust::check_nobody_enters(fleet, &change)?;
    let notes = apply_change(fleet, index, term, (time, &actor), change)?;
    Trail { time, actor, request_id: request_id.clone() }.append(fleet, notes);
    if let Some(id) = request_id {
        fleet.trail.requests.push_back(id.into());
        if fleet.trail.requests.len() > MAX_REQUESTS {
            fleet.trail.requests.pop_front();
        }
    }
    Ok(())
}

/// Turns a join away without a write to the log, which strangers must not be able to fill.
pub fn screen(fleet: &Fleet, command: &Command) -> Result<(), Rejection> {
    match &command.change {
        Change::Join { token_hash, cluster, key_fingerprint, cluster_uid } => {
            join::check_join(fleet, command.time, token_hash, cluster, key_fingerprint, cluster_uid)
        }
        _ => Ok(()),
    }
}

pub fn has_applied(fleet: &Fleet, request_id: &str) -> bool {
    fleet.trail.requests.iter().any(|known| **known == *request_id)
}

fn apply_change(
    fleet: &mut Fleet,
    index: u64,
    term: u64,
    (time, actor): (WallTime, &str),
    change: Change,
) -> Result<Vec<Note>, Rejection> {
    let issued = |reason| Issued { id: index, actor: actor.to_owned(), time, reason };
    match change {
        Change::ClaimSource { source } => Ok(declare::claim_source(fleet, source)),
        Change::Declare { source, declaration } => {
            declare::declare(fleet, &issued(String::new()), &source, declaration)
        }
        Change::IssueToken { hash, cluster, expires } => {
            join::issue_token(fleet, time, hash, cluster, expires)
        }
        Change::Join { token_hash, cluster, key_fingerprint, cluster_uid } => {
            join::join(fleet, time, &token_hash, cluster, key_fingerprint, cluster_uid)
        }
        // A thawed leader's decision can be proposed in a later term. It was made on stale evidence.
        Change::Decide { term: decided_in, .. } | Change::Publisher { term: decided_in, .. }
            if decided_in != term =>
        {
            Err(Rejection::Stale)
        }
        Change::Publisher { id, problem, .. } => Ok(dns::set_problem(fleet, id, problem)),
        Change::Decide { connected_hubs, links, decisions, .. } => {
            let mut notes = decide::set_connected_hubs(fleet, connected_hubs);
            notes.extend(decide::decide(fleet, index, links, decisions));
            Ok(notes)
        }
        Change::Order { app, mut order } => {
            order.issued = issued(order.issued.reason);
            control::order(fleet, &app, order)
        }
        Change::Control { control, reason } => Ok(control::control(fleet, control, &issued(reason))),
        Change::AdminChange { admin_change, reason } => {
            Ok(change_control_plane(fleet, admin_change, &issued(reason)))
        }
        Change::FinishUpgrade(finish) => upgrade::finish(fleet, finish, index),
        Change::Record { kind, message } => Ok(vec![Note::new(kind, message)]),
    }
}

fn change_control_plane(fleet: &mut Fleet, admin_change: AdminChange, issued: &Issued) -> Vec<Note> {
    let done = match admin_change {
        AdminChange::Hubs(change) => hubs::change(fleet, change, issued.id),
        AdminChange::Access(change) => access::change(fleet, change),
        AdminChange::Trust(change) => trust::change(fleet, change, issued.id),
        AdminChange::ReplaceKeys(replacement) => trust::replace_keys(fleet, replacement, issued.id),
        AdminChange::PromoteSource(source) => declare::promote_source(fleet, source),
        AdminChange::LastKnownState(cluster, last_known_state) => {
            recovery::record_last_known_state(fleet, cluster, last_known_state)
        }
        AdminChange::Resume => recovery::resume(fleet, issued),
    };
    Vec::from_iter(done.map(|note| Note {
        cluster: note.cluster,
        order: None,
        ..trail::signed(note.kind, note.message, issued)
    }))
}
