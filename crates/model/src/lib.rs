//! The words that every part of Outrigger shares. No I/O, no clock and no randomness.
//!
//! The root has names, time and the stored state: `spec`, `plan` and `fleet`. Messages, wording, the traffic table and
//! access each have a module of their own.
//!
//! Whatever derives `Serialize` here is part of a stored format: add fields with a default, and never
//! change or reuse a stored name. `#[serde(rename)]` keeps one that the code calls something else.

pub mod access;
mod bugs;
mod capacity;
mod few;
mod fleet;
mod id;
mod plan;
mod sealed;
pub mod session;
mod shared;
mod spec;
pub mod status;
mod text;
mod time;
pub mod traffic;

pub use bugs::*;
pub use capacity::*;
pub use few::*;
pub use fleet::*;
pub use id::*;
pub use ipnet::IpNet;
pub use plan::*;
pub use sealed::*;
pub use shared::*;
pub use spec::*;
pub use text::*;
pub use time::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
