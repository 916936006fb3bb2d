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
    let (plane, hub, _agent) = self_managed(&teams(25)).await;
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
    let (plane, hub, agent) = self_managed(&["team-a"]).await;
    for name in [
        "pruned",
        "orphaned",
        "kept",
        "informing",
        "stranded",
        "uninstalled",
    ] {
        installed(&plane, settings(name, "DeleteIfCreated", "1")).await;
    }

    hub.stop().await;
    annotate(&plane, "orphaned", "muster.dev/orphan", &"true".into()).await;
    plane.apply(settings("kept", "None", "1")).await;
    plane
        .patch(
            POLICY,
            "default",
            "informing",
            json!({"spec": {"remediationAction": "inform"}}),
        )
        .await;
    let deleted = ["orphaned", "kept", "informing", "pruned"];
    for name in deleted {
        plane.delete(POLICY, "default", name).await;
    }
    hub.restart().await;
    for name in deleted {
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

/// The API server accepts it, and the hub does not.
fn invalid(name: &str) -> Value {
    let mut policy = settings(name, "DeleteIfCreated", "1");
    policy["spec"]["namespaceSelector"]["matchLabels"] = json!({"not a key": "x"});
    policy
}

#[tokio::test]
async fn an_invalid_edit_or_successor_keeps_a_policy_in_force_and_fails_a_wait() {
    let (plane, hub, _agent) = self_managed(&["team-a"]).await;
    let [edited, old] = ["edited", "old"].map(|name| settings(name, "DeleteIfCreated", "1"));
    installed(&plane, edited.clone()).await;
    installed(&plane, old).await;
    let is_invalid = |status: &Value| condition(status, "Valid")["status"] == "False";

    plane.apply(invalid("edited")).await;
    status(&plane, POLICY, "edited", is_invalid).await;
    let request = v1::WaitRequest {
        filter: filter("east", ""),
        timeout: Some(Default::default()),
    };
    let waited = eventually("the wait to name the edit", async || {
        let waited = hub.api().wait(request.clone()).await.unwrap().into_inner();
        if waited.message.contains("edited is not valid") {
            Ok(waited)
        } else {
            Err(waited.message)
        }
    })
    .await;
    assert!(!waited.satisfied);
    assert_eq!(
        hub.apply(&edited).await.documents[0].outcome(),
        v1::Outcome::Changed
    );
    compliant(&plane, POLICY, "edited").await;

    plane.apply(invalid("new")).await;
    status(&plane, POLICY, "new", is_invalid).await;
    plane.delete(POLICY, "default", "old").await;
    status(&plane, POLICY, "old", |status| {
        status["compliant"] == "Terminating"
    })
    .await;
    hub.stop().await;
    plane.apply(invalid("edited")).await;
    hub.restart().await;
    for name in ["edited", "old"] {
        hub.wait_for_message("east", name, State::NonCompliant, "not valid")
            .await;
    }
    plane.create_namespace("team-b", &[]).await;
    for name in ["edited", "old"] {
        plane.wait_for("ConfigMap", "team-b", name).await;
    }
    assert_eq!(plane.audit().since_start().deletes(), [""; 0]);

    hub.apply(&edited).await;
    plane.delete(POLICY, "default", "new").await;
    plane.wait_gone(POLICY, "default", "old").await;
    assert_eq!(plane.namespaces_with("ConfigMap", "old").await, [""; 0]);
}

#[tokio::test]
async fn an_orphaning_survives_a_crash_and_a_removed_cluster_loses_its_key() {
    let (plane, hub, _agent) = self_managed(&["team-a"]).await;
    installed(&plane, settings("orphaned", "DeleteAll", "1")).await;
    annotate(&plane, "orphaned", "muster.dev/orphan", &"true".into()).await;
    plane.delete(POLICY, "default", "orphaned").await;
    plane.wait_gone(POLICY, "default", "orphaned").await;
    hub.kill();
    hub.restart().await;
    installed(&plane, settings("after", "DeleteAll", "1")).await;
    assert_eq!(plane.audit().since_start().deletes(), [""; 0]);

    hub.stop().await;
    plane.delete("ManagedCluster", "", "east").await;
    hub.restart().await;
    hub.add_cluster("east", &[]).await;
    assert!(!hub.cluster("east").await.enrolled);
}

#[tokio::test]
async fn nothing_is_pruned_while_the_hub_cannot_yet_render_a_successor() {
    let plane = management_cluster().await;
    let api = ApiProxy::start(&plane.admin("hub")).await;
    let hub = hub_on(api.kubeconfig()).await;
    let _agent = hub.agent("east", plane.kubeconfig(), &[]).await;
    plane.create_namespace("team-a", &[]).await;
    plane.apply(config_map("source", json!({"key": "1"}))).await;
    hub.apply(settings("old", "DeleteIfCreated", "1")).await;
    hub.wait_for("east", "old", State::Compliant).await;
    let audit = plane.audit();

    let slow = api.hold(|call| call.resource == "configmaps");
    let looked_up = r#"{{hub fromConfigMap "" "source" "key" hub}}"#;
    let mut successor = settings("old", "DeleteIfCreated", looked_up);
    successor["metadata"]["name"] = "new".into();
    hub.apply(successor).await;
    hub.delete(POLICY, "old").await;
    hub.wait_for_message(
        "east",
        "old",
        State::Pending,
        "default/new cannot be evaluated",
    )
    .await;
    drop(slow);
    plane.wait_gone(POLICY, "default", "old").await;
    assert_eq!(audit.deletes(), [""; 0]);
}
