//! The `outrigger.dev` resources: their schemas, their conversion to the model, and the YAML that they
//! are written in. No I/O.

mod convert;
mod crd;
mod reference;
mod resources;
mod revision;
mod validate;
mod wrap;
mod yaml;

pub use convert::{AppDraft, Invalid, ZoneDraft, to_app, to_member, to_zone};
pub use crd::{API_VERSION, GROUP, Kind, crds};
pub use reference::crd_reference;
pub use resources::*;
pub use revision::{Holder, Reference, take_objects};
pub use validate::{Validation, find_holder, in_namespace, validate};
pub use wrap::{WrapError, WrapOptions, Wrapped, wrap};
pub use yaml::{Found, MAX_INPUT_BYTES, ReadError, read_found, read_objects, to_yaml};
