//! Durations as Kubernetes writes them, within the bounds that the CRD's rules set.

use std::time::Duration;

use super::Invalid;

const LONGEST: Duration = Duration::from_secs(24 * 3600);

pub fn duration(
    field: &str,
    text: Option<&str>,
    least: Duration,
    default: Duration,
) -> Result<Duration, Invalid> {
    text.map_or(Ok(default), |text| duration_between(field, text, least, LONGEST))
}

/// `most` is a whole number of hours.
pub fn duration_between(
    field: &str,
    text: &str,
    least: Duration,
    most: Duration,
) -> Result<Duration, Invalid> {
    parse(text).filter(|duration| (least..=most).contains(duration)).ok_or_else(|| {
        let hours = most.as_secs() / 3600;
        let range = if least.is_zero() {
            format!("from 0s to {hours}h")
        } else {
            format!("from {least:?} to {hours}h")
        };
        Invalid::new(field, format!("{text:?} is not a duration {range}, such as 5s or 1m30s"))
    })
}

fn parse(mut text: &str) -> Option<Duration> {
    let mut milliseconds = 0.0;
    loop {
        let (number, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit() && next != '.')?);
        let units = [("ms", 1.0), ("s", 1e3), ("m", 60e3), ("h", 3600e3)];
        let (rest, unit) =
            units.into_iter().find_map(|(name, unit)| Some((rest.strip_prefix(name)?, unit)))?;
        milliseconds += unit * number.parse::<f64>().ok()?;
        if rest.is_empty() {
            return Some(Duration::from_millis(milliseconds.round() as u64));
        }
        text = rest;
    }
}
