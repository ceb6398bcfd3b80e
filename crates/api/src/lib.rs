//! The `outrigger.dev` resources: their schemas, their conversion to the model, and the YAML that they
//! are written in. No I/O.

mod convert;
mod crd;
mod resources;
mod revision;
mod wrap;
mod yaml;

pub use convert::{AppDraft, Invalid, to_app, to_member, to_zone};
pub use crd::{API_VERSION, GROUP, Kind, crds};
pub use resources::*;
pub use revision::{Holder, Reference};
pub use wrap::{WrapError, WrapOptions, Wrapped, wrap};
pub use yaml::{MAX_INPUT_BYTES, ReadError, read_objects, to_yaml};
