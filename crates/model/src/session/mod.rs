//! What passes between a hub and an agent. None of it is stored.

mod certificate;
mod delta;
mod messages;
mod report;
mod work;

pub use self::{certificate::*, delta::*, messages::*, report::*, work::*};
