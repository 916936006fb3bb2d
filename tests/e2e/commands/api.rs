//! The examples in `docs/api.md`, run as they are written.

use std::{env, fs};

use muster_tests::{simulated::Simulation, *};

use super::{assert_shows, baseline, wait};

/// The shell block under a heading, to be run in the checkout.
fn example(heading: &str, hub: &Hub) -> Command {
    let page = fs::read_to_string(repository_path("docs/api.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    let script = section
        .split("```")
        .nth(1)
        .and_then(|block| block.strip_prefix("sh\n"))
        .unwrap();
    Command::new("bash")
        .args(["-euc", &format!("cd \"$0\"\n{script}")])
        .arg(repository_path(""))
        .env("MUSTER_STATE_DIR", hub.state_dir())
}

#[tokio::test]
async fn the_grpcurl_examples_work() {
    if Program::Grpcurl.or_skip().is_none() {
        return;
    }
    let hub = Hub::start().await;
    let _fleet = Simulation::start(&hub, 2).await;
    let mut path = Program::Grpcurl
        .path()
        .parent()
        .unwrap()
        .as_os_str()
        .to_owned();
    path.extend([":".into(), env::var_os("PATH").unwrap()]);
    let printed = example("grpcurl", &hub).env("PATH", path).run().await.ok();
    assert_shows(
        &printed,
        &[
            "muster.v1.HubService",
            "SERVING",
            "OUTCOME_CREATED",
            "\"satisfied\": true",
            "nextPageToken",
            "sim-0001",
        ],
    );
}

#[tokio::test]
async fn the_python_client_lists_results_and_follows_selections() {
    let probe = std::process::Command::new("python3")
        .args(["-c", "import grpc_tools"])
        .output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        return skip("python3 with grpcio-tools is missing");
    }
    let hub = Hub::start().await;
    let fleet = Simulation::start(&hub, 1).await;
    hub.apply(baseline()).await;
    wait(&hub, "").await;
    let stubs = scratch_dir();
    let client = example("Python", &hub)
        .env("TMPDIR", stubs.path())
        .spawn("the Python client");
    client
        .wait_for_output("sim-0000 default/default-deny STATE_COMPLIANT")
        .await;
    fleet.set_namespaces(11);
    client.wait_for_output("sim-0000 selected team-010").await;
}
