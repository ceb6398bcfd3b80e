//! `one-writer`: no two pods of the single writer write at once.

use outrigger_model::{EventKind, Fleet};

use super::fail;
use crate::{counts::Count, env::Env, writer::APP};

pub fn check_writers(env: &mut Env) {
    let writing = env.truth.clusters.iter().zip(&env.truth.layout.clusters).filter_map(|(cluster, name)| {
        let site = &cluster.sites[APP];
        site.pod.as_ref().filter(|_| site.is_writing).map(|pod| (name, pod.token))
    });
    if let [(one, its), (other, token), ..] = Vec::from_iter(writing)[..] {
        fail(env, "one-writer", format!("{one} writes with token {its}, and {other} with {token}"));
    }
}

pub fn note_change(env: &mut Env, before: &Fleet, after: &Fleet) {
    let writer = &env.truth.layout.apps[APP];
    if before.retained.contains_key(writer) && after.apps.contains_key(writer) {
        env.counts.note(Count::DeclaredAgain);
    }
    let news = after
        .trail
        .events
        .iter()
        .rev()
        .take_while(|event| Some(event.sequence) > before.trail.events.back().map(|last| last.sequence));
    for event in news.filter(|event| event.note.kind == EventKind::WriterFenced) {
        env.counts.note(if event.note.message.contains("lease") {
            Count::LeaseWait
        } else {
            Count::WriterStopped
        });
    }
}
