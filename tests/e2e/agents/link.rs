//! The stream between an agent and the hub, and what happens without it.

use std::time::{Duration, Instant};

use muster_tests::simulated::Simulation;

use super::*;

async fn drift_is_repaired(plane: &ControlPlane, namespace: &str, name: &str) {
    plane
        .patch(
            "ConfigMap",
            namespace,
            name,
            json!({"data": {"tier": "tin"}}),
        )
        .await;
    plane
        .wait_until("ConfigMap", namespace, name, |object| {
            object["data"]["tier"] == "gold"
        })
        .await;
}

#[tokio::test]
async fn c2_an_agent_renews_a_certificate_that_expired_while_the_hub_was_down() {
    let (hub, east) = tokio::join!(
        Hub::start_with(&["--certificate-lifetime=4s"]),
        ControlPlane::start("east")
    );
    let agent = hub.agent("east", east.kubeconfig(), &[]).await;
    hub.apply(teams("settings")).await;
    assert_enforced(&east, "settings").await;
    wait_for_log(&agent, "renewed the certificate", 1).await;

    let outlast_certificate = async || {
        hub.kill();
        tokio::time::sleep(Duration::from_secs(5)).await;
        assert_enforced(&east, "settings").await;
    };
    outlast_certificate().await;
    hub.restart().await;
    hub.apply(teams("later")).await;
    hub.wait_for("east", "later", State::Compliant).await;

    // Holding the key is not enough once the cluster is removed.
    let objects = east.uids("ConfigMap", "settings").await;
    hub.muster(&["cluster", "remove", "east"]).run().await.ok();
    agent
        .wait_for_output("policies are stopped and their objects stay")
        .await;
    let token = hub.add_cluster("east", &[]).await;
    assert!(!hub.cluster("east").await.connected);
    assert_eq!(east.uids("ConfigMap", "settings").await, objects);

    let command = agent_of(&hub)
        .flag("join", token)
        .flag("kubeconfig", east.kubeconfig());
    agent.reconfigure(|_| command.env("MUSTER_STATE_DIR", agent.state_dir()));
    agent.start();
    hub.wait_for("east", "settings", State::Compliant).await;
    assert_eq!(east.uids("ConfigMap", "settings").await, objects);
}

#[tokio::test(flavor = "multi_thread")]
async fn c4_a_fleet_returns_gradually_after_each_hub_restart_and_is_sent_nothing_again() {
    let clusters = setting("MUSTER_TEST_AGENTS").unwrap_or(200);
    let hub = Hub::start().await;
    let fleet = Simulation::start(&hub, clusters).await;
    hub.apply(vec![teams("one"), teams("two"), teams("three")])
        .await;
    hub.wait_compliant().await;
    assert_eq!(fleet.items_received(), 3 * clusters as u64);

    let mut spreads = Vec::new();
    for _ in 0..5 {
        hub.kill();
        fleet.wait_connected(0).await;
        let arrivals = async {
            fleet.wait_until(|connected| connected > 0).await;
            let first = Instant::now();
            fleet.wait_connected(clusters).await;
            first.elapsed()
        };
        let ((), spread) = tokio::join!(hub.restart(), arrivals);
        spreads.push(spread);
        hub.wait_compliant().await;
        let totals = hub.status("", "").await.totals.unwrap();
        assert_eq!(
            (totals.connected as usize, totals.disconnected),
            (clusters, 0)
        );
        assert_eq!(totals.results.unwrap().total() as usize, 3 * clusters);
    }
    // A hub that starts slowly finds them all waiting, so one round proves nothing.
    assert!(
        spreads
            .iter()
            .any(|spread| *spread > Duration::from_millis(300)),
        "all came in {spreads:?}"
    );
    assert_eq!(fleet.items_received(), 3 * clusters as u64);
}

#[tokio::test]
async fn c5_a_stream_and_a_watch_that_swallow_bytes_recover_within_a_minute() {
    let (hub, [east, west]) = fleet(["east", "west"]).await;
    hub.apply(teams("settings")).await;
    for cluster in [&east, &west] {
        assert_enforced(cluster, "settings").await;
    }
    hub.wait_compliant().await;

    let start = Instant::now();
    east.link.swallow();
    west.api.tcp().swallow();
    let mut later = teams("later");
    later["spec"]["clusterSelector"] = json!({"matchLabels": {"side": "east"}});
    hub.add_cluster("east", &[("side", "east")]).await;
    hub.apply(later).await;
    tokio::join!(
        hub.wait_for("east", "later", State::Compliant),
        assert_enforced(&west, "settings")
    );
    assert!(
        start.elapsed() < Duration::from_secs(60),
        "it took {:?}",
        start.elapsed()
    );
}

#[tokio::test]
async fn c6_an_agent_that_returns_before_its_old_stream_closes_shows_the_true_state() {
    let (hub, [east]) = fleet(["east"]).await;
    let mut audit_only = teams("settings");
    audit_only["spec"]["remediationAction"] = "inform".into();
    let namespace = new_team(&east).await;
    let mut object = config_map("settings", json!({"tier": "gold"}));
    object["metadata"]["namespace"] = namespace.clone().into();
    east.create(&object).await;
    hub.apply(audit_only).await;
    hub.wait_for("east", "settings", State::Compliant).await;

    east.link.abandon();
    east.link.stall();
    east.delete("ConfigMap", &namespace, "settings").await;
    east.link.heal();
    hub.wait_for("east", "settings", State::NonCompliant).await;
    assert_eq!(hub.cluster("east").await.standby_agents, 0);
    let log = east.agent.log();
    assert!(
        !log.contains("another agent"),
        "it waited for its old stream: {log}"
    );

    // The old stream's end must not be taken for the new one's. This one closes both.
    east.link.cut();
    east.create(&object).await;
    let result = hub.wait_for("east", "settings", State::Compliant).await;
    assert!(result.connected);
}

#[tokio::test]
async fn d2_a_hub_restored_from_an_old_backup_deletes_nothing() {
    let (hub, [east]) = fleet(["east"]).await;
    for name in ["shop", "bank"] {
        east.create_namespace(name, &[]).await;
    }
    hub.apply(vec![
        roll("tenants", json!({"members": ["shop"]})),
        tenants("old"),
    ])
    .await;
    hub.wait_for("east", "old", State::Compliant).await;
    hub.stop().await;
    let backup = scratch_dir();
    copy_folder(hub.state_dir(), backup.path());
    hub.restart().await;

    hub.apply(vec![
        roll("tenants", json!({"members": ["shop", "bank"]})),
        tenants("new"),
    ])
    .await;
    for name in ["old", "new"] {
        east.wait_for_in("ConfigMap", name, &["shop", "bank"]).await;
    }
    let audit = east.audit();
    hub.kill();
    drift_is_repaired(&east, "bank", "new").await;

    fs::remove_dir_all(hub.state_dir()).unwrap();
    copy_folder(backup.path(), hub.state_dir());
    hub.restart().await;
    let wait_for_hold = async || {
        let hold = |result: &v1::ClusterResult| result.report.clone()?.hold;
        let held = |result: &v1::ClusterResult| {
            result.current && hold(result).is_some_and(|hold| !hold.reasons.is_empty())
        };
        hold(&hub.wait_for_result("east", "old", held).await).unwrap()
    };
    assert_eq!(wait_for_hold().await.sample[0].namespace, "bank");
    eventually("the lost policy's objects to be reported", async || {
        let mut reports = hub
            .status("east", "")
            .await
            .results
            .into_iter()
            .filter_map(|result| result.report);
        reports
            .any(|report| report.policy == "default/new" && report.phase() == v1::Phase::Orphaned)
    })
    .await;

    // By now the agent's position is in the hub's history again, and the hold must stay.
    east.agent.stop().await;
    hub.wait_connected("east", false).await;
    east.agent.start();
    assert_eq!(wait_for_hold().await.count, 1);
    hub.settle(&east).await;
    assert_eq!(audit.deletes(), [""; 0]);
}

#[tokio::test]
async fn enforcement_goes_on_through_a_hub_outage_and_an_agent_restart() {
    let (hub, [east]) = fleet(["east"]).await;
    let members = roll("tenants", json!({"members": ["team-*"]}));
    hub.apply(vec![members, tenants("settings")]).await;
    let namespace = assert_enforced(&east, "settings").await;
    let audit = east.audit();

    hub.kill();
    assert_enforced(&east, "settings").await;
    assert!(east.agent.stop().await.success());
    let unseen = new_team(&east).await;
    east.agent.start();
    east.wait_for("ConfigMap", &unseen, "settings").await;
    assert_eq!(east.agent.http("/readyz").await.0, 200);
    assert_eq!(
        east.agent.metric("muster_agent_targets_connected").await,
        0.0
    );

    // This time with SIGKILL.
    east.agent.start();
    drift_is_repaired(&east, &namespace, "settings").await;
    hub.restart().await;
    hub.wait_for("east", "settings", State::Compliant).await;
    assert_eq!(audit.deletes(), [""; 0]);
}

#[tokio::test]
async fn of_two_agents_for_one_cluster_only_one_enforces_until_it_goes() {
    let (hub, [east]) = fleet(["east"]).await;
    hub.apply(teams("settings")).await;
    assert_enforced(&east, "settings").await;

    let state = scratch_dir();
    fs::create_dir(state.path().join("agent")).unwrap();
    let identity = "agent/identity.json";
    fs::copy(
        east.agent.state_dir().join(identity),
        state.path().join(identity),
    )
    .unwrap();
    let twin_user = east.admin("twin");
    let twin_audit = east.audit_of(&twin_user);
    let twin = Server::spawn_in(
        state,
        "twin",
        agent_of(&hub).flag("kubeconfig", twin_user.kubeconfig()),
    );
    twin.wait_for_output("standing by").await;
    assert_eq!(hub.cluster("east").await.standby_agents, 1);
    assert_eq!(twin.http("/readyz").await.0, 200);

    hub.apply(teams("later")).await;
    assert_enforced(&east, "later").await;
    hub.settle(&east).await;
    twin_audit.assert_no_writes();

    east.agent.kill();
    assert_enforced(&east, "later").await;
    hub.wait_for("east", "later", State::Compliant).await;

    // The first returns with saved policies, and must give way all the same.
    east.agent.start();
    east.agent.wait_for_output("standing by").await;
    let audit = east.audit();
    assert_enforced(&east, "later").await;
    hub.settle(&east).await;
    audit.assert_no_writes();

    // Nor does it go back to those policies if it restarts without the hub.
    hub.kill();
    east.agent.stop().await;
    let attempts = east.agent.log().matches("no stream to the hub").count();
    east.agent.start();
    wait_for_log(&east.agent, "no stream to the hub", attempts + 1).await;
    assert_eq!(east.agent.http("/readyz").await.0, 503);
}
