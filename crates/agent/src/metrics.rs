//! The agent's metrics.

use std::sync::LazyLock;

use outrigger_model::session::{Availability, Report};
use outrigger_telemetry::metrics::{Gauges, HistogramVec, histogram};

const RESULTS: [&str; 2] = ["passed", "failed"];

static PROBES: LazyLock<HistogramVec> = LazyLock::new(|| {
    histogram("outrigger_probe_seconds", "Probes of front doors, its own and others'.", "result", &RESULTS)
});
static APPLIES: LazyLock<HistogramVec> = LazyLock::new(|| {
    histogram("outrigger_apply_seconds", "Passes that apply or remove an app.", "result", &RESULTS)
});

pub fn probed(seconds: f64, has_passed: bool) {
    PROBES.with_label_values(&[RESULTS[usize::from(!has_passed)]]).observe(seconds);
}

pub fn applied(seconds: f64, has_passed: bool) {
    APPLIES.with_label_values(&[RESULTS[usize::from(!has_passed)]]).observe(seconds);
}

pub fn read(connected_hubs: usize, report: &Report, gauges: &Gauges) {
    LazyLock::force(&PROBES);
    LazyLock::force(&APPLIES);

    gauges.one(
        "outrigger_agent_hubs_heard",
        "The hubs that this agent has a live stream to.",
        connected_hubs as f64,
    );
    gauges.one(
        "outrigger_agent_api_reachable",
        "1 while its API server answers.",
        u8::from(report.api_reachable),
    );
    gauges.one(
        "outrigger_agent_last_known_state_stored",
        "0 while it cannot store what restored hubs would need from it.",
        u8::from(report.last_known_state_problem.is_none()),
    );
    let available = report.sites.values().map(|site| site.availability == Availability::Available);
    gauges.count(
        "outrigger_agent_sites",
        "The sites that it reports.",
        "available",
        [true, false],
        available,
    );
}
