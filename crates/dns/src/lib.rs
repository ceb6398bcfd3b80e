//! The authoritative name server. [`Answers`] is what to say, [`respond`] turns a query into a reply
//! with no I/O, and [`Server`] owns the sockets.

mod answers;
mod authority;
mod respond;
mod server;
mod tcp;
mod udp;

pub use answers::Answers;
pub use authority::Authority;
pub use respond::{Transport, respond};
pub use server::{BindError, Server};
