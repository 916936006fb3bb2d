//! The hub's half of pruning: withdrawals, and the fleet-wide count.

use muster_tests::*;
use tonic::Code;

use super::{pruning, puppet::Puppet, refusal, simple};

async fn terminating(hub: &Hub) -> Vec<String> {
    let documents = hub
        .api()
        .get(v1::GetRequest::default())
        .await
        .unwrap()
        .into_inner()
        .documents;
    let terminating = documents
        .into_iter()
        .filter(|document| document.terminating);
    terminating
        .map(|document| document.r#ref.unwrap().name)
        .collect()
}

async fn confirm_withdrawn(puppet: &mut Puppet, name: &str) {
    puppet
        .tell([v1::PolicyResult {
            phase: v1::Phase::Withdrawn.into(),
            ..puppet.result(name, State::Compliant)
        }])
        .await;
    puppet
        .update_until(|puppet| puppet.withdrawal(name).is_none())
        .await;
}

/// Reports that the policy `p` owns 400 objects, and waits to delete `count` of them.
async fn count(puppet: &mut Puppet, count: u32) {
    let hold = (count > 0).then(|| v1::Hold {
        digest: format!("d{count}"),
        count,
        ..Default::default()
    });
    puppet
        .tell([v1::PolicyResult {
            owned: 400,
            hold,
            ..puppet.result("p", State::Compliant)
        }])
        .await;
}

async fn approve(hub: &Hub, digest: &str) -> tonic::Result<v1::ApproveResponse> {
    let request = v1::ApproveRequest {
        policy: "p".into(),
        digest: digest.into(),
        ..Default::default()
    };
    hub.api()
        .approve(request)
        .await
        .map(tonic::Response::into_inner)
}

#[tokio::test]
async fn a_deleted_policy_terminates_until_each_cluster_confirms_or_is_removed() {
    let hub = Hub::start().await;
    hub.apply(vec![pruning("p", 1), simple("plain", json!({}))])
        .await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let mut west = Puppet::join(&hub, "west", &[]).await;
    hub.add_cluster("never-joined", &[]).await;
    let kinds = vec![v1::GroupKind {
        group: String::new(),
        kind: "ConfigMap".into(),
    }];
    east.tell([v1::PolicyResult {
        owned: 7,
        kinds: kinds.clone(),
        ..east.result("p", State::Compliant)
    }])
    .await;
    west.update_until(|west| west.release("p").kinds == kinds)
        .await;
    west.hang_up();

    let request = v1::DeleteRequest {
        sources: sources(pruning("p", 1)),
        dry_run: true,
        ..Default::default()
    };
    let preview = hub.api().delete(request).await.unwrap().into_inner();
    assert_eq!(
        preview.prunes,
        [v1::Prune {
            policy: "default/p".into(),
            clusters: 2,
            objects: 7,
            uncounted_clusters: 1
        }]
    );
    assert_eq!(terminating(&hub).await, [""; 0]);

    assert_eq!(
        hub.delete("ConfigurationPolicy", "plain").await.documents[0].outcome(),
        v1::Outcome::Deleted
    );
    assert_eq!(
        hub.delete("ConfigurationPolicy", "p").await.documents[0].outcome(),
        v1::Outcome::Terminating
    );
    hub.restart().await;
    east.items.clear();
    east.resume(&hub).await;
    assert_eq!(east.keys(), ["policy/default/p", "release/default/p"]);
    let withdrawal = east.withdrawal("p").unwrap();
    assert_eq!(
        (
            &withdrawal.kinds,
            withdrawal.confirmed,
            withdrawal.adopted_too
        ),
        (&kinds, false, false)
    );

    hub.delete_confirmed(pruning("p", 1)).await;
    east.update_until(|east| east.withdrawal("p").unwrap().confirmed)
        .await;
    confirm_withdrawn(&mut east, "p").await;
    assert_eq!(terminating(&hub).await, ["p"]);
    let removed = hub
        .api()
        .remove_cluster(v1::RemoveClusterRequest {
            name: "west".into(),
        })
        .await;
    assert_eq!(removed.unwrap().into_inner().left, ["default/p"]);
    assert_eq!(terminating(&hub).await, [""; 0]);
}

#[tokio::test]
async fn nothing_is_withdrawn_for_an_orphan_or_a_policy_that_has_stopped_pruning() {
    let hub = Hub::start().await;
    hub.apply(vec![
        pruning("orphaned", 1),
        pruning("softened", 1),
        pruning("moved", 1),
    ])
    .await;
    let mut east = Puppet::join(&hub, "east", &[]).await;

    let request = v1::DeleteRequest {
        sources: sources(pruning("orphaned", 1)),
        orphan: true,
        ..Default::default()
    };
    hub.api().delete(request).await.unwrap();
    let elsewhere = |prune| json!({"clusterSelector": {"matchLabels": {"a": "b"}}, "pruneObjectBehavior": prune});
    hub.apply(vec![
        simple("softened", elsewhere("None")),
        simple("moved", elsewhere("DeleteIfCreated")),
    ])
    .await;
    east.update_until(|east| east.withdrawal("moved").is_some())
        .await;
    assert_eq!(
        east.keys(),
        ["policy/default/moved", "release/default/moved"]
    );
    hub.restart().await;
    east.resume(&hub).await;
    assert_eq!(
        east.keys(),
        ["policy/default/moved", "release/default/moved"]
    );

    hub.apply(pruning("moved", 1)).await;
    east.update().await;
    assert!(east.assignment("moved").is_some());

    for (field, value) in [
        ("pruneObjectBehavior", "None"),
        ("remediationAction", "inform"),
    ] {
        let mut moved = simple("moved", elsewhere("DeleteIfCreated"));
        hub.apply(pruning("moved", 1)).await;
        hub.apply(&moved).await;
        east.update_until(|east| east.withdrawal("moved").is_some())
            .await;
        moved["spec"][field] = value.into();
        hub.apply(moved).await;
        east.update_until(|east| east.items.is_empty()).await;
    }
}

#[tokio::test]
async fn the_fleet_count_clears_a_small_prune_and_holds_a_large_one_until_approved() {
    let hub = Hub::start().await;
    hub.apply(pruning("p", 1)).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    let mut west = Puppet::join(&hub, "west", &[]).await;
    count(&mut east, 100).await;
    count(&mut west, 100).await;
    for puppet in [&mut east, &mut west] {
        puppet
            .update_until(|puppet| puppet.release("p").cleared == "d100")
            .await;
        count(puppet, 0).await;
        puppet
            .update_until(|puppet| puppet.release("p").cleared.is_empty())
            .await;
    }

    // Each cluster alone is under the limit.
    hub.apply(pruning("p", 2)).await;
    for puppet in [&mut east, &mut west] {
        puppet.update().await;
        count(puppet, 150).await;
    }
    let held = async |count| {
        let holds = eventually_where(
            "the hold",
            async || hub.status("", "").await.holds,
            |holds| holds.first().is_some_and(|hold| hold.count == count),
        );
        holds.await.remove(0)
    };
    let hold = held(300).await;
    assert!(
        hold.reasons[0].contains("300 of 800 objects across the fleet"),
        "{hold:?}"
    );

    hub.stop().await;
    hub.restart().await;
    east.resume(&hub).await;
    count(&mut east, 150).await;
    let partial = held(150).await;
    west.resume(&hub).await;
    count(&mut west, 150).await;
    assert_eq!(held(300).await.digest, hold.digest);

    refusal(
        Code::FailedPrecondition,
        approve(&hub, &partial.digest).await,
    );
    assert_eq!(approve(&hub, &hold.digest).await.unwrap().count, 300);
    assert_eq!(hub.status("", "").await.holds, []);
    hub.restart().await;
    for puppet in [&mut east, &mut west] {
        puppet.resume(&hub).await;
        let release = puppet.release("p");
        assert_eq!((&*release.approved, &*release.cleared), ("d150", ""));
    }
}

#[tokio::test]
async fn the_fleet_limits_are_settings_and_undoing_a_change_cancels_its_hold() {
    let hub = Hub::start_with(&["--fleet-guard-objects", "2", "--fleet-guard-percent", "0"]).await;
    hub.apply(pruning("p", 2)).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    count(&mut east, 3).await;
    eventually_eq("the holds", 1, async || {
        hub.status("", "").await.holds.len()
    })
    .await;
    assert_eq!(hub.metric("muster_hub_held_deletions").await, 3.0);

    hub.apply(pruning("p", 1)).await;
    assert_eq!(hub.status("", "").await.holds, []);
    east.update().await;
    count(&mut east, 0).await;
    hub.wait_for("east", "p", State::Compliant).await;
    assert_eq!(approve(&hub, "").await.unwrap().count, 0);
}

#[tokio::test]
async fn annotations_approve_and_orphan_as_they_do_with_kubectl() {
    let hub = Hub::start().await;
    let annotated = |key: &str, value: &str| {
        let mut policy = pruning("p", 1);
        policy["metadata"]["annotations"] = json!({key: value});
        policy
    };
    hub.apply(pruning("p", 1)).await;
    let mut east = Puppet::join(&hub, "east", &[]).await;
    count(&mut east, 300).await;
    let hold = eventually("the hold", async || hub.status("", "").await.holds.pop()).await;
    hub.apply(annotated("muster.dev/approve", &hold.digest))
        .await;
    east.update_until(|east| east.release("p").approved == "d300")
        .await;

    hub.apply(annotated("muster.dev/orphan", "true")).await;
    assert_eq!(hub.delete("ConfigurationPolicy", "p").await.prunes, []);
    east.update_until(|east| east.items.is_empty()).await;
}
