//! Whose an object is, through edits, crashes and tenants' meddling.

use super::*;

const NOWHERE: &[&str] = &[];

#[tokio::test]
async fn only_what_a_policy_created_or_adopted_is_pruned() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    for name in ["created", "adopted", "observed"] {
        let theirs = config_map(name, json!({"owner": "platform"}));
        east.create(in_namespace("blog", theirs)).await;
    }
    let mut observer = keeps("observer", "", "DeleteAll");
    let entry = &mut observer["spec"]["object-templates"][0];
    entry["objectSelector"] = json!({});
    entry["objectDefinition"] = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let policies = vec![
        keeps("created", "created", "DeleteIfCreated"),
        keeps("adopted", "adopted", "DeleteAll"),
        observer,
    ];
    hub.apply(policies).await;
    hub.wait_compliant().await;

    // A copy carries the mark, but is another object.
    let ours = east.wait_for("ConfigMap", "shop", "created").await;
    let mut copy = in_namespace("shop", config_map("copy", json!({})));
    for field in ["labels", "annotations"] {
        copy["metadata"][field] = ours["metadata"][field].clone();
    }
    east.create(copy).await;
    east.agent.kill();
    east.agent.start();

    let audit = east.audit();
    for name in ["observer", "created", "adopted"] {
        hub.delete("ConfigurationPolicy", name).await;
        wait_withdrawn(&hub, name).await;
    }
    let deletes = [
        "delete configmaps blog/adopted",
        "delete configmaps shop/adopted",
        "delete configmaps shop/created",
    ];
    hub.assert_writes(&east, &audit, &deletes).await;
}

#[tokio::test]
async fn d6_with_pruning_off_nothing_is_deleted() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    let audit = east.audit();
    let by_roll = |object, selector| {
        let mut policy = keeps("settings", object, "None");
        policy["spec"]["namespaceSelector"] = selector;
        policy
    };
    let all = json!({"memberRoll": "tenants"});
    let narrow = json!({"memberRoll": "tenants", "include": ["shop"]});
    hub.apply(roll("tenants", json!({"members": ["blog", "shop"]})))
        .await;
    for object in ["old", "new"] {
        hub.apply(by_roll(object, all.clone())).await;
        east.wait_for_in("ConfigMap", object, &["blog", "shop"])
            .await;
    }
    for document in [
        by_roll("new", narrow),
        roll("tenants", json!({"members": []})),
    ] {
        hub.apply(document).await;
        hub.settle(&east).await;
    }
    hub.delete("ConfigurationPolicy", "settings").await;
    let creates = ["blog/new", "blog/old", "shop/new", "shop/old"]
        .map(|at| format!("create configmaps {at}"));
    hub.assert_writes(&east, &audit, &creates.each_ref().map(String::as_str))
        .await;
}

#[tokio::test]
async fn d7_an_object_replaced_under_our_delete_survives() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    hub.apply(keeps("settings", "settings", "DeleteAll")).await;
    let mut export = east.wait_for("ConfigMap", "shop", "settings").await;

    let in_flight = east.api.hold(|call| call.is("delete", "configmaps"));
    east.label_namespace("shop", "tenant", None).await;
    in_flight.wait_for_hits(1).await;
    east.delete("ConfigMap", "shop", "settings").await;
    for field in ["uid", "resourceVersion"] {
        export["metadata"][field] = Value::Null;
    }
    let theirs = east.create(export).await;
    drop(in_flight);

    let owns_one =
        |result: &v1::ClusterResult| result.report.as_ref().is_some_and(|r| r.owned == 1);
    hub.wait_for_result("east", "settings", owns_one).await;
    hub.settle(&east).await;
    assert_eq!(
        east.uids("ConfigMap", "settings").await["shop"],
        metadata(&theirs, "uid")
    );
}

#[tokio::test]
async fn d8_what_went_while_the_agent_was_down_is_pruned_when_it_returns() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    let entries = r#"
- complianceType: musthave
  objectDefinition: {apiVersion: v1, kind: {{ "ServiceAccount" }}, metadata: {name: raw}}
"#;
    let spec = keeps("raw", "", "DeleteIfCreated")["spec"].take();
    let raw = raw_policy("raw", spec, entries);
    hub.apply(vec![keeps("settings", "settings", "DeleteIfCreated"), raw])
        .await;
    hub.wait_compliant().await;

    // The last create takes effect, but the agent dies before it hears so.
    let unanswered = east
        .api
        .hold_answers(|call| call.is("create", "configmaps"));
    east.create_all(tenants(&["late"])).await;
    east.wait_for("ConfigMap", "late", "settings").await;
    east.agent.kill();
    drop(unanswered);
    lose_cached_policies(&east.agent);

    east.label_namespace("blog", "tenant", None).await;
    east.label_namespace("late", "tenant", None).await;
    hub.delete("ConfigurationPolicy", "raw").await;
    hub.restart().await;
    east.agent.start();
    east.wait_for_in("ConfigMap", "settings", &["shop"]).await;
    east.wait_for_in("ServiceAccount", "raw", NOWHERE).await;
    wait_withdrawn(&hub, "raw").await;
}

#[tokio::test]
async fn d9_an_object_that_another_policy_wants_keeps_its_uid() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    let wants = |name| keeps(name, "shared", "DeleteIfCreated");
    hub.apply(wants("first")).await;
    hub.wait_compliant().await;
    let uids = east.uids("ConfigMap", "shared").await;
    assert_eq!(uids.len(), 2);

    // Two want it and one is deleted, which is also how a policy is renamed.
    hub.apply(wants("second")).await;
    hub.delete("ConfigurationPolicy", "first").await;
    wait_withdrawn(&hub, "first").await;

    // It moves in one edit.
    hub.apply(vec![
        keeps("second", "other", "DeleteIfCreated"),
        wants("third"),
    ])
    .await;
    let owns_both =
        |result: &v1::ClusterResult| result.report.as_ref().is_some_and(|r| r.owned == 2);
    hub.wait_for_result("east", "third", owns_both).await;
    hub.settle(&east).await;
    assert_eq!(east.uids("ConfigMap", "shared").await, uids);

    // The mark went along, so its last policy prunes it.
    hub.delete("ConfigurationPolicy", "third").await;
    east.wait_for_in("ConfigMap", "shared", NOWHERE).await;
}

#[tokio::test]
async fn another_api_version_is_the_same_object_and_inform_never_prunes() {
    let (hub, [east]) = fleet(["east"]).await;
    let scaler = |version: &str, remediation: &str, name: &str| {
        let object = json!({
            "apiVersion": format!("autoscaling/{version}"), "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
        });
        let spec = json!({"pruneObjectBehavior": "DeleteAll", "remediationAction": remediation});
        policy("scaler", spec, object)
    };
    hub.apply(scaler("v1", "enforce", "web")).await;
    hub.wait_compliant().await;
    let audit = east.audit();
    hub.apply(scaler("v2", "enforce", "web")).await;
    hub.wait_compliant().await;
    hub.assert_writes(&east, &audit, &[]).await;

    hub.apply(scaler("v2", "inform", "renamed")).await;
    hub.wait_for("east", "scaler", State::NonCompliant).await;
    hub.delete("ConfigurationPolicy", "scaler").await;
    hub.assert_writes(&east, &audit, &[]).await;
}

#[tokio::test]
async fn a_handover_that_failed_and_was_called_off_does_not_keep_the_heir_terminating() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    let wants = |name, object| keeps(name, object, "DeleteIfCreated");
    hub.apply(wants("owner", "shared")).await;
    hub.wait_compliant().await;
    hub.apply(wants("heir", "shared")).await;
    hub.wait_compliant().await;

    let outage = east.api.fail(500, |call| call.is("update", "configmaps"));
    let mut emptied = wants("owner", "shared");
    emptied["spec"]["object-templates"] = json!([]);
    hub.apply(emptied).await;
    outage.wait_for_hits(1).await;
    hub.apply(wants("owner", "shared")).await;

    hub.delete("ConfigurationPolicy", "heir").await;
    wait_withdrawn(&hub, "heir").await;
    assert!(east.get("ConfigMap", "shop", "shared").await.is_some());
}
