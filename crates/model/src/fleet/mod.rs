//! The replicated state of a whole fleet.

mod acts;
mod control;
mod event;
mod feature_level;
mod hubs;
mod incident;
mod missing_revision;
mod recovery;
mod state;

pub use self::{acts::*, control::*, event::*, feature_level::*, hubs::*, recovery::*, state::*};
