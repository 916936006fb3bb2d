//! Namespaces that come, go and change.

use futures::{StreamExt, stream};
use rand::prelude::*;

use super::*;

#[tokio::test]
async fn n1_changes_missed_while_the_watch_was_down_converge_after_410() {
    let (hub, clusters) = fleet(["east"]).await;
    establish_baseline(
        &hub,
        &clusters,
        &["deleted", "recreated", "relabelled", "steady"],
    )
    .await;
    let [east] = &clusters;
    let audit = east.audit();

    let down = east.api.hold(|call| call.is("watch", "namespaces"));
    east.api.close_watches(|call| call.resource == "namespaces");
    down.wait_for_hits(1).await;
    east.create_namespace("added", TENANT).await;
    east.label_namespace("relabelled", "tenant", None).await;
    east.delete_namespace("deleted").await;
    east.delete_namespace("recreated").await;
    east.create_namespace("recreated", TENANT).await;
    let expired = east.api.expire(|call| call.resource == "namespaces");
    drop(down);
    expired.wait_for_hits(1).await;
    drop(expired);

    let members = ["added", "recreated", "steady"];
    baseline::wait_in(east, &members).await;
    wait_for_selection(&hub, east, "default-deny", &members).await;
    hub.wait_compliant().await;
    hub.settle(east).await;
    assert_eq!(
        audit.matching(|call| call.namespace == "steady" && call.is_write()),
        []
    );
}

#[tokio::test]
async fn n2_a_new_namespace_goes_ahead_of_a_change_to_5000_others() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_all(teams(5000).iter().map(|name| namespace(name, TENANT)))
        .await;
    hub.settle(&east).await;

    // Holding the writes keeps the rest of the change queued until the newcomer is known.
    let paused = east.api.hold(Call::is_write);
    hub.apply(settings(
        "settings",
        json!({"namespaceSelector": {"include": ["team-*"]}}),
    ))
    .await;
    paused.wait_for_hits(1).await;
    east.create_namespace("team-2500-new", TENANT).await;
    eventually("the agent to see the new namespace", async || {
        hub.selection("east", "settings")
            .await
            .is_some_and(|selection| selection.size == 5001)
    })
    .await;
    let in_flight = paused.hits();
    drop(paused);

    east.wait_for("ConfigMap", "team-2500-new", "settings")
        .await;
    let writes = east.api.calls().into_iter().filter(Call::is_write);
    let ahead = writes
        .take_while(|call| call.namespace != "team-2500-new")
        .count();
    assert!(in_flight < 100, "{in_flight} writes were in flight at once");
    assert!(
        ahead < in_flight + 50,
        "{ahead} writes went ahead of the new namespace's"
    );
}

const LABELS: [&str; 2] = ["tenant", "paying"];

fn random_selector(random: &mut StdRng) -> Value {
    let label = *LABELS.choose(random).unwrap();
    let glob = format!("team-000[{}-9]", random.random_range(0..8));
    let selectors = [
        json!({"memberRoll": "tenants"}),
        json!({"memberRoll": "tenants", "exclude": [glob]}),
        json!({"include": [glob]}),
        json!({"include": ["team-*"], "exclude": [glob], "matchLabels": {label: "true"}}),
        json!({"matchExpressions": [{"key": label, "operator": "Exists"}]}),
        json!({"matchExpressions": [{"key": label, "operator": "NotIn", "values": ["true"]}]}),
    ];
    selectors.choose(random).unwrap().clone()
}

fn random_roll(random: &mut StdRng, names: &[String]) -> Value {
    let members: Vec<_> = names.iter().filter(|_| random.random_bool(0.3)).collect();
    let selector = json!({"matchLabels": {*LABELS.choose(random).unwrap(): "true"}});
    roll(
        "tenants",
        json!({"members": members, "memberSelectors": [selector], "exclude": [names.choose(random)]}),
    )
}

async fn change_a_namespace(east: &Cluster, random: &mut StdRng, name: &str) {
    let label = LABELS.choose(random).unwrap();
    if east.get("Namespace", "", name).await.is_none() {
        east.create_namespace(name, &[(label, "true")]).await;
    } else if random.random_bool(0.2) {
        east.delete_namespace(name).await;
    } else {
        east.label_namespace(
            name,
            label,
            *[Some("true"), Some("false"), None].choose(random).unwrap(),
        )
        .await;
    }
}

#[tokio::test]
async fn n3_after_any_changes_the_selection_is_that_of_a_fresh_start() {
    let (hub, [east]) = fleet(["east"]).await;
    let mut random = StdRng::seed_from_u64(setting("MUSTER_SEED").unwrap_or(3));
    let (names, policies) = (teams(10), ["a", "b", "c", "d"]);
    let watching = |name, selector| {
        settings(
            name,
            json!({"remediationAction": "inform", "namespaceSelector": selector}),
        )
    };
    hub.apply(random_roll(&mut random, &names)).await;
    hub.apply(
        policies
            .map(|name| watching(name, json!({"memberRoll": "tenants"})))
            .to_vec(),
    )
    .await;

    let mut distinct = std::collections::BTreeSet::new();
    for round in 0..5 {
        for _ in 0..30 {
            match random.random_range(0..10) {
                0 => drop(hub.apply(random_roll(&mut random, &names)).await),
                1 => {
                    let name = policies[1..].choose(&mut random).unwrap();
                    hub.apply(watching(name, random_selector(&mut random)))
                        .await;
                }
                _ => {
                    let name = names.choose(&mut random).unwrap();
                    change_a_namespace(&east, &mut random, name).await;
                }
            }
        }
        let fresh = format!("fresh-{round}");
        let _fresh_agent = hub.agent(&fresh, east.kubeconfig(), &[]).await;
        hub.settle(&east).await;
        for policy in policies {
            hub.wait_for_result(&fresh, policy, |result| result.state() != State::Unknown)
                .await;
            let expected = hub.selection(&fresh, policy).await.unwrap().namespaces;
            let selection = hub.selection("east", policy).await.unwrap();
            assert_eq!(
                selection.namespaces, expected,
                "round {round}: {}",
                selection.description
            );
            distinct.insert(expected);
        }
    }
    assert!(
        distinct.len() > 3,
        "the changes hardly moved the selections: {distinct:?}"
    );
}

/// Waits until the roll `tenants` has this many configured, pending and terminating members.
async fn wait_for_members(hub: &Hub, counts: [u32; 3]) -> Vec<v1::Member> {
    let accept = |roll: &v1::RollStatus| {
        [roll.configured, roll.pending, roll.terminating] == counts
            && roll.observed_generation == roll.generation
    };
    hub.wait_for_roll("east", "tenants", accept).await.members
}

#[tokio::test]
async fn n4_a_member_that_does_not_exist_is_pending_and_the_rest_converge() {
    let (hub, [east]) = fleet(["east"]).await;
    let spec = json!({"namespaceSelector": {"memberRoll": "tenants"}, "pruneObjectBehavior": "DeleteIfCreated"});
    hub.apply(vec![
        roll("tenants", json!({"members": ["ghost", "team-*"]})),
        settings("settings", spec),
    ])
    .await;
    let audit = east.audit();

    let names = teams(100);
    let (going, staying) = names.split_at(30);
    east.create_all(going.iter().map(|name| namespace(name, &[])))
        .await;
    tokio::join!(
        east.create_all(staying.iter().map(|name| namespace(name, &[]))),
        stream::iter(going).for_each_concurrent(4, |name| east.delete_namespace(name)),
    );

    let members = wait_for_members(&hub, [70, 1, 0]).await;
    assert_eq!(
        (&*members[0].namespace, &*members[0].reason),
        ("ghost", "NamespaceNotExists")
    );
    for name in staying {
        east.wait_for("ConfigMap", name, "settings").await;
    }
    hub.wait_compliant().await;
    assert_eq!(audit.matching(|call| call.namespace == "ghost"), []);

    east.create_namespace("ghost", &[]).await;
    east.wait_for("ConfigMap", "ghost", "settings").await;
    wait_for_members(&hub, [71, 0, 0]).await;
}

#[tokio::test]
async fn n5_a_namespace_stuck_terminating_gets_no_creates_and_is_no_violation() {
    let (hub, clusters) = fleet(["east"]).await;
    establish_baseline(&hub, &clusters, &["shop", "stuck"]).await;
    let [east] = &clusters;
    east.patch(
        "Namespace",
        "",
        "stuck",
        json!({"metadata": {"finalizers": ["example.com/pin"]}}),
    )
    .await;
    let audit = east.audit();

    east.delete("Namespace", "", "stuck").await;
    wait_for_members(&hub, [1, 0, 1]).await;
    for object in baseline::objects() {
        assert!(
            east.delete(baseline::kind(&object), "stuck", metadata(&object, "name"))
                .await
        );
    }
    hub.assert_writes(east, &audit, &[]).await;

    // Nor does a new policy, or a new start, try.
    hub.apply(settings(
        "late",
        json!({"namespaceSelector": {"memberRoll": "tenants"}}),
    ))
    .await;
    hub.wait_compliant().await;
    east.agent.start();
    hub.assert_writes(east, &audit, &["create configmaps shop/late"])
        .await;
    hub.wait_compliant().await;
    wait_for_members(&hub, [1, 0, 1]).await;
}
