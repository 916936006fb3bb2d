//! Who may read what: callers' Kubernetes tokens, and hub templates.

use tonic::Code;

use super::*;

#[tokio::test]
async fn a_kubernetes_token_has_its_own_rights_in_each_namespace() {
    let plane = management_cluster().await;
    let hub = hub_on(plane.kubeconfig()).await;
    plane.create_namespace("team", &[]).await;
    let user = plane.service_account("team", "ci").await;
    plane
        .grant(
            &user,
            "team",
            "[{apiGroups: [muster.dev], resources: [memberrolls], verbs: [create, update, list]}]",
        )
        .await;
    let apply = async |token: &str, namespace: &str| {
        let roll = in_namespace(namespace, roll("r", json!({})));
        hub.api_with(token)
            .apply(v1::ApplyRequest {
                sources: sources(roll),
                ..Default::default()
            })
            .await
    };

    let token = user.token.as_deref().unwrap();
    eventually("the grant to count", async || apply(token, "team").await).await;
    let refusal = apply(token, "default").await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    assert!(
        refusal
            .message()
            .contains("memberrolls in namespace default"),
        "{refusal}"
    );
    assert_eq!(
        apply("not-a-token", "team").await.unwrap_err().code(),
        Code::Unauthenticated
    );
    assert_eq!(plane.namespaces_with("MemberRoll", "r").await, ["team"]);
}

/// A Policy that copies what `action` gives into the ConfigMap `team-a/NAME`.
fn copying(name: &str, action: &str, service_account: &str) -> Value {
    let mut template = settings(name, "None", &["{{hub ", action, " hub}}"].concat());
    template["spec"]
        .as_object_mut()
        .unwrap()
        .remove("clusterSelector");
    json!({
        "apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "metadata": {"name": name},
        "spec": {
            "clusterSelector": {},
            "hubTemplateOptions": {"serviceAccountName": service_account},
            "policy-templates": [{"objectDefinition": template}],
        },
    })
}

#[tokio::test]
async fn hub_templates_watch_only_what_they_name_with_the_rights_of_their_account() {
    let (plane, hub, _agent) = self_managed(&["team-a", "shared"]).await;
    let copied = async |name, value: &str| {
        plane
            .wait_until("ConfigMap", "team-a", name, |object| {
                object["data"]["value"] == value
            })
            .await;
    };
    let failed = async |name, cause| {
        hub.wait_for_result("east", name, |result| {
            result.state() == State::NonCompliant && result.message.contains(cause)
        })
        .await;
    };
    plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: shared}, data: {key: far}}").await;
    let reader = plane.service_account("default", "reader").await;
    hub.apply(vec![
        config_map("source", json!({"key": "1"})),
        copying("near", r#"fromConfigMap "" "source" "key""#, ""),
        copying("far", r#"fromConfigMap "shared" "source" "key""#, "reader"),
        copying(
            "state",
            r#"fromSecret "" "muster-state-hub" "records.json""#,
            "",
        ),
    ])
    .await;

    copied("near", "1").await;
    plane
        .patch(
            "ConfigMap",
            "default",
            "source",
            json!({"data": {"key": "2"}}),
        )
        .await;
    copied("near", "2").await;

    failed("far", "system:serviceaccount:default:reader").await;
    plane.grant(&reader, "shared", r#"[{apiGroups: [""], resources: [configmaps], resourceNames: [source], verbs: [list, watch]}]"#).await;
    copied("far", "far").await;

    failed("state", "muster-state-hub").await;
    assert_eq!(plane.get("ConfigMap", "team-a", "state").await, None);
    let overwrite = "{apiVersion: v1, kind: Secret, metadata: {name: muster-state-hub}}";
    assert!(
        hub.try_apply(overwrite)
            .await
            .unwrap_err()
            .message()
            .contains("the hub's own state")
    );

    let calls = plane.audit_of(&plane.admin("hub")).since_start();
    let unnamed =
        |call: &Call| (call.reads("configmaps") || call.reads("secrets")) && call.name.is_empty();
    let broad = calls.matching(|call| {
        unnamed(call) && call.param("labelSelector").as_deref() != Some("muster.dev/state")
    });
    assert_eq!(broad, []);
}
