//! What name servers and publishers go by.

mod pins;
mod table;

pub use self::{pins::*, table::*};
