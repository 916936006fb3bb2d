//! An approval covers what was shown, once.

use super::*;

async fn approve(hub: &Hub) {
    hub.muster(&["approve", "--policy", "settings"])
        .run()
        .await
        .ok();
}

#[tokio::test]
async fn objects_that_are_made_again_need_a_new_approval() {
    let teams = teams(4);
    let (hub, east) = cluster_with(tenants(&teams), &["--guard-objects", "2"]).await;
    let (most, last) = teams.split_at(3);
    hub.apply(vec![members(most), by_roll()]).await;
    east.wait_for_in("ConfigMap", "settings", most).await;
    hub.apply(members(&[])).await;
    wait_held(&hub, 3, "more than 2").await;

    // While one namespace is being worked on, the agent does not count again.
    let deletes = east.api.hold(|call| call.is("delete", "configmaps"));
    let busy = east
        .api
        .hold(|call| call.is("create", "configmaps") && call.namespace == "team-0003");
    approve(&hub).await;
    deletes.wait_for_hits(3).await;
    hub.apply(members(last)).await;
    busy.wait_for_hits(1).await;
    drop(deletes);
    east.wait_for_in("ConfigMap", "settings", &teams[..0]).await;
    hub.apply(members(&teams)).await;
    east.wait_for_in("ConfigMap", "settings", most).await;
    hub.apply(members(last)).await;
    let selected = async || {
        hub.selection("east", "settings")
            .await
            .map(|selection| selection.namespaces)
    };
    eventually_eq("the selection", Some(last.to_vec()), selected).await;

    drop(busy);
    wait_held(&hub, 3, "more than 2").await;
}

#[tokio::test]
async fn what_a_waiver_kept_out_of_a_hold_needs_an_approval_of_its_own() {
    let teams = ["blog", "shop"];
    let (hub, east) = cluster_with(tenants(&teams), &[]).await;
    east.create_all(teams.map(|team| in_namespace(team, config_map("switch", json!({})))))
        .await;
    let mut switched = keeps("settings", "settings", "DeleteIfCreated");
    switched["spec"]["object-templates"][0]["objectDefinition"]["data"]["owner"] =
        r#"{{ if not (lookup "v1" "ConfigMap" .ObjectNamespace "switch") }}{{ skipObject }}{{ end }}on"#.into();
    hub.apply(switched).await;
    east.wait_for_in("ConfigMap", "settings", &teams).await;
    let waive = "waive --policy settings --member shop --reason incident --name night";
    hub.muster(&[]).args(waive.split(' ')).run().await.ok();
    hub.wait_for("east", "settings", State::Waived).await;

    // One watch brings both, so the hold for the second proves that the agent has seen the first.
    for team in ["shop", "blog"] {
        east.delete("ConfigMap", team, "switch").await;
    }
    wait_held(&hub, 1, "blog/switch").await;
    approve(&hub).await;
    east.wait_for_in("ConfigMap", "settings", &["shop"]).await;

    hub.delete("Waiver", "night").await;
    wait_held(&hub, 1, "shop/switch").await;
}
