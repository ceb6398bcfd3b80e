//! The measured times, judged against the targets.

use std::fmt;

use outrigger_demo::Timeline;
use serde::Serialize;

use super::runs::SCENARIOS;

const FAILOVER: Target = Target { median_ms: Some(5000), worst_ms: 6000 };
const REACTION: Target = Target { median_ms: None, worst_ms: 100 };
const COLD_OVERHEAD: Target = Target { median_ms: None, worst_ms: 1000 };

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ColdStart {
    #[serde(flatten)]
    pub timeline: Timeline,
    pub bare_apply_ms: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub met: bool,
    measures: Vec<Measure>,
    failovers: Vec<Timeline>,
    cold_starts: Vec<ColdStart>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    median_ms: Option<i64>,
    worst_ms: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Measure {
    name: String,
    runs: usize,
    median_ms: i64,
    worst_ms: i64,
    target: Option<Target>,
    met: bool,
}

impl Measure {
    fn new(name: impl Into<String>, samples: impl IntoIterator<Item = i64>, target: Option<Target>) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_unstable();
        let runs = samples.len();
        let at = |index: usize| samples.get(index).copied().unwrap_or_default();
        let last = runs.saturating_sub(1);
        let (median_ms, worst_ms) = (at(last / 2).midpoint(at(runs / 2)), at(last));
        let is_within = |target: Target| {
            worst_ms <= target.worst_ms && target.median_ms.is_none_or(|most| median_ms <= most)
        };
        Self {
            name: name.into(),
            runs,
            median_ms,
            worst_ms,
            target,
            met: runs > 0 && target.is_none_or(is_within),
        }
    }
}

impl Report {
    pub fn new(failovers: Vec<Timeline>, cold_starts: Vec<ColdStart>) -> Self {
        let ms = u64::cast_signed;
        let mut measures = Vec::from(SCENARIOS.map(|(fault, with_leader)| {
            let runs = failovers.iter().filter(|run| (run.fault, run.lost_leader) == (fault, with_leader));
            let name = format!(
                "fault to DNS change: {fault}, leader {}",
                if with_leader { "lost" } else { "survives" }
            );
            Measure::new(name, runs.map(|run| ms(run.dns_change_ms)), Some(FAILOVER))
        }));
        let reactions = failovers
            .iter()
            .filter(|run| !run.lost_leader)
            .map(|run| ms(run.dns_change_ms) - ms(run.evidence_ms));
        let start = |run: &ColdStart| ms(run.timeline.first_good_response_ms) - ms(run.timeline.verdict_ms);
        let bare = |run: &ColdStart| ms(run.bare_apply_ms);
        measures.extend([
            Measure::new("evidence to DNS change: leader survives", reactions, Some(REACTION)),
            Measure::new("cold start: verdict to first response", cold_starts.iter().map(start), None),
            Measure::new("bare kubectl apply to first response", cold_starts.iter().map(bare), None),
            Measure::new(
                "cold start less the bare apply",
                cold_starts.iter().map(|run| start(run) - bare(run)),
                Some(COLD_OVERHEAD),
            ),
        ]);
        Self { met: measures.iter().all(|measure| measure.met), measures, failovers, cold_starts }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:<46}{:>5}{:>8}{:>8}  target", "milliseconds", "runs", "median", "worst")?;
        for Measure { name, runs, median_ms, worst_ms, target, met } in &self.measures {
            write!(formatter, "\n{name:<46}{runs:>5}{median_ms:>8}{worst_ms:>8}")?;
            if let Some(target) = target {
                let median = target.median_ms.map(|most| format!("median {most}, ")).unwrap_or_default();
                write!(
                    formatter,
                    "  {median}worst {}: {}",
                    target.worst_ms,
                    if *met { "met" } else { "MISSED" }
                )?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_missed_by_the_median_by_the_worst_or_by_having_no_runs() {
        let cases: [(&str, &[i64], bool); 5] = [
            ("on both limits", &[6000, 1, 5000], true),
            ("worst over", &[6001, 1, 1], false),
            ("median over", &[5001, 1, 5001], false),
            ("median between two", &[4000, 6000], true),
            ("no runs", &[], false),
        ];
        for (name, samples, met) in cases {
            assert_eq!(Measure::new(name, samples.iter().copied(), Some(FAILOVER)).met, met, "{name}");
        }
    }
}
