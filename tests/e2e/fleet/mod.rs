//! Placement, dependencies and rolls, on real clusters.

mod validate;

use muster_tests::*;

fn document(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A Policy whose one template, `main`, is about the ConfigMap of the Policy's name in `namespaces`.
fn wrapped(name: &str, namespaces: Value, mut spec: Value) -> Value {
    let own = json!({"namespaceSelector": namespaces, "pruneObjectBehavior": "DeleteIfCreated", "clusterSelector": null});
    spec["policy-templates"] =
        json!([{"objectDefinition": policy("main", own, config_map(name, json!({})))}]);
    document("policy.open-cluster-management.io/v1", "Policy", name, spec)
}

fn in_default() -> Value {
    json!({"include": ["default"]})
}

const PROD: &str = r#"
{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding, metadata: {name: default}, spec: {clusterSet: default}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: prod},
 spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {env: prod}}}}]}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding, metadata: {name: base},
 placementRef: {kind: Placement, name: prod}, subjects: [{kind: Policy, name: base}], bindingOverrides: {remediationAction: enforce}}
"#;

#[tokio::test]
async fn a_bound_policy_follows_cluster_labels_and_an_outage_withdraws_nothing() {
    let (hub, [east, west]) = fleet(["east", "west"]).await;
    let label = async |cluster, label| {
        hub.muster(&["cluster", "label", cluster, label])
            .run()
            .await
            .ok()
    };
    let mut base = wrapped("base", in_default(), json!({"remediationAction": "inform"}));
    let operator = document(
        "policy.open-cluster-management.io/v1beta1",
        "OperatorPolicy",
        "operator",
        json!({}),
    );
    base["spec"]["policy-templates"]
        .as_array_mut()
        .unwrap()
        .push(json!({"objectDefinition": operator}));
    hub.apply(PROD).await;
    let note = hub.apply(&base).await.documents.remove(0).note;
    assert!(
        note.contains("env=prod is required, but env is not set"),
        "{note}"
    );

    label("east", "env=prod").await;
    east.wait_for("ConfigMap", "default", "base").await;
    hub.wait_for_message(
        "east",
        "default/base/operator",
        State::Unknown,
        "does not evaluate the kind OperatorPolicy",
    )
    .await;
    let why = hub
        .muster(&["why", "--cluster", "west", "--policy", "base"])
        .run()
        .await
        .stdout;
    assert!(
        why.contains("Placement prod, which does not select the cluster"),
        "{why}"
    );

    let audit = east.audit();
    east.agent.kill();
    hub.wait_connected("east", false).await;
    hub.restart().await;
    east.agent.start();
    hub.wait_for("east", "default/base/main", State::Compliant)
        .await;
    hub.assert_writes(&east, &audit, &[]).await;

    label("west", "env=prod").await;
    label("east", "env=dev").await;
    west.wait_for("ConfigMap", "default", "base").await;
    east.wait_gone("ConfigMap", "default", "base").await;
}

#[tokio::test]
async fn a_dependency_holds_a_policy_back_but_never_withdraws_it() {
    let (hub, [east]) = fleet(["east"]).await;
    let on_base = json!({"clusterSelector": {}, "dependencies": [{"kind": "Policy", "name": "base", "compliance": "Compliant"}]});
    let mut patient = wrapped("patient", in_default(), on_base.clone());
    patient["spec"]["policy-templates"][0]["ignorePending"] = true.into();
    hub.apply(vec![wrapped("app", in_default(), on_base.clone()), patient])
        .await;
    hub.wait_for_message("east", "app", State::Pending, "Policy default/base")
        .await;
    hub.wait_for("east", "patient", State::Compliant).await;
    east.audit().since_start().assert_no_writes();

    // A policy that names the namespace itself, without a selector, keeps a wait for it going too.
    let mut fixed = wrapped("fixed", json!({}), on_base);
    let spec = &mut fixed["spec"]["policy-templates"][0]["objectDefinition"]["spec"];
    spec["object-templates"][0]["objectDefinition"]["metadata"]["namespace"] = "kube-public".into();
    spec.as_object_mut().unwrap().remove("namespaceSelector");
    hub.apply(fixed).await;
    hub.settle(&east).await;
    let member = hub
        .muster(&["status", "--member", "kube-public"])
        .run()
        .await
        .stdout;
    assert!(member.contains("Policy default/base"), "{member}");
    hub.delete("Policy", "fixed").await;

    hub.apply(wrapped(
        "base",
        in_default(),
        json!({"clusterSelector": {}, "remediationAction": "inform"}),
    ))
    .await;
    hub.wait_for("east", "base", State::NonCompliant).await;
    east.create(config_map("base", json!({}))).await;
    east.wait_for("ConfigMap", "default", "app").await;
    east.wait_for("ConfigMap", "default", "patient").await;

    hub.settle(&east).await;
    let audit = east.audit();
    east.delete("ConfigMap", "default", "base").await;
    hub.wait_for("east", "app", State::Pending).await;
    hub.assert_writes(&east, &audit, &[]).await;
}

#[tokio::test]
async fn a_mesh_roll_takes_its_members_but_not_its_own_namespace() {
    let (hub, [east]) = fleet(["east"]).await;
    for name in ["shop", "cart", "ibm-system"] {
        east.create_namespace(name, &[]).await;
    }
    let mesh = |spec| document("maistra.io/v1", "ServiceMeshMemberRoll", "default", spec);
    let policy = wrapped(
        "mesh",
        json!({"memberRoll": "default"}),
        json!({"clusterSelector": {}}),
    );
    hub.apply(vec![
        mesh(json!({"members": ["shop", "later", "default"]})),
        policy,
    ])
    .await;
    east.wait_for_in("ConfigMap", "mesh", &["shop"]).await;
    hub.wait_for_roll("east", "default", |roll| {
        (roll.configured, roll.pending) == (1, 1)
    })
    .await;

    hub.apply(mesh(json!({"members": ["*"]}))).await;
    east.wait_for_in("ConfigMap", "mesh", &["cart", "shop"])
        .await;
}

#[tokio::test]
async fn an_untrusted_namespace_reaches_a_cluster_only_through_a_set_that_names_it() {
    let (hub, plane) = tokio::join!(
        Hub::start_with(&["--trusted-namespaces=default"]),
        ControlPlane::start("east")
    );
    let east = Cluster::join(&hub, plane, &[]).await;
    let bare = |name, selector| {
        policy(
            name,
            json!({"namespaceSelector": in_default(), "clusterSelector": selector}),
            config_map(name, json!({})),
        )
    };
    let set_api = "cluster.open-cluster-management.io/v1beta2";
    let applied = hub
        .apply(vec![
            in_namespace("team", bare("selecting", json!({}))),
            in_namespace("east", bare("at-home", Value::Null)),
            in_namespace(
                "team",
                document(
                    set_api,
                    "ManagedClusterSetBinding",
                    "global",
                    json!({"clusterSet": "global"}),
                ),
            ),
            bare("trusted", json!({})),
        ])
        .await;
    for outcome in &applied.documents[..2] {
        assert!(
            outcome.clusters == 0 && outcome.note.contains("is not trusted"),
            "{outcome:?}"
        );
    }
    hub.wait_for("east", "trusted", State::Compliant).await;
    assert_eq!(
        east.audit().since_start().writes(),
        ["create configmaps default/trusted"]
    );

    let mut set = document(set_api, "ManagedClusterSet", "global", json!({}));
    set["metadata"]["annotations"] = json!({"muster.dev/bindable-from": "team"});
    hub.apply(set).await;
    east.wait_for("ConfigMap", "default", "selecting").await;
}
