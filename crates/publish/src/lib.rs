//! Copies a zone's records to DNS services that others run. The hubs decide when.

mod confirm;
mod endpoints;
mod rfc2136;

pub use confirm::Confirmer;
pub use endpoints::Endpoints;
pub use rfc2136::{Key, Rfc2136};
