//! The evidence table, for a site that has been verified once. The first matching row wins.

use outrigger_model::session::Availability;
use outrigger_model::status::NOT_REPORTED_YET;
use outrigger_model::{Bug, Health, Moment, timers::NO_ENDPOINTS};

use crate::evidence::Evidence;

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub reason: String,
    /// For Down: when the last piece of evidence arrived.
    pub complete_at: Option<Moment>,
}

pub fn verdict(evidence: &Evidence<'_>, no_endpoints_since: Option<Moment>, now: Moment) -> Verdict {
    let down = |reason, complete_at| Verdict { health: Health::Down, reason, complete_at };
    let other = |health, reason| Verdict { health, reason, complete_at: None };
    let is_available = evidence.availability() == Some(Availability::Available);
    let mut failed_at: Vec<_> = evidence.fails.iter().map(|vote| vote.since).collect();
    failed_at.sort();

    // Against a vote that passes, a region that abstains counts for the site. Or one silent agent could tip a tie.
    let needed = if evidence.passes == 0 { 2 } else { evidence.voters / 2 + 1 };
    if let Some(last_needed) = failed_at.get(needed - 1) {
        return down(failing_votes(evidence), Some(*last_needed));
    }
    if let Some(since) = no_endpoints_since.filter(|since| now.since(*since) >= NO_ENDPOINTS) {
        return down(agents_word(evidence), Some(since + NO_ENDPOINTS));
    }
    if evidence.passes == 0 && !failed_at.is_empty() && !is_available {
        let reason = format!("{}; {}", failing_votes(evidence), agents_word(evidence));
        return down(reason, failed_at.first().copied().max(evidence.silent_since));
    }
    match evidence.own {
        None if Bug::SilenceIsFailure.is_on() => down(agents_word(evidence), evidence.silent_since),
        None if evidence.passes > 0 => {
            other(Health::Unobserved, format!("{}; probes pass", agents_word(evidence)))
        }
        None => other(Health::Unknown, format!("{}; no region has a vote", agents_word(evidence))),
        Some(_) if !is_available => other(Health::Degraded, agents_word(evidence)),
        Some(_) => other(Health::Healthy, failing_votes(evidence)),
    }
}

/// Empty when none fails.
pub fn failing_votes(evidence: &Evidence<'_>) -> String {
    let votes = evidence.fails.iter().map(|vote| format!("{} ({})", vote.region, vote.cause));
    match votes.collect::<Vec<_>>().join(", ") {
        votes if votes.is_empty() => votes,
        votes => format!("probes fail from {votes}"),
    }
}

pub fn agents_word(evidence: &Evidence<'_>) -> String {
    match evidence.own {
        None if evidence.is_agent_up => NOT_REPORTED_YET.to_owned(),
        None => "no word from its agent".to_owned(),
        Some(report) if report.detail.is_empty() => "its agent says that it is unavailable".to_owned(),
        Some(report) => report.detail.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use outrigger_model::session::{Availability::*, SiteReport};
    use outrigger_model::{Health::*, Region};

    use super::*;
    use crate::evidence::FailingVote;

    fn at(millis: u64) -> Moment {
        Moment(Duration::from_millis(millis))
    }

    #[test]
    fn a_region_that_abstains_tips_no_tie_and_delays_no_verdict_that_nobody_disputes() {
        let region: Region = "us".parse().unwrap();
        for (passes, health) in [(1, Unobserved), (0, Down)] {
            let fails =
                [100, 200].map(|since| FailingVote { region: &region, cause: "timed out", since: at(since) });
            let evidence = Evidence { voters: 4, passes, fails: fails.into(), ..Evidence::default() };
            assert_eq!(verdict(&evidence, None, at(9000)).health, health);
        }
    }

    #[test]
    fn the_evidence_table() {
        // name, its agent, ms without endpoints, passing votes, failing votes, verdict, evidence complete
        let rows = [
            ("two fail", Some(Available), None, 0, 2, Down, Some(200)),
            ("two fail against one", Some(Available), None, 1, 2, Down, Some(200)),
            ("three fail against two", Some(Available), None, 2, 3, Down, Some(300)),
            ("a tie", Some(Available), None, 2, 2, Healthy, None),
            ("one fails alone", Some(Available), None, 0, 1, Healthy, None),
            ("no endpoints, just short", Some(NoEndpoints), Some(2999), 2, 0, Degraded, None),
            ("no endpoints for 3 s", Some(NoEndpoints), Some(3000), 2, 0, Down, Some(9000)),
            ("one fails, agent silent", None, None, 0, 1, Down, Some(100)),
            ("one fails, agent agrees", Some(Unavailable), None, 0, 1, Down, Some(100)),
            ("one fails, one passes, silent", None, None, 1, 1, Unobserved, None),
            ("silent, a vote passes", None, None, 1, 0, Unobserved, None),
            ("silent, no votes", None, None, 0, 0, Unknown, None),
            ("unavailable, no votes", Some(Unavailable), None, 0, 0, Degraded, None),
            ("unavailable, split votes", Some(Unavailable), None, 1, 1, Degraded, None),
            ("all well", Some(Available), None, 2, 0, Healthy, None),
        ];
        let region: Region = "us".parse().unwrap();
        for (name, availability, without_endpoints, passes, fails, health, complete_at) in rows {
            let report = availability.map(|availability| SiteReport::new(availability, ""));
            let voters = passes + fails as usize;
            let fails =
                (1..=fails).map(|n| FailingVote { region: &region, cause: "timed out", since: at(n * 100) });
            let evidence = Evidence {
                own: report.as_ref(),
                voters,
                passes,
                fails: fails.collect(),
                ..Evidence::default()
            };
            let found = verdict(&evidence, without_endpoints.map(|millis| at(9000 - millis)), at(9000));
            assert_eq!((found.health, found.complete_at), (health, complete_at.map(at)), "{name}");
        }
    }
}
