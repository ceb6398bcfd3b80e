//! What people are told: conditions, and the wording of summaries.

mod conditions;
mod failover_ready;
mod pinned;
mod published;
mod source_name;
mod summary;
mod suspension;

pub use self::{conditions::*, failover_ready::*, pinned::*, source_name::*, summary::*, suspension::*};
