//! Two hubs and one Lease.

use std::time::Instant;

use super::*;

#[tokio::test]
async fn a_standby_takes_over_from_a_killed_hub_while_enforcement_goes_on() {
    let plane = management_cluster().await;
    let user = plane.admin("hub");
    let leader = hub_on(user.kubeconfig()).await;
    let port = Port::reserve();
    let standby = Server::spawn(
        "standby",
        hub_command(user.kubeconfig()).flag("listen", port.address().to_string()),
    );
    let agent = muster(&["agent"])
        .flag("hub", format!("{},{}", leader.address(), port.address()))
        .flag("join", leader.add_cluster("east", &[]).await)
        .flag("kubeconfig", plane.kubeconfig());
    let _agent = Agent::spawn("agent", agent);
    plane.create_namespace("team-a", &[]).await;
    plane.apply(settings("base", "DeleteAll", "1")).await;
    let before = compliant(&plane, POLICY, "base").await;
    standby.wait_for_output("standing by").await;
    assert_eq!(standby.http("/readyz").await.0, 503);

    leader.kill();
    let killed = Instant::now();
    plane.create_namespace("team-b", &[]).await;
    plane.wait_for("ConfigMap", "team-b", "base").await;
    let after = status(&plane, POLICY, "base", |status| {
        status["relatedObjects"][1].is_object()
    })
    .await;
    eprintln!(
        "the standby had the agent's results {:?} after the kill",
        killed.elapsed()
    );
    assert_eq!(
        condition(&after, "Compliant"),
        condition(&before, "Compliant"),
        "the verdict flapped"
    );
    assert_eq!(standby.state_file("ca.crt").await, leader.ca_pem().trim());

    plane.apply(settings("base", "DeleteAll", "2")).await;
    plane
        .wait_until("ConfigMap", "team-a", "base", |object| {
            object["data"]["value"] == "2"
        })
        .await;
    assert_eq!(plane.audit().since_start().deletes(), [""; 0]);

    plane
        .patch(
            "Lease",
            "default",
            "muster-hub",
            json!({"spec": {"holderIdentity": "another"}}),
        )
        .await;
    assert_eq!(standby.wait().await.code(), Some(1));
    assert!(standby.log().contains("lost the Lease"));
}
