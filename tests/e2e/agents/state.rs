//! The agent's state directory.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Written by the first release. Never regenerate it: add another beside it when the format changes.
const FIXTURE: &str = "tests/e2e/agents/fixtures/v1";

/// Puts a throwaway key where the fixture has none, and points it at `plane`.
async fn complete_identity(path: &Path, plane: &ControlPlane) {
    let mut identity: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let issued = plane.issue_certificate("east");
    identity["key"] = issued.key.into();
    identity["certificate"] = issued.certificate.into();
    identity["ca"] = plane.ca_pem().into();
    let system = plane.get("Namespace", "", "kube-system").await.unwrap();
    identity["target"]["uid"] = metadata(&system, "uid").into();
    fs::write(path, identity.to_string()).unwrap();
}

#[tokio::test]
async fn a_state_directory_of_format_1_is_enforced_without_a_hub() {
    let plane = ControlPlane::start("east").await;
    let state = scratch_dir();
    copy_folder(&repository_path(FIXTURE), &state.path().join("agent"));
    complete_identity(&state.path().join("agent/identity.json"), &plane).await;
    let no_hub = Port::reserve();
    let command = muster(&["agent"])
        .flag("hub", no_hub.address().to_string())
        .flag("kubeconfig", plane.kubeconfig());
    let agent = Server::spawn_in(state, "agent", command);
    plane.create_namespace("shop", &[("tenant", "true")]).await;
    plane
        .wait_for("NetworkPolicy", "shop", "default-deny")
        .await;
    plane.wait_for("ConfigMap", "shop", "platform-info").await;
    assert!(!agent.log().contains("ERROR"), "{}", agent.log());
}

#[tokio::test]
async fn damaged_state_is_named_and_nothing_is_lost() {
    let (hub, [east]) = fleet(["east"]).await;
    let members = roll("tenants", json!({"members": ["team-*"]}));
    hub.apply(vec![members, tenants("settings")]).await;
    assert_enforced(&east, "settings").await;
    let (agent, audit) = (&east.agent, east.audit());
    let [identity, desired] =
        ["identity.json", "desired.bin"].map(|name| agent.state_dir().join("agent").join(name));
    agent.stop().await;
    let halve = |path: &Path| {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let bytes = fs::read(path).unwrap();
        fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
        bytes
    };

    let intact = halve(&identity);
    agent.start();
    assert_eq!(agent.wait().await.code(), Some(1));
    assert!(agent.log().contains("identity.json is corrupt"));
    fs::write(&identity, intact).unwrap();

    halve(&desired);
    agent.start();
    agent.wait_for_output("desired.bin is corrupt").await;
    assert_enforced(&east, "settings").await;

    // A folder in its place fails the write as a full disk would, even for root.
    eventually("the policies to be saved again", async || {
        fs::remove_file(&desired)
    })
    .await;
    fs::create_dir(&desired).unwrap();
    hub.apply(teams("later")).await;
    assert_enforced(&east, "later").await;
    agent.wait_for_output("cannot write").await;
    assert!(agent.metric("muster_agent_state_write_failures").await > 0.0);
    fs::remove_dir(&desired).unwrap();
    eventually("the write to be retried", async || desired.is_file()).await;
    hub.kill();
    agent.start();
    assert_enforced(&east, "later").await;
    assert_eq!(audit.deletes(), [""; 0]);
}
