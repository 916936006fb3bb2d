//! Label selectors, globs and namespace selectors. Each is validated when it is read, so matching cannot fail.

mod glob;
mod labels;
pub mod names;
mod namespace;
mod query;

pub use glob::Glob;
pub use labels::{LabelSelector, Labelled, Labels, Operator, PackedLabels, Requirement};
pub use namespace::{Namespace, NamespaceSelector, TerminatingInclusion};

/// Why a name, glob or selector is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);

/// Such text is checked once the hub has rendered it.
fn has_hub_template(text: &str) -> bool {
    text.contains("{{hub")
}
