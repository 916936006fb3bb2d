//! The standard work: five policies, each enforcing one object in every labelled namespace.

use std::time::{Duration, Instant};

use kube::api::DynamicObject;
use muster_tests::baseline::{self, TENANT};
use muster_tests::observer::Observer;
use muster_tests::*;

/// The label that each object carries, so that a policy change or drift can be seen arriving.
pub const REVISION: &str = "revision";
pub const FIRST: &str = "1";

pub fn revision(object: &DynamicObject) -> Option<&str> {
    object
        .metadata
        .labels
        .as_ref()?
        .get(REVISION)
        .map(String::as_str)
}

pub fn secret(name: &str, base64: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"token": base64}})
}

/// A NetworkPolicy, RoleBinding, LimitRange, ConfigMap and Secret.
pub fn objects(revision: &str) -> Vec<Value> {
    let mut objects = baseline::objects();
    objects.retain(|object| baseline::kind(object) != "ResourceQuota");
    objects.push(secret("registry-token", "ZXhhbXBsZQ=="));
    for object in &mut objects {
        object["metadata"]["labels"] = json!({REVISION: revision});
    }
    objects
}

/// A policy for every tenant, named after its object.
pub fn tenant_policy(object: &Value) -> Value {
    let spec = json!({"namespaceSelector": {"include": ["*"], "matchLabels": {"tenant": "true"}}});
    policy(metadata(object, "name"), spec, object)
}

pub fn policies(revision: &str) -> Vec<Value> {
    objects(revision).iter().map(tenant_policy).collect()
}

/// A new control plane and its tenants.
pub struct Stage {
    pub plane: ControlPlane,
    pub tenants: Vec<String>,
}

impl Stage {
    pub async fn new(tenants: usize) -> Self {
        let plane = ControlPlane::start("bench").await;
        let tenants: Vec<_> = (0..tenants)
            .map(|number| format!("team-{number:05}"))
            .collect();
        plane
            .create_all(tenants.iter().map(|name| namespace(name, TENANT)))
            .await;
        Self { plane, tenants }
    }

    /// Watches the five objects.
    pub async fn observe(&self) -> Observer {
        Observer::start(&self.plane, &objects(FIRST), revision).await
    }

    /// The `index`th of a sequence that jumps about among the tenants.
    pub fn scattered(&self, index: u32) -> &str {
        &self.tenants[index as usize * 7919 % self.tenants.len()]
    }

    /// Creates tenants `gap` apart, whose names sort among the old ones. Returns each with its time.
    pub async fn add_tenants(
        &self,
        suffix: &str,
        count: u32,
        gap: Duration,
    ) -> Vec<(String, Instant)> {
        let mut ticks = tokio::time::interval(gap);
        let mut added = Vec::new();
        for index in 0..count {
            ticks.tick().await;
            let name = format!("{}-{suffix}-{index}", self.scattered(index));
            let sent = Instant::now();
            self.plane.create_namespace(&name, TENANT).await;
            added.push((name, sent));
        }
        added
    }
}

/// For each new tenant, the time from its create request until its objects were seen at `revision`.
pub async fn reactions(
    observer: &Observer,
    added: &[(String, Instant)],
    revision: &str,
) -> Vec<Duration> {
    let mut times = Vec::new();
    for (name, sent) in added {
        times.push(observer.time_until(&[name], Some(revision), *sent).await);
    }
    times
}
