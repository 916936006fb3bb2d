//! The main job: the right objects in the right namespaces, and nothing deleted on doubt.

mod deletion;
mod discovery;
mod rules;
mod selection;
mod size;

use muster_tests::baseline::{self, TENANT};
use muster_tests::*;

/// Creates the namespaces, applies the example baseline and waits until it is in place.
async fn establish_baseline(hub: &Hub, clusters: &[Cluster], tenants: &[&str]) {
    for cluster in clusters {
        cluster
            .create_all(tenants.iter().map(|name| namespace(name, TENANT)))
            .await;
    }
    hub.apply(baseline::DOCUMENTS).await;
    for cluster in clusters {
        baseline::wait_in(cluster, tenants).await;
    }
    hub.wait_compliant().await;
}

/// Waits until the cluster reports `state`, with `text` in its message, for each baseline policy.
async fn wait_for_baseline(hub: &Hub, cluster: &Cluster, state: State, text: &str) {
    for policy in baseline::policies() {
        hub.wait_for_message(cluster.name(), metadata(&policy, "name"), state, text)
            .await;
    }
}

/// Waits until the hub shows exactly these namespaces, which must be sorted, as the policy's.
async fn wait_for_selection(hub: &Hub, cluster: &Cluster, policy: &str, namespaces: &[&str]) {
    let accept = |seen: &Option<v1::ClusterSelection>| {
        seen.as_ref()
            .is_some_and(|seen| seen.unknown.is_empty() && seen.namespaces == namespaces)
    };
    let what = format!("{policy} to select {namespaces:?}");
    eventually_where(
        &what,
        async || hub.selection(cluster.name(), policy).await,
        accept,
    )
    .await;
}

/// A policy that keeps a ConfigMap of its own name.
fn settings(name: &str, spec: Value) -> Value {
    policy(name, spec, config_map(name, json!({"owner": "platform"})))
}
