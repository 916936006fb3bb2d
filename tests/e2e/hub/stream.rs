//! The stream between the hub and an agent.

use std::fs;

use muster_proto::v1::sync_response::Message as Down;
use muster_tests::*;
use tonic::Code;

use super::{puppet::Puppet, refusal, simple, versioned};

fn sent(update: &v1::Update) -> Vec<&str> {
    let whole = update.items.iter().filter(|item| item.content.is_some());
    whole.map(|item| item.key.as_str()).collect()
}

#[tokio::test]
async fn only_what_an_agent_lacks_is_sent_even_across_a_restart() {
    let hub = Hub::start().await;
    let mut policies: Vec<_> = (0..100)
        .map(|n| simple(&format!("p{n}"), json!({})))
        .collect();
    hub.apply(&policies).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    assert_eq!(east.items.len(), 100);

    // Only the hub reads a `clusterSelector`.
    policies[3]["spec"]["clusterSelector"] =
        json!({"matchExpressions": [{"key": "off", "operator": "DoesNotExist"}]});
    policies[7] = versioned("p7", json!({}), 2);
    hub.apply(&policies).await;
    assert_eq!(sent(&east.update().await), ["policy/default/p7"]);
    let labels = v1::LabelClusterRequest {
        name: "east".into(),
        set: [("off".into(), "yes".into())].into(),
        remove: Vec::new(),
    };
    hub.api().label_cluster(labels).await.unwrap();
    assert_eq!(east.update().await.removed, ["policy/default/p3"]);

    let before = east.resume(&hub).await;
    hub.restart().await;
    hub.apply(versioned("p9", json!({}), 2)).await;
    let snapshot = east.resume(&hub).await;
    assert_eq!(
        (snapshot.items.len(), sent(&snapshot)),
        (99, vec!["policy/default/p9"])
    );
    assert!(snapshot.snapshot && !snapshot.went_back);
    assert_eq!(
        (snapshot.ownership_key.len(), snapshot.ownership_key),
        (32, before.ownership_key)
    );
}

#[tokio::test]
async fn a_stalled_agent_gets_the_newest_version_and_not_a_backlog() {
    let hub = Hub::start().await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let filler = "x".repeat(500_000);
    let selector = json!({"namespaceSelector": {"include": ["*"]}});
    for version in 1..=40 {
        let data = json!({"filler": filler, "version": format!("v{version}.")});
        hub.apply(policy("big", selector.clone(), config_map("big", data)))
            .await;
    }
    let mut updates = 0;
    while !east.document("big").contains("v40.") {
        east.update().await;
        updates += 1;
    }
    // What the connection's buffers held when it filled, and then the last.
    assert!(updates < 20, "{updates} updates");
}

#[tokio::test]
async fn a_second_agent_stands_by_until_the_first_leaves() {
    let hub = Hub::start().await;
    hub.apply(simple("a", json!({}))).await;
    let mut first = Puppet::join(&hub, "east", &[]).await;
    first.tell([first.result("a", State::NonCompliant)]).await;
    let mut second = first.twin("second");
    second.connect(&hub).await.unwrap();
    assert_eq!(
        second.next().await.unwrap(),
        Down::Standby(v1::Standby { standby: true })
    );
    second.tell([first.result("a", State::Compliant)]).await;
    assert_eq!(hub.cluster("east").await.standby_agents, 1);
    hub.wait_for("east", "a", State::NonCompliant).await;

    first.hang_up();
    assert!(second.update().await.snapshot);
    second.tell([second.result("a", State::Pending)]).await;
    hub.wait_for("east", "a", State::Pending).await;
    assert_eq!(hub.cluster("east").await.standby_agents, 0);
}

#[tokio::test]
async fn c6_a_new_stream_replaces_an_old_one_that_is_still_open() {
    let hub = Hub::start().await;
    hub.apply(simple("a", json!({}))).await;
    let mut old = Puppet::join(&hub, "east", &[]).await;
    old.tell([old.result("a", State::Compliant)]).await;
    hub.wait_for("east", "a", State::Compliant).await;

    let mut new = old.twin(&old.instance);
    new.resume(&hub).await;
    assert_eq!(
        hub.result("east", "a").await.unwrap().state(),
        State::Unknown
    );
    refusal(Code::Unavailable, old.ending().await);
    old.hang_up();
    new.tell([new.result("a", State::NonCompliant)]).await;
    hub.wait_for("east", "a", State::NonCompliant).await;

    new.hang_up();
    hub.wait_connected("east", false).await;
    let away = hub.result("east", "a").await.unwrap();
    assert_eq!(
        (away.state(), away.reported.is_some()),
        (State::Unknown, true)
    );
    assert_eq!(away.report.unwrap().state(), State::NonCompliant);
}

#[tokio::test]
async fn a_hub_restored_from_a_backup_says_that_it_went_back() {
    let hub = Hub::start().await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    hub.stop().await;
    let path = hub.state_dir().join("hub.db");
    let backup = fs::read(&path).unwrap();
    hub.restart().await;
    hub.apply(super::pruning("later", 1)).await;
    assert!(!east.resume(&hub).await.went_back);

    hub.stop().await;
    fs::write(&path, backup).unwrap();
    hub.restart().await;
    // The restored hub passes the lost revision number.
    for version in 1..5 {
        hub.apply(versioned("other", json!({}), version)).await;
    }
    let orphan = v1::PolicyResult {
        phase: v1::Phase::Orphaned.into(),
        ..east.result("later", State::Unknown)
    };
    assert!(east.resume(&hub).await.went_back);
    assert_eq!(east.keys(), ["policy/default/other"]);

    east.tell([orphan]).await;
    eventually_eq("the orphan in the status", 2, async || {
        hub.status("east", "").await.results.len()
    })
    .await;
    let forget = v1::DeleteRequest {
        sources: sources(super::pruning("later", 1)),
        orphan: true,
        ..Default::default()
    };
    hub.api().delete(forget).await.unwrap();
    assert_eq!(east.update().await.removed, ["policy/default/later"]);
}

#[tokio::test]
async fn placement_by_claims_holds_across_a_restart() {
    let hub = Hub::start().await;
    let mut policy = super::pruning("metal", 1);
    policy["spec"]
        .as_object_mut()
        .unwrap()
        .remove("clusterSelector");
    hub.apply(format!(
        "{policy}
---
{{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding, metadata: {{name: global}}, spec: {{clusterSet: global}}}}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {{name: metal}}
spec:
  numberOfClusters: 1
  predicates: [requiredClusterSelector: {{claimSelector: {{matchExpressions: [{{key: metal, operator: Exists}}]}}}}]
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {{name: metal}}
placementRef: {{apiGroup: cluster.open-cluster-management.io, kind: Placement, name: metal}}
subjects: [{{apiGroup: policy.open-cluster-management.io, kind: ConfigurationPolicy, name: metal}}]"
    ))
    .await;
    let facts = v1::ClusterFacts {
        claims: [("metal".into(), "yes".into())].into(),
        ..Default::default()
    };
    let claim = || v1::Report {
        facts: Some(facts.clone()),
        ..Default::default()
    };
    let mut west = Puppet::join(&hub, "west", &[]).await;
    west.report(claim()).await;
    west.update_until(|west| west.assignment("metal").is_some())
        .await;
    // East sorts first, so a hub that forgot its pick would move the policy there.
    let mut east = Puppet::join(&hub, "east", &[]).await;
    east.report(claim()).await;
    eventually("east's claim", async || {
        !hub.cluster("east").await.claims.is_empty()
    })
    .await;
    hub.stop().await;

    hub.restart().await;
    west.resume(&hub).await;
    east.resume(&hub).await;
    assert!(west.assignment("metal").is_some() && east.items.is_empty());
}
