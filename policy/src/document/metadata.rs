//! The part of `metadata` that means something to a hub.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{DocumentId, Error, fields};
use crate::selector::{Labels, names};

/// Fields of an exported object that describe its life on some server.
const SERVER_FIELDS: [&str; 10] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// kubectl's annotation. It repeats the whole document, a Secret's values included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metadata {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// 0 until a store has counted it.
    #[serde(skip_serializing_if = "is_zero")]
    pub generation: i64,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Metadata {
    pub(super) fn read(id: &DocumentId, mut json: Value) -> Result<Metadata, Error> {
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        }
        let mut metadata: Metadata =
            fields::read(json).map_err(|error| error.within("metadata"))?;
        metadata.namespace.clone_from(&id.namespace);
        metadata.annotations.remove(LAST_APPLIED);
        for (key, value) in &metadata.labels {
            names::check_label_key(key)
                .and_then(|()| names::check_label_value(value))
                .map_err(|why| Error::at(format!("metadata.labels.{key}"), why))?;
        }
        Ok(metadata)
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("metadata has only string keys")
    }
}
