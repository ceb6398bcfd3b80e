//! What one check found. Its texts go into a status, so they hold nothing that changes by itself.

use outrigger_model::session::{Certificates, PreflightResult};
use outrigger_model::{RevisionId, joined};

use crate::member::ApiError;

#[derive(Debug, Default)]
pub struct Answer {
    problems: Vec<String>,
    unknowns: Vec<String>,
    /// It may change in a moment with nobody's help.
    is_pending: bool,
    pub certificates: Certificates,
}

impl Answer {
    pub fn add_problem(&mut self, problem: impl AsRef<str>) {
        push_once(&mut self.problems, without_quota_usage(problem.as_ref()));
    }

    pub fn add_unknown(&mut self, unknown: impl Into<String>) {
        push_once(&mut self.unknowns, unknown.into());
    }

    /// For what is still being found out.
    pub fn add_pending(&mut self, unknown: impl Into<String>) {
        self.look_again_soon();
        self.add_unknown(unknown);
    }

    pub fn look_again_soon(&mut self) {
        self.is_pending = true;
    }

    pub fn add_error(&mut self, error: ApiError) {
        match error {
            ApiError::Rejected(cause) | ApiError::Immutable(cause) => self.add_problem(cause),
            ApiError::Waiting(cause) => self.add_pending(cause),
            ApiError::Unavailable(cause) => {
                self.add_pending(format!("the check is being tried again: {cause}"))
            }
        }
    }

    pub fn has_problem(&self) -> bool {
        !self.problems.is_empty()
    }

    /// Someone or something is likely to be at work on it.
    pub fn may_change_soon(&self) -> bool {
        self.is_pending || self.has_problem()
    }

    pub fn into_result(self, revision: RevisionId) -> PreflightResult {
        let text = |parts: Vec<String>| if parts.is_empty() { None } else { Some(joined(parts, "; ")) };
        PreflightResult {
            revision,
            problem: text(self.problems),
            unknown: text(self.unknowns),
            certificates: self.certificates,
        }
    }
}

fn push_once(texts: &mut Vec<String>, text: String) {
    if !texts.contains(&text) {
        texts.push(text);
    }
}

/// A quota's refusal says how much is in use, which changes with every pod in the namespace.
fn without_quota_usage(mut message: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = message.split_once(", used: ")
        && let Some(end) = rest.find(", limited: ")
    {
        kept.push_str(before);
        message = &rest[end..];
    }
    kept + message
}
