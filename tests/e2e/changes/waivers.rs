//! Suspending a policy for a while.

use super::*;

#[tokio::test]
async fn what_is_waived_is_neither_enforced_nor_pruned_nor_compliant() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop", "wiki"]), &[]).await;
    hub.apply(keeps("settings", "settings", "DeleteIfCreated"))
        .await;
    hub.wait_compliant().await;
    let waive = [
        "waive",
        "--policy",
        "settings",
        "--member",
        "shop,wiki",
        "--reason",
        "incident",
        "--name",
        "night",
    ];
    hub.muster(&waive).run().await.ok();
    hub.wait_for("east", "settings", State::Waived).await;

    let audit = east.audit();
    east.label_namespace("wiki", "tenant", None).await;
    for namespace in ["blog", "shop"] {
        east.delete("ConfigMap", namespace, "settings").await;
    }
    hub.assert_writes(&east, &audit, &["create configmaps blog/settings"])
        .await;
    let findings = hub.findings("east", "settings").await;
    let waived: Vec<_> = findings
        .iter()
        .filter(|f| f.state() == State::Waived)
        .collect();
    assert!(
        matches!(&waived[..], [only] if only.message.contains("incident")),
        "{findings:?}"
    );

    hub.delete("Waiver", "night").await;
    east.wait_for_in("ConfigMap", "settings", &["blog", "shop"])
        .await;
    hub.wait_compliant().await;
}

#[tokio::test]
async fn a_waiver_ends_on_time_without_the_hub() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    // Whole seconds, as in a creationTimestamp.
    let expires = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 15).unwrap();
    let waiver = json!({
        "apiVersion": "muster.dev/v1alpha1", "kind": "Waiver", "metadata": {"name": "night"},
        "spec": {"policies": ["settings"], "reason": "incident", "expires": expires},
    });
    hub.apply(vec![waiver, keeps("settings", "settings", "None")])
        .await;
    hub.wait_for("east", "settings", State::Waived).await;
    hub.kill();

    let made = east.wait_for("ConfigMap", "shop", "settings").await;
    let made_at: jiff::Timestamp = metadata(&made, "creationTimestamp").parse().unwrap();
    assert!(made_at >= expires, "{made_at} is before {expires}");
}
