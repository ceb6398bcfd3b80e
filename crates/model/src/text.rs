//! Lists of names in messages, with a bound on their length.

use std::fmt::Display;

/// Keeps a status or an event small in a large fleet.
pub const MAX_NAMED: usize = 8;

/// The first few items, and how many more there are.
pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MAX_NAMED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(separator),
        more => format!("{}{separator}and {more} more", named.join(separator)),
    }
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, ", ")
}
