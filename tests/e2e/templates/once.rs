//! Objects that are made once, and then left as they are.

use muster_tests::*;

use super::{for_teams, secret, source};
use crate::pruning::wait_withdrawn;

/// Waits until the policy is sure that it has nothing to prune, and owns so many objects.
async fn wait_owns(hub: &Hub, policy: &str, objects: u32) {
    hub.wait_for_result("east", policy, |result| {
        let report = result.report.as_ref().filter(|_| result.current);
        report.is_some_and(|report| report.clean && report.owned == objects)
    })
    .await;
}

#[tokio::test]
async fn an_object_that_is_declared_only_while_it_is_absent_is_made_once() {
    let (hub, [east]) = fleet(["east"]).await;
    let entries = r#"
{{- if not (lookup "v1" "Secret" "default" "password") }}
- complianceType: musthave
  objectDefinition:
    apiVersion: v1
    kind: Secret
    metadata: {name: password, namespace: default}
    stringData: {value: {{ randAlphaNum 16 | quote }}}
{{- end }}
"#;
    let audit = east.audit();
    let prunes = json!({"pruneObjectBehavior": "DeleteIfCreated"});
    hub.apply(raw_policy("password", prunes.clone(), entries))
        .await;
    east.wait_for("Secret", "default", "password").await;
    hub.settle(&east).await;
    east.agent.kill();
    hub.wait_connected("east", false).await;
    east.agent.start();
    wait_owns(&hub, "password", 1).await;
    hub.assert_writes(&east, &audit, &["create secrets default/password"])
        .await;

    hub.apply(raw_policy("renamed", prunes, entries)).await;
    hub.delete("ConfigurationPolicy", "password").await;
    wait_withdrawn(&hub, "password").await;
    wait_owns(&hub, "renamed", 1).await;
    let writes = [
        "create secrets default/password",
        "update secrets default/password",
    ];
    hub.assert_writes(&east, &audit, &writes).await;

    hub.delete("ConfigurationPolicy", "renamed").await;
    east.wait_gone("Secret", "default", "password").await;
}

#[tokio::test]
async fn the_manuals_password_lasts_through_a_rename() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("team-a", &[]).await;
    let manual = std::fs::read_to_string(repository_path("docs/templates.md")).unwrap();
    let line = manual
        .lines()
        .find(|line| line.starts_with("  password: '"));
    let data = yaml(line.expect("the example"));
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": data});
    hub.apply(policy("old", for_teams(), &secret)).await;
    let made = east.wait_for("Secret", "team-a", "db").await;

    hub.apply(policy("new", for_teams(), &secret)).await;
    hub.delete("ConfigurationPolicy", "old").await;
    wait_withdrawn(&hub, "old").await;
    hub.settle(&east).await;
    let kept = east.wait_for("Secret", "team-a", "db").await;
    assert_eq!(
        (&kept["data"], metadata(&kept, "uid")),
        (&made["data"], metadata(&made, "uid"))
    );
}

#[tokio::test]
async fn a_password_that_appears_after_the_render_is_kept() {
    let (hub, [east]) = fleet(["east"]).await;
    // Somebody else is quicker, while the agent writes an earlier object or the Secret itself.
    for name in ["configmaps", "secrets"] {
        let mut password = secret(name, "");
        password["data"]["value"] = format!(
            r#"{{{{ (lookup "v1" "Secret" "default" "{name}").data.value | default (randAlphaNum 16 | b64enc) }}}}"#
        )
        .into();
        let held = east.api.hold(move |call| call.is("create", name));
        hub.apply(policy(
            name,
            json!({}),
            vec![source(name, "first"), password],
        ))
        .await;
        held.wait_for_hits(1).await;

        let theirs = east.create(secret(name, "theirs")).await;
        let inform = json!({"remediationAction": "inform"});
        hub.apply(policy("witness", inform, secret(name, "theirs")))
            .await;
        hub.wait_for("east", "witness", State::Compliant).await;
        drop(held);
        hub.wait_for("east", name, State::Compliant).await;
        hub.settle(&east).await;
        assert_eq!(east.get("Secret", "default", name).await, Some(theirs));
    }
}

#[tokio::test]
async fn a_default_that_is_declared_only_while_a_list_is_empty_is_made_once() {
    let (hub, east) = cluster_with([namespace("team-a", &[])], &[]).await;
    let quota = |name: &str| {
        let pods = r#"{{ if (lookup "v1" "ResourceQuota" .ObjectNamespace "").items }}{{ skipObject }}{{ end }}9"#;
        let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": {"pods": pods}}});
        policy("quota", for_teams(), quota)
    };
    let audit = east.audit();
    hub.apply(quota("default")).await;
    wait_owns(&hub, "quota", 1).await;
    hub.assert_writes(&east, &audit, &["create resourcequotas team-a/default"])
        .await;

    // One that it would not make again is still pruned.
    hub.apply(quota("standard")).await;
    east.wait_for("ResourceQuota", "team-a", "standard").await;
    let writes = [
        "create resourcequotas team-a/default",
        "create resourcequotas team-a/standard",
        "delete resourcequotas team-a/default",
    ];
    hub.assert_writes(&east, &audit, &writes).await;
}

#[tokio::test]
async fn a_fallback_is_pruned_once_another_policy_makes_the_real_thing() {
    let (hub, [east]) = fleet(["east"]).await;
    let mut fallback = source("fallback", "");
    fallback["data"]["value"] = r#"
        {{- range (lookup "v1" "ConfigMap" "default" "").items }}
        {{- if ne .metadata.name "fallback" }}{{ skipObject }}{{ end }}{{ end }}"#
        .into();
    let prunes = json!({"pruneObjectBehavior": "DeleteIfCreated"});
    hub.apply(policy("fallback", prunes, fallback)).await;
    wait_owns(&hub, "fallback", 1).await;

    hub.apply(policy("real", json!({}), source("real", "thing")))
        .await;
    east.wait_gone("ConfigMap", "default", "fallback").await;
}

#[tokio::test]
async fn all_that_a_template_declares_while_a_list_is_empty_passes_to_a_renamed_policy() {
    let (hub, east) = cluster_with([namespace("team-a", &[])], &[]).await;
    // The seed is another policy's, and of the kind that is listed.
    hub.apply(policy("seed", json!({}), secret("seed", "grain")))
        .await;
    east.wait_for("Secret", "default", "seed").await;
    let entries = r#"
{{- if not (lookup "v1" "Secret" "team-a" "").items }}
{{- range $name, $kind := dict "first" "Secret" "second" "Secret" "unread" "ConfigMap" }}
- complianceType: musthave
  objectDefinition:
    apiVersion: v1
    kind: {{ $kind }}
    metadata: {name: {{ $name }}, namespace: team-a}
    data: {value: {{ fromSecret "default" "seed" "value" | bcrypt | b64enc | quote }} }
{{- end }}
{{- end }}
"#;
    let named = |name| {
        raw_policy(
            name,
            json!({"pruneObjectBehavior": "DeleteIfCreated"}),
            entries,
        )
    };
    let audit = east.audit();
    hub.apply(named("old")).await;
    wait_owns(&hub, "old", 3).await;

    // The heir renders again while it owns only some.
    let late = east
        .api
        .hold(|call| call.is("update", "secrets") && call.name == "second");
    hub.apply(named("new")).await;
    hub.delete("ConfigurationPolicy", "old").await;
    late.wait_for_hits(1).await;
    hub.settle(&east).await;
    drop(late);
    wait_withdrawn(&hub, "old").await;
    wait_owns(&hub, "new", 3).await;
    hub.settle(&east).await;
    assert_eq!(audit.deletes(), [""; 0]);
}

#[tokio::test]
async fn an_object_may_be_looked_up_in_another_api_version_than_it_is_declared_in() {
    let (hub, [east]) = fleet(["east"]).await;
    let scaler = |version: &str, owner: &str| {
        json!({
            "apiVersion": format!("autoscaling/{version}"), "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": "default", "name": "web", "labels": {"owner": owner}},
            "spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
        })
    };
    east.create(scaler("v1", "nobody")).await;
    let own_name = r#"{{ (lookup "autoscaling/v1" "HorizontalPodAutoscaler" "default" "web").metadata.name }}"#;
    hub.apply(policy("scaler", json!({}), scaler("v2", own_name)))
        .await;
    hub.wait_for("east", "scaler", State::Compliant).await;
    let scaler = east
        .wait_for("HorizontalPodAutoscaler", "default", "web")
        .await;
    assert_eq!(scaler["metadata"]["labels"]["owner"], "web");
}
