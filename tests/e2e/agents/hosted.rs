//! One agent for a folder of targets.

use std::time::Instant;

use super::*;

/// Gives each cluster a ConfigMap of its own name, so that targets can share an API server.
fn per_cluster() -> Value {
    let mut policy = teams("settings");
    let template = &mut policy["spec"]["object-templates"][0];
    template["objectDefinition"]["metadata"]["name"] = "{{hub .ManagedClusterName hub}}".into();
    policy
}

async fn add_target(hub: &Hub, mount: &Mount, name: &str, kubeconfig: &str) {
    let token = hub.add_cluster(name, &[]).await;
    mount.update(&[
        (&format!("{name}/kubeconfig"), kubeconfig),
        (&format!("{name}/join-token"), &token),
    ]);
}

fn host(hub: &Hub, mount: &Mount, flags: &[&str]) -> Agent {
    Agent::spawn(
        "hosted agent",
        agent_of(hub).flag("targets", mount.path("")).args(flags),
    )
}

#[tokio::test]
async fn targets_come_change_and_go_without_a_restart_and_a_bad_one_fails_alone() {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("shared"));
    hub.apply(per_cluster()).await;
    let (mount, outside) = (Mount::new(), Mount::new());
    let good = plane.agent_user().config.to_string();
    let cluster = plane.agent_user().config["clusters"][0]["cluster"].clone();
    let user = account(&plane, "plugin").await;
    outside.update(&[
        ("token", token(&user)),
        ("credential", &exec_credential(&user, false)),
    ]);

    let slow = ApiProxy::start(plane.agent_user()).await;
    let hanging = slow.hold(|_| true);
    add_target(
        &hub,
        &mount,
        "hangs",
        &fs::read_to_string(slow.kubeconfig()).unwrap(),
    )
    .await;
    let reads_outside = json!({"tokenFile": outside.path("token")});
    add_target(
        &hub,
        &mount,
        "reads",
        &kubeconfig(cluster.clone(), reads_outside),
    )
    .await;
    let marker = outside.path("ran");
    let runs_other = json!({"exec": {"command": "touch", "args": [marker]}});
    add_target(
        &hub,
        &mount,
        "runs",
        &kubeconfig(cluster.clone(), runs_other),
    )
    .await;
    add_target(&hub, &mount, "steady", &good).await;
    let agent = host(&hub, &mount, &["--allow-exec=cat"]);
    hanging.wait_for_hits(1).await;
    assert_enforced(&plane, "steady").await;
    agent
        .wait_for_output("is outside the target's folder")
        .await;
    agent
        .wait_for_output("no --allow-exec permits its exec plugin \"touch\"")
        .await;
    assert!(!marker.exists());
    assert!(!hub.cluster("reads").await.enrolled);

    // Added as keys of one Secret; and changed, from a refused kubeconfig to a good one.
    let token = hub.add_cluster("flat", &[]).await;
    let allowed = kubeconfig(cluster, exec_user(&outside.path("credential")));
    mount.update(&[
        ("flat.kubeconfig", &good),
        ("flat.join-token", &token),
        ("runs/kubeconfig", &allowed),
    ]);
    drop(hanging);
    for name in ["flat", "runs", "hangs"] {
        assert_enforced(&plane, name).await;
    }

    // A target that stops answering in mid-work holds up nobody else.
    let hanging = slow.hold(Call::is_write);
    assert_enforced(&plane, "steady").await;
    hanging.wait_for_hits(1).await;
    assert_enforced(&plane, "steady").await;

    let objects = plane.uids("ConfigMap", "hangs").await;
    mount.update(&[
        ("hangs/kubeconfig", ""),
        ("flat.kubeconfig", ""),
        ("flat.join-token", ""),
    ]);
    wait_for_log(&agent, "target removed", 2).await;
    hub.wait_connected("flat", false).await;
    assert_eq!(agent.metric("muster_agent_targets ").await, 3.0);
    assert_eq!(plane.uids("ConfigMap", "hangs").await, objects);
    let unserved = assert_enforced(&plane, "steady").await;
    assert_eq!(plane.get("ConfigMap", &unserved, "flat").await, None);

    // It comes back without a token.
    mount.update(&[("flat.kubeconfig", &good)]);
    plane.wait_for("ConfigMap", &unserved, "flat").await;

    // A new token moves a target to another name on the hub.
    mount.update(&[("steady/join-token", &hub.add_cluster("renamed", &[]).await)]);
    assert_enforced(&plane, "renamed").await;
    hub.wait_connected("steady", false).await;
    assert!(agent.stop().await.success());
}

#[tokio::test]
async fn the_rate_limit_holds_for_each_target_separately() {
    // So slow that, for the length of this test, a target has little more than its burst.
    const QPS: f64 = 0.1;
    const BURST: usize = 60;
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("shared"));
    let mount = Mount::new();
    let [flooded, quiet] = ["flooded", "quiet"].map(|name| plane.admin(name));
    for user in [&flooded, &quiet] {
        hub.add_cluster(&user.name, &[("load", &user.name)]).await;
        add_target(&hub, &mount, &user.name, &user.config.to_string()).await;
    }
    let only_on = |load: &str, mut policy: Value| {
        policy["spec"]["clusterSelector"] = json!({"matchLabels": {"load": load}});
        policy
    };
    let tenant = |index| namespace(&format!("team-many-{index}"), &[]);
    plane.create_all((0..20).map(tenant)).await;
    let flood: Vec<_> = (0..10)
        .map(|index| config_map(&format!("flood-{index}"), json!({})))
        .collect();
    let spec = json!({"namespaceSelector": {"include": ["team-*"]}});
    hub.apply(only_on("flooded", policy("flood", spec, flood)))
        .await;

    let audit = plane.audit_of(&flooded);
    let requests = || audit.matching(|call| call.verb != "watch").len();
    let start = Instant::now();
    let _agent = host(
        &hub,
        &mount,
        &[
            &format!("--kube-qps={QPS}"),
            &format!("--kube-burst={BURST}"),
        ],
    );
    eventually("the burst to be used up", async || requests() >= BURST).await;

    hub.apply(only_on("quiet", teams("settings"))).await;
    hub.wait_for("quiet", "settings", State::Compliant).await;
    let made = requests();
    let allowed = BURST + (start.elapsed().as_secs_f64() * QPS).ceil() as usize;
    assert!(made <= allowed, "{made} requests, {allowed} allowed");
}
