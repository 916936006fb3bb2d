//! Two parties that want different things of one object.

use super::*;

#[tokio::test]
async fn l1_a_fight_with_a_controller_is_slowed_and_named() {
    let (hub, east) = cluster_with(tenants(&["blog", "shop"]), &[]).await;
    hub.apply(keeps("settings", "settings", "None")).await;
    hub.wait_compliant().await;
    let meddle = async |namespace| {
        let path = east.path("ConfigMap", namespace, "settings").await;
        let (path, patch) = (
            format!("{path}?fieldManager=rival-operator"),
            json!({"data": {"owner": "me"}}),
        );
        east.request(Method::PATCH, &path, Some(&patch))
            .await
            .unwrap();
    };
    let repaired = async |namespace| {
        let is_ours = |object: &Value| object["data"]["owner"] == "platform";
        east.wait_until("ConfigMap", namespace, "settings", is_ours)
            .await;
    };

    let audit = east.audit();
    for _ in 0..5 {
        meddle("shop").await;
        repaired("shop").await;
    }
    meddle("shop").await;
    let result = hub
        .wait_for_message("east", "settings", State::NonCompliant, "rival-operator")
        .await;
    assert!(result.message.contains("data.owner"), "{}", result.message);

    // The same policy still repairs its other objects at once.
    meddle("blog").await;
    repaired("blog").await;
    hub.settle(&east).await;
    let fought = audit
        .writes()
        .iter()
        .filter(|write| write.contains("shop"))
        .count();
    assert!((5..=6).contains(&fought), "{:?}", audit.writes());
}

#[tokio::test]
async fn l1_two_policies_that_disagree_stop_and_name_each_other() {
    let (hub, [east]) = fleet(["east"]).await;
    let audit = east.audit();
    let side = |name: &str| {
        policy(
            name,
            json!({}),
            in_namespace("default", config_map("flag", json!({"side": name}))),
        )
    };
    hub.apply(vec![side("red"), side("blue")]).await;

    let loser = eventually("one side to give way", async || {
        let results = hub.status("east", "").await.results;
        results
            .into_iter()
            .find(|result| result.message.contains("fight"))
    })
    .await;
    let winner = if loser.policy == "default/red" {
        "blue"
    } else {
        "red"
    };
    assert!(
        loser
            .message
            .contains(&format!("policy default/{winner} keeps changing data.side")),
        "{}",
        loser.message
    );
    hub.settle(&east).await;
    assert!(audit.writes().len() <= 16, "{:?}", audit.writes());
}

#[tokio::test]
async fn l1_a_fight_is_slowed_though_each_repair_ends_the_match() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    east.create(in_namespace("shop", config_map("found", json!({}))))
        .await;
    let mut labels = keeps("labels", "", "None");
    let unlabelled = json!({"key": "checked", "operator": "DoesNotExist"});
    let entry = &mut labels["spec"]["object-templates"][0];
    entry["objectSelector"] = json!({"matchExpressions": [unlabelled]});
    entry["objectDefinition"]["metadata"] = json!({"labels": {"checked": "yes"}});
    let audit = east.audit();
    hub.apply(labels).await;

    eventually("the fight to be noticed", async || {
        let undo = json!({"metadata": {"labels": {"checked": null}}});
        east.patch("ConfigMap", "shop", "found", undo).await;
        let result = hub.result("east", "labels").await;
        result.filter(|result| result.message.contains("fight over"))
    })
    .await;
    assert!(audit.writes().len() <= 7, "{:?}", audit.writes());
}
