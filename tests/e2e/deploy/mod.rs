//! The Helm charts. There is no kubelet here, so each pod is a process started from its manifest.

mod install;
mod pod;
mod restore;
mod uninstall;

use muster_tests::*;

use pod::Pod;

const NAMESPACE: &str = "muster";

struct Helm(Command);

impl Helm {
    fn or_skip() -> Option<Self> {
        Program::Helm.or_skip().map(Self)
    }

    fn on(&self, plane: &ControlPlane, args: &[&str]) -> Command {
        self.0
            .clone()
            .args(args)
            .flag("kubeconfig", plane.admin("helm").kubeconfig())
            .flag("namespace", NAMESPACE)
    }

    /// Installs or upgrades the release `muster-CHART`, in a namespace that warns of any pod that
    /// is not `restricted`.
    async fn install(&self, plane: &ControlPlane, chart: &str, mut values: Value) {
        plane
            .apply(namespace(
                NAMESPACE,
                &[("pod-security.kubernetes.io/warn", "restricted")],
            ))
            .await;
        values["image"] = json!({"repository": "example.com/muster"});
        let output = self
            .on(
                plane,
                &[
                    "upgrade",
                    "--install",
                    &format!("muster-{chart}"),
                    "--values=-",
                ],
            )
            .arg(repository_path(&format!("deploy/charts/{chart}")))
            .stdin(values.to_string())
            .run()
            .await;
        assert!(!output.stderr.contains("PodSecurity"), "{}", output.stderr);
        output.ok();
        plane.wait_for_rights().await;
    }

    async fn hub(&self, management: &ControlPlane) -> (Hub, Audit) {
        self.install(management, "hub", json!({"advertise": ["hub.example.com"]}))
            .await;
        let pod = Pod::of(management, "muster-hub").await;
        let audit = management.audit_of(&pod.account);
        (
            Hub::launch(scratch_dir(), pod.command(&["kubeconfig"])).await,
            audit,
        )
    }

    /// Adds the cluster to the hub, and runs an agent on it.
    async fn agent(&self, hub: &Hub, plane: &ControlPlane, mut values: Value) -> (Agent, Pod) {
        values["hub"] = hub.address().to_string().into();
        values["joinToken"] = hub
            .add_cluster(plane.name(), &[("env", "prod")])
            .await
            .into();
        self.install(plane, "agent", values).await;
        let pod = Pod::of(plane, "muster-agent").await;
        let agent = pod.start_agent();
        hub.wait_connected(plane.name(), true).await;
        (agent, pod)
    }
}

#[track_caller]
fn assert_nothing_forbidden(audit: &Audit) {
    assert!(!audit.calls().is_empty(), "the account was not used");
    assert_eq!(audit.matching(|call| call.code == 403), []);
}
