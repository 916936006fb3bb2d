//! What a render may read, and what it reports about itself.

use serde_json::Value;

/// The objects that a template can read. The implementor records reads and applies namespace limits.
pub trait Host {
    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, HostError>;

    fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, HostError>;

    /// Nothing of the render will be written, so a slow hash may be left blank.
    fn is_rehearsal(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    /// The object cannot be seen yet, so there is no verdict.
    #[error("{0}")]
    Unknown(String),
    /// An unknown kind, a bad selector or a read out of bounds.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The render read a Secret.
    pub sensitive: bool,
    /// The render used the clock or a random source, so the next may differ.
    pub volatile: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered<T> {
    pub value: T,
    pub effects: Effects,
}
