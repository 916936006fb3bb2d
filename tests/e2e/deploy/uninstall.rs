use muster_tests::*;

use super::{Helm, NAMESPACE};

/// Follows the steps in docs/install.md.
#[tokio::test]
async fn c3_uninstalling_ends_and_lists_what_it_left() {
    let Some(helm) = Helm::or_skip() else { return };
    let (home, gone) = tokio::join!(ControlPlane::start("home"), ControlPlane::start("gone"));
    let (hub, _) = helm.hub(&home).await;
    let values = json!({"rbac": {"clusterAdmin": true}});
    let (_home_agent, _) = helm.agent(&hub, &home, values.clone()).await;
    let (gone_agent, _) = helm.agent(&hub, &gone, values).await;
    let mut source = config_map("source", json!({"value": "a"}));
    source["metadata"]["namespace"] = "default".into();
    for plane in [&home, &gone] {
        plane.create(WIDGET_CRD).await;
        plane
            .create(vec![namespace("shop", &[]), source.clone()])
            .await;
    }
    source["metadata"]["namespace"] = NAMESPACE.into();
    home.create(source).await;
    let pruning = |name: &str, object: Value| {
        let spec = json!({"namespaceSelector": {"include": ["shop"]}, "pruneObjectBehavior": "DeleteIfCreated"});
        let mut policy = policy(name, spec, object);
        policy["metadata"]["namespace"] = NAMESPACE.into();
        policy
    };
    hub.apply(vec![
        pruning("plain", config_map("plain", json!({"value": r#"{{hub fromConfigMap "" "source" "value" hub}}"#}))),
        pruning("broken", config_map("broken", json!({"value": r#"{{ fromConfigMap "default" "source" "value" }}"#}))),
        pruning("widget", json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "widget"}})),
    ]).await;
    hub.wait_compliant().await;

    gone_agent.kill();
    home.delete("ConfigMap", "default", "source").await;
    home.delete("CustomResourceDefinition", "", "widgets.example.com")
        .await;
    hub.wait_connected("gone", false).await;
    for name in ["broken", "widget"] {
        hub.wait_for("home", name, State::NonCompliant).await;
    }

    let documents = hub.muster(&["get", "-o", "yaml"]).run().await.ok();
    let delete = |flags: &[&str]| {
        hub.muster(&["delete", "-f", "-"])
            .args(flags)
            .stdin(documents.clone())
    };
    delete(&["--yes"]).run().await.ok();
    let wait = "wait -A --all --for=delete policies,configurationpolicies";
    let wait = home.kubectl(&[]).args(wait.split(' '));
    let timeout = wait.clone().arg("--timeout=1s").run().await.error();
    assert!(timeout.contains("timed out"), "{timeout}");
    let left = async || {
        let results = hub.status("", "").await.results.into_iter();
        results
            .map(|result| {
                format!(
                    "{} {} {}",
                    result.cluster,
                    result.policy,
                    result.report.unwrap_or_default().owned
                )
            })
            .collect::<Vec<_>>()
    };
    eventually_eq(
        "only the lost cluster's objects to be left",
        [
            "gone muster/broken 1",
            "gone muster/plain 1",
            "gone muster/widget 1",
        ],
        left,
    )
    .await;
    assert_eq!(home.list("ConfigMap", "shop").await, [Value::Null; 0]);
    let listing = hub.muster(&["status"]).run().await.exits(3).stdout;
    assert!(
        ["gone", "broken", "plain", "widget"]
            .iter()
            .all(|word| listing.contains(word)),
        "{listing}"
    );

    delete(&["--orphan", "--ignore-not-found"]).run().await.ok();
    wait.arg("--timeout=2m").run().await.ok();
    for release in ["muster-agent", "muster-hub"] {
        helm.on(&home, &["uninstall", release]).run().await.ok();
    }
    hub.kill();
    // A finalizer that was left behind would make this wait forever.
    let crds = muster(&["crds"]).run().await.ok();
    home.kubectl(&["delete", "-f", "-"])
        .stdin(crds)
        .run()
        .await
        .ok();
    let bindings = home.list("ClusterRoleBinding", "").await;
    assert!(
        bindings
            .iter()
            .all(|binding| !metadata(binding, "name").contains("muster"))
    );
    assert_eq!(gone.list("ConfigMap", "shop").await.len(), 2);
}
