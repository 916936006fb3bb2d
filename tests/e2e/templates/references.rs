//! What happens when a reference fails.

use muster_tests::*;

use super::{for_teams, secret, source, wait_for_value};

#[tokio::test]
async fn rule_2_references_resolve_together_or_not_at_all() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create(vec![
        namespace("team-a", &[]),
        source("region", "resolved-region"),
        secret("token", "resolved-token"),
    ])
    .await;
    let objects = vec![
        config_map(
            "first",
            json!({"value": r#"{{ fromConfigMap "default" "region" "value" }}"#}),
        ),
        config_map(
            "second",
            json!({
                "token": r#"{{ fromSecret "default" "token" "value" | base64dec }}"#,
                "value": r#"{{ fromConfigMap "default" "zone" "value" }}"#,
            }),
        ),
    ];
    let authored = policy("references", for_teams(), objects);
    let assert_stored_as_authored = async || {
        let get = hub.muster(&["get", "configurationpolicy", "references", "-o", "json"]);
        assert_eq!(get.run().await.json()["spec"], authored["spec"]);
    };
    let missing = "ConfigMap default/zone not found";

    let mut audit = east.audit();
    hub.apply(&authored).await;
    hub.wait_for_message("east", "references", State::NonCompliant, missing)
        .await;
    hub.assert_writes(&east, &audit, &[]).await;
    assert_stored_as_authored().await;

    east.create(source("zone", "resolved-zone")).await;
    wait_for_value(&east, "team-a", "first", "resolved-region").await;
    wait_for_value(&east, "team-a", "second", "resolved-zone").await;
    hub.wait_for("east", "references", State::Compliant).await;
    hub.assert_writes(
        &east,
        &audit,
        &[
            "create configmaps team-a/first",
            "create configmaps team-a/second",
        ],
    )
    .await;
    assert_stored_as_authored().await;

    audit.reset();
    east.delete("ConfigMap", "default", "zone").await;
    hub.wait_for_message("east", "references", State::NonCompliant, missing)
        .await;
    // The reference that still resolves must not get through alone.
    east.apply(source("region", "another-region")).await;
    hub.assert_writes(&east, &audit, &[]).await;
    wait_for_value(&east, "team-a", "first", "resolved-region").await;
    wait_for_value(&east, "team-a", "second", "resolved-zone").await;
}

#[tokio::test]
async fn d5_a_template_that_breaks_or_renders_less_leaves_its_objects() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create(vec![
        namespace("team-a", &[]),
        source("switch", "on"),
        source("needed", "on"),
    ])
    .await;
    let switch = r#"(lookup "v1" "ConfigMap" "default" "switch")"#;
    let of = |name: &str, value: &str| {
        policy(name, for_teams(), config_map(name, json!({"value": value})))
    };
    let entry = json!({"complianceType": "musthave", "objectDefinition": in_namespace("team-a", config_map("raw", json!({"value": "on"})))});
    let raw = raw_policy(
        "raw",
        json!({"pruneObjectBehavior": "DeleteIfCreated"}),
        &format!("{{{{ if {switch} }}}}\n- {entry}\n{{{{ end }}}}"),
    );
    hub.apply(vec![
        of("syntax", "on"),
        of("fails", r#"{{ fromConfigMap "default" "needed" "value" }}"#),
        of("skips", &format!("{{{{ skipObject (empty {switch}) }}}}on")),
        raw,
    ])
    .await;
    for name in ["syntax", "fails", "skips", "raw"] {
        wait_for_value(&east, "team-a", name, "on").await;
    }
    hub.wait_compliant().await;
    let audit = east.audit();

    // These two come first: a failing policy beside them would hold their pruning by itself.
    east.delete("ConfigMap", "default", "switch").await;
    for name in ["skips", "raw"] {
        hub.wait_for_result("east", name, |result| {
            let hold = result
                .report
                .as_ref()
                .and_then(|report| report.hold.as_ref());
            hold.is_some_and(|hold| hold.reasons.concat().contains("ConfigMap default/switch"))
        })
        .await;
    }
    hub.assert_writes(&east, &audit, &[]).await;

    east.delete("ConfigMap", "default", "needed").await;
    hub.wait_for_message(
        "east",
        "fails",
        State::NonCompliant,
        "default/needed not found",
    )
    .await;

    let refusal = hub.try_apply(of("syntax", "{{ if }}")).await.unwrap_err();
    assert!(refusal.message().contains("line 1, column 7"), "{refusal}");
    // Source that the hub produces cannot be checked when it is applied.
    hub.apply(of("syntax", r#"{{hub "{{ if }}" hub}}"#)).await;
    hub.wait_for_result("east", "syntax", |result| {
        result.state() == State::NonCompliant
            && result.message.contains("data.value, line 1, column 7")
    })
    .await;
    hub.assert_writes(&east, &audit, &[]).await;
}

#[tokio::test]
async fn a_failed_hub_render_keeps_the_last_good_version_in_force() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("team-a", &[]).await;
    let value = r#"{{hub fromConfigMap "" "site" "value" hub}} on {{hub .ManagedClusterName hub}} in {{ .ObjectNamespace }}"#;
    // What the hub looks up is text, even where it looks like a template.
    let awkward = "it's {{ fail 1 }}\n\"quoted\"";
    let mut site = policy(
        "site",
        for_teams(),
        config_map("site", json!({"value": value})),
    );
    hub.apply(vec![source("site", awkward), site.clone()]).await;
    wait_for_value(
        &east,
        "team-a",
        "site",
        &format!("{awkward} on east in team-a"),
    )
    .await;
    let audit = east.audit();

    hub.delete("ConfigMap", "site").await;
    hub.wait_for_result("east", "site", |result| {
        result.state() == State::NonCompliant && result.message.contains("ConfigMap site not found")
    })
    .await;
    east.agent.stop().await;
    hub.restart().await;
    east.agent.start();
    hub.wait_connected("east", true).await;
    east.create_namespace("team-b", &[]).await;
    wait_for_value(
        &east,
        "team-b",
        "site",
        &format!("{awkward} on east in team-b"),
    )
    .await;
    hub.assert_writes(&east, &audit, &["create configmaps team-b/site"])
        .await;

    hub.apply(source("site", "back")).await;
    wait_for_value(&east, "team-a", "site", "back on east in team-a").await;
    hub.wait_for("east", "site", State::Compliant).await;

    // `inform` is the brake, so it must work on the last good version too.
    hub.delete("ConfigMap", "site").await;
    site["spec"]["remediationAction"] = "inform".into();
    hub.apply(&site).await;
    hub.settle(&east).await;
    let audit = east.audit();
    east.create_namespace("team-c", &[]).await;
    hub.settle(&east).await;
    audit.assert_no_writes();
    site["spec"]["remediationAction"] = "enforce".into();
    hub.apply(site).await;
    wait_for_value(&east, "team-c", "site", "back on east in team-c").await;
    hub.delete("ConfigurationPolicy", "site").await;
    east.wait_for_in("ConfigMap", "site", &[""; 0]).await;
}
