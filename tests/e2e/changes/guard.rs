//! The brake on mass deletion.

use super::*;

#[tokio::test]
async fn emptying_a_roll_deletes_nothing_until_approved() {
    let teams = teams(101);
    let (hub, east) = cluster_with(tenants(&teams), &[]).await;
    hub.apply(vec![members(&teams), by_roll()]).await;
    east.wait_for_in("ConfigMap", "settings", &teams).await;

    let teams = &teams[1..];
    hub.apply(members(teams)).await;
    east.wait_for_in("ConfigMap", "settings", teams).await;

    let audit = east.audit();
    hub.apply(members(&[])).await;
    let undone = wait_held(&hub, 100, "more than 20").await;
    hub.apply(members(teams)).await;
    wait_none_held(&hub).await;

    hub.apply(members(&[])).await;
    wait_held(&hub, 100, "more than 20").await;
    let approve = |digest| hub.muster(&["approve", "--policy", "settings", "--digest", digest]);
    approve(&undone.digest).run().await.exits(1);
    east.agent.kill();
    hub.restart().await;
    east.agent.start();
    hub.wait_connected("east", true).await;
    hub.settle(&east).await;
    let hold = wait_held(&hub, 100, "more than 20").await;
    audit.assert_no_writes();
    assert!(
        hub.muster(&["status"])
            .run()
            .await
            .stdout
            .contains("more than 20")
    );

    approve(&hold.digest).run().await.ok();
    east.wait_for_in("ConfigMap", "settings", &teams[..0]).await;
    eventually_eq("the deletes", 100, async || audit.deletes().len()).await;

    // The approval is used up.
    hub.apply(members(teams)).await;
    east.wait_for_in("ConfigMap", "settings", teams).await;
    hub.apply(members(&[])).await;
    wait_held(&hub, 100, "more than 20").await;
}

#[tokio::test]
async fn a_script_that_unlabels_every_namespace_is_stopped_at_the_limit() {
    let teams = teams(130);
    let (hub, east) = cluster_with(tenants(&teams), &[]).await;
    hub.apply(keeps("settings", "settings", "DeleteIfCreated"))
        .await;
    east.wait_for_in("ConfigMap", "settings", &teams).await;
    let audit = east.audit();

    // What goes with its namespace does not count.
    let (teams, deleted) = teams.split_at(100);
    for team in deleted {
        east.delete("Namespace", "", team).await;
    }
    for (index, team) in teams.iter().enumerate() {
        east.label_namespace(team, "tenant", None).await;
        if index < 25 {
            east.wait_gone("ConfigMap", team, "settings").await;
        }
    }
    wait_held(&hub, 75, "100 of the policy's 100 objects").await;

    // Creates and repairs go on.
    east.create_all(tenants(&["new"])).await;
    east.wait_for("ConfigMap", "new", "settings").await;
    east.delete("ConfigMap", "new", "settings").await;
    east.wait_for("ConfigMap", "new", "settings").await;
    hub.settle(&east).await;
    assert_eq!(audit.deletes().len(), 25);
}

#[tokio::test]
async fn a_claim_a_mistyped_selector_and_a_deleted_policy_are_held() {
    let teams = teams(3);
    let (hub, east) = cluster_with(tenants(&teams), &["--guard-objects", "2"]).await;
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let mut storage = keeps("storage", "", "DeleteIfCreated");
    storage["spec"]["object-templates"][0]["objectDefinition"] = claim;
    let mut single = keeps("single", "single", "DeleteIfCreated");
    single["spec"]["namespaceSelector"] = json!({"include": ["team-0000"]});
    let settings = keeps("settings", "settings", "DeleteIfCreated");
    hub.apply(vec![storage.clone(), single.clone(), settings.clone()])
        .await;
    hub.wait_compliant().await;
    let audit = east.audit();

    let edits = [
        (
            storage,
            json!({"include": ["team-000[01]"]}),
            "PersistentVolumeClaim team-0002/data",
        ),
        (
            single,
            json!({"include": ["taem-0000"]}),
            "selects no namespace",
        ),
    ];
    for (original, selector, why) in edits {
        let mut edited = original.clone();
        edited["spec"]["namespaceSelector"] = selector;
        hub.apply(edited).await;
        wait_held(&hub, 1, why).await;
        hub.apply(original).await;
        wait_none_held(&hub).await;
    }

    hub.delete("ConfigurationPolicy", "settings").await;
    wait_held(&hub, 3, "more than 2").await;
    hub.assert_writes(&east, &audit, &[]).await;
    hub.delete_confirmed(settings).await;
    wait_withdrawn(&hub, "settings").await;
    assert_eq!(audit.deletes().len(), 3);
}

/// Keeps a ServiceAccount while the ConfigMap `switch` exists, by a template with these delimiters.
fn switched(open: &str, close: &str) -> Value {
    let robot =
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: default}}";
    let entries = format!(
        r#"
{open} if lookup "v1" "ConfigMap" "default" "switch" {close}
- complianceType: musthave
  objectDefinition: {robot}
{open} end {close}
"#
    );
    raw_policy(
        "raw",
        json!({"pruneObjectBehavior": "DeleteIfCreated"}),
        &entries,
    )
}

#[tokio::test]
async fn prunes_that_come_from_a_reference_that_vanished_on_the_hub_are_held() {
    let management = ControlPlane::start("management").await;
    let hub = Hub::start_on(&management, &["east"]).await;
    let east = Cluster::join(&hub, ControlPlane::start("east").await, &[]).await;
    let plan = async |flags: &[&str], document: &Value| {
        let command = hub.muster(&["plan", "-f", "-"]).args(flags);
        command.stdin(document.to_text()).run().await.stdout
    };
    let (switch, raw) = (config_map("switch", json!({})), switched("{{hub", "hub}}"));
    management.apply(&switch).await;
    let planned = plan(&[], &raw).await;
    assert!(planned.contains("robot"), "{planned}");
    hub.apply(raw).await;
    east.wait_for("ServiceAccount", "default", "robot").await;
    hub.settle(&east).await;
    let audit = east.audit();

    let planned = plan(&["--delete"], &switch).await;
    assert!(planned.contains("ConfigMap switch on the hub"), "{planned}");
    hub.delete("ConfigMap", "switch").await;
    wait_held(&hub, 1, "ConfigMap switch on the hub").await;
    hub.apply(switch).await;
    wait_none_held(&hub).await;
    hub.assert_writes(&east, &audit, &[]).await;
}

#[tokio::test]
async fn a_hold_outlives_the_agents_own_memory_of_it() {
    let (hub, east) = cluster_with(tenants(&["shop"]), &[]).await;
    let mut settings = keeps("settings", "settings", "DeleteIfCreated");
    hub.apply(&settings).await;
    hub.wait_for("east", "settings", State::Compliant).await;
    let audit = east.audit();
    settings["spec"]["namespaceSelector"] = json!({"include": ["shpo"]});
    hub.apply(settings).await;
    wait_held(&hub, 1, "selects no namespace").await;
    hub.settle(&east).await;

    // As when its pod is replaced.
    east.agent.kill();
    hub.wait_connected("east", false).await;
    crate::pruning::lose_cached_policies(&east.agent);
    east.agent.start();
    hub.wait_connected("east", true).await;
    hub.settle(&east).await;
    wait_held(&hub, 1, "selects no namespace").await;
    audit.assert_no_writes();
    hub.muster(&["approve", "--policy", "settings"])
        .run()
        .await
        .ok();
    east.wait_gone("ConfigMap", "shop", "settings").await;
}

#[tokio::test]
async fn prunes_that_come_from_a_vanished_reference_are_held() {
    let (hub, [east]) = fleet(["east"]).await;
    let switch = in_namespace("default", config_map("switch", json!({})));
    east.create(&switch).await;
    hub.apply(switched("{{", "}}")).await;
    east.wait_for("ServiceAccount", "default", "robot").await;
    let audit = east.audit();

    east.delete("ConfigMap", "default", "switch").await;
    wait_held(&hub, 1, "switch").await;
    east.create(&switch).await;
    wait_none_held(&hub).await;

    east.agent.kill();
    east.delete("ConfigMap", "default", "switch").await;
    east.agent.start();
    wait_held(&hub, 1, "switch").await;
    hub.assert_writes(&east, &audit, &[]).await;
    hub.muster(&["approve", "--policy", "raw"]).run().await.ok();
    east.wait_gone("ServiceAccount", "default", "robot").await;
}

#[tokio::test]
async fn an_edit_that_is_small_on_each_cluster_is_held_across_the_fleet() {
    let (hub, clusters) = fleet_with(["east", "west"], &["--guard-objects", "1000"]).await;
    let teams = teams(101);
    hub.apply(vec![members(&teams), by_roll()]).await;
    for cluster in &clusters {
        cluster.create_all(tenants(&teams)).await;
        cluster.wait_for_in("ConfigMap", "settings", &teams).await;
    }
    let audits = clusters.each_ref().map(|cluster| cluster.audit());
    hub.apply(members(&[])).await;
    wait_held(&hub, 202, "200").await;
    for (cluster, audit) in clusters.iter().zip(&audits) {
        hub.assert_writes(cluster, audit, &[]).await;
    }
    hub.muster(&["approve", "--policy", "settings"])
        .run()
        .await
        .ok();
    for cluster in &clusters {
        cluster
            .wait_for_in("ConfigMap", "settings", &teams[..0])
            .await;
    }
}
