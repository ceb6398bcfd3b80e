//! What users declare.

mod app;
mod declaration;
mod hook;
mod placement;
mod route;
mod zone;

pub use self::{app::*, declaration::*, hook::*, placement::*, route::*, zone::*};
