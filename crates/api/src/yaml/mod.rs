//! YAML as kubectl reads it, which is YAML 1.1: `on` is true and `0644` is 420.
//!
//! The text may hold Secrets, so no error quotes any of it.

mod locate;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub use read::{Found, MAX_INPUT_BYTES, ReadError, read_found, read_objects};
pub(crate) use tree::MAX_DEPTH;
pub(crate) use write::document;
pub use write::to_yaml;
