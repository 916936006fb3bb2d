//! Names for objects, and the compact form in which they are cached.

use std::{cmp::Ordering, fmt, sync::Arc};

use muster_policy::{
    eval::{GroupKind, Resource, Target},
    selector::Labels,
};
use muster_proto::v1;
use serde::Deserialize;
use serde_json::Value;

pub type Name = Arc<str>;

/// Where an object of some kind is. In a read, an empty part stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    pub namespace: Name,
    pub name: Name,
}

impl Spot {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// This spot and the wildcards that include it, the narrowest first.
    pub fn and_wider(&self) -> impl Iterator<Item = Self> + use<> {
        let any = Name::default();
        itertools::Itertools::unique(
            [
                self.clone(),
                Self::new(any.clone(), self.name.clone()),
                Self::new(self.namespace.clone(), any),
                Self::default(),
            ]
            .into_iter(),
        )
    }

    pub fn includes(&self, other: &Self) -> bool {
        (self.namespace.is_empty() || self.namespace == other.namespace)
            && (self.name.is_empty() || self.name == other.name)
    }
}

/// One object, whichever API version it is read through.
#[derive(Clone, Debug)]
pub struct ObjectId {
    pub spot: Spot,
    pub resource: Arc<Resource>,
}

impl ObjectId {
    pub fn of(target: &Target) -> Self {
        Self {
            spot: Spot::new(target.namespace.clone(), target.name.clone()),
            resource: target.resource.clone(),
        }
    }

    /// The namespace that a waiver must cover to cover this object.
    pub fn home(&self) -> &str {
        match (self.resource.group.as_str(), self.resource.kind.as_str()) {
            ("", "Namespace") => &self.spot.name,
            _ => &self.spot.namespace,
        }
    }

    pub fn to_proto(&self) -> v1::ObjectRef {
        v1::ObjectRef {
            api_version: self.resource.api_version(),
            kind: self.resource.kind.clone(),
            namespace: self.spot.namespace.to_string(),
            name: self.spot.name.to_string(),
        }
    }

    fn identity(&self) -> (&Spot, &str, &str) {
        (&self.spot, &self.resource.group, &self.resource.kind)
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ObjectId {}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spot { namespace, name } = &self.spot;
        let slash = if namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {namespace}{slash}{name}", self.resource.kind)
    }
}

pub fn group_kind(resource: &Resource) -> GroupKind {
    GroupKind {
        group: resource.group.clone(),
        kind: resource.kind.clone(),
    }
}

/// The part of an object's metadata that the engine itself acts on.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: Option<Labels>,
    pub deletion_timestamp: Option<String>,
}

impl Metadata {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// JSON text, which takes a tenth of the memory of a parsed tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// The resourceVersion, where the server makes it a number.
    pub version: Option<u64>,
    json: Arc<[u8]>,
}

impl Object {
    pub fn parse(&self) -> Value {
        serde_json::from_slice(&self.json).expect("we wrote this JSON")
    }

    pub fn labels(&self) -> Labels {
        Metadata::of(&self.parse()).labels.unwrap_or_default()
    }
}

/// An object on its way into a cache.
pub struct Arrival {
    pub spot: Spot,
    pub labels: Labels,
    pub object: Object,
}

impl Arrival {
    /// Gives the same bytes for one version of an object, from a list, a watch or a write.
    pub fn new(resource: &Resource, mut value: Value) -> Self {
        let metadata = Metadata::of(&value);
        if let Some(fields) = value.as_object_mut() {
            fields.insert("apiVersion".into(), resource.api_version().into());
            fields.insert("kind".into(), resource.kind.clone().into());
            if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
                metadata.remove("managedFields");
            }
        }
        Self {
            spot: Spot::new(metadata.namespace, metadata.name),
            labels: metadata.labels.unwrap_or_default(),
            object: Object {
                version: metadata.resource_version.parse().ok(),
                json: serde_json::to_vec(&value).expect("a Value is JSON").into(),
            },
        }
    }
}
