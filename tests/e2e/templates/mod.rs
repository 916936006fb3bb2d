//! Templates and their references.

mod once;
mod references;
mod rendering;
mod secrets;

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_tests::*;

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// A ConfigMap in `default` with one key, `value`.
fn source(name: &str, value: &str) -> Value {
    in_namespace("default", config_map(name, json!({"value": value})))
}

/// A Secret in `default` with one key, `value`.
fn secret(name: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "default", "name": name},
        "data": {"value": base64(value)},
    })
}

/// The spec of a pruning policy for the namespaces `team-*`.
fn for_teams() -> Value {
    json!({"namespaceSelector": {"include": ["team-*"]}, "pruneObjectBehavior": "DeleteIfCreated"})
}

async fn wait_for_value(cluster: &Cluster, namespace: &str, name: &str, value: &str) {
    let has_value = |object: &Value| object["data"]["value"] == value;
    cluster
        .wait_until("ConfigMap", namespace, name, has_value)
        .await;
}
