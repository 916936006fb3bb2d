//! Objects that are made once, and then left as they are.

use muster_tests::*;

use super::{for_teams, secret, source};
use crate::pruning::wait_withdrawn;

/// Waits until the policy is sure that it has nothing to prune, and owns one object.
async fn wait_owns_one(hub: &Hub, policy: &str) {
    hub.wait_for_result("east", policy, |result| {
        let report = result.report.as_ref().filter(|_| result.current);
        report.is_some_and(|report| report.clean && report.owned == 1)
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
    wait_owns_one(&hub, "password").await;
    hub.assert_writes(&east, &audit, &["create secrets default/password"])
        .await;

    hub.apply(raw_policy("renamed", prunes, entries)).await;
    hub.delete("ConfigurationPolicy", "password").await;
    wait_withdrawn(&hub, "password").await;
    wait_owns_one(&hub, "renamed").await;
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
    wait_owns_one(&hub, "quota").await;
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
