//! When templates are rendered again, and what that costs.

use muster_tests::*;

use super::{for_teams, source, wait_for_value};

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
    let updates = Vec::from_iter(
        teams
            .iter()
            .map(|team| format!("update configmaps {team}/from-shared")),
    );
    hub.assert_writes(
        &east,
        &audit,
        &Vec::from_iter(updates.iter().map(String::as_str)),
    )
    .await;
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
    let (hub, east) = cluster_with(teams(150).iter().map(|team| namespace(team, &[])), &[]).await;
    let runaway = |name, value: &str| {
        policy(
            name,
            for_teams(),
            config_map("runaway", json!({"value": value})),
        )
    };
    hub.apply(runaway(
        "hub-runaway",
        "{{hub range 9000000000 hub}}{{hub end hub}}",
    ))
    .await;
    // Each namespace costs a whole budget, since the loop depends on its name.
    let endless = "{{ range 9000000000 }}{{ $name := $.ObjectNamespace }}{{ end }}";

    // A slow API server can lose one round. An agent that works in order loses them all.
    let mut round = 0;
    eventually("a policy to overtake the runaway", async || {
        round += 1;
        let before = east.agent.metric(RENDERS).await;
        let renders = async || east.agent.metric(RENDERS).await - before;
        hub.apply(runaway("runaway", &format!("{endless}{round}")))
            .await;
        eventually_where("the runaway to start", renders, |count| *count > 0.0).await;
        hub.apply(policy(
            "innocent",
            json!({}),
            source("innocent", &round.to_string()),
        ))
        .await;
        wait_for_value(&east, "default", "innocent", &round.to_string()).await;
        renders().await < 150.0
    })
    .await;

    for name in ["runaway", "hub-runaway"] {
        hub.wait_for_result("east", name, |result| {
            result.state() == State::NonCompliant && result.message.contains("past the limit of")
        })
        .await;
    }
    assert_eq!(east.namespaces_with("ConfigMap", "runaway").await, [""; 0]);
}
