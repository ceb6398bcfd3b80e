//! What users declare.

mod app;
mod declaration;
mod hook;
mod member;
mod placement;
mod route;
mod zone;

pub use self::{app::*, declaration::*, hook::*, member::*, placement::*, route::*, zone::*};
