//! Hub templates, rolls and waivers: what is sent to which cluster.

use muster_tests::*;

use super::{puppet::Puppet, simple};

fn templated(name: &str, text: &str) -> Value {
    policy(
        name,
        json!({"namespaceSelector": {"include": ["*"]}}),
        config_map(name, json!({"value": text})),
    )
}

fn problem<'a>(puppet: &'a Puppet, name: &str) -> &'a str {
    puppet
        .assignment(name)
        .map_or("", |assignment| &assignment.problem)
}

#[tokio::test]
async fn a_hub_template_is_rendered_again_for_just_the_clusters_that_read_a_change() {
    let hub = Hub::start().await;
    let mut east = Puppet::join(&hub, "east", &[("tier", "gold")]).await;
    let mut west = Puppet::join(&hub, "west", &[("tier", "tin")]).await;
    let text = r#"{{hub fromConfigMap "" .ManagedClusterName "zone" hub}}-{{hub .ManagedClusterLabels.tier hub}}"#;
    let zone = |cluster, zone| config_map(cluster, json!({"zone": zone}));
    hub.apply(vec![templated("p", text), zone("east", "eu")])
        .await;
    east.update().await;
    west.update().await;
    assert!(east.document("p").contains("eu-gold"), "{:?}", east.items);
    assert!(
        problem(&west, "p").contains("west") && west.document("p").is_empty(),
        "{:?}",
        west.items
    );

    hub.apply(zone("west", "us")).await;
    west.update().await;
    assert!(west.document("p").contains("us-tin"));
    hub.add_cluster("east", &[("tier", "lead")]).await;
    east.update().await;
    assert!(east.document("p").contains("eu-lead"));

    // No document means that the agent keeps its last good one.
    hub.delete("ConfigMap", "east").await;
    east.update().await;
    assert_eq!(
        east.assignment("p").unwrap().problem_state(),
        State::NonCompliant
    );
    assert!(east.document("p").is_empty());
    hub.apply(simple("marker", json!({}))).await;
    assert_eq!(west.update().await.items[0].key, "policy/default/marker");
}

#[tokio::test]
async fn a_hub_template_reads_only_its_own_namespace_and_cluster() {
    let hub = Hub::start().await;
    hub.add_cluster("west", &[]).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let cluster = |name| {
        format!(
            r#"{{{{hub (lookup "cluster.open-cluster-management.io/v1" "ManagedCluster" "" "{name}").metadata.name hub}}}}!"#
        )
    };
    let secret = |namespace, name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": {"key": "marker"}});
    hub.apply(vec![
        secret("vault", "theirs"),
        secret("default", "east"),
        templated(
            "own-secret",
            r#"{{hub fromSecret "" .ManagedClusterName "key" hub}}"#,
        ),
        templated(
            "other-secret",
            r#"{{hub fromSecret "vault" "theirs" "key" hub}}"#,
        ),
        templated(
            "other-list",
            r#"{{hub (lookup "v1" "Secret" "vault" "").items hub}}"#,
        ),
        templated("own-cluster", &cluster("east")),
        templated("other-cluster", &cluster("west")),
    ])
    .await;
    east.update().await;

    assert!(
        east.document("own-cluster").contains("east!"),
        "{:?}",
        east.assignment("own-cluster")
    );
    assert!(east.document("own-secret").contains("muster.dev/sensitive"));
    for name in ["other-secret", "other-list", "other-cluster"] {
        assert!(
            problem(&east, name).contains("only namespace default"),
            "{:?}",
            east.assignment(name)
        );
    }
    let west = Puppet::join(&hub, "west", &[]).await;
    assert!(west.document("own-secret").is_empty());
    assert!(!hub.log().contains("marker"));
}

#[tokio::test]
async fn a_waiver_goes_only_to_the_clusters_that_it_names() {
    let hub = Hub::start().await;
    hub.apply(vec![simple("p", json!({})), json!({
        "apiVersion": "muster.dev/v1alpha1", "kind": "Waiver", "metadata": {"name": "w"},
        "spec": {"policies": ["p"], "clusters": ["east"], "reason": "an incident", "expires": "2099-01-01T00:00:00Z"},
    })])
    .await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let mut west = Puppet::join(&hub, "west", &[]).await;
    assert_eq!(east.keys(), ["policy/default/p", "waiver/default/w"]);
    assert_eq!(west.keys(), ["policy/default/p"]);
    east.tell([east.result("p", State::Waived)]).await;
    west.tell([west.result("p", State::Compliant)]).await;
    hub.wait_for("east", "p", State::Waived).await;
    hub.wait_for("west", "p", State::Compliant).await;

    hub.delete("Waiver", "w").await;
    assert_eq!(east.update().await.removed, ["waiver/default/w"]);
    assert!(!hub.result("east", "p").await.unwrap().current);
    assert!(hub.result("west", "p").await.unwrap().current);
}
