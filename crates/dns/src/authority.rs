//! The answers in force, swapped whole so that no query waits for a change or sees half of one.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use crate::{Answers, Transport, respond};

/// Answers SERVFAIL until it is given something to serve. Clones share their answers.
#[derive(Clone, Default)]
pub struct Authority {
    answers: Arc<ArcSwapOption<Answers>>,
}

impl Authority {
    pub fn serve(&self, answers: Arc<Answers>) {
        self.answers.store(Some(answers));
    }

    /// Goes back to SERVFAIL, which sends resolvers to another server.
    pub fn withhold(&self) {
        self.answers.store(None);
    }

    pub(crate) fn respond(&self, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
        respond(self.answers.load().as_deref(), query, transport)
    }
}
