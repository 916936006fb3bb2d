//! The agent as a process: its credentials, its link to the hub, its state and its three modes.

mod benchmarks;
mod credentials;
mod hosted;
mod link;
mod scoped;
mod starting;
mod state;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use muster_tests::*;
use tempfile::TempDir;

/// Keeps a ConfigMap called `name` in every `team-*` namespace.
fn teams(name: &str) -> Value {
    let spec = json!({"namespaceSelector": {"include": ["team-*"]}});
    policy(name, spec, config_map(name, json!({"tier": "gold"})))
}

/// Keeps and prunes a ConfigMap called `name` in the members of the roll `tenants`.
fn tenants(name: &str) -> Value {
    let spec = json!({
        "namespaceSelector": {"memberRoll": "tenants"},
        "pruneObjectBehavior": "DeleteIfCreated",
    });
    policy(name, spec, config_map(name, json!({"tier": "gold"})))
}

/// Proves that a policy made by [`teams`] is in force: a new namespace gets its ConfigMap.
async fn assert_enforced(plane: &ControlPlane, policy: &str) -> String {
    let namespace = new_team(plane).await;
    plane.wait_for("ConfigMap", &namespace, policy).await;
    namespace
}

async fn new_team(plane: &ControlPlane) -> String {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let namespace = format!("team-{}", SERIAL.fetch_add(1, Relaxed));
    plane.create_namespace(&namespace, &[]).await;
    namespace
}

/// `muster agent`, with only the hub's address.
fn agent_of(hub: &Hub) -> Command {
    muster(&["agent"]).flag("hub", hub.address().to_string())
}

/// Waits until the log has `text` at least `count` times.
async fn wait_for_log(process: &Process, text: &str, count: usize) {
    eventually(
        &format!("{text:?} to be logged {count} times"),
        async || process.log().matches(text).count() >= count,
    )
    .await;
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// A folder that changes as a mounted Secret does: all at once, by the flip of the link `..data`.
struct Mount(TempDir);

impl Mount {
    fn new() -> Self {
        let mount = Self(scratch_dir());
        fs::create_dir(mount.path("..first")).unwrap();
        symlink("..first", mount.path("..data")).unwrap();
        mount
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Adds or replaces these files. An empty text removes one.
    fn update(&self, files: &[(&str, &str)]) {
        let old = self.path("..data").canonicalize().unwrap();
        let new = TempDir::with_prefix_in("..", &self.0).unwrap().keep();
        copy_folder(&old, &new);
        for (name, text) in files {
            let path = new.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if text.is_empty() {
                fs::remove_file(path).unwrap();
            } else {
                fs::write(path, text).unwrap();
            }
        }
        symlink(new.file_name().unwrap(), self.path("..next")).unwrap();
        fs::rename(self.path("..next"), self.path("..data")).unwrap();
        for name in fs::read_dir(new)
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
        {
            let link = self.0.path().join(&name);
            if !link.is_symlink() {
                symlink(Path::new("..data").join(name), link).unwrap();
            }
        }
        fs::remove_dir_all(old).unwrap();
    }
}

/// A kubeconfig with this `cluster` and `user`.
fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
    });
    config.to_string()
}

/// A service account that may do what the policies of these tests need.
async fn account(plane: &ControlPlane, name: &str) -> User {
    let user = plane.service_account("default", name).await;
    let rules = "[{apiGroups: [''], resources: [namespaces, configmaps], verbs: ['*']}]";
    plane.grant(&user, "", rules).await;
    user
}

fn token(user: &User) -> &str {
    user.token.as_deref().expect("a service account")
}

/// What an exec plugin prints for `user`, good for a few seconds if `brief`.
fn exec_credential(user: &User, brief: bool) -> String {
    let expiry = brief.then(|| jiff::Timestamp::now() + jiff::SignedDuration::from_secs(6));
    let status = json!({"token": token(user), "expirationTimestamp": expiry});
    json!({"kind": "ExecCredential", "status": status}).to_string()
}

/// A kubeconfig user whose plugin prints the file at `path`.
fn exec_user(path: &Path) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [path]}})
}
