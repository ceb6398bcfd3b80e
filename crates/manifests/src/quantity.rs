//! Kubernetes' quantities, such as `250m` and `1.5Gi`.

use outrigger_model::Resources;
use serde_json::Value;

/// From a map like a container's `requests` or a node's `allocatable`. What cannot be read counts as none.
pub fn resources(amounts: &Value) -> Resources {
    // `0.1 * 1000` must not round up to 101.
    let whole =
        |name: &str, scale: f64| (quantity(&amounts[name]).unwrap_or(0.0) * scale - 1e-6).ceil() as u64;
    Resources { millicores: whole("cpu", 1e3), bytes: whole("memory", 1.0), pods: whole("pods", 1.0) }
}

fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .into_iter()
        .zip(1..)
        .map(|(unit, power)| (unit, 1024_f64.powi(power)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, power)| (unit, 1000_f64.powi(power))));
    units.find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale))
}
