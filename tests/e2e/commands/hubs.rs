//! Reaching a hub, and `cluster`, `token` and `context`.

use std::fs;

use muster_proto::JoinToken;
use muster_tests::*;

use super::{assert_shows, baseline, command, run};

#[tokio::test]
async fn clusters_are_added_labelled_listed_and_removed() {
    let hub = Hub::start().await;
    let printed = run(
        &hub,
        "cluster add east --label env=prod --label canary=true",
    )
    .await
    .ok();
    assert_eq!(printed.lines().count(), 1);
    printed
        .trim()
        .parse::<JoinToken>()
        .expect("only the token is printed");
    run(&hub, "cluster add west").await.ok();

    let labelled = run(&hub, "cluster label east region=eu canary- -o json")
        .await
        .exits(0)
        .json();
    assert_eq!(
        (&labelled["labels"]["region"], &labelled["labels"]["canary"]),
        (&json!("eu"), &Value::Null)
    );
    let listed = run(&hub, "cluster list -l env=prod").await.ok();
    assert_shows(
        &listed,
        &["east Unknown not joined", "env=prod", "region=eu"],
    );
    assert!(!listed.contains("west"));

    assert_shows(&run(&hub, "cluster add East_1").await.error(), &["East_1"]);
    assert_shows(
        &run(&hub, "cluster label east bad!=x").await.error(),
        &["bad!"],
    );
    assert_shows(&run(&hub, "cluster remove north").await.error(), &["north"]);
    run(&hub, "cluster remove east").await.ok();
    let left = run(&hub, "get clusters -o json").await.json();
    assert_eq!(
        (&left["clusters"][0]["name"], &left["clusters"][1]),
        (&json!("west"), &Value::Null)
    );
}

#[tokio::test]
async fn a_remote_hub_is_reached_by_flags_or_a_saved_context() {
    let (local, remote) = tokio::join!(Hub::start(), Hub::start());
    remote.add_cluster("far", &[]).await;
    let folder = scratch_dir();
    let token = folder.path().join("token");
    fs::write(
        &token,
        run(&remote, "token create viewer")
            .await
            .ok()
            .replace('\n', "\r\n"),
    )
    .unwrap();
    assert_shows(
        &run(&remote, "token list").await.ok(),
        &["viewer read-only"],
    );
    let to_remote = |line| {
        command(&local, line)
            .flag("hub", remote.address().to_string())
            .flag("ca", remote.state_dir().join("ca.crt"))
    };

    assert_shows(
        &to_remote("cluster list")
            .flag("token-file", &token)
            .run()
            .await
            .ok(),
        &["far"],
    );
    assert_shows(
        &to_remote("cluster list").run().await.error(),
        &["--token-file is needed"],
    );
    let wrong_ca = command(&local, "cluster list").flag("hub", remote.address().to_string());
    assert_shows(&wrong_ca.run().await.error(), &["certificate"]);

    to_remote("context add prod")
        .flag("token-file", &token)
        .run()
        .await
        .ok();
    assert!(!run(&local, "cluster list").await.ok().contains("far"));
    assert_shows(
        &run(&local, "cluster list --hub-context prod").await.ok(),
        &["far"],
    );
    run(&local, "context use prod").await.ok();
    assert_shows(
        &run(&local, "context list").await.ok(),
        &["local", "* prod"],
    );
    assert_shows(&run(&local, "cluster list").await.ok(), &["far"]);
    assert_shows(
        &command(&local, "apply -f -")
            .stdin(baseline())
            .run()
            .await
            .error(),
        &["read-only"],
    );

    run(&remote, "token revoke viewer").await.ok();
    assert_shows(
        &command(&local, "apply -f -")
            .stdin(baseline())
            .run()
            .await
            .error(),
        &["token"],
    );
    assert_shows(
        &to_remote("context add again")
            .flag("token-file", &token)
            .run()
            .await
            .error(),
        &["token"],
    );
    assert_eq!(run(&remote, "get -o json").await.json()["items"], json!([]));
    assert_shows(
        &run(&local, "context remove prod").await.ok(),
        &["current context is local"],
    );
}

#[tokio::test]
async fn watch_outlives_the_hub_and_says_what_it_missed() {
    let hub = Hub::start().await;
    let watch = command(&hub, "watch -o json").spawn("watch");
    watch.wait_for_output("Watching").await;
    hub.apply(roll("first", json!({}))).await;
    watch.wait_for_output("first").await;

    hub.kill();
    watch.wait_for_output("lost the hub").await;
    assert_shows(
        &run(&hub, "status").await.error(),
        &["cannot reach the hub"],
    );
    assert_shows(
        &run(&hub, "wait --timeout 100ms").await.exits(3).stdout,
        &["Timed out: cannot reach the hub"],
    );
    hub.restart().await;
    watch.wait_for_output(r#"{"missed":true}"#).await;
    hub.apply(roll("second", json!({}))).await;
    watch.wait_for_output("second").await;

    let first: Value = serde_json::from_str(watch.stdout().lines().next().unwrap()).unwrap();
    assert_eq!(first["document"]["outcome"], "Created");
    assert!(first["cursor"].is_string());
}
