//! What the engine's unit tests share.

use std::sync::Arc;

use muster_policy::eval::Resource;

use super::cluster::object::{ObjectId, Spot};

pub fn resource(kind: &str) -> Arc<Resource> {
    Arc::new(Resource {
        group: String::new(),
        version: "v1".into(),
        kind: kind.into(),
        plural: format!("{}s", kind.to_lowercase()),
        namespaced: true,
        watchable: true,
    })
}

pub fn object(kind: &str, namespace: &str, name: &str) -> ObjectId {
    ObjectId {
        spot: Spot::new(namespace, name),
        resource: resource(kind),
    }
}
