//! Credentials for the target cluster that change under a running agent.

use std::net::SocketAddr;

use super::*;

/// The name under which the API server shows a certificate from a second CA.
const ROTATED_NAME: &str = "rotated.test";

fn cluster_at(address: SocketAddr) -> Value {
    json!({"server": format!("https://{address}"), "certificate-authority": "ca.crt"})
}

/// Waits until it is `user` who enforces the policy `settings`.
async fn wait_enforced_by(plane: &ControlPlane, user: &User) {
    let audit = plane.audit_of(user);
    eventually(&format!("{} to enforce", user.name), async || {
        assert_enforced(plane, "settings").await;
        !audit.writes().is_empty()
    })
    .await;
}

#[tokio::test]
async fn c1_rotated_credentials_are_followed_and_another_cluster_is_refused() {
    let second_ca = rcgen::generate_simple_self_signed([ROTATED_NAME.to_owned()]).unwrap();
    let serving = Mount::new();
    serving.update(&[
        ("crt", &second_ca.cert.pem()),
        ("key", &second_ca.signing_key.serialize_pem()),
    ]);
    let [certificate, key] = ["crt", "key"].map(|name| serving.path(name).display().to_string());
    let flags = [&*format!(
        "--tls-sni-cert-key={certificate},{key}:{ROTATED_NAME}"
    )];
    let (hub, east, west) = tokio::join!(
        Hub::start(),
        ControlPlane::start_with("east", &flags),
        ControlPlane::start("west")
    );
    let (first, second) = (
        account(&east, "first").await,
        account(&east, "second").await,
    );
    let old_endpoint = Proxy::start(east.address()).await;
    let from_file = json!({"tokenFile": "token"});
    let original = kubeconfig(cluster_at(old_endpoint.address()), from_file.clone());
    let mount = Mount::new();
    mount.update(&[
        ("kubeconfig", &original),
        ("token", &format!("{}\n", token(&first))),
        ("ca.crt", &east.ca_pem()),
    ]);
    let agent = hub.agent("east", &mount.path("kubeconfig"), &[]).await;
    hub.apply(teams("settings")).await;
    wait_enforced_by(&east, &first).await;

    let break_with = async |file: &str, text: &str, complaint: &str| {
        let before = agent.log().matches(complaint).count();
        mount.update(&[(file, text)]);
        wait_for_log(&agent, complaint, before + 1).await;
        assert_enforced(&east, "settings").await;
    };

    break_with("token", &token(&second)[..100], "(401)").await;
    let audit = east.audit_of(&second);
    mount.update(&[("token", token(&second))]);
    wait_enforced_by(&east, &second).await;
    let lists = audit.matching(|call| call.verb == "list");
    assert_eq!(lists, [], "a new token costs no relist");

    break_with("kubeconfig", &original[..original.len() / 2], "is unusable").await;
    let new_endpoint = Proxy::start(east.address()).await;
    let mut cluster = cluster_at(new_endpoint.address());
    mount.update(&[(
        "kubeconfig",
        &kubeconfig(cluster.clone(), from_file.clone()),
    )]);
    old_endpoint.partition();
    assert_enforced(&east, "settings").await;

    cluster["tls-server-name"] = ROTATED_NAME.into();
    break_with(
        "kubeconfig",
        &kubeconfig(cluster.clone(), from_file),
        "invalid peer certificate",
    )
    .await;
    let reached = agent.log().matches("reached the cluster").count();
    mount.update(&[("ca.crt", &second_ca.cert.pem())]);
    wait_for_log(&agent, "reached the cluster", reached + 1).await;
    new_endpoint.cut();
    assert_enforced(&east, "settings").await;

    let from_files = json!({"client-certificate": "tls.crt", "client-key": "tls.key"});
    mount.update(&[("kubeconfig", &kubeconfig(cluster.clone(), from_files))]);
    for name in ["monday", "tuesday"] {
        let user = east.user(name);
        east.grant(
            &user,
            "",
            "[{apiGroups: [''], resources: ['*'], verbs: ['*']}]",
        )
        .await;
        let issued = east.issue_certificate(name);
        mount.update(&[("tls.crt", &issued.certificate), ("tls.key", &issued.key)]);
        wait_enforced_by(&east, &user).await;
    }

    // Nothing that the kubeconfig names changes here: only the credential's expiry tells.
    let plugin = Mount::new();
    plugin.update(&[("output", &exec_credential(&first, true))]);
    let with_plugin = kubeconfig(cluster, exec_user(&plugin.path("output")));
    mount.update(&[("kubeconfig", &with_plugin)]);
    wait_enforced_by(&east, &first).await;
    plugin.update(&[("output", &exec_credential(&second, false))]);
    wait_enforced_by(&east, &second).await;

    let elsewhere = west.audit();
    new_team(&west).await;
    break_with(
        "kubeconfig",
        &west.agent_user().config.to_string(),
        "another cluster",
    )
    .await;
    agent.start();
    hub.wait_for_message("east", "settings", State::Unknown, "another cluster")
        .await;
    mount.update(&[("kubeconfig", &with_plugin)]);
    hub.wait_for("east", "settings", State::Compliant).await;
    assert_eq!(elsewhere.matching(|call| call.name != "kube-system"), []);
    for user in [&first, &second] {
        assert!(!agent.log().contains(&token(user)[..100]));
    }
}
