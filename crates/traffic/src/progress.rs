//! When to try an output again, and what to tell people about it. Pure.

use std::{collections::BTreeMap, time::Duration};

use outrigger_kube::backoff::Backoff;
use outrigger_model::{Moment, joined, listed};

use crate::{Pending, PendingNames, Rejected};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// external-dns syncs once a minute by default, and its provider then takes some time more.
const USUAL_LAG: Duration = Duration::from_secs(180);
/// These are reported at once, since waiting does not mend them.
const FAULTS: [(Pending, &str); 3] = [
    (Pending::NotOurs, "there are records already that are not ours; delete them, or choose another name"),
    (
        Pending::Forbidden,
        "the server refuses the update; let the key update each name and its ownership record",
    ),
    (Pending::Unanswered, "a server in confirmAt answers with an error; check that it serves the zone"),
];

#[derive(Debug, Default)]
pub struct Progress {
    /// For as long as the service keeps rejecting what it is sent.
    backoff: Option<Backoff>,
    propagating_since: BTreeMap<String, Moment>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Next {
    pub after: Duration,
    /// A change to the records cuts the wait short, but not to less than this.
    pub at_least: Duration,
    pub problem: Option<String>,
}

impl Progress {
    pub fn failed(&mut self, error: &anyhow::Error) -> Next {
        let mut after = RETRY_INTERVAL;
        if error.is::<Rejected>() {
            after = self
                .backoff
                .get_or_insert_with(|| Backoff::between(RETRY_INTERVAL, LONGEST_RETRY))
                .after_failure();
        }
        Next { after, at_least: RETRY_INTERVAL, problem: Some(format!("{error:#}")) }
    }

    pub fn applied(&mut self, pending: &PendingNames, now: Moment) -> Next {
        self.backoff = None;
        let with = |cause: Pending| pending.iter().filter(move |(_, it)| **it == cause).map(|(name, _)| name);
        self.propagating_since = with(Pending::Propagating)
            .map(|name| (name.clone(), self.propagating_since.get(name).copied().unwrap_or(now)))
            .collect();

        let mut problems = Vec::new();
        for (cause, words) in FAULTS {
            let names = listed(with(cause));
            if !names.is_empty() {
                problems.push(format!("{names}: {words}"));
            }
        }
        let late = self.propagating_since.iter().filter(|(_, since)| now.since(**since) >= USUAL_LAG);
        let late = listed(late.map(|(name, _)| name));
        if !late.is_empty() {
            problems
                .push(format!("the provider still has other addresses for {late}; see external-dns's log"));
        }
        let is_asking = with(Pending::Propagating).chain(with(Pending::Unanswered)).next().is_some();
        Next {
            after: RETRY_INTERVAL,
            // Otherwise every change would repeat the queries for those names.
            at_least: if is_asking { RETRY_INTERVAL } else { Duration::ZERO },
            problem: (!problems.is_empty()).then(|| joined(problems, "; ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_rejection_backs_off_and_an_outage_does_not() {
        let mut progress = Progress::default();
        let rejection = anyhow!(Rejected("it refused the update".into())).context("cannot update ns1");
        let waits = [(); 7].map(|()| progress.failed(&rejection).after.as_secs());
        assert_eq!(waits, [1, 2, 4, 8, 16, 30, 30]);
        assert_eq!(progress.failed(&anyhow!("no answer over TCP")).after, RETRY_INTERVAL);
        progress.applied(&PendingNames::new(), Moment::default());
        assert_eq!(progress.failed(&rejection).after, RETRY_INTERVAL);
    }

    #[test]
    fn each_name_has_its_own_time_to_propagate() {
        let mut progress = Progress::default();
        for (seconds, names, late) in [
            (0, "a", None),
            (100, "a b", None),
            (179, "a b", None),
            (180, "a b", Some("for a;")),
            (181, "b", None),
            (280, "a b", Some("for b;")),
        ] {
            let pending = names.split(' ').map(|name| (name.to_owned(), Pending::Propagating)).collect();
            let problem = progress.applied(&pending, Moment(Duration::from_secs(seconds))).problem;
            let as_expected =
                late.map_or(problem.is_none(), |late| problem.as_ref().is_some_and(|it| it.contains(late)));
            assert!(as_expected, "after {seconds} s: {problem:?}");
        }
    }
}
