//! Reads JSON into types, and says which field is at fault.

use std::fmt;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// Why a document is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// Such as `spec.members[2]`. Empty for the document as a whole.
    pub path: String,
    pub message: String,
}

impl Error {
    pub fn at(path: impl Into<String>, message: impl ToString) -> Error {
        Error {
            path: path.into(),
            message: message.to_string(),
        }
    }

    /// The same error, seen from the object that has this one at `parent`.
    pub fn within(self, parent: &str) -> Error {
        match self.path.as_str() {
            "" => Error::at(parent, self.message),
            path => Error::at(format!("{parent}.{path}"), self.message),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for Error {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
        let path = error.path().to_string();
        let mut message = error.inner().to_string();
        if message.starts_with("invalid type") && message.ends_with("expected a string") {
            message += " (YAML reads unquoted yes, no, on, off and digits as other types)";
        }
        Error::at(if path == "." { "" } else { &path }, message)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WithSpec<Spec> {
    spec: Spec,
}

/// A file that was cut off before `spec` must not read as an empty one.
pub(super) fn required_spec<Spec: DeserializeOwned>(fields: Value) -> Result<Spec, Error> {
    Ok(read::<WithSpec<Spec>>(fields)?.spec)
}

pub(super) fn optional_spec<Spec: DeserializeOwned + Default>(
    fields: Value,
) -> Result<Spec, Error> {
    Ok(required_spec::<Option<Spec>>(fields)?.unwrap_or_default())
}

pub(super) fn read<T: DeserializeOwned>(mut json: Value) -> Result<T, Error> {
    drop_nulls(&mut json);
    Ok(serde_path_to_error::deserialize(json)?)
}

/// An API server reads `null` as an absent field. It stays where it is data, and where dropping it
/// would widen a selector.
fn drop_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => fields.retain(|key, value| {
            if !matches!(key.as_str(), "objectDefinition" | "matchLabels") {
                drop_nulls(value);
            }
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The schema of an object with any fields.
pub(super) fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
