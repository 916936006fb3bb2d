//! The kinds of document that a hub holds.

mod metadata;

pub use metadata::Error;
pub use metadata::Metadata;
pub(crate) use metadata::{Manifest, from_slice, null_as_default};
