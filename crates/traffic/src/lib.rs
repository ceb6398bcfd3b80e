//! Puts the traffic table into force: in the hubs' own name servers, and in DNS services that others run. Each is an
//! [`Output`].

mod confirm;
mod endpoints;
mod name_server;
mod output;
mod progress;
mod rfc2136;

pub use confirm::Confirmer;
pub use endpoints::Endpoints;
pub use name_server::NameServer;
pub use output::{Output, Pending, PendingNames, Rejected, Writers};
pub use progress::{Next, Progress};
pub use rfc2136::{Key, Rfc2136};
