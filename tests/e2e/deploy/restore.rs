use base64::prelude::{BASE64_STANDARD, Engine};
use muster_tests::*;
use prost::Message;

use super::{Helm, NAMESPACE, Pod};

/// Follows the steps in docs/install.md.
#[tokio::test]
async fn a_backup_restored_on_a_new_cluster_takes_over_the_agents_and_their_objects() {
    let Some(helm) = Helm::or_skip() else { return };
    let (old, new, east) = tokio::join!(
        ControlPlane::start("old"),
        ControlPlane::start("new"),
        ControlPlane::start("east")
    );
    let (hub, _) = helm.hub(&old).await;
    let (agent, _) = helm.agent(&hub, &east, json!({})).await;
    east.create_namespace("shop", &[("tenant", "true")]).await;
    let baseline = repository_path("deploy/examples/tenant-baseline.yaml");
    old.kubectl(&["-n", NAMESPACE, "apply", "-f"])
        .arg(baseline)
        .run()
        .await
        .ok();
    east.wait_for("NetworkPolicy", "shop", "default-deny").await;
    hub.wait_for("east", "default-deny", State::Compliant).await;
    hub.wait_compliant().await;

    let mut backup = Vec::new();
    for line in [
        "-n muster get secrets -l muster.dev/state -o yaml",
        "get muster -A -o yaml",
    ] {
        backup.push(old.kubectl(&[]).args(line.split(' ')).run().await.ok());
    }
    // The backup lacks this edit, and the pod that saw it is gone too.
    east.create_namespace("late", &[]).await;
    let backed_up = hub.status("", "").await.revision;
    let member = json!({"spec": {"members": ["late"]}});
    old.patch("MemberRoll", NAMESPACE, "tenants", member).await;
    east.wait_for("NetworkPolicy", "late", "default-deny").await;
    east.wait_until("Secret", NAMESPACE, "muster-agent-identity", |secret| {
        let stored =
            BASE64_STANDARD.decode(secret["data"]["position.bin"].as_str().unwrap_or_default());
        v1::StorePosition::decode(&*stored.unwrap())
            .unwrap()
            .revision
            > backed_up
    })
    .await;
    drop((hub, agent, old));

    helm.install(&new, "hub", json!({"replicas": 0})).await;
    new.kubectl(&["create", "-f", "-"])
        .stdin(backup.join("---\n"))
        .run()
        .await
        .ok();
    new.kubectl(&["apply", "--server-side", "--force-conflicts", "-f"])
        .arg(repository_path("deploy/crds"))
        .run()
        .await
        .ok();
    let (hub, _) = helm.hub(&new).await;
    helm.install(&east, "agent", json!({"hub": hub.address().to_string()}))
        .await;
    let pod = Pod::of(&east, "muster-agent").await;
    let audit = east.audit_of(&pod.account);
    let _agent = pod.start_agent();
    hub.wait_for_result("east", "default-deny", |result| {
        let hold = result
            .report
            .as_ref()
            .and_then(|report| report.hold.as_ref());
        hold.is_some_and(|hold| hold.reasons.concat().contains("went back in time"))
    })
    .await;
    assert_eq!(audit.deletes(), [""; 0]);
    hub.muster(&["approve", "--policy", "default-deny"])
        .run()
        .await
        .ok();
    east.wait_gone("NetworkPolicy", "late", "default-deny")
        .await;

    // It still knows which objects are its own.
    hub.muster(&[
        "delete",
        "-n",
        NAMESPACE,
        "configurationpolicy",
        "default-deny",
        "--yes",
    ])
    .run()
    .await
    .ok();
    east.wait_gone("NetworkPolicy", "shop", "default-deny")
        .await;
    eventually_eq(
        "the two deletions",
        [
            "delete networkpolicies late/default-deny",
            "delete networkpolicies shop/default-deny",
        ],
        async || audit.deletes(),
    )
    .await;
}
