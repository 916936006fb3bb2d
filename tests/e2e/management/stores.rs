//! One suite for both stores.

use std::sync::Arc;

use muster_hub::{
    kubernetes::{KubernetesOptions, KubernetesStore},
    store::{Batch, Change, Contents, SqliteStore, Store, StoreError, Table},
};
use muster_policy::{
    document::{Document, DocumentId, Kind},
    load,
};

use super::*;

const EVERY_KIND: &str = r#"
{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: east, labels: {env: prod}}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSet, metadata: {name: edge, annotations: {muster.dev/bindable-from: team}}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding, metadata: {name: edge}, spec: {clusterSet: edge}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: p},
 spec: {numberOfClusters: 2, decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 25%}}, tolerations: [{operator: Exists}]}}
---
{apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule, metadata: {name: r}, spec: {}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding, metadata: {name: b},
 placementRef: {kind: Placement, name: p}, subjects: [{kind: PolicySet, name: s}], bindingOverrides: {remediationAction: Enforce}}
---
{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, metadata: {name: s}, spec: {policies: [p]}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: p}, spec: {disabled: false, remediationAction: Inform, policy-templates: []}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, metadata: {name: c},
 spec: {namespaceSelector: {matchLabels: {}}, object-templates: [{complianceType: MustHave, objectDefinition: {apiVersion: v1, kind: Pod, spec: {a: null, b: é}}}]}}
---
{apiVersion: muster.dev/v1alpha1, kind: MemberRoll, metadata: {name: m}, spec: {members: [a], exclude: [b]}}
---
{apiVersion: maistra.io/v1, kind: ServiceMeshMemberRoll, metadata: {name: default}, spec: {}}
---
{apiVersion: muster.dev/v1alpha1, kind: Waiver, metadata: {name: w}, spec: {policies: [c], reason: r, expires: "2030-01-01T00:00:00Z"}}
"#;

fn documents(text: impl Objects, generation: i64) -> Vec<Arc<Document>> {
    let documents = load::documents("test", text.to_text().as_bytes(), "default").unwrap();
    documents
        .into_iter()
        .map(|document| Arc::new(document.with_generation(generation)))
        .collect()
}

fn sorted(documents: &[Arc<Document>]) -> Vec<String> {
    let mut texts: Vec<_> = documents
        .iter()
        .map(|document| document.json.to_string())
        .collect();
    texts.sort();
    texts
}

/// `session` opens the store, loads it, commits the batch and closes it.
async fn suite(session: impl AsyncFn(Batch) -> (Contents, Vec<Change>)) {
    let mut expected = documents(EVERY_KIND, 1);
    let records = (0..100).map(|index| {
        (
            Table::Cluster.key(format!("c{index}")),
            Some(format!("{index}")),
        )
    });
    let records = records.chain([
        (Table::Ledger.key("default/p/é"), Some("{}".into())),
        (Table::Hub.key("c0"), Some("1".into())),
    ]);
    let (empty, changes) = session(Batch {
        records: records.collect(),
        apply: expected.clone(),
        delete: Vec::new(),
    })
    .await;
    assert!(empty.documents.is_empty() && empty.records.is_empty());
    assert_eq!(
        changes
            .iter()
            .filter(|change| matches!(change, Change::Applied(_)))
            .count(),
        expected.len()
    );

    let (waiver, replacement) = (
        DocumentId::new(Kind::Waiver, "default", "w"),
        documents(roll("m", json!({"members": ["z"]})), 2),
    );
    let (first, changes) = session(Batch {
        records: [
            (Table::Cluster.key("c0"), None),
            (Table::Cluster.key("c1"), Some("new".into())),
        ]
        .into(),
        apply: replacement.clone(),
        delete: vec![
            waiver.clone(),
            DocumentId::new(Kind::Secret, "default", "absent"),
        ],
    })
    .await;
    assert_eq!(sorted(&first.documents), sorted(&expected));
    assert_eq!(first.records.len(), 102);
    assert!(
        changes
            .iter()
            .any(|change| matches!(change, Change::Deleted(id) if *id == waiver)),
        "{changes:?}"
    );

    let (second, changes) = session(Batch::default()).await;
    expected.retain(|document| ![Kind::Waiver, Kind::MemberRoll].contains(&document.id.kind));
    expected.extend(replacement);
    assert_eq!(sorted(&second.documents), sorted(&expected));
    assert!(changes.is_empty() && second.invalid.is_empty());
    let record = |table: Table, name| second.records.get(&table.key(name)).map(String::as_str);
    assert_eq!(
        [
            record(Table::Cluster, "c0"),
            record(Table::Cluster, "c1"),
            record(Table::Hub, "c0")
        ],
        [None, Some("new"), Some("1")]
    );
}

#[tokio::test]
async fn the_embedded_store_keeps_what_is_committed() {
    let dir = scratch_dir();
    suite(async |batch| {
        let store = SqliteStore::open(dir.path()).unwrap();
        (
            store.load().await.unwrap(),
            store.commit(batch).await.unwrap(),
        )
    })
    .await;
}

#[tokio::test]
async fn the_kubernetes_store_keeps_what_is_committed_and_refuses_a_batch_whole() {
    muster_proto::tls::install_provider();
    let plane = management_cluster().await;
    let connect = async || {
        let options = KubernetesOptions {
            kubeconfig: Some(plane.kubeconfig().into()),
            namespace: None,
        };
        KubernetesStore::connect(options).await.unwrap()
    };
    suite(async |batch| {
        let store = connect().await;
        let outcome = (
            store.load().await.unwrap(),
            store.commit(batch).await.unwrap(),
        );
        store.release().await;
        outcome
    })
    .await;

    let store = connect().await;
    store.load().await.unwrap();
    let homeless = in_namespace("absent", roll("homeless", json!({})));
    let apply = documents(vec![roll("fine", json!({})), homeless], 1);
    let refusal = store
        .commit(Batch {
            apply,
            ..Batch::default()
        })
        .await
        .unwrap_err();
    assert!(
        matches!(&refusal, StoreError::Refused(why) if why.contains("\"absent\" not found")),
        "{refusal}"
    );
    assert_eq!(plane.get("MemberRoll", "default", "fine").await, None);

    plane
        .patch(
            "Lease",
            "default",
            "muster-hub",
            json!({"spec": {"holderIdentity": "another"}}),
        )
        .await;
    patiently("the Lease to be lost", store.lost()).await;
    let late = store
        .commit(Batch {
            apply: documents(roll("fine", json!({})), 1),
            ..Batch::default()
        })
        .await;
    assert!(late.unwrap_err().to_string().contains("lost the Lease"));
}
