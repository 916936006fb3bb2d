//! What cannot be seen is never deleted, and what could not be deleted is not forgotten.

use super::*;

#[tokio::test]
async fn a_failed_read_prunes_nothing_and_a_failed_delete_is_retried() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    hub.apply(keeps("settings", "settings", "DeleteAll")).await;
    hub.wait_compliant().await;
    let audit = east.audit();

    let outage = east.api.fail(504, |call| call.reads("configmaps"));
    east.api
        .expire_watches(|call| call.resource == "configmaps");
    hub.wait_for("east", "settings", State::Unknown).await;
    drop(outage);
    hub.wait_compliant().await;
    hub.assert_writes(&east, &audit, &[]).await;

    let refusal = east.api.fail(403, |call| call.is("delete", "configmaps"));
    east.label_namespace("shop", "tenant", None).await;
    let text = "cannot prune ConfigMap shop/settings";
    hub.wait_for_message("east", "settings", State::Compliant, text)
        .await;
    drop(refusal);
    east.wait_for_in("ConfigMap", "settings", &["blog"]).await;
}

#[tokio::test]
async fn an_object_that_stops_matching_while_others_are_deleted_survives() {
    let (hub, [east]) = fleet(["east"]).await;
    for name in ["first", "second", "third"] {
        east.create(in_namespace(
            "default",
            config_map(name, json!({"unsafe": "yes"})),
        ))
        .await;
    }
    let mut forbidden = policy(
        "forbidden",
        json!({}),
        in_namespace("default", config_map("", json!({"unsafe": "yes"}))),
    );
    let entry = &mut forbidden["spec"]["object-templates"][0];
    entry["complianceType"] = "mustnothave".into();
    entry["objectSelector"] = json!({});
    let in_flight = east.api.hold(|call| call.is("delete", "configmaps"));
    let witness = in_namespace("default", config_map("second", json!({"unsafe": "no"})));
    let inform = policy("witness", json!({"remediationAction": "inform"}), &witness);
    hub.apply(forbidden).await;
    in_flight.wait_for_hits(1).await;

    east.patch(
        "ConfigMap",
        "default",
        "second",
        json!({"data": witness["data"]}),
    )
    .await;
    // The agent's cache has the edit before the first delete returns.
    hub.apply(inform).await;
    hub.wait_for("east", "witness", State::Compliant).await;
    drop(in_flight);
    east.wait_gone("ConfigMap", "default", "third").await;
    assert!(east.get("ConfigMap", "default", "second").await.is_some());
}

#[tokio::test]
async fn nothing_is_pruned_that_a_policy_which_cannot_be_evaluated_may_want() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    hub.apply(keeps("old", "settings", "DeleteIfCreated")).await;
    hub.wait_compliant().await;
    let uids = east.uids("ConfigMap", "settings").await;

    let mut new = keeps("new", "settings", "DeleteIfCreated");
    new["spec"]["namespaceSelector"] = json!({"memberRoll": "late"});
    hub.apply(new).await;
    hub.delete("ConfigurationPolicy", "old").await;
    let names_it =
        |result: &v1::ClusterResult| result.message.contains("default/new cannot be evaluated");
    hub.wait_for_result("east", "old", names_it).await;

    hub.apply(roll("late", json!({"members": ["shop"]}))).await;
    wait_withdrawn(&hub, "old").await;
    assert_eq!(east.uids("ConfigMap", "settings").await, uids);
}

#[tokio::test]
async fn a_policy_that_only_informs_holds_up_no_pruning_when_its_hub_template_fails() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    let failing = config_map(
        "audited",
        json!({"a": r#"{{hub fromConfigMap "" "absent" "a" hub}}"#}),
    );
    let audit = policy(
        "audit",
        json!({"remediationAction": "inform"}),
        in_namespace("shop", failing),
    );
    hub.apply(vec![audit, keeps("old", "settings", "DeleteIfCreated")])
        .await;
    east.wait_for("ConfigMap", "shop", "settings").await;

    hub.delete("ConfigurationPolicy", "old").await;
    east.wait_gone("ConfigMap", "shop", "settings").await;
}
