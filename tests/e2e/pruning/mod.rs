//! Ownership, pruning and fights.

mod doubt;
mod fights;
mod ownership;

use muster_tests::baseline::TENANT;
use muster_tests::*;

/// Keeps ConfigMap `object` in every tenant namespace.
pub fn keeps(name: &str, object: &str, prune: &str) -> Value {
    let spec = json!({
        "namespaceSelector": {"matchLabels": {"tenant": "true"}},
        "pruneObjectBehavior": prune,
    });
    policy(name, spec, config_map(object, json!({"owner": "platform"})))
}

pub fn tenants(names: &[impl AsRef<str>]) -> impl Iterator<Item = Value> {
    names.iter().map(|name| namespace(name.as_ref(), TENANT))
}

/// Waits until the hub has forgotten the policy, which a pruning one's clusters must confirm.
pub async fn wait_withdrawn(hub: &Hub, policy: &str) {
    let id = format!("default/{policy}");
    let listed = async || {
        hub.status("", "")
            .await
            .results
            .iter()
            .any(|r| r.policy == id)
    };
    eventually_eq(&format!("whether {policy} is listed"), false, listed).await;
}

/// Leaves the agent its identity and nothing else.
pub fn lose_cached_policies(agent: &Agent) {
    let folder = agent.state_dir().join("agent");
    let saved = folder.join("desired.bin");
    // A kill can come before the first save.
    if saved.exists() {
        std::fs::remove_file(saved).unwrap();
    }
    std::fs::remove_dir_all(folder.join("engine")).unwrap();
}
