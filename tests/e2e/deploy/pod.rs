//! What a kubelet would do with a Deployment's pod.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_tests::*;
use tempfile::TempDir;

use super::NAMESPACE;

const SECRET_MOUNT: &str = "/etc/muster";

pub struct Pod {
    pub account: User,
    name: String,
    container: Value,
    mounted: TempDir,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Pod {
    /// Creates the Pod object too, as `DEPLOYMENT-0`.
    pub async fn of(plane: &ControlPlane, deployment: &str) -> Self {
        let mut pod =
            plane.wait_for("Deployment", NAMESPACE, deployment).await["spec"]["template"].take();
        let name = format!("{deployment}-0");
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        (pod["metadata"]["namespace"], pod["metadata"]["name"]) =
            (NAMESPACE.into(), name.as_str().into());
        plane.delete("Pod", NAMESPACE, &name).await;
        plane.create(&pod).await;

        let spec = &pod["spec"];
        let mounted = scratch_dir();
        for secret in
            items(&spec["volumes"]).filter_map(|volume| volume["secret"]["secretName"].as_str())
        {
            // A join token is optional once it has been used.
            let secret = plane
                .get("Secret", NAMESPACE, secret)
                .await
                .unwrap_or_default();
            for (key, value) in secret["data"].as_object().into_iter().flatten() {
                let content = BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
                fs::write(mounted.path().join(key), content).unwrap();
            }
        }
        let account = plane
            .service_account(NAMESPACE, spec["serviceAccountName"].as_str().unwrap())
            .await;
        Self {
            account,
            name,
            container: spec["containers"][0].clone(),
            mounted,
        }
    }

    /// The container's command line, less its fixed ports. The named flags pass the account's
    /// token, which a real pod finds in its file system.
    pub fn command(&self, kubeconfig_flags: &[&str]) -> Command {
        let mounted = self.mounted.path().to_str().unwrap();
        let args = items(&self.container["args"]).map(|arg| arg.as_str().unwrap());
        let args = args
            .filter(|arg| !arg.contains("listen="))
            .map(|arg| arg.replace(SECRET_MOUNT, mounted));
        let mut command = muster(&[]).args(args);
        for variable in items(&self.container["env"]) {
            let value = variable["value"].as_str().unwrap_or(&self.name);
            command = command.env(variable["name"].as_str().unwrap(), value);
        }
        kubeconfig_flags.iter().fold(command, |command, flag| {
            command.flag(flag, self.account.kubeconfig())
        })
    }

    /// On an empty state directory, as after a reschedule.
    pub fn start_agent(&self) -> Agent {
        Server::spawn("agent", self.command(&["kubeconfig", "hosting-kubeconfig"]))
    }
}
