//! Which of an app's successive answers is reported. Pure.
//!
//! Each change is a raft commit and may raise an alert. One check can be misled by a request that fails, or by a
//! quota that lags behind its pods, so bad news is reported only when the next check agrees.

use outrigger_model::RevisionId;
use outrigger_model::session::PreflightResult;

const TOO_SLOW: &str =
    "the check does not end in time; see whether its API server or an admission webhook hangs";

pub struct Verdict {
    revision: RevisionId,
    reported: Option<PreflightResult>,
    /// The latest answer, if it was held back.
    held: Option<PreflightResult>,
}

/// From the best to the worst.
fn rank(result: &PreflightResult) -> u8 {
    match (&result.problem, &result.unknown) {
        (None, None) => 0,
        (None, Some(_)) => 1,
        (Some(_), _) => 2,
    }
}

impl Verdict {
    pub fn new(revision: RevisionId) -> Self {
        Self { revision, reported: None, held: None }
    }

    pub fn reported(&self) -> Option<PreflightResult> {
        self.reported.clone()
    }

    pub fn take(&mut self, answer: PreflightResult) {
        let held = self.held.take();
        let is_accepted = match &self.reported {
            _ if rank(&answer) == 0 => true,
            // With no answer yet, the hubs take it to be unknown already.
            None => rank(&answer) == 1 || held.is_some(),
            Some(reported) if *reported == answer => true,
            // A webhook may word each refusal differently, so other words count only if they come twice.
            Some(reported) if rank(reported) == rank(&answer) => held.as_ref() == Some(&answer),
            Some(_) => held.is_some(),
        };
        if is_accepted {
            self.reported = Some(answer);
        } else {
            self.held = Some(answer);
        }
    }

    /// Whether what is reported is likely to be wrong, and not just worded otherwise.
    pub fn awaits_confirmation(&self) -> bool {
        self.held.as_ref().is_some_and(|held| self.reported.as_ref().map(rank) != Some(rank(held)))
    }

    /// No check has ended for so long that nothing is known any more.
    pub fn expire(&mut self) {
        let passed = PreflightResult::passed(self.revision.clone());
        self.reported = Some(PreflightResult { unknown: Some(TOO_SLOW.to_owned()), ..passed });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `.` passes, a capital is a problem, `?` is an unknown, and `-` is no answer.
    #[test]
    fn bad_news_counts_once_it_is_confirmed() {
        let cases = [
            ("a blip", ".?.A.", "....."),
            ("an obstacle, and its removal", ".AA.", "..A."),
            ("an outage outlasts a pass", ".??", "..?"),
            ("an outage outlasts a problem", "AA?A??", "-AAAA?"),
            ("words that never repeat", ".ABCD", "..BBB"),
            ("another obstacle", "AABB", "-AAB"),
            ("a first unknown", "?.", "?."),
        ];
        let revision = RevisionId::from_digest(&[1; 32]);
        let result = |sign: char| {
            let mut result = PreflightResult::passed(revision.clone());
            match sign {
                '-' => return None,
                '.' => {}
                '?' => result.unknown = Some(sign.into()),
                _ => result.problem = Some(sign.into()),
            }
            Some(result)
        };
        for (name, answers, reports) in cases {
            let mut verdict = Verdict::new(revision.clone());
            for (answer, report) in answers.chars().zip(reports.chars()) {
                verdict.take(result(answer).unwrap());
                assert_eq!(verdict.reported(), result(report), "{name}");
            }
        }
    }
}
