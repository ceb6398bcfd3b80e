//! The words that every part of Outrigger shares. No I/O, no clock and no randomness.
//!
//! Whatever derives `Serialize` here is part of a stored format: add fields with a default, and never
//! rename or reuse one.

mod bugs;
mod capacity;
mod control;
mod declaration;
mod event;
mod fleet;
mod id;
mod placement;
mod plan;
mod report;
mod rollout;
mod route;
mod spec;
mod status;
mod summary;
mod time;
mod work;

pub use bugs::*;
pub use capacity::*;
pub use control::*;
pub use declaration::*;
pub use event::*;
pub use fleet::*;
pub use id::*;
pub use placement::*;
pub use plan::*;
pub use report::*;
pub use rollout::*;
pub use route::*;
pub use spec::*;
pub use status::*;
pub use summary::*;
pub use time::*;
pub use work::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
