//! A hub whose store is a management cluster.

mod access;
mod failover;
mod kubectl;
mod pruning;
mod scale;
mod stores;

use std::path::Path;

use muster_tests::*;

const POLICY: &str = "ConfigurationPolicy";

fn crds() -> String {
    std::fs::read_to_string(repository_path("deploy/crds/crds.yaml")).expect("the CRDs")
}

/// A control plane with the CRDs. Hubs keep their state in `default`, which they therefore trust.
pub async fn management_cluster() -> ControlPlane {
    let plane = ControlPlane::start("management").await;
    plane.apply(crds()).await;
    for definition in crds().to_values() {
        plane
            .path(
                definition["spec"]["names"]["kind"]
                    .as_str()
                    .expect("a kind"),
                "",
                "",
            )
            .await;
    }
    plane
}

fn hub_command(kubeconfig: &Path) -> Command {
    muster(&["hub", "--store=kubernetes", "--namespace=default"]).flag("kubeconfig", kubeconfig)
}

async fn hub_on(kubeconfig: &Path) -> Hub {
    Hub::launch(scratch_dir(), hub_command(kubeconfig)).await
}

/// A management cluster with these namespaces, its hub, and an agent that serves that same cluster as `east`.
async fn self_managed(namespaces: &[impl AsRef<str>]) -> (ControlPlane, Hub, Agent) {
    let plane = management_cluster().await;
    plane
        .create_all(namespaces.iter().map(|name| namespace(name.as_ref(), &[])))
        .await;
    let hub = hub_on(plane.admin("hub").kubeconfig()).await;
    let agent = hub.agent("east", plane.kubeconfig(), &[]).await;
    (plane, hub, agent)
}

/// Enforces a ConfigMap of its own name in the namespaces `team-*`.
fn settings(name: &str, prune: &str, value: &str) -> Value {
    let spec = json!({"namespaceSelector": {"include": ["team-*"]}, "pruneObjectBehavior": prune});
    policy(name, spec, config_map(name, json!({"value": value})))
}

/// Waits until the status of a document in `default` describes its generation and passes `accept`.
async fn status(
    plane: &ControlPlane,
    kind: &str,
    name: &str,
    accept: impl Fn(&Value) -> bool,
) -> Value {
    let is_ready = |object: &Value| {
        object["status"]["observedGeneration"] == object["metadata"]["generation"]
            && accept(&object["status"])
    };
    plane.wait_until(kind, "default", name, is_ready).await["status"].take()
}

async fn compliant(plane: &ControlPlane, kind: &str, name: &str) -> Value {
    status(plane, kind, name, |status| {
        status["compliant"] == "Compliant"
    })
    .await
}

fn condition<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == r#type)
        .unwrap_or(&Value::Null)
}

#[tokio::test]
async fn the_crds_in_deploy_are_the_generated_ones() {
    let generated = muster(&["crds"]).run().await.ok();
    assert!(
        generated == crds(),
        "run: muster crds > deploy/crds/crds.yaml"
    );
    assert!(generated.to_lowercase().contains("selection change"));
}
