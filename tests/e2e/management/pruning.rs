//! Finalizers, and the annotations that stand in for `approve` and `--orphan`.

use super::*;

async fn annotate(plane: &ControlPlane, name: &str, key: &str, value: &Value) {
    plane
        .patch(
            POLICY,
            "default",
            name,
            json!({"metadata": {"annotations": {key: value}}}),
        )
        .await;
}

async fn installed(plane: &ControlPlane, policy: Value) {
    let name = metadata(&policy, "name");
    plane.apply(&policy).await;
    compliant(plane, POLICY, name).await;
    plane
        .wait_until(POLICY, "default", name, |policy| {
            policy["metadata"]["finalizers"] == json!(["muster.dev/prune"])
        })
        .await;
}

#[tokio::test]
async fn a_deleted_policy_waits_for_approval_and_applying_it_again_undoes_that() {
    let (plane, hub, _agent) = self_managed().await;
    plane
        .create_all((0..25).map(|index| namespace(&format!("team-{index}"), &[])))
        .await;
    let policy = settings("many", "DeleteIfCreated", "1");
    installed(&plane, policy.clone()).await;
    let before = plane.uids("ConfigMap", "many").await;
    let held = async || {
        plane.delete(POLICY, "default", "many").await;
        status(&plane, POLICY, "many", |status| {
            status["hold"]["objects"] == 25
        })
        .await
    };

    assert_eq!(held().await["compliant"], "Terminating");
    hub.apply(&policy).await;
    installed(&plane, policy).await;
    let digest = held().await["hold"]["digest"].take();
    annotate(&plane, "many", "muster.dev/approve", &"another".into()).await;
    hub.apply(settings("after", "None", "1")).await;
    compliant(&plane, POLICY, "after").await;
    assert_eq!(
        (before.len(), &before),
        (25, &plane.uids("ConfigMap", "many").await)
    );

    annotate(&plane, "many", "muster.dev/approve", &digest).await;
    plane.wait_gone(POLICY, "default", "many").await;
    assert_eq!(plane.namespaces_with("ConfigMap", "many").await, [""; 0]);
}

#[tokio::test]
async fn c3_an_uninstall_ends_with_a_cluster_gone_and_removing_the_crds_prunes_nothing() {
    let (plane, hub, agent) = self_managed().await;
    plane.create_namespace("team-a", &[]).await;
    for name in ["pruned", "orphaned", "stranded", "uninstalled"] {
        installed(&plane, settings(name, "DeleteIfCreated", "1")).await;
    }

    hub.stop().await;
    annotate(&plane, "orphaned", "muster.dev/orphan", &"true".into()).await;
    for name in ["pruned", "orphaned"] {
        plane.delete(POLICY, "default", name).await;
    }
    hub.restart().await;
    for name in ["pruned", "orphaned"] {
        plane.wait_gone(POLICY, "default", name).await;
    }

    agent.kill();
    plane.delete(POLICY, "default", "stranded").await;
    status(&plane, POLICY, "stranded", |status| {
        status["compliant"] == "Terminating"
    })
    .await;
    annotate(&plane, "stranded", "muster.dev/orphan", &"true".into()).await;
    plane.wait_gone(POLICY, "default", "stranded").await;
    agent.start();
    hub.wait_for("east", "uninstalled", State::Compliant).await;

    plane
        .kubectl(&["delete", "-f", "-"])
        .stdin(crds())
        .run()
        .await
        .ok();
    eventually("the agent to let go", async || {
        let results = hub.status("", "").await.results;
        if results
            .iter()
            .all(|result| !result.enforced && !result.terminating)
        {
            Ok(())
        } else {
            Err(results)
        }
    })
    .await;
    assert_eq!(
        plane.audit().since_start().deletes(),
        ["delete configmaps team-a/pruned"]
    );
}
