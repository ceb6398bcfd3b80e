//! The documented time from a fault to a changed answer, checked at three probe settings by one fault.

use anyhow::Result;
use outrigger_demo::{Fleet, Region, WebApp, to_yaml};
use outrigger_promises::{Judgement, Probe, Seconds};

use crate::{app::App, fault::Kind, stage};

/// It leaves the leader alone and makes every probe wait out its timeout.
pub const FAULT: Kind = Kind::DoorHangs;

const SETTINGS: [(&str, u16, Probe); 2] = [
    ("fast", 30091, Probe { interval: 500, timeout: 500, failures: 2 }),
    ("slow", 30092, Probe { interval: 2000, timeout: 1000, failures: 4 }),
];

/// The apps that run beside the demo's, which is on the default.
pub fn other_apps(fleet: &Fleet) -> [App; 2] {
    SETTINGS
        .map(|(name, port, probe)| App { web: WebApp { name: name.to_owned(), port, ..fleet.web() }, probe })
}

pub async fn declare(fleet: &Fleet, active: &Region) -> Result<()> {
    fleet.apply(stage::source(fleet)?, &other_apps(fleet).map(|app| app.declaration(&[active]))).await
}

pub async fn delete(fleet: &Fleet) -> Result<()> {
    let apps = to_yaml(&other_apps(fleet).map(|app| app.declaration(&[])))?;
    let delete = fleet.kubectl(stage::source(fleet)?).words("delete --ignore-not-found --timeout 2m -f -");
    delete.input(apps).run().await.map(drop)
}

/// The formula beside the measure, as an error if they disagree.
pub fn check(probe: Probe, judgement: &Judgement) -> Result<String, String> {
    let Probe { interval, timeout, failures } = probe;
    let formula = format!(
        "from ({failures} - 1) x {interval} ms = {} to {failures} x {interval} ms + {timeout} ms + 1 s = {}",
        Seconds(probe.soonest()),
        Seconds(probe.latest())
    );
    let (Some(moved), Some(recovery)) = (judgement.moves.first(), judgement.recoveries.first()) else {
        return Err(format!("DNS should change {formula}, and did not"));
    };
    let line = format!("DNS should change {formula}; measured {}", Seconds(recovery.took));
    let is_within = moved.at >= recovery.failed + probe.soonest() && recovery.took <= probe.latest();
    if is_within { Ok(line) } else { Err(line) }
}

#[cfg(test)]
mod tests {
    use outrigger_promises::{Move, Recovery};

    use super::*;
    use crate::app::DEFAULT_PROBE;

    #[test]
    fn a_change_may_be_neither_too_soon_nor_too_late() {
        for (took, is_within) in [(1999, false), (2000, true), (5000, true), (5001, false)] {
            let judgement = Judgement {
                promises: Vec::new(),
                moves: vec![Move { at: 700 + took, from: "eu".into(), to: "us".into() }],
                recoveries: vec![Recovery { from: "eu".into(), failed: 700, took, bound: None }],
                requests: 0,
                failed_requests: 0,
                objections: Vec::new(),
            };
            assert_eq!(check(DEFAULT_PROBE, &judgement).is_ok(), is_within, "{took} ms");
        }
    }
}
