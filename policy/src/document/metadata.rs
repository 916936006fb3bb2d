//! What all documents share.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::selector::Labels;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct Error {
    pub path: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub generation: i64,
    #[serde(deserialize_with = "null_as_default")]
    pub labels: Labels,
}

#[derive(Deserialize)]
pub(crate) struct Manifest<Spec> {
    pub metadata: Metadata,
    pub spec: Spec,
}

pub(crate) fn from_slice<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    let invalid = |path: String, message: String| Error { path, message };
    let value: Value =
        serde_json::from_slice(json).map_err(|e| invalid(String::new(), e.to_string()))?;
    serde_path_to_error::deserialize(&value)
        .map_err(|e| invalid(e.path().to_string(), e.inner().to_string()))
}

/// The API server reads `null` as an absent field.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
