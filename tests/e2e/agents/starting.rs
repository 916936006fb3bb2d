//! First starts: bad input, an identity that outlives its pod, and `muster up`.

use super::*;

/// A kubeconfig for a loopback port that nothing listens on.
fn dead_end(port: &Port) -> String {
    kubeconfig(
        json!({"server": format!("http://{}", port.address())}),
        json!({"token": "s3cret"}),
    )
}

#[tokio::test]
async fn bad_input_gets_one_clear_error_and_does_not_use_the_token_up() {
    let (hub, other_hub) = tokio::join!(Hub::start(), Hub::start());
    let (files, port) = (Mount::new(), Port::reserve());
    files.update(&[
        ("good", &dead_end(&port)),
        ("broken", "users:\n- name: a\n  user: {token: s3cret, [}\n"),
        ("blank", "\n"),
        (
            "lost-file",
            &kubeconfig(json!({"certificate-authority": "gone.crt"}), json!({})),
        ),
    ]);
    let token = hub.add_cluster("east", &[]).await;
    let start = |file: &str, token: &str| {
        agent_of(&hub)
            .flag("kubeconfig", files.path(file))
            .flag("join", token)
    };
    let (ca, _) = token.split_at(token.rfind('.').unwrap());
    for (command, causes) in [
        (start("absent", &token), &["absent", "No such file"][..]),
        (start("", &token), &["not a regular file"]),
        (start("broken", &token), &["broken", "line 3"]),
        (start("blank", &token), &["no current-context"]),
        (start("lost-file", &token), &["gone.crt"]),
        (
            start("good", &token).arg("--context=west"),
            &["no context \"west\""],
        ),
        (start("good", &token).arg("--kube-qps=0"), &["--kube-qps"]),
        (
            start("good", &token).flag("http-listen", hub.address().to_string()),
            &["in use"],
        ),
        (start("good", &token).arg("--hub=no-port"), &["HOST:PORT"]),
        (start("good", ""), &["not enrolled"]),
        (start("good", "s3cret"), &["not a whole join token"]),
        (
            start("good", &format!("{ca}.s3cret")),
            &["cannot enrol with this join token"],
        ),
        (
            start("good", &other_hub.add_cluster("east", &[]).await),
            &["not the expected hub"],
        ),
        (
            agent_of(&hub).flag("join", &token),
            &["no kubeconfig was given"],
        ),
        (
            agent_of(&hub).flag("targets", files.path("absent")),
            &["cannot read the targets"],
        ),
    ] {
        let error = command.env("MUSTER_LOG", "muster=warn").run().await.error();
        assert!(
            causes.iter().all(|cause| error.contains(cause)),
            "{causes:?} in {error}"
        );
        assert_eq!(error.lines().count(), 1, "{error}");
        assert!(!error.contains("s3cret"), "{error}");
    }
    assert!(!hub.cluster("east").await.enrolled);

    // A cluster that is down is no mistake: the hub is told why it cannot be seen.
    let agent = Agent::spawn("agent", start("good", &token));
    hub.apply(teams("settings")).await;
    hub.wait_for_message(
        "east",
        "settings",
        State::Unknown,
        "cannot use the API server",
    )
    .await;

    let shared = start("good", &token).env("MUSTER_STATE_DIR", agent.state_dir());
    assert!(
        shared
            .run()
            .await
            .error()
            .contains("another agent is using")
    );
    assert!(
        start("good", &token)
            .run()
            .await
            .error()
            .contains("cannot enrol with this join token")
    );
}

#[tokio::test]
async fn an_identity_in_a_secret_outlives_the_state_directory() {
    let (hub, plane) = tokio::join!(Hub::start(), ControlPlane::start("east"));
    let pod = plane.service_account("default", "pod").await;
    let token = hub.add_cluster("east", &[]).await;
    let command = agent_of(&hub)
        .flag("kubeconfig", plane.kubeconfig())
        .flag("hosting-kubeconfig", pod.kubeconfig())
        .args([
            "--identity-secret=default/muster",
            &format!("--join={token}"),
        ]);

    plane
        .grant(
            &pod,
            "default",
            "[{apiGroups: [''], resources: [secrets], verbs: [get]}]",
        )
        .await;
    let error = command.run().await.error();
    assert!(
        error.contains("cannot patch resource \"secrets\""),
        "{error}"
    );
    assert!(!hub.cluster("east").await.enrolled);

    let rights = "[{apiGroups: [''], resources: [secrets], verbs: [get, patch, create]}]";
    plane.grant(&pod, "default", rights).await;
    hub.apply(teams("settings")).await;
    for _ in 0..2 {
        let agent = Agent::spawn("agent", command.clone());
        assert_enforced(&plane, "settings").await;
        assert!(!agent.state_dir().join("agent/identity.json").exists());
    }
    let secret = plane.get("Secret", "default", "muster").await.unwrap();
    // The join token is gone.
    let keys = secret["data"].as_object().unwrap().keys();
    assert_eq!(
        Vec::from_iter(keys.filter(|key| *key != "position.bin")),
        ["identity.json"]
    );
}

#[tokio::test]
async fn up_serves_each_context_under_its_name_and_resumes_where_it_stopped() {
    let (east, west) = tokio::join!(
        ControlPlane::start("east"),
        ControlPlane::start("Admin@West_1")
    );
    let files = Mount::new();
    files.update(&[
        ("settings.yaml", &teams("settings").to_text()),
        ("bad", "kind: ["),
    ]);
    let up = muster(&["up", "--context=east", "--context=Admin@West_1"]).flag(
        "kubeconfig",
        merged_kubeconfig(&[east.agent_user(), west.agent_user()]),
    );

    let alone = up.clone().arg("--listen=127.0.0.1:0");
    let error = alone
        .clone()
        .flag("filename", files.path("bad"))
        .run()
        .await
        .error();
    assert!(error.contains("bad:1"), "{error}");
    let error = alone.arg("--context=north").run().await.error();
    assert!(error.contains("no context \"north\""), "{error}");

    let hub = Hub::launch(
        scratch_dir(),
        up.flag("filename", files.path("settings.yaml")),
    )
    .await;
    for round in 0..2 {
        for plane in [&east, &west] {
            assert_enforced(plane, "settings").await;
        }
        for name in ["east", "admin-west-1"] {
            hub.wait_for(name, "settings", State::Compliant).await;
        }
        assert!(
            hub.muster(&["status"])
                .run()
                .await
                .ok()
                .contains("settings")
        );
        assert_eq!(hub.log().matches("}: enrolled").count(), 2, "round {round}");
        assert!(hub.stop().await.success());
        hub.restart().await;
    }
}
