//! Who may do what, and which keys are trusted.

mod revoked;
mod trust;
mod users;

pub use self::{revoked::*, trust::*, users::*};
