//! An agent whose user has only RoleBindings.

use super::*;

const RIGHTS: &str = "[{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, update, patch, delete]},
                       {apiGroups: [''], resources: [namespaces], verbs: [get]}]";

#[tokio::test]
async fn rule1_holds_for_a_scoped_agent_that_has_only_role_bindings() {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("east"));
    let user = plane.user("scoped");
    for name in ["shop", "bank", "locked", "other"] {
        plane.create_namespace(name, &[]).await;
    }
    for name in ["shop", "bank"] {
        plane.grant(&user, name, RIGHTS).await;
    }
    let audit = plane.audit_of(&user);
    let agent = hub
        .agent("east", user.kubeconfig(), &["--scope-roll=tenants"])
        .await;
    let members = |names: &[&str]| roll("tenants", json!({"members": names}));

    // A missing roll is not an empty one, nor all namespaces.
    hub.apply(tenants("settings")).await;
    hub.wait_for_message("east", "settings", State::Unknown, "tenants")
        .await;
    audit.assert_no_writes();
    hub.apply(members(&["shop", "bank"])).await;
    hub.wait_for("east", "settings", State::Compliant).await;
    let objects = plane.uids("ConfigMap", "settings").await;
    assert_eq!(objects.keys().collect::<Vec<_>>(), ["bank", "shop"]);

    // Nor is it when the agent starts with the policy and without the roll.
    hub.delete("MemberRoll", "tenants").await;
    hub.wait_for_message("east", "settings", State::Unknown, "tenants")
        .await;
    agent.stop().await;
    hub.wait_connected("east", false).await;
    agent.start();
    hub.wait_for_message("east", "settings", State::Unknown, "tenants")
        .await;

    // A forbidden member is Unknown alone, and is served once it may be.
    hub.apply(members(&["shop", "bank", "locked"])).await;
    hub.wait_for_result("east", "settings", |result| {
        let counts = result.report.as_ref().and_then(|report| report.counts);
        result.state() == State::Unknown
            && result.message.contains("locked")
            && counts.is_some_and(|counts| counts.compliant == 2)
    })
    .await;
    assert_eq!(plane.uids("ConfigMap", "settings").await, objects);
    plane.grant(&user, "locked", RIGHTS).await;
    plane.wait_for("ConfigMap", "locked", "settings").await;
    hub.wait_for("east", "settings", State::Compliant).await;

    // A glob cannot be followed without listing namespaces, and the agent says so.
    hub.apply(members(&["shop", "bank", "locked", "oth*"]))
        .await;
    hub.wait_for_roll("east", "tenants", |roll| roll.unknown.contains("list"))
        .await;

    assert_eq!(audit.deletes(), [""; 0]);
    let cluster_wide = |call: &Call| call.reads("configmaps") && call.namespace.is_empty();
    assert_eq!(audit.matching(cluster_wide), []);
    assert_eq!(audit.matching(|call| call.namespace == "other"), []);
}
