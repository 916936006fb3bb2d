//! Other tests are only as good as the harness's faults and its audit log.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, PostParams, WatchEvent, WatchParams};
use muster_tests::*;

fn code<T>(reply: kube::Result<T>) -> u16 {
    match reply {
        Ok(_) => 200,
        Err(kube::Error::Api(status)) => status.code,
        Err(_) => 0,
    }
}

#[tokio::test]
async fn faults_reach_the_client_and_the_audit_log_counts_its_writes() {
    let plane = ControlPlane::start("east").await;
    plane.create_namespace("shop", &[]).await;
    let user = plane.service_account("shop", "robot").await;
    let audit = plane.audit_of(&user);
    let proxy = ApiProxy::start(&user).await;
    let client = user
        .via(&format!("http://{}", proxy.tcp().address()))
        .client()
        .await;
    let api = kube::Api::<ConfigMap>::namespaced(client, "shop");
    let list = async || code(api.list(&ListParams::default()).await);

    assert_eq!(list().await, 403);
    plane
        .grant(
            &user,
            "shop",
            "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]",
        )
        .await;
    eventually_eq("a list", 200, list).await;

    let outage = proxy.fail(503, |call| {
        call.is("list", "configmaps") && call.namespace == "shop"
    });
    assert_eq!(list().await, 503);
    drop(outage);
    proxy.tcp().partition();
    assert_eq!(list().await, 0);
    proxy.tcp().heal();
    eventually_eq("a list", 200, list).await;

    let mut events = api
        .watch(&WatchParams::default(), "0")
        .await
        .unwrap()
        .boxed();
    let _edit = proxy.rewrite(
        |call| call.name == "settings",
        |object| object["data"]["a"] = "2".into(),
    );
    let hold = proxy.hold(Call::is_write);
    let object = serde_json::from_value(config_map("settings", json!({"a": "1"}))).unwrap();
    let params = PostParams::default();
    let (created, ()) = tokio::join!(api.create(&params, &object), async {
        hold.wait_for_hits(1).await;
        assert_eq!(plane.get("ConfigMap", "shop", "settings").await, None);
        drop(hold);
    });
    assert_eq!(created.unwrap().data.unwrap()["a"], "2");
    assert!(matches!(
        events.try_next().await.unwrap(),
        Some(WatchEvent::Added(_))
    ));
    proxy.expire_watches(|call| call.resource == "configmaps");
    assert!(
        matches!(events.try_next().await.unwrap(), Some(WatchEvent::Error(status)) if status.code == 410)
    );
    eventually_eq(
        "the writes",
        ["create configmaps shop/settings"],
        async || audit.writes(),
    )
    .await;

    plane.restart().await;
    plane.wait_for_in("ConfigMap", "settings", &["shop"]).await;
    plane.delete_namespace("shop").await;
    assert!(
        plane
            .namespaces_with("ConfigMap", "settings")
            .await
            .is_empty()
    );
    plane.apply(namespace("shop", &[("a", "b")])).await;
    assert_eq!(
        plane
            .kubectl(&["get", "ns", "-l", "a=b", "-o", "name"])
            .run()
            .await
            .ok(),
        "namespace/shop\n"
    );
}
