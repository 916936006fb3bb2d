//! Kinds that come, go and break.

use super::*;

fn tenant_spec() -> Value {
    json!({"namespaceSelector": {"matchLabels": {"tenant": "true"}}, "pruneObjectBehavior": "DeleteIfCreated"})
}

fn widget_policy() -> Value {
    policy(
        "widget",
        tenant_spec(),
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: widget}, size: 3}",
    )
}

#[tokio::test]
async fn k1_a_policy_follows_its_crd_in_and_out() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("shop", TENANT).await;
    let kind_is_missing = async || {
        hub.wait_for_message("east", "widget", State::NonCompliant, "kind Widget")
            .await;
    };
    hub.apply(widget_policy()).await;
    kind_is_missing().await;
    hub.settle(&east).await;
    let watches = async || east.agent.metric("muster_agent_watches").await;
    let without_widgets = watches().await;

    east.apply(WIDGET_CRD).await;
    east.wait_for("Widget", "shop", "widget").await;
    hub.wait_compliant().await;

    east.delete("CustomResourceDefinition", "", "widgets.example.com")
        .await;
    east.wait_gone("CustomResourceDefinition", "", "widgets.example.com")
        .await;
    kind_is_missing().await;
    hub.settle(&east).await;
    eventually_where("its watches to end", watches, |now| *now <= without_widgets).await;
    let audit = east.audit();
    east.api.close_watches(|call| call.resource == "widgets");
    east.create_namespace("blog", TENANT).await;
    hub.settle(&east).await;
    assert_eq!(audit.matching(|call| call.resource == "widgets"), []);

    east.apply(WIDGET_CRD).await;
    hub.wait_compliant().await;
    east.wait_for_in("Widget", "widget", &["blog", "shop"])
        .await;
}

#[tokio::test]
async fn k2_a_broken_api_group_is_unknown_alone_and_never_pruned() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("shop", TENANT).await;
    east.apply(WIDGET_CRD).await;
    east.list("Widget", "").await;
    hub.apply(vec![widget_policy(), settings("settings", tenant_spec())])
        .await;
    hub.wait_compliant().await;
    let (audit, uid) = (
        east.audit(),
        east.uids("Widget", "widget").await.remove("shop"),
    );
    let others_work = async |newcomer| {
        east.agent.start();
        east.create_namespace(newcomer, TENANT).await;
        east.wait_for("ConfigMap", newcomer, "settings").await;
        hub.settle(&east).await;
        hub.wait_for("east", "settings", State::Compliant).await;
        assert_eq!(
            hub.result("east", "widget").await.unwrap().state(),
            State::Unknown
        );
    };

    // The group now belongs to an extension server that does not exist, so the real server says 503.
    let handover = json!({
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": null}},
        "spec": {"service": {"namespace": "default", "name": "missing"}, "insecureSkipTLSVerify": true},
    });
    let set_status = async |code| {
        let probe = async || {
            east.request(Method::GET, "/apis/example.com/v1/widgets", None)
                .await
        };
        eventually_eq("the group's answer", code, async || {
            probe().await.map_or_else(|no| no.code, |_| 200)
        })
        .await;
    };
    east.patch("APIService", "", "v1.example.com", handover)
        .await;
    set_status(503).await;
    others_work("during-503").await;

    let hang = east.api.hold(|call| call.group == "example.com");
    east.delete("APIService", "", "v1.example.com").await;
    set_status(200).await;
    others_work("during-hang").await;

    drop(hang);
    hub.wait_compliant().await;
    east.wait_for_in("Widget", "widget", &["during-503", "during-hang", "shop"])
        .await;
    assert_eq!(east.uids("Widget", "widget").await.remove("shop"), uid);
    assert_eq!(audit.deletes(), [""; 0]);
}
