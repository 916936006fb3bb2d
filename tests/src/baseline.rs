//! The example tenant baseline, as the demo, tests and benchmarks use it.

use serde_json::Value;

use crate::{ControlPlane, Objects, metadata};

/// The roll `tenants` and five pruning policies, each with one object.
pub const DOCUMENTS: &str = include_str!("../../deploy/examples/tenant-baseline.yaml");

/// The labels that put a namespace on the roll.
pub const TENANT: &[(&str, &str)] = &[("tenant", "true")];

pub fn roll() -> Value {
    DOCUMENTS.to_values().remove(0)
}

/// Each is named after its object.
pub fn policies() -> Vec<Value> {
    DOCUMENTS.to_values().split_off(1)
}

/// What each member namespace gets.
pub fn objects() -> Vec<Value> {
    policies()
        .iter()
        .map(|policy| policy["spec"]["object-templates"][0]["objectDefinition"].clone())
        .collect()
}

pub fn kind(object: &Value) -> &str {
    object["kind"].as_str().expect("a kind")
}

/// Waits until exactly these namespaces have the baseline.
pub async fn wait_in(plane: &ControlPlane, namespaces: &[&str]) {
    for object in objects() {
        plane
            .wait_for_in(kind(&object), metadata(&object, "name"), namespaces)
            .await;
    }
}

/// The UID of every baseline object, in a fixed order.
pub async fn uids(plane: &ControlPlane) -> Vec<String> {
    let mut uids = Vec::new();
    for object in objects() {
        uids.extend(
            plane
                .uids(kind(&object), metadata(&object, "name"))
                .await
                .into_values(),
        );
    }
    uids
}
