//! The client commands and the dashboard.

mod api;
mod browser;
mod changes;
mod dashboard;
mod documents;
mod drawing;
mod hubs;
mod reports;
mod results;
mod usage;

use muster_tests::*;

/// Runs a command line that has no quoted words.
async fn run(hub: &Hub, line: &str) -> Output {
    command(hub, line).run().await
}

fn command(hub: &Hub, line: &str) -> Command {
    hub.muster(&[]).args(line.split(' '))
}

/// Waits as long as the tests do, since the machine may be busy.
async fn wait(hub: &Hub, filters: &str) {
    run(
        hub,
        format!("wait --timeout {}s {filters}", patience().as_secs()).trim(),
    )
    .await
    .ok();
}

/// A roll and five policies, for namespaces with the label `tenant=true`.
fn baseline() -> String {
    std::fs::read_to_string(repository_path("deploy/examples/tenant-baseline.yaml")).unwrap()
}

/// A policy that wants a ConfigMap of its own name in each `team-*` namespace.
fn team_policy(name: &str, mut spec: Value) -> Value {
    spec["namespaceSelector"] = json!({"include": ["team-*"]});
    policy(name, spec, config_map(name, json!({"level": "1"})))
}

/// Asserts that `text` has each part, in this order. Runs of white space count as one space.
#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().fold(squeezed.as_str(), |rest, part| {
        match rest.split_once(part) {
            Some((_, after)) => after,
            None => panic!("{part:?} is missing or out of order in:\n{text}"),
        }
    });
}
