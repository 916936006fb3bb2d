//! When templates are rendered again, and what that costs.

use muster_tests::*;

use super::{for_teams, in_namespace, source, wait_for_value};

const RENDERS: &str = "muster_agent_renders_total";

#[tokio::test]
async fn a_change_renders_only_the_units_that_read_it() {
    let (hub, [east]) = fleet(["east"]).await;
    let teams: Vec<String> = (0..20).map(|index| format!("team-{index:02}")).collect();
    east.create_all(teams.iter().map(|team| namespace(team, &[])))
        .await;
    east.create(source("shared", "one")).await;
    let own =
        r#"{{ (lookup "v1" "ConfigMap" .ObjectNamespace "own").data.value | default "none" }}"#;
    let shared = r#"{{ fromConfigMap "default" "shared" "value" }}"#;
    hub.apply(vec![
        policy(
            "from-own",
            for_teams(),
            config_map("from-own", json!({"value": own})),
        ),
        policy(
            "from-shared",
            for_teams(),
            config_map("from-shared", json!({"value": shared})),
        ),
    ])
    .await;
    hub.wait_for("east", "from-own", State::Compliant).await;
    hub.wait_for("east", "from-shared", State::Compliant).await;
    hub.settle(&east).await;

    // An object that was absent is watched too.
    let (mut audit, before) = (east.audit(), east.agent.metric(RENDERS).await);
    east.create(in_namespace("team-07", source("own", "mine")))
        .await;
    wait_for_value(&east, "team-07", "from-own", "mine").await;
    hub.assert_writes(&east, &audit, &["update configmaps team-07/from-own"])
        .await;
    assert_eq!(east.agent.metric(RENDERS).await - before, 1.0);

    audit.reset();
    east.apply(source("shared", "two")).await;
    for team in &teams {
        wait_for_value(&east, team, "from-shared", "two").await;
    }
    hub.settle(&east).await;
    assert_eq!(audit.writes().len(), teams.len(), "{:?}", audit.writes());
    assert_eq!(
        audit.matching(|call| call.reads("configmaps") && call.verb != "watch"),
        []
    );
}

#[tokio::test]
async fn a_clock_or_random_function_is_not_rendered_again_by_our_own_write() {
    let (hub, [east]) = fleet(["east"]).await;
    east.create_namespace("team-a", &[]).await;
    let audit = east.audit();
    let reads_itself =
        r#"{{ len (lookup "v1" "ConfigMap" .ObjectNamespace "reader") }}{{ uuidv4 }}"#;
    let names = [
        ("clock", "{{ now.UnixNano }}"),
        ("random", "{{ randAlphaNum 16 }}"),
        ("reader", reads_itself),
        ("on-hub", "{{hub uuidv4 hub}}"),
    ];
    for (name, value) in names {
        hub.apply(policy(
            name,
            for_teams(),
            config_map(name, json!({"value": value})),
        ))
        .await;
    }
    for (name, _) in names {
        hub.wait_for("east", name, State::Compliant).await;
    }
    hub.muster(&["cluster", "label", "east", "unread=true"])
        .run()
        .await
        .ok();
    let creates = names.map(|(name, _)| format!("create configmaps team-a/{name}"));
    hub.assert_writes(&east, &audit, &creates.each_ref().map(String::as_str))
        .await;
}

#[tokio::test]
async fn a_runaway_template_is_refused_and_does_not_hold_up_other_policies() {
    let (hub, [east]) = fleet(["east"]).await;
    // Each namespace costs a whole budget, since the loop depends on its name.
    east.create_all((0..150).map(|index| namespace(&format!("team-{index}"), &[])))
        .await;
    let endless = "{{ range 9000000000 }}{{ $name := $.ObjectNamespace }}{{ end }}";
    hub.apply(vec![
        policy(
            "runaway",
            for_teams(),
            config_map("runaway", json!({"value": endless})),
        ),
        policy(
            "hub-runaway",
            for_teams(),
            config_map(
                "runaway",
                json!({"value": "{{hub range 9000000000 hub}}{{hub end hub}}"}),
            ),
        ),
    ])
    .await;
    eventually_where(
        "the runaway to start",
        async || east.agent.metric(RENDERS).await,
        |renders| *renders > 0.0,
    )
    .await;

    hub.apply(policy("innocent", json!({}), source("innocent", "served")))
        .await;
    wait_for_value(&east, "default", "innocent", "served").await;
    let renders = east.agent.metric(RENDERS).await;
    assert!(
        renders < 150.0,
        "it waited for all {renders} runaway renders"
    );

    for name in ["runaway", "hub-runaway"] {
        hub.wait_for_result("east", name, |result| {
            result.state() == State::NonCompliant && result.message.contains("past the limit of")
        })
        .await;
    }
    assert_eq!(east.namespaces_with("ConfigMap", "runaway").await, [""; 0]);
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
    hub.apply(raw_policy("password", prunes, entries)).await;
    east.wait_for("Secret", "default", "password").await;
    hub.settle(&east).await;
    east.agent.kill();
    hub.wait_connected("east", false).await;
    east.agent.start();
    hub.wait_for_result("east", "password", |result| {
        let report = result.report.as_ref().filter(|_| result.current);
        report.is_some_and(|report| report.clean && report.owned == 1)
    })
    .await;
    hub.assert_writes(&east, &audit, &["create secrets default/password"])
        .await;

    hub.delete("ConfigurationPolicy", "password").await;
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
    crate::pruning::wait_withdrawn(&hub, "old").await;
    hub.settle(&east).await;
    let kept = east.wait_for("Secret", "team-a", "db").await;
    assert_eq!(
        (&kept["data"], metadata(&kept, "uid")),
        (&made["data"], metadata(&made, "uid"))
    );
}
