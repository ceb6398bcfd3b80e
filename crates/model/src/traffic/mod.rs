//! What name servers and publishers go by.

mod pins;
mod publication;

pub use self::{pins::*, publication::*};
