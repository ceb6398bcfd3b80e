//! The resources as users write them. Every doc comment on a field is shown by `kubectl explain`.
//!
//! Every list and string has a bound, or the API server would find the CEL rules too costly.

mod app;
mod content;
mod lifecycle;
mod member;
mod placement;
mod route;
mod rules;
mod status;
mod zone;

pub use app::*;
pub use content::*;
pub use lifecycle::*;
pub use member::*;
pub use placement::*;
pub use route::*;
pub use status::*;
pub use zone::*;
