//! `plan`, `waive`, `approve` and `delete`, on a real cluster.

use muster_tests::*;

use super::{assert_shows, command, run, wait};

#[tokio::test]
async fn a_policy_is_planned_waived_held_approved_and_deleted() {
    let teams = (0..30).map(|number| namespace(&format!("team-{number:02}"), &[]));
    let (hub, east) = cluster_with(teams, &[]).await;
    let spec = json!({"namespaceSelector": {"memberRoll": "tenants"}, "pruneObjectBehavior": "DeleteIfCreated"});
    let documents = |members| {
        let settings = policy(
            "settings",
            spec.clone(),
            config_map("settings", json!({"level": "1"})),
        );
        vec![roll("tenants", json!({"members": [members]})), settings].to_text()
    };
    let plan = async |flags: &str, members| {
        command(&hub, format!("plan --timeout 2m -f - {flags}").trim())
            .stdin(documents(members))
            .run()
            .await
    };
    let objects = async || east.namespaces_with("ConfigMap", "settings").await.len();

    let creation = "create ConfigMap settings in 30 namespaces on 1 cluster";
    assert_shows(
        &plan("", "team-*").await.exits(2).stdout,
        &[
            creation,
            "east (team-00,",
            "and 25 more",
            "Plan: 30 to create",
        ],
    );
    assert_shows(
        &plan("-o markdown", "team-*").await.exits(2).stdout,
        &[
            "### Plan: 30 to create",
            &format!("- `{creation}`"),
            "```diff",
        ],
    );
    assert_eq!(
        plan("-o json", "team-*").await.exits(2).json()["changes"][0]["places"][0]["namespaces"]
            [29],
        "team-29"
    );
    hub.apply(documents("team-*")).await;
    wait(&hub, "").await;
    assert_eq!(plan("", "team-*").await.ok(), "No changes\n");
    assert_shows(
        &plan("--delete", "team-*").await.exits(2).stdout,
        &["30 to delete"],
    );

    assert_shows(
        &run(&hub, "waive --policy setings --reason test")
            .await
            .error(),
        &["setings"],
    );
    assert_shows(
        &run(&hub, "waive --policy settings --cluster eats --reason test")
            .await
            .error(),
        &["eats"],
    );
    run(&hub, "waive --policy settings --cluster east --member team-00 --for 1h --reason INC-7 --name incident").await.ok();
    wait(&hub, "").await;
    assert_shows(
        &run(&hub, "get findings --cluster east --state waived")
            .await
            .ok(),
        &["team-00/settings Waived", "INC-7"],
    );
    run(&hub, "delete waiver incident").await.ok();

    assert_shows(
        &plan("", "team-0[01]").await.exits(2).stdout,
        &["delete ConfigMap settings in 28", "would be held"],
    );
    assert_shows(
        &run(&hub, "approve --policy settings").await.error(),
        &["no deletions"],
    );
    hub.apply(documents("team-0[01]")).await;
    eventually("the hold", async || {
        !hub.status("", "").await.holds.is_empty()
    })
    .await;
    assert_shows(
        &run(&hub, "status").await.exits(2).stdout,
        &[
            "with 28 deletions held",
            "would delete 28 objects on 1 cluster",
            "muster approve --policy default/settings --digest",
        ],
    );
    assert_shows(
        &run(&hub, "approve --policy settings --dry-run")
            .await
            .exits(2)
            .stdout,
        &[
            "- ConfigMap team-02/settings",
            "and 8 more",
            "28 deletions in all",
        ],
    );
    run(&hub, "approve --policy settings --digest 0123")
        .await
        .error();
    assert_eq!(objects().await, 30);
    assert_eq!(
        run(&hub, "approve --policy settings").await.ok(),
        "Approved 28 deletions\n"
    );
    hub.wait_for_result("east", "settings", |result| {
        result
            .report
            .as_ref()
            .is_some_and(|report| report.owned == 2)
    })
    .await;

    let refusal = run(&hub, "delete configurationpolicy settings")
        .await
        .error();
    assert_shows(
        &refusal,
        &[
            "default/settings prunes 2 objects on 1 cluster",
            "nothing was deleted",
            "--yes",
        ],
    );
    run(&hub, "delete configurationpolicy settings --orphan")
        .await
        .ok();
    hub.settle(&east).await;
    assert_eq!(objects().await, 2);
    hub.apply(documents("team-0[01]")).await;
    wait(&hub, "").await;
    run(&hub, "delete configurationpolicy settings --yes")
        .await
        .ok();
    eventually_eq("the objects", 0, objects).await;

    east.agent.kill();
    hub.wait_connected("east", false).await;
    assert_shows(
        &plan("", "team-*").await.exits(3).stdout,
        &["did not answer", "east"],
    );
}
