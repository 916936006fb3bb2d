//! Managing a fleet with kubectl alone.

use super::*;

const BOUND_POLICY: &str = r#"
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: base}
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: settings}
        spec:
          namespaceSelector: {memberRoll: default}
          pruneObjectBehavior: DeleteIfCreated
          object-templates:
            - complianceType: musthave
              objectDefinition: {apiVersion: v1, kind: ConfigMap, metadata: {name: base}}
---
{apiVersion: maistra.io/v1, kind: ServiceMeshMemberRoll, metadata: {name: default}, spec: {members: [team-a]}}
---
{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, metadata: {name: all}, spec: {policies: [base, absent]}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding, metadata: {name: global}, spec: {clusterSet: global}}
---
{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, metadata: {name: prod},
 spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {env: prod}}}}]}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding, metadata: {name: all},
 placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: prod},
 subjects: [{apiGroup: policy.open-cluster-management.io, kind: PolicySet, name: all}]}
"#;

async fn event(plane: &ControlPlane, name: &str, reason: &str) {
    let is_it =
        |event: &Value| event["involvedObject"]["name"] == name && event["reason"] == reason;
    eventually(&format!("the Event {reason} of {name}"), async || {
        plane.list("Event", "default").await.iter().any(is_it)
    })
    .await;
}

#[tokio::test]
async fn kubectl_places_a_policy_and_an_invalid_placement_withdraws_nothing() {
    let (plane, hub, _agent) = self_managed(&["team-a"]).await;
    plane
        .kubectl(&["apply", "-f", "-"])
        .stdin(BOUND_POLICY)
        .run()
        .await
        .ok();
    status(&plane, "Placement", "prod", |status| {
        condition(status, "PlacementSatisfied")["reason"] == "NoManagedClusterMatched"
    })
    .await;

    plane
        .kubectl(&["label", "managedcluster", "east", "env=prod"])
        .run()
        .await
        .ok();
    plane
        .kubectl(&[
            "wait",
            "policy/base",
            "--for=condition=Compliant",
            "--timeout=120s",
        ])
        .run()
        .await
        .ok();
    let object = plane.wait_for("ConfigMap", "team-a", "base").await;
    let policy = compliant(&plane, "Policy", "base").await;
    assert_eq!(
        policy["status"],
        json!([{"clustername": "east", "clusternamespace": "east", "compliant": "Compliant"}])
    );
    assert_eq!(
        policy["placement"],
        json!([{"placementBinding": "all", "placement": "prod", "policySet": "all"}])
    );
    assert_eq!(
        compliant(&plane, "PolicySet", "all").await["statusMessage"],
        "Missing policies: absent"
    );
    status(&plane, "Placement", "prod", |status| {
        status["numberOfSelectedClusters"] == 1
    })
    .await;
    status(&plane, "ManagedCluster", "east", |status| {
        status["version"]["kubernetes"].is_string()
    })
    .await;
    let mesh = status(&plane, "ServiceMeshMemberRoll", "default", |status| {
        condition(status, "Ready")["status"] == "True"
    })
    .await;
    assert_eq!(
        (
            &mesh["configuredMembers"],
            &mesh["annotations"]["configuredMemberCount"]
        ),
        (&json!(["team-a"]), &json!("1/1"))
    );
    let table = plane.kubectl(&["get", "policies"]).run().await.ok();
    assert!(
        table.contains("Compliant") && table.contains("1/1"),
        "{table}"
    );
    event(&plane, "base", "Compliant").await;

    let cel = json!({"spec": {"predicates": [{"requiredClusterSelector": {"celSelector": {"celExpressions": ["false"]}}}]}});
    plane
        .patch("Placement", "default", "prod", cel.clone())
        .await;
    let invalid = status(&plane, "Placement", "prod", |status| {
        condition(status, "Valid")["status"] == "False"
    })
    .await;
    assert!(
        condition(&invalid, "Valid")["message"]
            .to_string()
            .contains("CEL selectors are not supported")
    );
    event(&plane, "prod", "Invalid").await;
    hub.stop().await;
    hub.restart().await;
    assert!(
        !hub.wait_for("east", "default/base/settings", State::Compliant)
            .await
            .terminating
    );

    let mut unborn = cel;
    (unborn["apiVersion"], unborn["kind"]) = (
        "cluster.open-cluster-management.io/v1beta1".into(),
        "Placement".into(),
    );
    unborn["metadata"] = json!({"name": "next"});
    plane.apply(unborn).await;
    status(&plane, "Placement", "next", |status| {
        condition(status, "Valid")["status"] == "False"
    })
    .await;
    plane
        .patch(
            "PlacementBinding",
            "default",
            "all",
            json!({"placementRef": {"name": "next"}}),
        )
        .await;
    status(&plane, "PlacementBinding", "all", |_| true).await;
    hub.apply(settings("after", "None", "1")).await;
    hub.wait_for("east", "after", State::Compliant).await;
    assert_eq!(plane.get("ConfigMap", "team-a", "base").await, Some(object));
    assert_eq!(plane.audit().since_start().deletes(), [""; 0]);
}

#[tokio::test]
async fn a_policy_on_one_cluster_has_ocms_status_and_an_idle_fleet_only_renews_its_lease() {
    let (plane, hub, _agent) = self_managed(&["team-a"]).await;
    let mut audit = settings("audit", "None", "1");
    audit["spec"]["remediationAction"] = "inform".into();
    hub.apply(&audit).await;
    let failing = status(&plane, POLICY, "audit", |status| {
        status["compliant"] == "NonCompliant" && status["history"][0].is_object()
    })
    .await;
    let detail = &failing["compliancyDetails"][0];
    assert_eq!(
        (&detail["Compliant"], &detail["conditions"][0]["type"]),
        (&json!("NonCompliant"), &json!("violation"))
    );
    assert_eq!(
        detail["conditions"][0]["message"],
        "configmaps [audit] not found in namespace team-a"
    );
    assert_eq!(
        failing["relatedObjects"][0]["object"]["metadata"],
        json!({"name": "audit", "namespace": "team-a"})
    );
    assert_eq!(failing["lastEvaluatedGeneration"], 1);
    assert!(
        failing["history"][0]["message"]
            .to_string()
            .contains("not found")
    );
    event(&plane, "audit", "NonCompliant").await;

    // kubectl takes over what muster applied, down to removing a field.
    audit["spec"]["remediationAction"] = "enforce".into();
    audit["spec"]
        .as_object_mut()
        .unwrap()
        .remove("pruneObjectBehavior");
    plane
        .kubectl(&["apply", "-f", "-"])
        .stdin(audit.to_text())
        .run()
        .await
        .ok();
    assert_eq!(
        compliant(&plane, POLICY, "audit").await["lastEvaluatedGeneration"],
        2
    );
    assert_eq!(
        hub.apply(&audit).await.documents[0].outcome(),
        v1::Outcome::Unchanged
    );
    assert!(plane.wait_for(POLICY, "default", "audit").await["metadata"]["finalizers"].is_null());

    audit["spec"]["severty"] = "high".into();
    let refusal = plane
        .kubectl(&["apply", "-f", "-"])
        .stdin(audit.to_text())
        .run()
        .await
        .error();
    assert!(refusal.contains("spec.severty"), "{refusal}");

    // Five renewals outlast the longest pause between status writes.
    let mut calls = plane.audit_of(&plane.admin("hub"));
    eventually("the hub to write nothing but its Lease", async || {
        let writes = calls.writes();
        if writes.iter().any(|write| !write.contains("leases")) {
            calls.reset();
        }
        if calls.writes().len() >= 5 {
            Ok(())
        } else {
            Err(writes)
        }
    })
    .await;
}

#[tokio::test]
async fn rule_1_a_hub_acts_on_nothing_while_one_kind_is_unseen() {
    let plane = ControlPlane::start("bare").await;
    let refusal = hub_command(plane.kubeconfig())
        .arg("--listen=127.0.0.1:0")
        .run()
        .await
        .error();
    assert!(refusal.contains("muster crds"), "{refusal}");
    drop(plane);

    let plane = management_cluster().await;
    let api = ApiProxy::start(&plane.admin("hub")).await;
    let hub = hub_on(api.kubeconfig()).await;
    let _agent = hub.agent("east", plane.kubeconfig(), &[]).await;
    plane.create_namespace("team-a", &[]).await;
    plane.apply(BOUND_POLICY).await;
    plane
        .patch(
            "ManagedCluster",
            "",
            "east",
            json!({"metadata": {"labels": {"env": "prod"}}}),
        )
        .await;
    compliant(&plane, "Policy", "base").await;

    // The binding moves to a Placement that the hub cannot see yet.
    let outage = api.fail(500, |call| call.reads("placements"));
    api.expire_watches(|call| call.reads("placements"));
    outage.wait_for_hits(1).await;
    plane
        .apply(BOUND_POLICY.replace("name: prod", "name: next"))
        .await;
    outage.wait_for_hits(outage.hits() + 2).await;
    drop(outage);
    status(&plane, "Policy", "base", |status| {
        status["placement"][0]["placement"] == "next"
    })
    .await;

    hub.stop().await;
    let outage = api.fail(500, |call| call.reads("placements"));
    hub.start();
    outage.wait_for_hits(3).await;
    assert_eq!(hub.http("/readyz").await.0, 503);
    drop(outage);
    hub.state_file("hub.address").await;
    eventually("the hub to serve", async || {
        hub.api().status(v1::StatusRequest::default()).await
    })
    .await;
    hub.wait_for("east", "default/base/settings", State::Compliant)
        .await;
    assert_eq!(plane.audit().since_start().deletes(), [""; 0]);
}
