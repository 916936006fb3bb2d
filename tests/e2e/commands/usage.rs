//! What every command does alike.

use std::{io::Read, process::Stdio};

use muster_tests::*;

use super::{assert_shows, run, team_policy};

#[tokio::test]
async fn bad_usage_exits_1_and_names_the_cause() {
    for (args, cause) in [
        (&["stats"][..], "status"),
        (&["apply"], "--filename"),
        (&["status", "--state", "fine"], "is not a state"),
        (&["wait", "--member", ""], "--member"),
        (&["wait", "--timeout", "soon"], "--timeout"),
        (&["wait", "--state", "Unknown"], "takes no --state"),
        (&["cluster", "add", "east", "--label", "env"], "KEY=VALUE"),
        (&["why", "shop"], "KIND/NAME"),
        (&["ui", "--listen", "0.0.0.0:0"], "only on loopback"),
        (&["status"], "no hub is running"),
        (&["status", "--hub-context", "prod"], "no context"),
    ] {
        assert_shows(&muster(args).run().await.error(), &["error:", cause]);
    }
}

#[tokio::test]
async fn every_command_has_examples_and_completions() {
    let help = muster(&["--help"]).run().await.ok();
    let script = muster(&["completions", "bash"]).run().await.ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = listed
        .map_while(|line| line.split_whitespace().next())
        .collect();
    assert!(names.contains(&"status"), "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(script.contains(&format!("muster,{name})")), "{name}");
        assert_shows(
            &muster(&[name, "--help"]).run().await.ok(),
            &["Example", &format!("muster {name}")],
        );
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for args in [&["completions", "bash"][..], &["--help"]] {
        let mut command = muster(args).to_std();
        let mut child = command
            .stdout(writer.try_clone().unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut complaint = String::new();
        child
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut complaint)
            .unwrap();
        assert_eq!(
            (child.wait().unwrap().code(), complaint.as_str()),
            (Some(0), "")
        );
    }
}

#[tokio::test]
async fn colour_is_left_out_of_pipes_and_under_no_color() {
    let hub = Hub::start().await;
    hub.apply(team_policy("settings", json!({}))).await;
    assert!(!run(&hub, "get").await.ok().contains('\u{1b}'));
    let forced = hub.muster(&["get"]).env("CLICOLOR_FORCE", "1");
    assert!(
        forced
            .clone()
            .env("NO_COLOR", "")
            .run()
            .await
            .ok()
            .contains('\u{1b}')
    );
    assert!(
        !forced
            .env("NO_COLOR", "1")
            .run()
            .await
            .ok()
            .contains('\u{1b}')
    );
}
