//! The rules that keep an agent safe and quick, each on two clusters.

use super::*;

#[tokio::test]
async fn rule_1_unknown_is_not_empty() {
    let (hub, clusters) = fleet(["east", "west"]).await;
    establish_baseline(&hub, &clusters, &["blog", "shop"]).await;
    let [east, west] = &clusters;
    let audits = [east.audit(), west.audit()];
    let assert_untouched = async || {
        for (cluster, audit) in clusters.iter().zip(&audits) {
            hub.assert_writes(cluster, audit, &[]).await;
        }
    };

    // A missing roll is neither no namespaces nor all of them, even to an agent that starts so.
    hub.delete("MemberRoll", "tenants").await;
    wait_for_baseline(&hub, east, State::Unknown, "tenants").await;
    west.agent.kill();
    hub.wait_connected("west", false).await;
    west.agent.start();
    wait_for_baseline(&hub, west, State::Unknown, "tenants").await;
    assert_untouched().await;
    hub.apply(baseline::roll()).await;
    hub.wait_compliant().await;

    // A kind that has not been listed yet gives no verdict and no create. Other kinds go on.
    east.agent.kill();
    hub.wait_connected("east", false).await;
    let slow_list = east.api.hold(|call| call.reads("configmaps"));
    east.agent.start();
    hub.wait_for("east", "default-deny", State::Compliant).await;
    assert_untouched().await;
    assert_eq!(
        hub.result("east", "platform-info").await.unwrap().state(),
        State::Unknown
    );
    drop(slow_list);
    hub.wait_compliant().await;

    // What was known lapses when its watch fails.
    let outage = west.api.fail(500, |call| call.reads("limitranges"));
    west.api
        .expire_watches(|call| call.resource == "limitranges");
    hub.wait_for_message(
        "west",
        "container-defaults",
        State::Unknown,
        "injected fault",
    )
    .await;
    drop(outage);
    hub.wait_compliant().await;
    assert_untouched().await;

    // A roll that says it is empty is known.
    hub.apply(roll("tenants", json!({"members": []}))).await;
    for cluster in &clusters {
        baseline::wait_in(cluster, &[]).await;
    }
    hub.wait_compliant().await;
}

fn readers(groups: [&str; 3]) -> Value {
    let rbac = "rbac.authorization.k8s.io";
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "readers"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": groups.map(|name| json!({"apiGroup": rbac, "kind": "Group", "name": name})),
    })
}

#[tokio::test]
async fn rule_4_no_useless_write_and_no_waiting_for_its_echo() {
    let (hub, clusters) = fleet(["east", "west"]).await;
    let documents = |members: [&str; 2], groups| {
        let spec = json!({"namespaceSelector": {"memberRoll": "tenants"}});
        vec![
            roll("tenants", json!({"members": members})),
            policy("readers", spec, readers(groups)),
        ]
    };
    let mut audits = clusters.each_ref().map(|cluster| cluster.audit());
    for cluster in &clusters {
        cluster
            .create_all(["blog", "shop"].map(|name| namespace(name, &[])))
            .await;
    }

    // No event about these objects reaches an agent, so only the writes' answers can be the result.
    let no_echo = clusters.each_ref().map(|cluster| {
        cluster
            .api
            .hold_events(|call| call.resource == "rolebindings")
    });
    hub.apply(documents(["blog", "shop"], ["a", "b", "c"]))
        .await;
    for cluster in &clusters {
        cluster
            .wait_for_in("RoleBinding", "readers", &["blog", "shop"])
            .await;
    }
    hub.wait_compliant().await;
    hub.apply(documents(["blog", "shop"], ["a", "b", "d"]))
        .await;
    hub.wait_compliant().await;
    drop(no_echo);
    for (cluster, audit) in clusters.iter().zip(&mut audits) {
        let writes = [
            "create rolebindings blog/readers",
            "create rolebindings shop/readers",
            "update rolebindings blog/readers",
            "update rolebindings shop/readers",
        ];
        hub.assert_writes(cluster, audit, &writes).await;
        audit.reset();
    }

    // The same documents again change nothing on the hub.
    let first = hub
        .apply(documents(["blog", "shop"], ["a", "b", "d"]))
        .await;
    let again = hub
        .apply(documents(["blog", "shop"], ["a", "b", "d"]))
        .await;
    assert!(
        again
            .documents
            .iter()
            .all(|document| document.outcome() == v1::Outcome::Unchanged)
    );
    assert_eq!(again.revision, first.revision);

    // Another order is no change: in the documents, on the cluster, or to an agent that starts anew.
    hub.apply(documents(["shop", "blog"], ["d", "b", "a"]))
        .await;
    let [east, west] = &clusters;
    let mut subjects = east.wait_for("RoleBinding", "shop", "readers").await["subjects"].take();
    subjects.as_array_mut().unwrap().rotate_left(1);
    east.patch(
        "RoleBinding",
        "shop",
        "readers",
        json!({"subjects": subjects}),
    )
    .await;
    west.agent.start();
    for (cluster, audit) in clusters.iter().zip(&audits) {
        hub.assert_writes(cluster, audit, &[]).await;
    }
    hub.wait_compliant().await;
}

#[tokio::test]
async fn rule_5_a_selection_change_triggers_evaluation_at_once() {
    let (hub, clusters) = fleet(["east", "west"]).await;
    let every = |interval| json!({"compliant": interval, "noncompliant": interval});
    let selecting = |name, label: &str, interval| {
        let selector = json!({"matchLabels": {label: "true"}});
        settings(
            name,
            json!({"namespaceSelector": selector, "evaluationInterval": every(interval)}),
        )
    };
    let mut fixed = settings("fixed", json!({"evaluationInterval": every("never")}));
    fixed["spec"]["object-templates"][0]["objectDefinition"]["metadata"]["namespace"] =
        "shop".into();
    for cluster in &clusters {
        cluster
            .create_namespace("shop", &[("tenant", "true"), ("paying", "true")])
            .await;
        cluster.create_namespace("blog", &[]).await;
    }
    hub.apply(vec![
        selecting("never", "tenant", "never"),
        selecting("daily", "tenant", "24h"),
        selecting("other", "paying", "never"),
        fixed,
    ])
    .await;
    hub.wait_compliant().await;

    // If anything woke these two policies, they would put their objects back.
    for cluster in &clusters {
        hub.settle(cluster).await;
        assert!(cluster.delete("ConfigMap", "shop", "other").await);
        assert!(cluster.delete("ConfigMap", "shop", "fixed").await);
    }
    let [east, west] = &clusters;
    let (east_audit, west_audit) = (east.audit(), west.audit());
    east.create_namespace("wiki", TENANT).await;
    west.label_namespace("blog", "tenant", Some("true")).await;

    for (cluster, audit, entered) in [(east, east_audit, "wiki"), (west, west_audit, "blog")] {
        let writes = ["daily", "never"].map(|name| format!("create configmaps {entered}/{name}"));
        hub.assert_writes(cluster, &audit, &[&writes[0], &writes[1]])
            .await;
        let lists = audit
            .since_start()
            .matching(|call| call.is("list", "namespaces"));
        assert_eq!(
            lists.len(),
            1,
            "one namespace cache feeds every selector: {lists:?}"
        );
    }
    wait_for_selection(&hub, east, "never", &["shop", "wiki"]).await;
    wait_for_selection(&hub, west, "daily", &["blog", "shop"]).await;
}
