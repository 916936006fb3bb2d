//! Labels the hub's own Pod, so that a Service can select the leader while standbys stay ready.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::sync::watch;
use tracing::warn;

use super::api;

const LABEL: &str = "muster.dev/leader";

/// Follows `leads` until its sender is dropped, one write at a time. Outside a Pod it does nothing.
pub(super) async fn label(client: Client, namespace: String, mut leads: watch::Receiver<bool>) {
    let Ok(name) = std::env::var("MUSTER_POD") else {
        return;
    };
    let pods = Api::<Pod>::namespaced(client, &namespace);
    let mut backoff = api::backoff();
    leads.mark_changed();
    while leads.changed().await.is_ok() {
        let value = leads.borrow_and_update().to_string();
        let patch = Patch::Merge(json!({"metadata": {"labels": {LABEL: value}}}));
        let outcome = pods
            .patch_metadata(&name, &PatchParams::default(), &patch)
            .await;
        if let Some(error) = outcome.err().filter(|error| api::code(error) != Some(404)) {
            warn!("cannot label the Pod {name}: {:#}", api::plain(error));
            tokio::time::sleep(backoff.next()).await;
            if leads.has_changed().is_ok() {
                leads.mark_changed();
            }
        }
    }
}
