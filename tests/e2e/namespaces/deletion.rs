//! Failures that look like "these objects are no longer wanted".

use super::*;

#[tokio::test]
async fn d1_a_failed_or_partial_namespace_list_deletes_nothing() {
    let (hub, clusters) = fleet(["east"]).await;
    establish_baseline(&hub, &clusters, &["blog", "shop"]).await;
    let [east] = &clusters;
    let audit = east.audit();
    let listing = |call: &Call| call.is("list", "namespaces");

    let broken = east.api.fail(500, listing);
    // The watch may be between two requests.
    let expired = east.api.expire(|call| call.resource == "namespaces");
    east.api
        .expire_watches(|call| call.resource == "namespaces");
    wait_for_baseline(&hub, east, State::Unknown, "500").await;
    drop(expired);

    let forbidden = east.api.fail(403, listing);
    drop(broken);
    wait_for_baseline(&hub, east, State::Unknown, "403").await;

    // The first page has no tenant in it, and the second never comes.
    let second_page = east.api.fail(502, move |call| {
        listing(call) && call.param("continue").is_some()
    });
    let first_page = east.api.rewrite_answers(listing, |list| {
        list["items"]
            .as_array_mut()
            .unwrap()
            .retain(|item| metadata(item, "name") == "default");
        list["metadata"]["continue"] = "page-2".into();
    });
    drop(forbidden);
    wait_for_baseline(&hub, east, State::Unknown, "502").await;

    // The same for an agent that has never seen a whole list.
    east.agent.kill();
    hub.wait_connected("east", false).await;
    east.agent.start();
    wait_for_baseline(&hub, east, State::Unknown, "502").await;

    drop((first_page, second_page));
    hub.wait_compliant().await;
    hub.assert_writes(east, &audit, &[]).await;
}

#[tokio::test]
async fn d3_restarts_in_any_order_and_a_missing_roll_keep_every_uid() {
    let (hub, clusters) = fleet(["east"]).await;
    establish_baseline(&hub, &clusters, &["blog", "shop"]).await;
    let [east] = &clusters;
    let (audit, uids) = (east.audit(), baseline::uids(east).await);

    // The agent returns first.
    hub.kill();
    east.agent.start();
    let attempts = east.link.connections();
    eventually("the agent to look for the hub", async || {
        east.link.connections() > attempts
    })
    .await;
    hub.restart().await;
    hub.wait_compliant().await;

    // The hub returns first.
    east.agent.kill();
    hub.restart().await;
    east.agent.start();
    hub.wait_compliant().await;

    hub.delete("MemberRoll", "tenants").await;
    wait_for_baseline(&hub, east, State::Unknown, "tenants").await;
    hub.settle(east).await;

    // An agent with no memory learns the policies long before their roll.
    east.agent.kill();
    hub.restart().await;
    let _new_agent = hub.agent("east", east.kubeconfig(), &[]).await;
    wait_for_baseline(&hub, east, State::Unknown, "tenants").await;
    hub.settle(east).await;
    hub.apply(baseline::roll()).await;
    hub.wait_compliant().await;

    hub.assert_writes(east, &audit, &[]).await;
    assert_eq!(baseline::uids(east).await, uids);
}

#[tokio::test]
async fn d4_deleting_one_member_namespace_does_not_touch_the_others() {
    let (hub, clusters) = fleet(["east"]).await;
    establish_baseline(&hub, &clusters, &["blog", "gone", "shop"]).await;
    let [east] = &clusters;
    hub.settle(east).await;
    let audit = east.audit();

    if let Some(_controller) = east.start_controllers("namespace") {
        east.delete("Namespace", "", "gone").await;
        east.wait_gone("Namespace", "", "gone").await;
    } else {
        east.delete_namespace("gone").await;
    }

    wait_for_selection(&hub, east, "default-deny", &["blog", "shop"]).await;
    hub.settle(east).await;
    hub.wait_compliant().await;
    assert_eq!(
        audit.matching(|call| matches!(&*call.namespace, "blog" | "shop")),
        []
    );
    baseline::wait_in(east, &["blog", "shop"]).await;
}
