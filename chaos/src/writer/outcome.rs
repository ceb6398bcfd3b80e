//! What one scenario's record amounts to.

use std::{collections::BTreeSet, fmt};

use outrigger_promises::{Millis, Promise, Reign, Seconds, overlaps, reigns};
use serde::Serialize;

use super::{WriterScenario, record::Seen};

/// Fewer acknowledged writes than this show nothing.
const LEAST_WRITES: usize = 10;

/// From the fault or the order.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Times {
    pub dns_ms: Millis,
    /// Of that, when a hook or a database was starting, running or stopping, as its cluster's API showed.
    pub pods_ms: Millis,
    /// Until the new writer both accepts writes and is in DNS.
    pub writes_ms: Millis,
}

#[derive(Debug)]
pub struct Outcome {
    pub name: &'static str,
    pub reigns: Vec<Reign>,
    pub breaches: Vec<String>,
    pub objections: Vec<String>,
    pub times: Option<Times>,
}

impl Outcome {
    pub(super) fn judge(
        scenario: &WriterScenario,
        seen: &Seen,
        kept: &BTreeSet<i64>,
        cause: Option<Millis>,
    ) -> Self {
        let reigns = reigns(&seen.accepted, kept);
        let (mut objections, expected) = (Vec::new(), 1 + usize::from(scenario.moves));
        if reigns.len() != expected || reigns.iter().any(|reign| reign.writes < LEAST_WRITES) {
            objections
                .push(format!("{expected} writers should each have taken {LEAST_WRITES} writes: {reigns:?}"));
        }
        let must_keep_all = reigns.iter().skip(usize::from(scenario.may_lose_writes));
        objections.extend(
            must_keep_all
                .filter(|reign| reign.lost > 0)
                .map(|reign| format!("{} writes that {} acknowledged were lost", reign.lost, reign.region)),
        );
        let times = cause.zip(reigns.get(1)).and_then(|(cause, new)| {
            let dns = *seen.answered.get(&new.region)?;
            // A writer that was lost is not waited for, so its pods do not count.
            let counted =
                seen.busy.iter().filter(|busy| busy.region == new.region || !scenario.may_lose_writes);
            let spans = Vec::from_iter(counted.map(|busy| busy.from..busy.until.unwrap_or(dns)));
            let pods_ms =
                (cause..dns).filter(|at| spans.iter().any(|span| span.contains(at))).count() as Millis;
            Some(Times { dns_ms: dns.checked_sub(cause)?, pods_ms, writes_ms: dns.max(new.first) - cause })
        });
        Self { name: scenario.name, breaches: overlaps(&reigns), reigns, objections, times }
    }

    pub fn failures(&self) -> Vec<String> {
        let breaches =
            self.breaches.iter().map(|breach| format!("`{}` is broken: {breach}", Promise::OneWriter));
        breaches.chain(self.objections.iter().cloned()).collect()
    }

    pub const HEADER: &str =
        "                     result  one-writer  writes  lost  to DNS (in pods)    to writes";
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = if self.failures().is_empty() { "passed" } else { "FAILED" };
        let promise = if self.breaches.is_empty() { "held" } else { "BROKEN" };
        let [writes, lost] = [|reign: &Reign| reign.writes, |reign: &Reign| reign.lost]
            .map(|of| self.reigns.iter().map(of).sum::<usize>());
        write!(formatter, "{:<20} {result}  {promise:<10}{writes:>8}{lost:>6}", self.name)?;
        self.times.iter().try_for_each(|Times { dns_ms, pods_ms, writes_ms }| {
            write!(
                formatter,
                "  {:<20}{}",
                format!("{} ({})", Seconds(*dns_ms), Seconds(*pods_ms)),
                Seconds(*writes_ms)
            )
        })
    }
}
