//! `wait`, `status`, `watch` and `why`, on a real cluster.

use muster_tests::*;

use super::{assert_shows, baseline, command, run, team_policy, wait};

const BASELINE: [(&str, &str); 5] = [
    ("NetworkPolicy", "default-deny"),
    ("RoleBinding", "support-access"),
    ("LimitRange", "container-defaults"),
    ("ResourceQuota", "tenant-quota"),
    ("ConfigMap", "platform-info"),
];

#[tokio::test]
async fn wait_returns_0_only_once_a_new_namespace_has_its_objects() {
    let (hub, [east]) = fleet(["east"]).await;
    hub.apply(baseline()).await;
    for number in 0..100 {
        let name = format!("tenant-{number}");
        east.create_namespace(&name, &[("tenant", "true")]).await;
        wait(&hub, &format!("--cluster east --member {name}")).await;
        for (kind, object) in BASELINE {
            assert!(
                east.get(kind, &name, object).await.is_some(),
                "no {kind} in {name}"
            );
        }
    }

    // An agent is often quicker than the start of a process, so hold its requests back too.
    let held = east.api.hold(|call| call.is("create", "limitranges"));
    east.create_namespace("slow", &[("tenant", "true")]).await;
    held.wait_for_hits(1).await;
    hub.wait_for_roll("east", "tenants", |roll| roll.pending > 0)
        .await;
    assert_ne!(
        run(&hub, "wait --cluster east --member slow --timeout 500ms")
            .await
            .code,
        0
    );
    assert_ne!(
        run(&hub, "wait --roll tenants --timeout 500ms").await.code,
        0
    );
    drop(held);
    wait(&hub, "--roll tenants").await;
    assert!(
        east.get("LimitRange", "slow", "container-defaults")
            .await
            .is_some()
    );
    run(
        &hub,
        "wait --cluster east --member never-made --timeout 200ms",
    )
    .await
    .exits(3);

    east.agent.freeze();
    hub.apply(baseline().replace("registry.example.com", "mirror.example.com"))
        .await;
    run(&hub, "wait --timeout 200ms").await.exits(3);
    east.agent.thaw();
    wait(&hub, "").await;
    let settings = east.named("ConfigMap", "platform-info").await;
    assert!(
        settings
            .values()
            .all(|object| object["data"]["registry"] == "mirror.example.com")
    );
}

#[tokio::test]
async fn a_violation_is_watched_listed_and_explained() {
    let (hub, [east]) = fleet(["east"]).await;
    let watch = command(&hub, "watch").spawn("watch");
    watch.wait_for_output("Watching").await;
    let mut audited = team_policy(
        "audited",
        json!({"remediationAction": "inform", "severity": "high"}),
    );
    audited["spec"]["object-templates"][0]["recordDiff"] = "InStatus".into();
    let tenants = policy(
        "settings",
        json!({"namespaceSelector": {"memberRoll": "tenants"}}),
        config_map("settings", json!({})),
    );
    let nowhere = team_policy(
        "nowhere",
        json!({"clusterSelector": {"matchLabels": {"env": "moon"}}}),
    );
    hub.apply(vec![
        audited,
        tenants,
        nowhere,
        roll("tenants", json!({"members": ["team-a", "team-z"]})),
    ])
    .await;
    wait(&hub, "--policy settings").await;

    east.create_namespace("team-a", &[]).await;
    let drifted = in_namespace(
        "team-a",
        config_map("audited", json!({"level": "\u{1b}[2Jtwo"})),
    );
    east.create(drifted).await;
    hub.wait_for_message("east", "audited", State::NonCompliant, "not as specified")
        .await;
    wait(&hub, "--policy settings --member team-a").await;
    // That asked the agent. What follows reads its reports.
    hub.wait_for_roll("east", "tenants", |roll| roll.configured == 1)
        .await;
    hub.wait_for("east", "settings", State::Compliant).await;
    watch.wait_for_output("+team-a").await;
    let is_verdict =
        |line: &str| line.contains("default/audited") && line.contains("NonCompliant (objects:");
    eventually_where(
        "the verdict",
        async || watch.stdout(),
        |text| text.lines().any(is_verdict),
    )
    .await;

    let status = run(&hub, "status --violations --history")
        .await
        .exits(2)
        .stdout;
    assert_shows(
        &status,
        &[
            "NonCompliant (1 of 1 cluster connected)",
            "On no cluster: default/nowhere:",
            "east default/audited NonCompliant inform high 0/1",
            "east default/settings Compliant enforce",
            "default/audited on east NonCompliant ConfigMap team-a/audited",
        ],
    );
    run(&hub, "status --policy settings").await.ok();
    assert_shows(
        &run(&hub, "status --policy setings").await.error(),
        &["setings"],
    );
    run(&hub, "wait --severity high --timeout 200ms")
        .await
        .exits(2);

    let why = command(&hub, "why --member team-a configmap/audited")
        .env("CLICOLOR_FORCE", "1")
        .run()
        .await
        .ok();
    assert_shows(
        &why,
        &[
            "default/audited",
            "placement",
            "selection",
            "team-*",
            "NonCompliant",
            "two",
            "+ level",
        ],
    );
    assert!(!why.contains("\u{1b}[2J"), "{why}");
    assert_shows(
        &run(&hub, "why --policy nowhere").await.ok(),
        &["default/nowhere placement", "env"],
    );
    assert_shows(
        &run(&hub, "get selections --cluster east --policy audited")
            .await
            .ok(),
        &["default/audited 1 team-a"],
    );
    assert_shows(
        &run(&hub, "get members tenants --cluster east").await.ok(),
        &["team-a Configured", "team-z Pending NamespaceNotExists"],
    );
    let findings = run(
        &hub,
        "get findings --cluster east --state non-compliant -o json",
    )
    .await
    .json();
    assert_eq!(findings["findings"][0]["object"]["name"], "audited");

    east.agent.kill();
    hub.wait_connected("east", false).await;
    assert_shows(
        &run(&hub, "status").await.exits(3).stdout,
        &["0 of 1", "audited Unknown", "last verdict: NonCompliant"],
    );
    run(&hub, "wait --timeout 200ms").await.exits(3);
    assert_shows(
        &run(&hub, "why --member team-a").await.exits(3).stdout,
        &["Unknown:", "placement"],
    );
}

#[tokio::test]
async fn wait_does_not_succeed_before_the_agent_has_seen_a_new_label() {
    let (hub, [east]) = fleet(["east"]).await;
    let keeps = |name, selector| {
        let spec = json!({ "namespaceSelector": selector });
        policy(name, spec, config_map(name, json!({})))
    };
    hub.apply(vec![
        keeps("early", json!({"include": ["shop"]})),
        keeps("late", json!({"matchLabels": {"late": "true"}})),
    ])
    .await;
    east.create_namespace("shop", &[]).await;
    wait(&hub, "--member shop").await;

    let late = east.api.hold_events(|call| call.resource == "namespaces");
    east.label_namespace("shop", "late", Some("true")).await;
    run(&hub, "wait --member shop --timeout 2s").await.exits(3);
    drop(late);
    wait(&hub, "--member shop").await;
    assert!(east.get("ConfigMap", "shop", "late").await.is_some());
}

#[tokio::test]
async fn wait_covers_a_raw_policy_that_ranges_over_namespaces() {
    let (hub, [east]) = fleet(["east"]).await;
    let entries = r#"
{{- range (lookup "v1" "Namespace" "" "" "tenant").items }}
- complianceType: musthave
  objectDefinition: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: {{ .metadata.name }} } }
{{- end }}
"#;
    hub.apply(baseline()).await;
    hub.apply(raw_policy("robots", json!({}), entries)).await;
    wait(&hub, "").await;
    let held = east.api.hold(|call| call.is("create", "serviceaccounts"));
    east.create_namespace("shop", &[("tenant", "true")]).await;
    held.wait_for_hits(1).await;
    run(&hub, "wait --member shop --timeout 2s").await.exits(3);
    drop(held);
    wait(&hub, "--member shop").await;
    assert!(east.get("ServiceAccount", "shop", "robot").await.is_some());

    // Its list has a watch of its own, which can be behind the agent's.
    let late = east
        .api
        .hold_events(|call| call.resource == "namespaces" && call.param("labelSelector").is_some());
    east.create_namespace("blog", &[("tenant", "true")]).await;
    east.wait_for("ConfigMap", "blog", "platform-info").await;
    run(&hub, "wait --member blog --timeout 2s").await.exits(3);
    drop(late);
    wait(&hub, "--member blog").await;
    assert!(east.get("ServiceAccount", "blog", "robot").await.is_some());

    // Nothing says where a policy would write that has never rendered.
    let failing = r#"{{ fromSecret "default" "absent" "key" }}"#;
    hub.apply(raw_policy("failing", json!({}), failing)).await;
    hub.wait_for("east", "failing", State::NonCompliant).await;
    let exit_code = async || run(&hub, "wait --member blog --timeout 1s").await.code;
    eventually_eq("the exit code", 2, exit_code).await;
    wait(&hub, "--member blog --policy robots").await;
}
